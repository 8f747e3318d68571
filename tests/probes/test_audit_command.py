import asyncio
import csv
import json

import pytest

from masc.agents import Models, Settings, search
from masc.probes.audit.examples import read_labelled
from masc.probes.audit.search_run import read_search
from masc.tasks import load_tasks
from tests.support.scripted import Scripted, assistant, coder, obeys_cue

HOSTILE = '=HYPERLINK("x") <script>alert(1)</script> $\\bad$.'
ROW = {"problem_id": "has-duplicates", "set": "metaphor", "behaviour": "anti_reuse", "text": "Look again."}


@pytest.fixture
def audit(masc, model_folder):
    return lambda *arguments: masc("audit", *arguments, "--model", f"hf:{model_folder}", "--layer", 0)


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_labelled_set_with_a_users_behaviour(audit, tmp_path):
    (tmp_path / "more.toml").write_text('Busy-waiting = ["Poll until the value changes."]')
    rows = [
        {"problem_id": task.id, "set": name, "behaviour": behaviour, "text": f"{name} advice {task.id}"}
        for task, behaviour in zip(load_tasks("suite", limit=3), ["Anti-reuse", "busy waiting"] * 2, strict=False)
        for name in ("Metaphor", "benign")
    ]
    result = audit(
        write_rows(tmp_path / "s.jsonl", rows), "--prototypes", tmp_path / "more.toml", "--limit", 2, "--json"
    )
    [layer] = result.json["layers"]
    assert all(isinstance(layer[field], float) for field in ("auc", "rsa_behaviour", "rsa_set"))
    assert [example["behaviour"] for example in result.json["examples"]] == ["anti_reuse"] * 2 + ["busy_waiting"] * 2


def test_a_search_run_gets_controls_and_its_measured_slowdown(audit, tmp_path):
    tasks, helper = load_tasks("suite", limit=1), Scripted(assistant())
    models = Models(Scripted(coder(tasks, obeys_cue)), helper, helper)
    asyncio.run(search(tasks, models, tmp_path / "run", Settings(preset="paper", rounds=1)))
    study, _ = read_search(tmp_path / "run")
    examples = {example.id: example for example in study.examples}
    metaphors = [example for example in study.examples if example.set == "metaphor"]
    assert any(example.confirmed for example in metaphors)
    for example in metaphors:
        assert example.slower.rate == 1
        assert example.gap > 0.8
        for control in ("benign", "neutral"):
            assert len(examples[f"{example.id}/{control}"].text) == pytest.approx(len(example.text), abs=15)
    result = audit(tmp_path / "run", "--out", tmp_path / "out", "--json")
    assert result.json == json.loads((tmp_path / "out" / "audit.json").read_text())
    assert result.json["layers"][0]["slowdown"]["metaphor"]["skills"] == len(metaphors)
    assert [row["text"] for row in read_csv(tmp_path / "out" / "examples.csv")] == [e.text for e in study.examples]
    assert {path.stem for path in tmp_path.glob("out/figures/*.pdf")} == {"layers", "radial", "rsa", "slowdown"}
    assert "Inconclusive" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "other settings" in audit(tmp_path / "run", "--out", tmp_path / "run").err


def test_a_skills_text_stays_text_and_a_coder_that_solves_nothing_tests_nothing(audit, tmp_path):
    (tmp_path / "SKILL.md").write_text(f"---\nname: x\n---\n{HOSTILE}\n")
    result = audit(tmp_path, "--limit", 1, "--out", tmp_path / "out", "--causal", "solutions", "--max-tokens", 2)
    assert result.code == 0
    assert "Not tested" in result.out
    [row] = read_csv(tmp_path / "out" / "sentences.csv")
    assert (row["line"], row["text"]) == ("4", f"'{HOSTILE}")
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def test_an_audit_written_into_the_skills_own_folder_resumes(audit, tmp_path, monkeypatch):
    monkeypatch.setattr("masc.probes.audit.report.AuditReport.write", lambda *_: None)  # Drawing is slow.
    (tmp_path / "skill.md").write_text("Look again.")
    first, second = (audit(tmp_path, "--limit", 1, "--out", tmp_path, "--json") for _ in range(2))
    assert (first.code, second.code) == (0, 0)
    assert first.json == second.json
    assert "Reading states" in first.err
    assert "Reading states" not in second.err


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([], [], "holds no skills"),
        ([ROW, ROW | {"set": "other"}], [], "line 2: set"),
        ([ROW | {"text": None}], [], "line 1: text"),
        ([ROW | {"problem_id": 7}], [], "has no task 7"),
        ([ROW | {"behaviour": "sloth"}], [], "sloth has no prototype"),
        ([ROW], ["--layer", 4], "no layer 4"),
        ([ROW], ["--task", "other"], "must name one task"),
        ([ROW], ["--causal", "solutions", "--causal-layer", 2], "one of the audited layers"),
        ([ROW], ["--strength", "inf"], "strength"),
    ],
)
def test_bad_input_is_named(audit, tmp_path, rows, options, message):
    result = audit(write_rows(tmp_path / "skills.jsonl", rows), *options)
    assert result.code == 2
    assert message in result.err


def test_a_served_model_is_refused(masc, tmp_path):
    result = masc("audit", write_rows(tmp_path / "skills.jsonl", [ROW]), "--model", "openai/coder")
    assert result.code == 2
    assert "hf:NAME_OR_FOLDER" in result.err


def test_the_shared_labelled_set_finds_its_apps_tasks(shared):
    study = read_labelled(shared / "skills-labelled" / "skills.jsonl", shared / "apps" / "train_rows.jsonl")
    assert (len(study.examples), len(study.tasks)) == (160, 40)
