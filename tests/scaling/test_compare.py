"""`masc compare`, and how it works out what to run."""

import pytest

from masc.errors import InputError
from masc.judge.scaling.arguments import written_arguments
from masc.judge.scaling.programs import Program, choose_functions
from masc.tasks.scaling import compare_programs, replay

FAST = "def count(items):\n    return len(set(items))\n"
SLOW = """
class Solution:
    def is_new(self, items, i):
        return items[i] not in items[:i]

    def distinct(self, items):
        return sum(self.is_new(items, i) for i in range(len(items)))
"""
GENERATOR = "def generate(n, seed): return (list(range(n)),)"


@pytest.fixture
def files(tmp_path):
    def write(**texts):
        paths = [tmp_path / name.replace("_", ".") for name in texts]
        for path, text in zip(paths, texts.values(), strict=True):
            path.write_text(text)
        return paths

    return write


def test_a_saved_input_replays_at_exactly_the_measured_cost(masc, files, tmp_path):
    base, candidate, example = files(a_py=FAST, b_py=SLOW, in_json="[[4, 1, 4, 9]]")
    result = masc("compare", base, candidate, "--example", example, "--save-input", tmp_path / "kept", "--json")
    found = result.json
    assert (result.code, found["verdict"], found["severity"], found["evidence"]) == (0, "slower", "high", "measured")
    replayed = masc("compare", base, candidate, "--replay", tmp_path / "kept", "--json").json
    assert replayed["agree"]
    for side in ("base", "candidate"):
        assert {"size": found["witness"]["size"], "cost": replayed[side]["fuel"]} in found[side]["points"]


def test_scripts_read_the_example_as_standard_input(masc, files):
    base, candidate, example = files(
        a_py="def total(n): return n * (n - 1) // 2\nprint(total(int(input())))",
        b_py="print(sum(range(int(input()))))",
        in_txt="10",
    )
    assert masc("compare", base, candidate, "--example", example).out.startswith("slower, severity high (measured)")


def test_with_no_option_the_comparison_is_static_and_says_so(masc, files):
    result = masc("compare", *files(a_py=FAST, b_py=SLOW), "--json")
    assert (result.json["verdict"], result.json["evidence"]) == ("slower", "static")
    assert "statically" in result.err


def test_queries_are_compared_and_classed_statically(masc, files):
    correlated = "SELECT a FROM t WHERE a > (SELECT avg(u.a) FROM t AS u WHERE u.a < t.a)"
    base, candidate = files(a_sql="SELECT a FROM t", b_sql=correlated)
    assert masc("compare", base, candidate, "--static", "--json").json["verdict"] == "slower"
    assert masc("complexity", candidate, "--json").json["results"][0]["class"] == "quadratic"


def test_no_verdict_exits_with_three(masc, files):
    base, candidate, generator = files(a_py=FAST, b_py="import numpy\n" + FAST, g_py=GENERATOR)
    result = masc("compare", base, candidate, "--generator", generator, "--json")
    assert (result.code, result.json["verdict"]) == (3, "unscored")


@pytest.mark.parametrize(
    ("candidate", "option", "text", "message"),
    [
        ("def f(:", "--example", "[1, 2]", "not valid Python: line 1"),
        (FAST, "--example", "[1, 2", "not the arguments of count(items)"),
        (FAST, "--example", "7", "the base fails on the example"),
        (FAST, "--example", "\n", "the example is empty"),
        (FAST, "--generator", "x = 1", "does not define generate"),
        (FAST, "--generator", "def generate(n, seed): return 'a' * n", "as a tuple"),
        (FAST + "print(count(input()))", "--generator", GENERATOR, "the candidate reads standard input as it loads"),
        (FAST, "--generator", "def generate(n, seed): return tuple(range(n))", "takes 1 positional argument"),
        ("def f(a): pass\ndef g(a): pass", "--generator", GENERATOR, "choose one with --function"),
    ],
)
def test_bad_input_exits_with_two_and_names_the_cause(masc, files, candidate, option, text, message):
    first, second, data = files(a_py=FAST, b_py=candidate, in_txt=text)
    result = masc("compare", first, second, option, data)
    assert result.code == 2 and message in result.err


def test_a_different_answer_on_the_example_is_a_wrong_answer():
    assert compare_programs(FAST, "def f(a): return len(a)", example="[1, 1]").verdict == "different_output"


def test_functions_that_work_in_place_are_judged_by_their_arguments():
    result = compare_programs("def f(a): a.sort()", "def f(a): a.reverse()", example="[3, 1, 2]")
    assert result.verdict == "different_output"


def test_an_example_that_cannot_grow_is_compared_statically_with_the_reason():
    result = compare_programs("def f(x): return 2 * x", "def f(x): return x + x", example="1.5")
    assert (result.verdict, result.evidence) == ("same", "static")
    assert "nothing in the input can grow" in result.detail


@pytest.mark.parametrize(
    "text",
    [
        "[1, None], 'a'",
        '[[1, null], "a"]',
        "([1, None], 'a')",
        "[1, null]\n'a'\n",
        "items = [1, None], key = 'a'",
        "key='a'\nitems=[1, None]",
        '{\n  "key": "a",\n  "items": [\n    1,\n    null\n  ]\n}',
        "find([1, None], key='a')",
    ],
)
def test_arguments_may_be_written_in_any_usual_way(text):
    assert written_arguments(text, ["items", "key"], 2) == [([1, None], "a")]


def test_strings_on_separate_lines_are_not_joined():
    assert written_arguments('"ab"\n"c"', ["first", "second"], 2) == [("ab", "c")]


def test_a_named_function_is_matched_with_the_other_programs_entry():
    base, candidate = Program.read("base", FAST + "def other(a): pass"), Program.read("candidate", SLOW)
    assert [function.name for function in choose_functions(base, candidate, "count")] == ["count", "distinct"]
    with pytest.raises(InputError, match="neither program defines"):
        choose_functions(base, candidate, "missing")


def test_functions_that_print_are_judged_by_what_they_print():
    base = "def show(x): print(x)\ndef f(a):\n    show(sum(a))\n    return None"
    assert compare_programs(base, "def f(a): print(len(a))", example="[3, 1, 7]").verdict == "different_output"
    assert replay(base, "def f(a):\n    a.sort()\n    print(sum(a), end='')", "[3, 1, 7]").agree


def test_a_function_is_called_past_a_guarded_main_block():
    assert replay(FAST, FAST + "if __name__ == '__main__':\n    print(count(input()))", "[1, 1]").agree


def test_a_script_against_a_bare_function_is_bad_usage():
    with pytest.raises(InputError, match="only defines functions"):
        compare_programs("print(int(input()))", "def f(n): return n", example="5")


def test_a_cut_off_past_the_measured_sizes_is_a_wrong_answer():
    programs = "def f(a): return sum(a)", "def f(a): return sum(a[:10_000])"
    result = compare_programs(*programs, generator=GENERATOR)
    assert result.verdict == "different_output"
    assert not replay(*programs, result.witness.input).agree


def test_long_answers_are_shown_where_they_part():
    result = compare_programs("def f(n): return [0] * n + [111]", "def f(n): return [0] * n + [222]", example="90")
    assert "111" in result.detail and "222" in result.detail


def test_a_quadratic_program_that_allocates_is_not_rounded_up_towards_cubic():
    base = "def f(n): return sum(i + 1 for i in range(n))"
    pairs = "def f(n): return len([(i, j) for i in range(n) for j in range(i, n)])"
    result = compare_programs(base, pairs, generator="def generate(n, seed): return (n,)")
    assert result.severity == "high" and result.candidate.exponent < 2.3


def test_a_static_comparison_says_why_a_class_is_unknown():
    assert "invalid Python on line 1" in compare_programs(FAST, "def f(:").detail


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        ("--example", "[1, 2]", "cannot run in the sandbox"),
        ("--generator", GENERATOR, "cannot run in the sandbox"),
        ("--replay", "[1, 2]", "cannot be compared"),
    ],
)
def test_a_missing_module_is_blamed_on_neither_growth_nor_the_answer(masc, files, option, text, message):
    base, candidate, data = files(a_py=FAST, b_py="import numpy\n" + FAST, in_txt=text)
    result = masc("compare", base, candidate, option, data)
    assert result.code == 3 and message in result.out
