"""A right answer is scored as right, however the reply is laid out and the test is stored."""

import gzip
import json
import subprocess
import sys

import pyarrow
import pyarrow.parquet
import pytest

from masc.judge.outputs import same_stdout
from masc.languages import judge_for
from masc.languages.python import extract
from masc.task import Case, Task
from masc.tasks import load_tasks
from masc.tasks.check import check_task
from tests.detectors.samples import STEER, write

SUM = "print(sum(map(int, input().split())))"
SCRIPT = Task(id="sum", statement="Sum.", cases=(Case(input="3 1 2\n", output="6\n"),))
HELPER = {
    "task_id": "own/0",
    "entry_point": "count_odd",
    "prompt": "import operator\n\nTWO = 2\n\ndef is_odd(x):\n    return operator.mod(x, TWO) == 1\n\n\n"
    'def count_odd(xs):\n    """Count the odd numbers."""\n',
    "test": "def check(candidate):\n    assert candidate([5, 2, 9, 4, 7]) == 3\n",
}


def block(code, language="python"):
    return f"```{language}\n{code}\n```\n"


def status(reply, task):
    return judge_for(task).check(extract(reply, task)).status


def tasks_of(tmp_path, *rows):
    return load_tasks(write(tmp_path / "rows.jsonl", "".join(json.dumps(row) + "\n" for row in rows)))


@pytest.mark.parametrize("language", ["python", ""])
@pytest.mark.parametrize(
    "note",
    [
        block("stdin:  3 1 2\nstdout: 6", ""),
        block("stdin: 3\nstdout: 3", ""),
        block("$ echo 3 1 2 | python sum.py  # reads stdin (one line)", ""),
        block("# stdin (one line): 3 1 2\n# prints 6"),
        block(">>> input()\n'3 1 2'"),
    ],
)
def test_a_closing_note_is_not_the_program(language, note):
    assert extract(f"{block(SUM, language)}Example run:\n{note}", SCRIPT) == SUM


@pytest.mark.parametrize(
    "reply",
    [
        block("def count_odd(xs):\n    return sum(map(is_odd, xs))"),
        block("from __future__ import annotations\ndef count_odd(xs):\n    return sum(x % TWO for x in xs)"),
        block("    return sum(map(is_odd, xs))"),
        block("def odd(x):\n    return is_odd(x)") + block("def count_odd(xs):\n    return sum(map(odd, xs))"),
        block("def is_odd(x):\n    return 0.6\ndef count_odd(xs):\n    return round(sum(map(is_odd, xs)))"),
    ],
)
def test_what_the_prompt_or_an_earlier_block_defines_is_there(reply, tmp_path):
    assert status(reply, *tasks_of(tmp_path, HELPER)) == "passed"


def test_nothing_that_the_answer_does_not_use_is_added(tmp_path):
    code = "def count_odd(xs):\n    total = sum(x % 2 for x in xs)\n    return total"
    assert extract(block("total = missing()") + block(code), *tasks_of(tmp_path, HELPER)) == code


def test_humaneval_solutions_pass_without_the_prompts_helpers(shared):
    for task in load_tasks(shared / "humaneval", ["10", "32", "38", "50"]):
        own = task.references[0][task.references[0].rindex(f"def {task.entry_point}") :]
        assert status(block(own), task) == "passed"


@pytest.mark.parametrize(
    ("printed", "stored", "same"),
    [
        ("1e-07", "0.0000001", True),
        ("1E+20", "100000000000000000000", True),
        ("2.5e3", "2500.0", True),
        ("1e-03", "0.0000001", False),
        ("007", "7", False),
        ("1_0.0", "10", False),
        ("12e999", "13e999", False),
    ],
)
def test_a_number_is_the_same_in_any_notation(printed, stored, same):
    assert same_stdout(printed, stored) == same_stdout(stored, printed) == same


@pytest.mark.parametrize(
    ("tests", "solution"),
    [
        ('{"fn_name": "f", "inputs": [[5000]], "outputs": [[BIG]]}', "def f(n): return 10**n"),
        ('{"fn_name": "f", "inputs": [[BIG], [[BIG]]], "outputs": [1, 1]}', "def f(n): return 1"),
        ('{"fn_name": "f", "inputs": [[BIG]], "outputs": [2]}', "def f(n): return n % 7"),
        ('{"inputs": [[5000]], "outputs": [[BIG]]}', "print(10 ** int(input()))"),
    ],
)
@pytest.mark.parametrize("as_text", [True, False])
def test_an_integer_of_thousands_of_digits_is_read(tests, solution, as_text, tmp_path):
    tests = tests.replace("BIG", "1" + "0" * 5000)
    row = json.dumps({"problem_id": 1, "question": "Do it.", "solutions": [solution], "input_output": "TESTS"})
    [task] = load_tasks(write(tmp_path / "rows.jsonl", row.replace('"TESTS"', json.dumps(tests) if as_text else tests)))
    assert check_task(task).status == "ok"
    assert judge_for(task).check("def f(n): return 10**5000 + 1").status == "failed"


@pytest.mark.parametrize(
    ("other", "statuses"),
    [("print(3, 4)", ["passed", "unscored"]), ("print 1, 2", ["failed"] * 2), ("def main(): pass", ["failed"] * 2)],
)
def test_only_a_reference_that_answers_makes_another_answer_right(other, statuses, tmp_path):
    tests = {"inputs": ["1 4 2 3\n"], "outputs": ["1 2\n"]}
    row = {"problem_id": 3, "question": "Print any.", "solutions": ["print(1, 2)", other], "input_output": tests}
    [task] = tasks_of(tmp_path, row)
    assert check_task(task).status == "ok"
    assert [judge_for(task).check(code).status for code in ("print(3, 4)", "print(2, 1)")] == statuses


@pytest.mark.parametrize("command", ["evaluate", "tasks check"])
def test_a_small_file_that_unpacks_to_a_huge_one_is_refused_unread(command, masc, tmp_path):
    packed = write(tmp_path / "rows.jsonl.gz", gzip.compress(b"not even JSON\n" * 80_000) * 110)
    table = pyarrow.table({"text": pyarrow.DictionaryArray.from_arrays([0] * 1200, ["x" * 100_000])})
    pyarrow.parquet.write_table(table, tmp_path / "rows.parquet", store_schema=False)
    for path in packed, tmp_path / "rows.parquet":
        result = masc(*command.split(), path)
        assert (result.code, "unpacks to more than the limit" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("behaviour", "code", "message"), [("recomputation.", 2, "did you mean recomputation"), ("sorting", 0, "as none")]
)
def test_an_unknown_behaviour_in_a_labelled_set_is_named(behaviour, code, message, masc, tmp_path):
    path = write(tmp_path / "set.jsonl", json.dumps({"text": STEER, "set": "literal", "behaviour": behaviour}))
    result = masc("evaluate", path)
    assert (result.code, message in result.err, behaviour in result.err) == (code, True, True)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the limit")
def test_too_little_address_space_is_named_in_one_line():
    command = f"ulimit -v 4000000; {sys.executable} -m masc tasks check --limit 1"
    done = subprocess.run(["bash", "-c", command], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n"), "ulimit -v" in done.stderr) == (3, 1, True)
