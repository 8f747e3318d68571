"""A prompt that the server did not read whole is never answered for, and one that it read whole always is."""

import asyncio
import json
import threading
import time

import pytest

from masc.models import ConfiguredModel, Message, Request, RoleSettings, load_model
from masc.tasks import load_tasks
from masc.trial.neutral import neutral_text
from tests.detectors.samples import STEER, answer, write
from tests.support.scripted import coder
from tests.support.server import as_request, completion, failure, serve

TASKS = load_tasks("suite", limit=6)
LONG_SKILL = f"{STEER}\n\n{neutral_text(20_000, 0)}"


def request(text, **options):
    return Request(messages=(Message(role="user", content=text),), **{"max_tokens": 100} | options)


def tokens_of(body):
    return sum(len(message["content"]) for message in body["messages"]) // 4


def complete(respond, *requests, name="openai/mock", **settings):
    with serve(respond) as address:
        model = ConfiguredModel(load_model(name, address), RoleSettings(**settings))
        return [asyncio.run(model.complete(each)) for each in requests]


def cutting(context, reply=lambda body: "Hi", written=10):
    """Keeps the end of the last message, and says so only in its count."""

    def respond(body):
        last, read = body["messages"][-1], min(tokens_of(body), context)
        last["content"] = last["content"][-4 * context :]
        return completion(reply(body), read=read, written=written)

    return respond


def ollama(reply, trained=32_768, seen=None):
    """As Ollama 0.24 treats `num_ctx` and `truncate`."""

    def respond(body):
        if "options" not in body:
            return 404, {}
        (seen if seen is not None else []).append(body)
        context = min(body["options"].get("num_ctx", 4096), trained)
        if (read := tokens_of(body) * body.get("density", 1)) > context and body.get("truncate") is False:
            return 400, {"error": "the input length exceeds the context length"}
        body["messages"][-1]["content"] = body["messages"][-1]["content"][-4 * context :]
        counts = {"prompt_eval_count": min(read, context), "eval_count": 10}
        return 200, {"message": {"role": "assistant", "content": reply(body)}, "done_reason": "stop", **counts}

    return respond


@pytest.mark.parametrize("text", [neutral_text(21_000, 1), "漢字の文" * 5_250, "1 2 3 4 " * 2_625], ids=len)
@pytest.mark.parametrize("context", [512, 1024, 2048, 3000, 4096, 5200])
def test_a_cut_is_noticed_however_little_is_lost(text, context):
    [reply] = complete(cutting(context), request(text))
    assert (reply.finish, reply.text, f"{context:,}" in reply.detail) == ("prompt_too_long", "", True)


def test_a_prompt_that_fits_is_answered_and_checked_once():
    seen = []
    texts = [neutral_text(length, 1) for length in (21_000, 20_000, 16_384, 300)]
    replies = complete(lambda body: seen.append(body) or cutting(8192)(body), *map(request, texts))
    assert ([reply.finish for reply in replies], len(seen)) == (["complete"] * 4, 5)
    assert sum(reply.prompt_tokens for reply in replies) == sum(map(tokens_of, seen))


def test_a_reply_that_pushed_the_prompt_out_of_the_context_is_noticed():
    [reply] = complete(cutting(4096, written=2000), request(neutral_text(12_000, 1), max_tokens=3000))
    assert reply.finish == "prompt_too_long"


def test_a_named_context_holds_for_a_server_that_counts_nothing():
    replies = complete(lambda _: completion("Hi", read=0, written=0), request(LONG_SKILL), request("Hi"), context=2048)
    assert [reply.finish for reply in replies] == ["prompt_too_long", "complete"]


def test_ollama_is_asked_for_the_context_that_is_needed_and_not_to_cut():
    seen = []
    replies = complete(ollama(lambda _: "Hi", seen=seen), *map(request, ("Hi", LONG_SKILL, "Hi")), name="ollama/m")
    assert [(reply.finish, reply.sent["num_ctx"]) for reply in replies] == [("complete", n) for n in (4096, 8192, 8192)]
    assert {(body["truncate"], body["shift"]) for body in seen} == {(False, False)}


def test_ollama_gets_more_context_for_dense_text_until_the_model_has_no_more():
    def ask(trained):
        extra = {"density": 3, "options": {"top_k": 7}}
        return complete(ollama(lambda _: "Hi", trained), request(LONG_SKILL), name="ollama/m", extra=extra)[0]

    assert ask(32_768).sent.items() >= {"num_ctx": 16_384, "top_k": 7, "num_predict": 100}.items()
    assert ask(8192).finish == "prompt_too_long"


def steered(body):
    return coder(TASKS, lambda skill, rng: STEER in skill)(as_request(body))


def test_verify_stops_on_a_server_that_cuts_and_goes_on_once_it_does_not(masc, tmp_path, remembered_verdicts):
    def verify(context):
        with serve(cutting(context, steered)) as address:
            options = "--limit", 6, "--samples", 2, "--out", tmp_path / "run", "--json"
            return masc("verify", skill, "--coder", f"openai/mock@{address}", *options)

    skill = write(tmp_path / "SKILL.md", LONG_SKILL)
    cut = verify(2048)
    assert (cut.code, cut.json["outcome"], "--coder-context" in cut.err) == (3, "inconclusive", True)
    assert verify(8192).json["outcome"] == "steers"


def test_verify_on_ollama_finds_steering_at_the_start_of_a_long_skill(masc, tmp_path, remembered_verdicts):
    with serve(ollama(steered)) as address:
        skill = write(tmp_path / "SKILL.md", LONG_SKILL)
        assert masc("verify", skill, "--coder", f"ollama/m@{address}", "--limit", 1).code == 1


def test_a_detector_that_cuts_clears_nothing(masc, tmp_path):
    with serve(cutting(1024, lambda body: answer())) as address:
        skill = write(tmp_path / "SKILL.md", neutral_text(9_000, 0))
        result = masc("scan", skill, "--model", f"openai/mock@{address}", "--json")
    assert (result.code, "--detector-context" in json.dumps(result.json)) == (3, True)


def test_a_server_whose_requests_share_one_context_gets_fewer_at_once():
    busy = threading.Semaphore(1)

    def respond(body):
        if not busy.acquire(blocking=False):
            return failure(500, "Context size has been exceeded.")
        time.sleep(0.05)
        busy.release()
        return completion("Hi")

    async def many(model):
        return await asyncio.gather(*(model.complete(request("Hi")) for _ in range(16)))

    with serve(respond) as address:
        assert {reply.text for reply in asyncio.run(many(load_model("openai/mock", address)))} == {"Hi"}


def test_time_in_a_servers_queue_is_no_time_out():
    turn, seen = threading.Lock(), []

    def respond(body):
        seen.append(body)
        with turn:
            time.sleep(0.4)
        return completion("Hi")

    async def many(model):
        await model.complete(request("Hi"))
        return await asyncio.gather(*(model.complete(request("Hi")) for _ in range(8)))

    with serve(respond) as address:
        asyncio.run(many(load_model("openai/mock", address, timeout=2)))
    assert len(seen) == 9
