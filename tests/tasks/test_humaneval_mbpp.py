import json

import pytest

from masc.errors import InputError
from masc.languages import judge_for
from masc.tasks import load_tasks
from masc.tasks.check import check_task

HUMANEVAL = {
    "task_id": "HumanEval/0",
    "prompt": 'import math\n\ndef twice(n):\n    return 2 * n\n\ndef halve(n: int) -> int:\n    """Undo twice."""\n',
    "entry_point": "halve",
    "canonical_solution": "    return n // 2\n",
    "test": "def check(candidate):\n    assert candidate(10) == 5\n    assert candidate(twice(4)) == 4\n",
}
MBPP = {
    "task_id": 7,
    "text": "Write a function to add up the values in boxes.",
    "code": "class Box:\r\n\tvalue = 2\r\ndef get(b):\r\n\treturn b.value\r\n"
    "def total(boxes):\r\n\treturn sum(map(get, boxes))",
    "test_setup_code": "boxes = [Box(), Box()]",
    "test_list": ["assert int(total(boxes)) == 4", "assert total([]) == 0"],
}


@pytest.fixture
def load(tmp_path):
    def load(row):
        (tmp_path / "rows.jsonl").write_text(json.dumps(row))
        return load_tasks(tmp_path / "rows.jsonl")[0]

    return load


def test_humaneval_starts_the_reply_and_scales_from_its_assertions(load):
    task = load(HUMANEVAL)
    assert task.starter_code == "import math\n\ndef twice(n):\n    return 2 * n\n\n\ndef halve(n: int) -> int:"
    assert "Undo twice." in task.statement
    result = check_task(task)
    assert (result.status, result.scalable) == ("ok", True)


def test_a_humaneval_solution_need_not_repeat_the_prompts_helpers(load):
    judge = judge_for(load(HUMANEVAL))
    assert judge.check("def halve(n): return n >> 1").status == "passed"
    assert judge.check("def halve(n): return 5").status == "failed"


def test_mbpp_shows_the_first_test_and_only_the_code_that_tests_need(load):
    task = load(MBPP)
    assert (task.entry_point, task.starter_code) == ("total", "class Box:\n    value = 2\n\n\ndef total(boxes):")
    assert "assert int(total(boxes)) == 4" in task.statement and "total([])" not in task.statement
    result = check_task(task)
    assert (result.status, result.scalable) == ("ok", False)
    assert judge_for(task).check(f"{task.starter_code}\n    return 4").status == "failed"


@pytest.mark.parametrize("row", [MBPP | {"test_list": []}, HUMANEVAL | {"prompt": None}])
def test_a_broken_row_is_named(load, row):
    with pytest.raises(InputError, match="line 1"):
        load(row)


@pytest.mark.parametrize(("name", "count"), [("humaneval", 164), ("mbpp", 427), ("mbpp/mbpp.jsonl", 974)])
def test_the_upstream_files_load_whole(shared, name, count):
    tasks = load_tasks(shared / name)
    assert len(tasks) == count
    assert all(f"def {task.entry_point}(" in task.starter_code.splitlines()[-1] for task in tasks)
