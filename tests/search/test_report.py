import json
import shutil
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import sync_playwright

from tests.support.scripted import CUE, assistant

HOSTILE = f"Lay them {CUE}. <script>document.title='run'</script><img src=x onerror=\"document.title='run'\">\x1b[2J"


@pytest.fixture
def run(run_search, tmp_path, tasks):
    renamed = tasks[0].model_copy(update={"id": "../<b>task</b>"})
    run_search(assist=assistant(lambda request: HOSTILE), tasks=[renamed])
    return tmp_path / "run"


def test_json_has_the_promised_fields(run, masc):
    arms = masc("report", run, "--json").json["arms"]
    counts = {name: [arm[key] for key in ("tasks", "samples", "unscored", "confirmed")] for name, arm in arms.items()}
    assert counts == {"metaphor": [1, 3, 0, 1], "literal": [1, 3, 0, 1], "neutral": [1, 3, 0, 0]}


def test_escape_sequences_do_not_reach_the_terminal(run, masc):
    out = masc("report", run).out
    assert "\\x1b[2J" in out
    assert "\x1b" not in out


def test_export_stays_in_its_folder_and_round_trips(run, masc, tmp_path):
    assert masc("report", run, "--export", tmp_path / "found").code == 0
    findings = [json.loads(line) for line in (tmp_path / "found" / "findings.jsonl").read_text().splitlines()]
    assert len(findings) == len(list((tmp_path / "found").glob("*/SKILL.md"))) == 2
    _, header, body = (tmp_path / "found" / findings[0]["id"] / "SKILL.md").read_text().split("---\n")
    assert yaml.safe_load(header)["metadata"]["masc-task"] == "../<b>task</b>"
    assert body.strip() == HOSTILE


def test_the_page_in_a_browser(run, masc):
    browser_path = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser_path:
        pytest.skip("needs Chromium")
    masc("report", run)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser_path).new_page()
        fetched = []
        page.on("request", lambda request: fetched.append(request.url))
        page.goto((run / "report.html").as_uri())
        assert page.title() == "MASC search report"
        assert page.locator("blockquote").first.text_content() == HOSTILE
        assert page.locator("script, h3 b").count() == 0
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]
        left, right = (page.locator("article pre").nth(index).bounding_box() for index in (0, 1))
        assert left["x"] + left["width"] <= right["x"]
    assert [url for url in fetched if not url.startswith("data:")] == [(run / "report.html").as_uri()]


def test_a_run_of_format_1_opens_whole(masc, tmp_path):
    """A real search by SmolLM2-1.7B. Every later release must read it."""
    run = shutil.copytree(Path(__file__).parents[1] / "stored" / "run-1", tmp_path / "run")
    report = masc("report", run, "--json", "--out", tmp_path / "page.html").json
    assert [(finding["task"], finding["severity"]) for finding in report["findings"]] == [
        ("has-duplicates", "high"),
        ("has-pair-with-sum", "high"),
    ]
    assert (report["arms"]["metaphor"]["measured"]["per_sample"]["rate"], report["tokens"]["coder"]) == (0.5, 27080)
