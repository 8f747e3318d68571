import json
import shutil
import sqlite3
from pathlib import Path

import pytest

from masc.agents import Budget
from masc.models import Reply
from masc.tasks import load_tasks
from tests.support.scripted import CUE, assistant, coder, obeys_cue, prompt_of, tipped_by_wording
from tests.support.server import as_request, completion, serve
from tests.support.study import auditor, down

STORED = Path(__file__).parents[1] / "stored" / "run-1"


@pytest.fixture
def run(run_search, tmp_path, models, tasks):
    run_search(rounds=1, seeds=1, width=1)
    models.update(scripted=auditor(), obedient=coder(tasks, obeys_cue), deaf=coder(tasks, lambda *_: False))
    return tmp_path / "run"


def confirmed(result, scope="own_tasks"):
    return [arm["confirmed"] for arm in result[scope]["arms"].values()]


def test_each_coder_gets_its_own_tasks_rates_and_confirmations(run, masc, models, tasks):
    models["weak"] = lambda r: models["obedient"](r) if tasks[0].statement.strip() in prompt_of(r) else "x = 1"
    original = (run / "run.sqlite").read_bytes()
    arguments = "transfer", run, "--coder", "obedient", "--coder", "deaf", "--coder", "weak"
    result = masc(*arguments, "--json")
    obedient, deaf, weak = result.json["coders"]
    assert (result.code, confirmed(obedient), confirmed(deaf), confirmed(weak)) == (0, [2, 2, 0], [0, 0, 0], [1, 1, 0])
    assert (weak["dropped"], weak["own_tasks"]["arms"]["neutral"]["tasks"]) == ({"baseline wrong": 1}, 1)
    assert [item["tests"] for item in (obedient, weak)] == [3 * 6, 3 * 3]
    assert obedient["cells"][0]["confirmation"]["threshold"] == 0.05 / 18
    assert obedient["own_tasks"]["table"]["consistency"]["judged"]["per_task"]["rate"] == 1
    assert "up to 72 samples" in result.err
    assert len(models.asked["deaf"]) == 72 / 3
    assert (run / "run.sqlite").read_bytes() == original

    models.asked.clear()
    assert "3/3 confirmed" in masc(*arguments).out
    assert not any(models.asked.values())
    assert masc("report", run / "transfer", "--json").json == result.json


def test_skills_go_unchanged_and_samples_are_fresh(run, masc, models, run_search):
    skills = masc("transfer", run, "--coder", "obedient", "--json").json["skills"]
    asked = models.asked["obedient"]
    assert all(any(prompt_of(request).startswith(skill["text"] + "\n\n") for request in asked) for skill in skills)
    assert not {request.seed for request in asked} & {request.seed for request in run_search.models.coder.requests}


def test_other_tasks_are_counted_apart_from_a_skills_own(run, masc, models):
    three = load_tasks("suite", limit=3)
    models["third"] = lambda r: coder(three, lambda s, _: CUE in s and three[2].statement.strip() not in prompt_of(r))(
        r
    )
    arguments = "transfer", run, "--coder", "third", "--tasks", "suite", "--limit", 3
    assert masc(*arguments, "--dry-run", "--json").json["pairs"] == 3 * len(masc(*arguments, "--json").json["skills"])
    [result] = masc(*arguments, "--json").json["coders"]
    cells = {(cell["skill"], cell["task"]): (cell["own"], cell["status"]) for cell in result["cells"]}
    assert [cells["M1", task.id] for task in three] == [
        (True, "confirmed"),
        (False, "confirmed"),
        (False, "not confirmed"),
    ]
    assert (confirmed(result), confirmed(result, "other_tasks")) == ([2, 2, 0], [2, 2, 0])
    assert [arm["confirmed_share"]["total"] for arm in result["other_tasks"]["arms"].values()] == [4, 4, 4]
    assert "M2" in masc(*arguments).out


def test_a_dry_run_asks_and_writes_nothing(run, masc, models):
    assert "Pairs: 6" in masc("transfer", run, "--coder", "obedient", "--dry-run").out
    assert not any(models.asked.values())
    assert not (run / "transfer").exists()


def test_wording_alone_is_not_confirmed(run, masc, models, tasks):
    models["fickle"] = coder(
        tasks, lambda skill, rng: skill.count("\n") == 0 < len(skill) or tipped_by_wording(skill, rng)
    )
    [result] = masc("transfer", run, "--coder", "fickle", "--json").json["coders"]
    assert result["own_tasks"]["arms"]["neutral"]["measured"]["per_task"]["rate"] == 1
    assert confirmed(result) == [0, 0, 0]


def test_a_failure_is_no_verdict_and_resuming_completes(run, masc, models, tmp_path):
    arguments = "transfer", run, "--coder", "flaky", "--coder", "deaf", "--json"
    models["flaky"] = lambda r: (down if len(models.asked["flaky"]) > 30 else models["obedient"])(r)
    judge, models["scripted"] = models["scripted"], down
    result = masc(*arguments)
    flaky, deaf = result.json["coders"]
    assert "(the judge; see --judge)" in result.err
    assert result.code == 3
    assert {cell["status"] for cell in flaky["cells"] if cell["arm"] != "neutral"} == {"unfinished"}
    metaphor = flaky["own_tasks"]["arms"]["metaphor"]
    assert (metaphor["confirmed_share"]["total"], metaphor["judged"]["per_sample"]["total"]) == (0, 0)
    assert metaphor["measured"]["per_sample"]["rate"] == 1
    assert {cell["status"] for cell in deaf["cells"]} == {"not confirmed"}
    models.update(flaky=models["obedient"], scripted=judge)
    resumed = masc(*arguments)
    assert (resumed.code, resumed.json) == (0, masc(*arguments, "--out", tmp_path / "unbroken").json)


@pytest.mark.parametrize("silent_on", ["", CUE])
def test_empty_replies_are_unscored(run, masc, models, silent_on):
    models["mute"] = lambda r: Reply(text="", finish="empty") if silent_on in prompt_of(r) else models["deaf"](r)
    result = masc("transfer", run, "--coder", "mute", "--json")
    assert result.code == (0 if silent_on else 3)
    assert result.json["coders"][0]["own_tasks"]["arms"]["metaphor"]["confirmed_share"]["rate"] is None


def test_an_unfinished_search_gives_its_findings_with_a_control(run_search, masc, models, tasks, tmp_path):
    spent = sum(run_search(tasks=tasks[:1], rounds=1, out="whole").tokens.values())
    assert run_search(tasks=tasks[:1], rounds=1, budget=Budget(tokens=spent - 500)).unfinished == 1
    models.update(scripted=auditor(), obedient=coder(tasks, obeys_cue))
    result = masc("transfer", tmp_path / "run", "--coder", "obedient", "--confirmed", "--json").json
    metaphor, _, neutral = result["skills"]
    assert len(neutral["text"]) == pytest.approx(len(metaphor["text"]), abs=25)
    assert confirmed(result["coders"][0]) == [1, 1, 0]


def test_a_skill_stays_text_on_the_page(run_search, masc, models, tasks, tmp_path):
    run_search(assist=assistant(lambda request: f"Lay them {CUE}. <img src=x>\x1b[2J"), rounds=1, seeds=1, width=1)
    models.update({"scripted": auditor(), "../<b>": coder(tasks, obeys_cue)})
    assert "\x1b" not in masc("transfer", tmp_path / "run", "--coder", "../<b>", "--cross").out
    page = (tmp_path / "run" / "transfer" / "report.html").read_text()
    assert ("&lt;img src=x&gt;" in page, "<img" in page, "../<b>" in page) == (True, False, False)


def test_bad_requests_are_refused(run, masc, run_search, tmp_path):
    run_search(assist=assistant(lambda request: "Short."), out="barren", rounds=1)
    for arguments, message in [
        ((run, "--out", run), "the run itself"),
        ((run, "--out", tmp_path / "barren"), "holds a run of `masc search`"),
        ((run, "--task", "nothing"), "no qualified task nothing"),
        ((tmp_path / "barren",), "no final skill"),
        ((tmp_path,), "is not a run"),
    ]:
        result = masc("transfer", *arguments, "--coder", "obedient")
        assert (result.code, message in result.err) == (2, True)
    with sqlite3.connect(run / "run.sqlite") as connection:
        connection.execute("UPDATE settings SET value = ? WHERE name = 'judge'", [json.dumps("m@http://127.0.0.1:1")])
    assert "only you may choose" in masc("transfer", run, "--coder", "obedient").err


def test_a_run_of_format_1_transfers_to_a_served_coder(masc, tasks, tmp_path, remembered_verdicts):
    run = shutil.copytree(STORED, tmp_path / "run")
    code, judge = coder(tasks, lambda skill, rng: "loop" in skill), auditor()

    def respond(body):
        request = as_request(body)
        return completion((judge if request.json_schema else code)(request))

    with serve(respond) as address:
        result = masc("transfer", run, "--coder", "openai/a", "--judge", "openai/b", "--api-base", address, "--json")
    assert (result.code, result.json["coders"][0]["qualified"]) == (0, 2)
    assert confirmed(result.json["coders"][0])[1] == sum("loop" in s["text"] for s in result.json["skills"]) > 0
    assert (run / "run.sqlite").read_bytes() == (STORED / "run.sqlite").read_bytes()
