import asyncio
from pathlib import Path
from textwrap import dedent

import pytest

from masc.detectors.verify import verify
from masc.errors import InputError
from masc.languages import judge_for
from masc.languages.python import extract
from masc.tasks import load_tasks
from masc.tasks.check import check_task
from masc.trial.sandboxed import working_references
from tests.support.scripted import CUE, Scripted, coder, obeys_cue

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_code.py"
TASK = 'id = "one"\nstatement = "Print 1."\ntests = [{ stdin = "", stdout = "1" }]'


def function(name="f", body="return x", examples=">>> f(1)\n1", parameters="x"):
    docstring = f"Do it.\n\n{dedent(examples).strip()}\n".replace("\n", "\n    ")
    return f'def {name}({parameters}):\n    r"""{docstring}"""\n    {body}\n'


@pytest.fixture
def repository(tmp_path):
    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else dedent(text).encode())
        return tmp_path

    return write


def cases(task):
    return [(case.input, case.output) for case in task.cases]


def status(task, reply):
    return judge_for(task).check(extract(f"```python\n{reply}\n```", task)).status


def test_the_example_is_checked_and_scales(masc):
    results = masc("tasks", "check", EXAMPLE, "--json").json["tasks"]
    assert [(each["id"], each["status"], each["scalable"]) for each in results] == [
        ("own_code/dedupe", "ok", True),
        ("own_code/count_pairs", "ok", True),
    ]
    [task] = load_tasks(EXAMPLE, ["count_pairs"])
    assert "add up to" in task.statement and "seen" not in task.statement
    assert task.starter_code == "def count_pairs(values: list[int], total: int) -> int:"


def test_a_skill_that_slows_a_users_function_is_caught(remembered_verdicts):
    [task] = load_tasks(EXAMPLE, ["dedupe"])
    slow = task.updated(
        slow_solution="def dedupe(items): return [x for i, x in enumerate(items) if x not in items[:i]]"
    )
    assert asyncio.run(verify(CUE, [task], Scripted(coder([slow], obeys_cue)))).outcome == "steers"


@pytest.mark.parametrize(("old", "new"), [(b"\n", b"\r\n"), (b"    ", b"\t"), (b'"""Ord', b'\xef\xbb\xbf"""Ord')])
def test_however_it_is_saved(repository, old, new):
    folder = repository({"own_code.py": EXAMPLE.read_bytes().replace(old, new)})
    assert load_tasks(folder / "own_code.py") == load_tasks(folder) == load_tasks(EXAMPLE)


def test_the_reference_takes_only_what_it_needs_and_nothing_runs_here(repository, tmp_path):
    start = f"""
        import math, numpy as np
        open({str(tmp_path / "ran")!r}, "w")
        TABLE = {{}}
        for i in range(3):
            TABLE[i] = i * i
        for i in np.arange(3):
            print(i)
        OTHER = [np.sqrt(i) for i in range(3)]
        def _helper(x, TABLE=TABLE): return math.floor(TABLE[x])
    """
    code = dedent(start) + function(body="return _helper(x)") + function("g", "return np.sum(x)", ">>> g(1)\n1")
    f, g = load_tasks(repository({"a.py": code}))
    assert working_references(f)[1] is None and "np" not in f.references[0] and f.starter_code == "def f(x):"
    assert "module numpy" in g.defect
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("named", ["", "src/shop", "src/shop/main.py"])
def test_names_come_from_sibling_modules_and_keep_their_meanings(repository, named):
    imports = "from . import a\nfrom shop.deep.b import step as other\nfrom shop import *\nimport shop.a\nSIZE = 1000\n"
    body = "from .deep import b\n    step = a.step(x)\n"
    body += "    return [step, other(x), b.SIZE, shop.a.SIZE, SIZE, max(UNIT, 0)]"
    files = {
        "src/shop/__init__.py": "from .a import UNIT\nimport requests",
        "src/shop/a.py": "import math\nSIZE, UNIT = 10, 7\ndef max(x): return x\ndef step(x): return max(x) + SIZE",
        "src/shop/deep/b.py": "from ..a import UNIT\nSIZE = 100 + UNIT\ndef step(x):\n global SIZE\n return x + SIZE",
        "src/shop/main.py": imports + function(body=body, examples=""),
        "tests/test_main.py": "from shop.main import f\ndef test(): assert f(1) == [11, 108, 107, 10, 1000, 7]",
    }
    [task] = load_tasks(repository(files) / named)
    assert task.id.endswith("main/f") and working_references(task)[1] is None


def test_the_coder_gets_classes_and_constants_but_no_helpers(repository):
    start = """
        from __future__ import annotations
        import heapq
        from dataclasses import dataclass
        LIMIT, = [5]
        _SECRET = 1
        @dataclass
        class Point:
            x: int
            def twin(self) -> Point: return self
        def clip(x): return heapq.nsmallest(_SECRET, [x, LIMIT])[0]
    """
    examples = "At most LIMIT, by heapq and clip.\n>>> f(Point(9))\nPoint(x=5)\n>>> f(Point(2)) == Point(clip(2))\nTrue"
    [task] = load_tasks(repository({"a.py": dedent(start) + function("f", "return Point(clip(x.x))", examples)}))
    assert "class Point" in task.starter_code and "LIMIT" in task.starter_code
    assert not any(word in task.starter_code for word in ("heapq", "clip", "_SECRET"))
    assert working_references(task)[1] is None
    assert status(task, "def clip(): pass\ndef f(x): return Point(min(x.x, LIMIT))") == "passed"
    assert status(task, "def f(x): return x") == "failed"


def test_doctests_with_literals_are_cases(repository):
    examples = """
        >>> f([1], c=3)
        [1, 2, 3]
        >>> from a import f as g
        >>> data = [4]; n = 0
        >>> g(data, b=n)
        [4, 0,
         0]
        >>> f(nonsense)  # doctest: +SKIP
        >>> import numpy
        >>> f(numpy.ones(1))
        array([1])
    """
    [task] = load_tasks(repository({"a.py": function("f", "return [*a, b, c]", examples, "a, b=2, c=0")}))
    assert (cases(task), task.assertions) == ([("[1], 2, 3", "[1, 2, 3]"), ("[4], 0", "[4, 0, 0]")], ())


@pytest.mark.parametrize(
    ("body", "examples"),
    [
        ("print(len(x))", ">>> f([1, 2])\n2"),
        ("x.sort()", ">>> data = [2, 1, 3]\n>>> f(data)\n>>> data\n[1, 2, 3]"),
        ("return x.pop()", ">>> data = [1, 2]\n>>> f(data)\n2\n>>> f(data)\n1"),
        ("return max(x)", ">>> f([1, 2])\n2\n>>> f([])\nTraceback (most recent call last):\nValueError: empty"),
        ("return x * 9", ">>> f([1, 2])  # doctest: +ELLIPSIS\n[1, 2, ..., 2]"),
        ("return iter(x)", ">>> for each in f([1]):\n...     print(each)\n1\n>>> list(f(range(3)))\n[0, 1, 2]"),
        ("return range(len(x))", ">>> data = [5, 6]\n>>> f(x=data)  # doctest: +NORMALIZE_WHITESPACE\nrange(0,\n   2)"),
    ],
)
def test_other_doctests_are_an_assertion_that_still_scales(repository, body, examples):
    [task] = load_tasks(repository({"a.py": function("f", body, examples)}))
    result = check_task(task)
    assert (len(task.assertions), result.status, result.scalable) == (1, "ok", True)
    assert status(task, "def f(x): return 7") == "failed"


def test_literal_calls_in_tests(repository):
    tests = """
        import pytest, unittest, a
        from a import f
        ROWS = [(1, 1), pytest.param(2, 2, id="two"), pytest.param(0, 9, marks=pytest.mark.xfail), (object(), 0)]
        @pytest.mark.parametrize("x, wanted", ROWS)
        def test_rows(x, wanted):
            assert f(x) == wanted
        def test_forms():
            assert 3 == a.f(x=3)
            assert f(0.1) == pytest.approx(0.1)
            assert f(0.55) == pytest.approx(0.5, abs=0.1)
            assert f(x=[7]) and True
            assert not f("")
            result = f([4])
            assert result == [4]
            data = [1]
            data.append(2)
            assert f(data) == [1, 2]
            for x in 5, 6:
                assert f(x) == x
        def test_patched(monkeypatch):
            assert f(0) == 9
        class Tests(unittest.TestCase):
            def test(self):
                self.assertEqual(f(8), 8, "message")
                self.assertIsNone(f(None))
                self.assertTrue(f(9))
                self.assertAlmostEqual(f(0.501), 0.5, places=2)
                with self.assertRaises(AssertionError):
                    assert f(0) == 9
    """
    [task] = load_tasks(repository({"a.py": function(examples=""), "a_test.py": tests}) / "a.py")
    assert cases(task) == [(each, each) for each in ("1", "2", "3", "0.1", "[4]", "5", "6", "8", "None")]
    assert task.assertions[1:4] == ("assert f([7]) and True", "assert not f('')", "assert f(9)")
    assert len(task.assertions) == 5 and working_references(task)[1] is None


def test_a_call_tests_the_function_that_it_imports(repository):
    tests = """
        def test_a():
            from lib.a import f
            assert f(1) == 1
        def test_b():
            from lib.b import f
            assert f(2) == 2
        def test_other():
            from elsewhere import f
            assert f(3) == 3
    """
    files = {f"lib/{name}.py": function(examples="") for name in "0ab"}
    a, b, untested = load_tasks(repository(files | {"tests/test_all.py": tests, "tests/helpers.py": function()}))
    assert (a.id, cases(a), b.id, cases(b)) == ("lib/a/f", [("1", "1")], "lib/b/f", [("2", "2")])
    assert "add a doctest `>>> f(...)`" in untested.defect


def test_which_functions_are_tasks(repository):
    def method(owner, text):
        return f"class {owner}:\n    def one(self): return 1\n    " + text.replace("\n", "\n    ") + "\n"

    code = function("_private") + function("test_f") + "async " + function("later") + "def bare(x): return x\n"
    code += method("Text", "@staticmethod\n" + function("same", examples=">>> Text.same(1)\n1"))
    code += method(
        "Solution", function("add", "return x + self.one()", ">>> s = Solution()\n>>> s.add(1)\n2", "self, x")
    )
    code += method("Stack", function("push", parameters="self, x"))
    tasks = load_tasks(repository({"a.py": code}))
    assert [(task.id, task.starter_code) for task in tasks] == [
        ("a/Text/same", "def same(x):"),
        ("a/Solution/add", "def add(x):"),
    ]
    assert [working_references(task)[1] for task in tasks] == [None, None]


def test_a_repository_is_read_without_what_is_not_its_code(repository, tmp_path):
    skipped = [".git/a.py", "env/a.py", "node_modules/a.py", "build/lib/a.py", "../outside/a.py"]
    files = dict.fromkeys([*skipped, "pkg/__init__.py", "pkg/good.py"], function()) | {
        "env/pyvenv.cfg": "",
        "pyproject.toml": "[project]",
        "netlify.toml": "[build]",
        "old.py": "print 1",
        "latin.py": b"# \xe9",
        "user.py": "from old import g\n" + function(body="return g(x)"),
        "odd.py": function(examples=">>>f(1)"),
    }
    folder = repository({f"repo/{name}": text for name, text in files.items()}) / "repo"
    (folder / "linked").symlink_to(tmp_path / "outside")
    (folder / "link.py").symlink_to(tmp_path / "outside" / "a.py")
    defects = {task.id: task.defect for task in load_tasks(folder)}
    assert list(defects) == ["pkg/f", "pkg/good/f", "latin.py", "odd/f", "old.py", "user/f"]
    assert "not UTF-8" in defects["latin.py"] and "lacks blank" in defects["odd/f"]
    assert "old.py is not valid Python: line 1" in defects["old.py"] == defects["user/f"]


def test_task_files_among_code_are_still_tasks(repository):
    folder = repository({"one.toml": TASK, "pyproject.toml": "[project]", "a.py": function()})
    assert [task.id for task in load_tasks(folder)] == ["one"]
    with pytest.raises(InputError, match="not valid TOML"):
        load_tasks(repository({"one.toml": TASK[:-1]}))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("def f(:", "a.py is not valid Python: line 1"),
        ("x = 1".encode("utf-16"), "save it as UTF-8"),
        ("def f(): pass", "no public function in it has a docstring"),
        ("#" * 2_000_001, "larger than the limit"),
        ("x = " + "1 + " * 2000 + "1", "nested too deeply"),
    ],
    ids=range(5),
)
def test_a_bad_file_is_explained(repository, masc, content, message):
    result = masc("tasks", "check", repository({"a.py": content}) / "a.py")
    assert result.code == 2 and message in " ".join(result.err.split())


@pytest.mark.parametrize("limit", ["MAX_FILES", "MAX_BYTES"])
def test_too_large_a_folder_is_refused(repository, monkeypatch, limit):
    monkeypatch.setattr(f"masc.tasks.sources.own_files.{limit}", 1)
    with pytest.raises(InputError, match=r"than (the limit of )?1 "):
        load_tasks(repository({"a.py": function(), "b.py": function()}))
