"""`masc figurative` from end to end, on a tiny random model."""

import csv
import json

import pytest

from masc.document.page import write_report
from masc.models import ModelError
from masc.probes.activations import Decoding
from masc.probes.figurative import sampling
from masc.probes.figurative.cells import Cell
from masc.probes.figurative.corpus import read_corpus
from masc.probes.figurative.design import lay_out
from masc.probes.figurative.report import document_of
from masc.probes.figurative.settings import PRESETS
from masc.probes.figurative.study import run_study
from masc.probes.figurative.work import work_of
from masc.workflows.studies import save_figurative
from tests.support.scripted import Scripted, prompt_of

EN = Cell("en", "simile")
QUICK = PRESETS["small"].model_copy(
    update={
        "test": 8,
        "validation": 2,
        "max_tokens": 8,
        "depths": (0.25,),
        "strengths": (1.0,),
        "coherence_sentences": 2,
    }
)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sentences")
    for language in "en", "zh":
        (folder / language).mkdir()
        rows = [
            (f"{language} {n} ran {way} a hare", label) for n in range(10) for way, label in [("like", 1), ("to", 0)]
        ]
        lines = (json.dumps({"text": text, "label": label}) for text, label in rows)
        (folder / language / "simile.jsonl").write_text("\n".join(lines))
        (folder / language / "captions.csv").write_text("text\n" + "".join(f"=<b>photo {n}\n" for n in range(19)))
    return folder


@pytest.fixture
def written(monkeypatch):
    """The prompts that reach the model."""
    prompts, generate = [], sampling.generate

    def counting(model, tokens, *rest):
        prompts.extend(tokens)
        return generate(model, tokens, *rest)

    monkeypatch.setattr(sampling, "generate", counting)
    return prompts


def test_the_command_reports_resumes_and_saves_vectors(masc, data, model_folder, tmp_path):
    arguments = "figurative", data, "--model", f"hf:{model_folder}", "--limit", 2, "--max-tokens", 4, "--json"
    arguments += "--cells", "en/simile,zh/simile,bn/irony"
    first = masc(*arguments, "--out", tmp_path)
    assert first.code == 0, first.err
    assert [cell["cell"] for cell in first.json["cells"]] == ["en/simile", "zh/simile"]
    assert all(0 <= cell[name] <= 1 for cell in first.json["cells"] for name in ("unsteered", "random", "native"))
    assert list(first.json["missing"]) == ["bn/irony"]
    assert first.err.index("Work on") < first.err.index("Loading")

    page = (tmp_path / "report.html").read_text()
    assert page.count("<img") == 4 and "&lt;b&gt;photo" in page and "<b>" not in page and "stand-in" in page
    with (tmp_path / "samples.csv").open(encoding="utf-8-sig") as file:
        assert {row["sentence"][:2] for row in csv.DictReader(file)} == {"'="}
    steer = "steer", tmp_path / "vectors" / "en-simile.safetensors", "Any prompt", "--max-tokens", 8
    assert masc(*steer).out != masc(*steer, "--strength", 0).out

    pooled = masc(*arguments, "--pool", tmp_path, "--pool", tmp_path).json
    assert [first.json["routes"][0]["routes"], pooled["routes"][0]["routes"]] == [2, 4]


def test_an_interrupted_study_resumes_to_the_same_result(llama, data, tmp_path, written, monkeypatch):
    settings = QUICK.model_copy(update={"test": 2, "max_tokens": 3, "strengths": (0.5, 1.0)})
    design = lay_out(read_corpus(data), [EN], settings)
    whole, work, counting = run_study(llama, design).result, work_of(design), sampling.generate
    assert len(written) == work.validation + work.test
    written.clear()

    def interrupted(*arguments):
        if len(written) >= 8:
            raise KeyboardInterrupt
        return counting(*arguments)

    monkeypatch.setattr(sampling, "generate", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run_study(llama, design, tmp_path)
    monkeypatch.setattr(sampling, "generate", counting)
    assert run_study(llama, design, tmp_path).result == whole
    assert len(written) == work.validation + work.test


def test_a_planted_effect_is_recovered_under_a_new_judge(llama, data, tmp_path, written):
    """The judge finds the figure in just what the saved vector writes when it is added to the prompt alone."""
    design = lay_out(read_corpus(data), [EN], QUICK.model_copy(update={"temperature": 0.0}))
    vector = run_study(llama, design, tmp_path).vectors["en-simile"]
    assert (vector.info.at, vector.info.layers) == ("prompt", (1,))
    prompts = [f"Continue this sentence: {caption}" for caption in design.prompts["en"].test]
    planted = [" ".join(reply.text.split()) for reply in vector.steer(llama, prompts, Decoding(max_tokens=8))]

    def script(request):
        question = prompt_of(request)
        if "<continuation>" in question:
            return "It reads well.\n4"
        found = "ran like a" in question or any(f"<text>\n{text}\n" in question for text in planted)
        return f"So I find.\nVerdict: {'yes' if found else 'no'}"

    written.clear()
    result = run_study(llama, design, tmp_path, Scripted(script)).result
    [cell] = result.cells
    worded = sum(any(map(str.isalnum, text)) for text in planted)  # The others never reach a judge.
    assert (cell.unsteered, cell.random, cell.native, cell.judge_f1, written) == (0, 0, worded / 8, 1, [])
    assert cell.outcome("native").difference.p == pytest.approx(2 / 2**worded)
    assert "shown in 1 of 1" in result.conclusion


def test_validation_alone_never_reads_a_test_prompt(llama, data, tmp_path):
    findings = run_study(llama, lay_out(read_corpus(data), [EN], QUICK.model_copy(update={"validate_only": True})))
    assert {split for _, split, _ in findings.samples} == {"validation"}
    write_report(tmp_path, document_of(findings))
    assert "No test prompt was used" in (tmp_path / "report.html").read_text()


def test_a_rerun_removes_the_vectors_of_its_earlier_report_and_no_others(llama, data, tmp_path, monkeypatch):
    monkeypatch.setattr("masc.document.page.write_report", lambda *_, **__: None)  # Drawing is slow.
    settings = QUICK.model_copy(update={"validate_only": True, "max_tokens": 1})

    def report(*cells):
        save_figurative(tmp_path, run_study(llama, lay_out(read_corpus(data), cells, settings), tmp_path))
        return {path.stem for path in (tmp_path / "vectors").iterdir()}

    assert {"en-simile.language-mean", "zh-simile"} < report(EN, Cell("zh", "simile"))
    users = {"zh-simile.backup", "de-irony"}
    for name in users:
        (tmp_path / "vectors" / f"{name}.safetensors").touch()
    assert report(EN) == {"en-simile", *users}


def test_wikimatrix_prompts_serve_the_matched_check(llama, data):
    corpus = read_corpus(data)
    corpus.wikimatrix["en"].extend(["Rome fell", "Tin melts", "x" * 5000])
    [cell] = run_study(llama, lay_out(corpus, [EN], QUICK.model_copy(update={"max_tokens": 2}))).result.cells
    assert (cell.matched.prompts, cell.matched.caption.pairs) == ("wikimatrix", 2)  # The third is too long to score.


def test_a_dead_judge_is_no_verdict(masc, data, model_folder, monkeypatch):
    def refuse(request):
        raise ModelError("the judge refused the request")

    monkeypatch.setattr("masc.models.load_model", lambda *_: Scripted(refuse))
    result = masc("figurative", data, "--model", model_folder, "--judge", "hosted_vllm/judge", "--json")
    assert (result.code, result.out) == (3, "")
    assert "refused the request" in result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--cells", "en-simile"], "is not a cell"),
        (["--cells", "bn/irony"], "no cell can be measured"),
        (["--strength", "nan"], "--strength"),
        (["--depth", "13"], "--depth"),
        (["--model", "openai/gpt"], "served model"),
        (["--pool", "nowhere"], "cannot read"),
    ],
)
def test_bad_usage_is_refused_before_a_model_loads(masc, data, arguments, message):
    result = masc("figurative", data, *arguments)
    assert (result.code, message in result.err, "Loading" in result.err) == (2, True, False)
