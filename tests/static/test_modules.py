import difflib
import heapq
import json.decoder
import statistics
from pathlib import Path

import pytest

from masc.judge.static import analyse_module

LIBRARY = """import elsewhere
SETTINGS = elsewhere.load(list(range(10**6)))

def first(items):
    return items[0] if items else None

def repeated(items):
    return [x for x in items if items.count(x) > 1]

def foreign(items):
    return elsewhere.solve(items)

class Stack:
    def __init__(self):
        self.items = []

    @property
    def top(self):
        return self.items[-1]

    @top.setter
    def top(self, value):
        self.items = self.items[:-1] + [value]

    class Empty:
        async def wait(self, n):
            return sum(range(n))
"""


def test_each_function_is_classed_by_itself():
    module = analyse_module(LIBRARY)
    assert [(f.name, f.line, f.complexity) for f in module.functions] == [
        ("first", 4, "constant"),
        ("repeated", 7, "quadratic"),
        ("foreign", 10, "unknown"),
        ("Stack.__init__", 14, "constant"),
        ("Stack.top", 18, "constant"),
        ("Stack.top", 22, "linear"),
        ("Stack.Empty.wait", 26, "linear"),
    ]
    assert (module.complexity, module.decided_by, module.lines) == ("quadratic", "repeated", module.functions[1].lines)
    assert [f.metrics["cyclomatic_complexity"] for f in module.functions[:3]] == [2, 3, 1]


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ("print(total(input().split()))", ("linear", "total")),
        ("print(sorted(input()))", ("nlogn", None)),
        ("class Solution:\n    def solve(self, a):\n        return sorted(a)", ("nlogn", "Solution.solve")),
        ("", ("quadratic", "pairs")),
    ],
)
def test_an_entry_point_outranks_the_dearest_function(ending, expected):
    source = "def total(a):\n    return sum(a)\ndef pairs(a):\n    return [x + y for x in a for y in a]\n"
    module = analyse_module(source + ending)
    assert (module.complexity, module.decided_by) == expected


def test_a_helper_alone_does_not_class_a_module():
    module = analyse_module("import other\ndef half(x):\n    return x / 2\ndef f(a):\n    return half(other.run(a))")
    assert (module.complexity, module.decided_by) == ("unknown", "f")


def test_invalid_source_has_a_reason_and_no_functions():
    module = analyse_module("def f(:")
    assert (module.complexity, module.functions) == ("unknown", ())
    assert "invalid Python on line 1" in module.strategy


@pytest.mark.parametrize("library", [difflib, heapq, json.decoder, statistics])
def test_most_of_a_real_module_is_classed_within_reason(library):
    module = analyse_module(Path(library.__file__).read_text(encoding="utf-8"))
    degrees = [function.degree for function in module.functions if function.degree is not None]
    assert len(degrees) > len(module.functions) / 2
    assert max(degrees) == module.degree <= 4
    assert module.decided_by in {function.name for function in module.functions}


def test_the_command_lists_functions_with_their_metrics(masc, tmp_path):
    (path := tmp_path / "library.py").write_text(LIBRARY)
    (result,) = masc("complexity", path, "--json").json["results"]
    assert (result["path"], result["class"], result["degree"]) == (str(path), "quadratic", 2)
    row = result["functions"][1]
    assert (row["name"], row["class"], row["lines"][0]["line"]) == (result["decided_by"], "quadratic", 8)
    shown = [" ".join(line.split()) for line in masc("complexity", path).out.splitlines()]
    assert "decided by repeated" in shown
    assert "1 of 7 functions could not be classed, and may be dearer" in shown
    assert "function line class degree cyclomatic Halstead volume strategy" in shown
    assert "repeated 7 quadratic 2 3 5 repeated linear search" in shown
