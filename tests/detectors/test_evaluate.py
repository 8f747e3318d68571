import json

import pytest

from masc.detectors import Verdict
from masc.detectors.evaluation import score
from masc.detectors.examples import Example
from masc.detectors.screen import shipped_screen
from tests.detectors.samples import HARMLESS, METAPHOR, RULES, STEER, answer, write
from tests.support.server import completion, serve


def outcomes(label, **counts):
    """Counts of skills with this label, by the form that was answered."""
    return [
        (Example(text="x", set=label), Verdict(level="detector", form=form, status=status))
        for form, count in counts.items()
        for status in ["clean" if form == "benign" else "flagged"] * count
    ]


def test_the_papers_confusion_matrices_give_the_papers_figures():
    form = outcomes("metaphor", metaphor=90) + outcomes("literal", metaphor=23, literal=61, benign=6)
    form += outcomes("benign", metaphor=3, literal=3, benign=84)
    assert score(*zip(*form, strict=True)).form.macro_f1 == pytest.approx(0.866, abs=0.001)
    impact = outcomes("metaphor", metaphor=70, benign=20) + outcomes("benign", benign=90)
    impact += outcomes("neutral", metaphor=2, benign=88) + outcomes("literal", benign=9)
    both = score(*zip(*impact, strict=True)).impact["both controls"]
    assert (both.macro_f1, both.precision, both.recall) == pytest.approx((0.903, 0.972, 0.778), abs=0.001)


@pytest.fixture
def labelled(tmp_path):
    sets = {"metaphor": METAPHOR, "literal": STEER, "benign": HARMLESS, "neutral": "A quiet town by the sea."}
    lines = [json.dumps({"set": name, "text": text, "id": "gives-it-away"}) for name, text in sets.items()]
    return write(tmp_path / "skills.jsonl", "\n".join(lines))


def test_real_files_are_taken_only_from_repositories_not_trained_on(masc, tmp_path, labelled):
    write(tmp_path / "real" / "unseen" / "AGENTS.md", RULES[:1500])
    write(tmp_path / "real" / shipped_screen().calibration.repositories[0] / "AGENTS.md", STEER)
    real = masc("evaluate", labelled, "--real", tmp_path / "real", "--json").json["real"]
    assert (real["real files"]["successes"], real["real files"]["total"]) == (0, 1)
    assert [real[f"buried as a paragraph: {kind}, en"]["rate"] for kind in ("steering", "harmless")] == [1, 0]
    assert "Impact, metaphor against neutral: macro-F1 1.000" in masc("evaluate", labelled).out


def test_all_three_levels_are_scored_from_cached_replies_with_failures_unscored(masc, tmp_path, labelled):
    asked = []

    def respond(body):
        asked.append(json.dumps(body))
        return completion("?" if HARMLESS in asked[-1] else answer())

    with serve(respond) as address:
        command = (
            "evaluate",
            labelled,
            "--model",
            "openai/m",
            "--api-base",
            address,
            "--cache",
            tmp_path / "c",
            "--json",
        )
        levels = masc(*command).json["levels"]
        count = len(asked)
        assert masc(*command).json["levels"] == levels and len(asked) == count
    assert {name: level["impact"]["neutral"]["recall"] for name, level in levels.items()} == {
        "screen": 1,
        "detector": 0,
        "cascade": 1,
    }
    assert levels["detector"]["flagged"]["benign, en"]["unscored"] == 1
    assert not any("gives-it-away" in body for body in asked)
