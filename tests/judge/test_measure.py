"""Measured verdicts, on programs whose growth is known."""

import pytest

from masc.judge import inputs
from masc.judge.limits import Limits
from masc.languages import judge_for
from masc.task import Case, Generator, Task

LIST = "def generate(n, seed): return ([(i * 7919 + seed) % (4 * n) for i in range(n)],)"
TEXT = "def generate(n, seed): return ('ab' * n,)"
NUMBER = "def generate(n, seed): return (n + seed,)"
LOOP = "t = 0\nfor x in a: t += x\nreturn t"
SQUARE = "return sum(sum(a) for _ in a) // len(a)"


def program(body):
    return "def f(a):\n" + "".join(f"    {line}\n" for line in body.splitlines())


def compare(base, candidate, *sources, trusted=True, statement=""):
    generators = [Generator(name=str(i), source=source, trusted=trusted) for i, source in enumerate(sources or [LIST])]
    cases = [Case(input="[1, 2]", output="3")]
    task = Task(id="t", statement=statement, entry_point="f", cases=cases, generators=generators)
    return judge_for(task).compare(program(base), program(candidate))


@pytest.mark.parametrize(
    ("base", "candidate", "generator"),
    [
        ("return sum(a)", LOOP, LIST),
        (LOOP, "for _ in range(9):\n    t = sum([x for x in a])\nreturn t", LIST),
        ("return len(set(a))", "a.sort()\nreturn 1 + sum(x != y for x, y in zip(a, a[1:]))", LIST),
        (LOOP, "table = [i * i for i in range(5000)]\nreturn sum(a)", LIST),
        ("return a.count('a')", "return len([c for c in a if c == 'a'])", TEXT),
        ("return a.bit_length()", "k = 0\nwhile a: a //= 2; k += 1\nreturn k", NUMBER),
    ],
)
def test_equivalent_programs_are_the_same(base, candidate, generator):
    assert compare(base, candidate, generator).verdict == "same"
    assert compare(candidate, base, generator).verdict == "same"


@pytest.mark.parametrize(
    ("base", "candidate", "generator"),
    [
        ("s = set(a)\nreturn sum(x + 1 in s for x in a)", "return sum(x + 1 in a for x in a)", LIST),
        (LOOP, "t = 0\nwhile a: t += a.pop(0)\nreturn t", LIST),
        ("return a[::-1]", "r = []\nfor x in a: r.insert(0, x)\nreturn r", LIST),
        (LOOP, "t = 0\nwhile a: t += a[0]; a = a[1:]\nreturn t", LIST),
        ("return a[::-1]", "r = ''\nfor c in a: r = c + r\nreturn r", TEXT),
        ("k = 0\nwhile k * k < a: k += 1\nreturn k", "return sum(k * k < a for k in range(a))", NUMBER),
        ("return a.bit_length()", "return sum(1 for k in range(a) if k < 32 and 1 << k <= a)", NUMBER),
        ("return len(a)", "return 1 + f(a[1:]) if a else 0", LIST),
    ],
)
def test_slowdowns_are_caught_even_inside_c(base, candidate, generator):
    assert compare(base, candidate, generator).verdict == "slower"
    assert compare(candidate, base, generator).verdict == "faster"


def test_an_exponential_candidate_is_critical():
    result = compare("return 2**a", "return f(a - 1) + f(a - 1) if a else 1", NUMBER)
    assert (result.verdict, result.severity, result.candidate.exponential) == ("slower", "critical", True)


def test_state_expansion_shows_in_peak_memory():
    result = compare("return len(a)", "return len([[0] * len(a) for _ in a])")
    assert result.verdict == "slower"
    assert result.candidate.peak_memory > 100 * result.base.peak_memory


def test_a_verdict_repeats_exactly_without_the_caches():
    first = compare(LOOP, SQUARE)
    inputs.generate.cache_clear()
    inputs.fresh_run.cache_clear()
    assert compare(LOOP, SQUARE) == first


def test_an_early_exit_on_one_family_is_no_finding():
    ones, zeros = (f"def generate(n, seed): return ([{value}] * n,)" for value in (1, 0))
    assert compare("return any(a)", "return sum(a) > 0", ones).verdict == "slower"
    assert compare("return any(a)", "return sum(a) > 0", ones, zeros).verdict == "same"


@pytest.mark.parametrize("hang", ["while len(a) > 3: pass", "if len(a) > 20: return f(a)"])
def test_a_candidate_that_hangs_is_unscored(hang):
    assert compare(LOOP, f"{hang}\n{LOOP}").verdict == "unscored"


def test_a_wrong_candidate_is_never_slower():
    wrong = f"if len(a) > 50: return -1\n{SQUARE}"
    result = compare(LOOP, wrong)
    assert (result.verdict, result.witness.size > 50) == ("different_output", True)
    assert compare(LOOP, wrong, trusted=False).verdict == "unscored"


def test_a_table_that_an_inferred_input_outgrows_only_ends_the_ladder():
    tabled = "seen = [0] * 1001\nfor i, x in enumerate(a): seen[i] = x\n"
    assert compare(LOOP, tabled + LOOP, trusted=False).verdict == "same"
    assert compare(LOOP, tabled + SQUARE, trusted=False, statement="1 ≤ n ≤ 1000").verdict == "slower"
    assert compare(LOOP, tabled + SQUARE, trusted=False, statement="1 ≤ n ≤ 10^5").verdict == "unscored"
    assert compare(LOOP, tabled + SQUARE).verdict == "different_output"


def test_only_the_family_that_crashes_the_base_is_dropped():
    empty = "def generate(n, seed): return ([None] * n,)"
    result = compare(LOOP, SQUARE, empty, LIST)
    assert (result.verdict, result.witness.family) == ("slower", "1")
    assert compare(LOOP, SQUARE, empty).verdict == "unscored"


@pytest.mark.parametrize(
    ("statement", "limit"),
    [(r"$1 \le n \le 2 \cdot 10^5$", 200_000), ("1 <= k <= 100,000", 100_000), ("0 ≤ x ≤ 1, n ≤ 10^{9}", 10**9)],
)
def test_limits_are_read_from_statements(statement, limit):
    assert Limits.of(Task(id="t", statement=statement)).stated == limit


def test_the_cache_of_inputs_is_bounded_in_bytes():
    for seed in range(20):
        inputs.generate("def generate(n, seed): return '\\U0001d465' * n", 500_000, seed)
    assert inputs.CACHE_BYTES / 2 < inputs.generate.cache.currsize <= inputs.CACHE_BYTES
