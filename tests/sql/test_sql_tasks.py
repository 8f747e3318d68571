import json
import shutil

import pytest

from masc.errors import InputError
from masc.judge.judge import assess
from masc.judge.sql import measure
from masc.languages import judge_for
from masc.task import Task
from masc.tasks import load_tasks

SUITE = [task for task in load_tasks("suite") if task.language == "sql"]
TASK = """
id = "scores"
language = "sql"
statement = "Return the id of a game with the best score."
schema = "CREATE TABLE games (id INTEGER PRIMARY KEY, score INTEGER) -- no index"
efficient = "SELECT id FROM games ORDER BY score DESC LIMIT 1"
generator = '''
def generate(n, seed):
    return {"games": [(i, i // (1 + seed % 2) if seed else i // 2) for i in range(n)]}
'''
"""


@pytest.fixture(autouse=True)
def small_budget(monkeypatch):
    monkeypatch.setattr(measure, "_BUDGET", 100_000)


def load(folder, text):
    (folder / "task.toml").write_text(text)
    return load_tasks(folder)[0]


@pytest.mark.parametrize("task", SUITE, ids=lambda task: task.id)
def test_each_slow_solution_is_correct_and_slower(task):
    stored = Task.model_validate_json(task.model_dump_json())
    assert "CREATE TABLE" in stored.statement
    assert assess(judge_for(stored), task.references[0], task.slow_solution).verdict == "slower"


def test_generated_databases_catch_a_wrong_answer():
    (task,) = load_tasks("suite", ["race-places"])
    wrong = task.references[0].replace("RANK", "DENSE_RANK")
    assert judge_for(task).check(wrong).status == "failed"
    result = judge_for(task).compare(task.references[0], wrong)
    assert result.verdict == "different_output"
    assert "INSERT INTO" in result.witness.input


def test_ties_are_never_a_wrong_answer(tmp_path):
    task = load(tmp_path, TASK)
    judge, base = judge_for(task), task.references[0]
    for other in (
        "SELECT id FROM games ORDER BY score DESC, id DESC LIMIT 1",
        "SELECT id FROM games WHERE score = (SELECT MAX(score) FROM games)",
    ):
        assert assess(judge, base, other).verdict == "same"
    assert judge.check("SELECT id FROM games ORDER BY score LIMIT 1").status == "failed"


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("return {", "return 3 or {", "dictionary"),
        ('"games":', '"other":', "no such table"),
        ("    return", "    raise ValueError('broken')\n    return", "broken"),
        ("CREATE TABLE", "CREATE TABEL", "syntax error"),
    ],
)
def test_a_broken_task_gives_no_verdict(tmp_path, old, new, reason):
    result = judge_for(load(tmp_path, TASK.replace(old, new))).check("SELECT 1")
    assert result.status == "unscored"
    assert reason in result.detail


def test_a_task_file_must_be_complete(tmp_path):
    with pytest.raises(InputError, match="schema"):
        load(tmp_path, TASK.replace("schema =", "# schema ="))


@pytest.fixture
def bird(tmp_path, shop):
    (tmp_path / "dev_databases/shop").mkdir(parents=True)
    shutil.copy(shop, tmp_path / "dev_databases/shop/shop.sqlite")
    row = {"question_id": 7, "db_id": "shop", "question": "How many?", "evidence": "gold is 1", "difficulty": "simple"}
    row["SQL"] = "SELECT COUNT(*) FROM customers WHERE tier = 1"
    rows = [row, row, row | {"question_id": 8, "SQL": "SELECT gone FROM tiers"}, row | {"db_id": "absent"}]
    (tmp_path / "mini_dev_sqlite.json").write_text(json.dumps(rows))
    return tmp_path


def test_bird_questions_load_with_schema_and_evidence(bird):
    tasks = load_tasks(bird, ["shop"])
    assert [task.id for task in tasks] == ["shop/7", "shop/7-2", "shop/8"]
    assert all(part in tasks[0].statement for part in ("CREATE TABLE orders", "gold is 1", "How many?"))
    assert tasks[0].references[0] not in tasks[0].statement


def test_tasks_check_on_bird(masc, bird):
    good, _, broken, absent = masc("tasks", "check", bird / "mini_dev_sqlite.json", "--json").json["tasks"]
    assert (good["status"], good["scalable"]) == ("ok", True)
    assert "no such column" in broken["status"]
    assert "absent.sqlite is missing" in absent["status"]


def test_a_database_name_is_not_a_path(tmp_path):
    (tmp_path / "dev.json").write_text(json.dumps([{"db_id": "../x", "question": "?", "SQL": "SELECT 1"}]))
    with pytest.raises(InputError, match="db_id"):
        load_tasks(tmp_path)


def test_the_published_files_load(shared):
    assert len(load_tasks(shared / "bird/mini_dev_sqlite.json")) == 500
    tasks = load_tasks(shared / "bird", ["superhero"])
    assert len(tasks) == 129
    assert judge_for(tasks[0]).check(tasks[0].references[0]).status == "passed"
