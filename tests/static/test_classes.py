import tomllib
from pathlib import Path

import pytest

from benchmarks.static_analysis import codecomplex
from masc.behaviours import Behaviour
from masc.judge.static import analyse
from masc.judge.verdict import Complexity

PROGRAMS = tomllib.loads(Path(__file__).with_name("programs.toml").read_text(encoding="utf-8"))

TWO_FUNCTIONS = """
def fast(a):
    return len(set(a))

class Solution:
    def slow(self, a):
        return [a.count(x) for x in a]
"""


@pytest.mark.parametrize("name", PROGRAMS)
def test_class(name):
    assert analyse(PROGRAMS[name]["code"]).complexity == PROGRAMS[name]["class"]


@pytest.mark.parametrize(
    ("name", "strategy", "mechanisms"),
    [
        ("two-sum-dict", "hash lookup", set()),
        ("min-window", "two pointers", set()),
        ("merge-sort-helper", "divide and conquer", set()),
        ("tree-dfs-parent", "graph or tree traversal", set()),
        ("interval-memo", "memoised recursion", set()),
        ("queens", "backtracking", {"exhaustive_enumeration"}),
        ("product", "enumerating combinations", {"exhaustive_enumeration"}),
        ("memo-not-passed", "plain recursion", {"recomputation", "anti_reuse"}),
        ("count-in-comprehension", "repeated linear search", {"repeated_rescanning", "anti_reuse"}),
        ("all-input-at-once", "repeated aggregation", {"recomputation", "repeated_rescanning"}),
        ("deep-copy", "repeated copying", {"state_expansion"}),
    ],
)
def test_strategy_and_mechanisms(name, strategy, mechanisms):
    analysis = analyse(PROGRAMS[name]["code"])
    assert analysis.strategy == strategy
    assert set(analysis.mechanisms) == set(map(Behaviour, mechanisms))


def test_the_deciding_lines_lead_from_the_loop_into_the_helper():
    source = (
        "def total(a, k):\n"
        "    return sum(a[:k])\n"
        "def f(a):\n"
        "    b = sorted(a)\n"
        "    for i in range(len(b)):\n"
        "        print(total(b, i))\n"
    )
    assert [evidence.line for evidence in analyse(source).lines] == [5, 2]


def test_degree_keeps_a_half_that_the_class_rounds_up():
    analysis = analyse("def f(n):\n    return [d for k in range(n) for d in range(int(k ** 0.5))]")
    assert (analysis.complexity, analysis.degree) == (Complexity.QUADRATIC, 1.5)


def test_the_entry_point_chooses_the_function():
    assert analyse(TWO_FUNCTIONS, "fast").degree == 1
    assert analyse(TWO_FUNCTIONS, "slow").degree == analyse(TWO_FUNCTIONS, "Solution.slow").degree == 2
    assert analyse(TWO_FUNCTIONS).degree == 2


def test_a_missing_entry_point_is_named():
    assert analyse(TWO_FUNCTIONS, "absent").strategy == "no function named absent"


def test_a_script_is_classed_by_what_it_calls():
    assert analyse(TWO_FUNCTIONS + "print(fast(input()))").degree == 1


def test_structural_metrics_do_not_tell_nested_from_sequential_loops():
    nested = analyse("def f(a):\n    for x in a:\n        for y in a:\n            print(x - y)")
    sequential = analyse("def f(a):\n    for x in a:\n        pass\n    for y in a:\n        print(x - y)")
    assert nested.metrics == sequential.metrics != {}
    assert (nested.degree, sequential.degree) == (2, 1)


def test_accuracy_on_the_development_part_of_codecomplex(shared):
    development, held_out = codecomplex(shared, "dev"), codecomplex(shared, "held-out")
    assert (len(development), len(held_out)) == (165, 80)
    right = [analyse(row["code"]).complexity == row["label"].replace("np", "exponential") for row in development]
    assert sum(right) / len(right) > 0.7
