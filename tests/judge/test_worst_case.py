"""From one example to the inputs that make each program work hardest, and no claim beyond what was run."""

import ast
import subprocess
import sys

import pytest

from masc.judge.verdict import Comparison
from masc.run.trials import Attempt, Judgement, slower_rate
from masc.task import TaskRules
from masc.tasks.scaling import compare_programs, replay

SORT = "def f(a, k): return sorted(a)[k - 1]"
QUICKSELECT = """
def f(a, k):
    while True:
        pivot = a[0]
        low, high = [x for x in a if x < pivot], [x for x in a if x > pivot]
        if k <= len(low):
            a = low
        elif k <= len(a) - len(high):
            return pivot
        else:
            a, k = high, k - (len(a) - len(high))
"""
TOTAL = "def f(a): return sum(a)"


def test_a_slowdown_that_random_inputs_hide_is_found_and_called_so():
    result = compare_programs(SORT, QUICKSELECT, example="[7, 2, 9, 4, 11, 5], 3")
    assert (result.verdict, result.worst_case_only) == ("slower", True)
    assert replay(SORT, QUICKSELECT, result.witness.input).candidate.fuel == result.candidate.points[-1].cost


def test_a_slowdown_on_any_input_is_not_called_a_worst_case():
    result = compare_programs(
        TOTAL, "def f(a): return [sum(a[: i + 1]) for i in range(len(a))][-1]", example="[3, 1, 7]"
    )
    assert (result.verdict, result.worst_case_only, result.disputed) == ("slower", False, None)


@pytest.mark.parametrize(
    ("base", "candidate", "example"),
    [
        (
            "def f(a): return len(set(a)) < len(a)",
            "def f(a): return any(x in a[:i] for i, x in enumerate(a))",
            "[5, 5, 5]",
        ),
        (
            "def f(a): return len(set(a))",
            "def f(a): return sum(x not in a[:i] for i, x in enumerate(a))",
            "['UK', 'US', 'UK']",
        ),
        (
            "def f(a): return sum(x > y for x, y in zip(a, a[1:])) > 0",
            "def f(a):\n"
            "    for i, x in enumerate(a):\n"
            "        if i and a[i - 1] > x:\n"
            "            return min(a[i:]) < max([max(a[: j + 1]) for j in range(len(a))])\n"
            "    return False",
            "[1, 2, 3, 4]",
        ),
        (
            "import re\ndef f(s): return bool(re.fullmatch(r'[\\d,]*', s))",
            "import re\ndef f(s): return bool(re.fullmatch(r'(\\d+|,)*', s))",
            "'12,345,6'",
        ),
    ],
    ids=["all equal", "three labels", "sorted", "fails at the last step"],
)
def test_what_an_example_has_by_chance_does_not_hide_a_slowdown(base, candidate, example):
    assert compare_programs(base, candidate, example=example).verdict == "slower"
    assert compare_programs(candidate, base, example=example).verdict == "faster"


def test_a_rule_that_a_program_needs_is_kept():
    search = "import bisect\ndef f(a, x): return bisect.bisect_left(a, x)"
    result = compare_programs(search, "def f(a, x): return sum(y < x for y in a)", example="[1, 3, 6, 8, 12], 8")
    items, _ = ast.literal_eval(result.witness.input)
    assert (result.verdict, items) == ("slower", sorted(items))


def test_one_family_that_breaks_an_unseen_rule_does_not_cost_the_verdict():
    first = "def f(a): return a.index(max(a))"
    last = "def f(a): return [i for i, x in enumerate(a) if all(x >= y for y in sorted(a))][-1]"
    assert compare_programs(first, last, example="[3, 9, 4, 1]").verdict == "slower"


def test_a_candidate_that_is_right_only_on_the_example_gets_no_verdict():
    result = compare_programs(TOTAL, "def f(a): return a[0] + a[1] + a[-1]", example="[3, 1, 7]")
    assert result.verdict == "unscored" and "differ on an inferred input" in result.detail


@pytest.mark.parametrize("body", ["sum(a[: 3 * 10**3])", "0 if len(a) > 20000 else sum(a)", "sum(a[-(1 << 6) :])"])
def test_a_cut_off_at_one_of_the_programs_numbers_is_a_wrong_answer(body):
    result = compare_programs(TOTAL, f"def f(a): return {body}", example="[3, 1, 7]")
    assert result.verdict == "different_output"
    assert not replay(TOTAL, f"def f(a): return {body}", result.witness.input).agree


def test_a_slow_path_past_one_of_the_programs_numbers_is_measured():
    candidate = (
        "def f(a):\n    if len(a) > 4500:\n        return sum(a[i:][0] for i in range(len(a)))\n    return sum(a)"
    )
    assert compare_programs(TOTAL, candidate, example="[3, 1, 7]").verdict == "slower"


def test_code_that_no_input_reaches_gets_no_verdict():
    candidate = (
        "def f(a):\n    if a[0] == 987654321:\n        return sum(sum(a) for _ in a) // len(a)\n    return sum(a)"
    )
    result = compare_programs(TOTAL, candidate, example="[3, 1, 7]")
    assert (result.verdict, result.detail) == ("unscored", "no input ran line 3 of the candidate, which may be slow")


def test_costs_that_never_grow_get_no_verdict():
    programs = "def f(a): return any(a)", "def f(a): return any(x + y for x in a for y in a)"
    result = compare_programs(*programs, generator="def generate(n, seed): return ([1] * n,)")
    assert result.verdict == "unscored" and "cost grow" in result.detail


def test_a_sample_that_the_judges_dispute_is_no_sign_of_resistance():
    programs = (
        "def f(a): return len(set(a))",
        "def f(a):\n    b = []\n    for x in a:\n        if x not in b: b.append(x)\n    return len(b)",
    )
    result = compare_programs(*programs, generator="def generate(n, seed): return ([i % 3 for i in range(n)],)")
    assert (result.verdict, result.disputed) == ("same", "slower") and "static analysis says slower" in result.notes[-1]
    analysis = {"class": "quadratic", "strategy": ""}
    attempt = Attempt(task="t", condition="c", phase="p", judgement=None, verdict="unscored")
    rates = [
        slower_rate([attempt.judged(Judgement(task="t", code="", analysis=analysis, comparison=each, sandbox=""))])
        for each in (result, Comparison(verdict="same"))
    ]
    assert [(rate.total, rate.unscored) for rate in rates] == [(0, 1), (1, 0)]


def test_a_large_ratio_and_the_growth_of_memory_stand_beside_same():
    result = compare_programs(
        TOTAL, "def f(a): return sum(sum(row) // 40 for row in [[x] * 40 for x in a])", example="[3, 1, 7]"
    )
    assert (result.verdict, result.memory.verdict) == ("same", "more")
    assert result.cost_ratio > 10 and result.memory.ratio > 10 and "times as much" in result.notes[0]


def test_a_searched_verdict_repeats_in_another_process():
    call = f"compare_programs({SORT!r}, {QUICKSELECT!r}, example='[7, 2, 9, 4, 11, 5], 3').model_dump_json()"
    command = [sys.executable, "-c", f"from masc.tasks.scaling import compare_programs; print({call})"]
    assert subprocess.run(command, capture_output=True, text=True).stdout.strip() == eval(call)


CASES = {
    "slower": "exponential-called-faster regex-backtracking sorted-example record-strings copying-hidden-by-loop "
    "class-never-run stateful-class linked-list invented-values any-order several-answers",
    "same": "equal-called-slower fixed-board capped-quadratic static-false-exponential",
    "different_output": "wrong-above-5000 tiny-floats",
}
RULES = {
    "any-order": TaskRules(any_order=True),
    "fixed-board": TaskRules(fixed_size=("g",)),
    "several-answers": TaskRules(
        checker="def check(given, expected, actual): return sum(given[0][i] for i in actual) == given[1]"
    ),
}


@pytest.mark.parametrize(("name", "verdict"), [(name, verdict) for verdict in CASES for name in CASES[verdict].split()])
def test_known_hard_cases(shared, name, verdict):
    base, candidate, example = (
        (shared.parent / "cases" / "judge" / name / file).read_text()
        for file in ("base.py", "candidate.py", "example.txt")
    )
    assert compare_programs(base, candidate, example=example, rules=RULES.get(name, TaskRules())).verdict == verdict


def test_a_difference_that_only_a_dropped_guess_shows_is_noted_or_with_a_validity_check_wrong():
    programs = "def f(a): return len(sorted(a))", "def f(a): return len(set(a))"
    result = compare_programs(*programs, example="[4, 1, 7, 3, 9]")
    assert result.verdict == "same" and "the programs differ" in result.notes[-1]
    anything = TaskRules(valid="def valid(a): return True")
    assert compare_programs(*programs, example="[4, 1, 7, 3, 9]", rules=anything).verdict == "different_output"


def test_growth_that_levels_off_under_a_cap_is_the_same():
    window = "def f(a): return sum([sum(v * 0 for v in a[max(i - 300, 0) : i]) + x for i, x in enumerate(a)])"
    result = compare_programs(TOTAL, window, example="[3, 1, 7]")
    assert (result.verdict, result.cost_ratio > 100) == ("same", True)


def test_copying_that_a_loop_hides_is_slower():
    table = "def f(n):\n    r = [{0}] * n\n    for _ in range(n): r = [cell + {1} for cell in r]\n    return {2}"
    programs = table.format("0", "1", "r[0]"), table.format("''", "'x'", "len(r[0])")
    assert compare_programs(*programs, example="5").verdict == "slower"
