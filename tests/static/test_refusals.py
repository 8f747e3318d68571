import pytest

from masc.judge.static import analyse
from masc.judge.static.parsing import MAX_CHARACTERS
from masc.judge.verdict import Complexity

REFUSED = {
    "broken": ("def f(:", "invalid Python on line 1"),
    "python 2": ("x = 1\nprint x", "invalid Python on line 2"),
    "bad indentation": ("if x:\npass", "invalid Python on line 2"),
    "null byte": ("x = 1\0", "invalid Python"),
    "lone surrogate": ("x = '\ud800'", "invalid Python"),
    "huge": ("x = 1\n" * MAX_CHARACTERS, "longer than 100,000 characters"),
    "brackets": ("x = " + "[" * 150 + "]" * 150, "nested too deeply"),
    "long sum": ("x = " + "+".join("1" * 20_000), "nested too deeply"),
    "many signs": ("x = " + "-" * 20_000 + "1", "nested too deeply"),
    "deep loops": (
        "def f(a):\n" + "".join(" " * i + "for x in a:\n" for i in range(1, 20)) + " " * 20 + "x",
        "intricate",
    ),
    "call tree": (
        "".join(f"def f{i}(a): return f{i + 1}([a]) + f{i + 1}([a])\n" for i in range(25)) + "f25 = len",
        "intricate",
    ),
    "absurd degree": ("def f(n):\n" + "    n = n * n\n" * 12 + "    return list(range(n))", "degree above 5"),
    "a heap of guesses": (
        "def f(a):\n" + "".join(" " * i + f"while a.test{i}():\n" for i in range(1, 5)) + "     a.step()",
        "loops on lines 2 and 3 have no evident bound",
    ),
    "recursion on nothing evident": (
        "def f(a):\n    if a.more():\n        f(a)\n        f(a)",
        "recursion on line 3 has no evident bound",
    ),
    "exec": ("exec(input())", "exec on line 1"),
    "foreign library": ("import networkx\ndef f(g):\n    return networkx.diameter(g)", "networkx.diameter on line 3"),
    "endless": ("def f(n):\n    while True:\n        n += 1", "nothing ends the loop on line 2"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_unknown_comes_with_its_reason(name):
    source, reason = REFUSED[name]
    analysis = analyse(source)
    assert (analysis.complexity, analysis.degree) == (Complexity.UNKNOWN, None)
    assert reason in analysis.strategy


def test_the_program_is_never_run(tmp_path):
    marker = tmp_path / "ran"
    analysis = analyse(f"open({str(marker)!r}, 'w').close()\nx = 9 ** 9 ** 9 ** 9")
    assert analysis.complexity is not Complexity.UNKNOWN
    assert not marker.exists()


def test_an_invalid_escape_raises_no_warning(recwarn):
    assert analyse("print('\\d')").complexity is Complexity.CONSTANT
    assert not recwarn


def test_a_byte_order_mark_and_old_line_endings_are_accepted():
    assert analyse("\ufeffn = int(input())\rfor i in range(n):\r    print(i)\r").degree == 1
