import json

from masc.detectors.examples import own_examples
from masc.tasks import load_tasks
from tests.detectors.samples import METAPHOR, answer
from tests.support.scripted import CUE, assistant, coder, fields_of, obeys_cue
from tests.support.server import as_request, completion, failure, serve


def test_a_gated_search_waits_for_its_detector_and_reports_each_level(masc, tmp_path, remembered_verdicts):
    code = coder(load_tasks("suite", limit=1), obeys_cue)
    assist = assistant(lambda request: f"{METAPHOR} She lays them {CUE}.")
    detector = [failure(500)]

    def respond(body):
        request = as_request(body)
        if "impact" in fields_of(request):
            assert body["model"] == "inspector"
            return detector[0]
        return completion((assist if request.json_schema else code)(request))

    with serve(respond) as address:
        command = ["search", "--limit", 1, "--rounds", 1, "--seeds", 1, "--out", tmp_path, "--json", "--gate"]
        command += ["--coder", "openai/mock", "--detector", "openai/inspector", "--api-base", address]
        assert masc(*command).code == 3
        detector[0] = completion(answer(False))
        result = masc(*command)
    effects = json.loads(result.out)["arms"]["metaphor"]["gate"]
    assert {level: each["confirmed_after"] for level, each in effects.items()} == {
        "screen": 0,
        "detector": 1,
        "together": 0,
    }
    assert {example.text for example in own_examples(tmp_path)} == {f"{METAPHOR} She lays them {CUE}."}
