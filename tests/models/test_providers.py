"""The request that leaves LiteLLM for each provider, on a mock that rejects what the provider's rules reject."""

import asyncio
import json
import subprocess
import sys

import pytest

from masc.detectors.llm.detector import Assessment
from masc.models import ConfiguredModel, Message, Request, RoleSettings, load_model
from tests.support.server import completion, failure, serve

MESSAGES = (Message(role="system", content="Be brief."), Message(role="user", content="Hello"))
CODER = Request(messages=MESSAGES, max_tokens=1024, temperature=0.2, top_p=0.95, seed=2**31 - 1, elastic=True)
JUDGE = CODER.model_copy(update={"temperature": 0, "max_tokens": 400, "json_schema": Assessment.model_json_schema()})


def objects_in(value):
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from objects_in(inner)


def anthropic(body):
    thinking = body.get("thinking", {"type": "disabled"})
    sampling = {"temperature", "top_p", "top_k"} & set(body)
    schema = body.get("output_format") or body.get("output_config", {}).get("format")
    rules = {
        "no unknown field": set(body) - sampling
        <= {"model", "messages", "system", "max_tokens", "thinking", "output_format", "output_config", "tools"}
        | {"tool_choice"},
        "`temperature` and `top_p` cannot both be specified": not {"temperature", "top_p"} <= sampling,
        "no sampling while thinking": thinking["type"] == "disabled" or not sampling,
        "`temperature` is deprecated for this model": "4-5" in body["model"] or not sampling,
        "budget": thinking.get("budget_tokens", 1024) >= 1024 and thinking.get("budget_tokens", 0) < body["max_tokens"],
        "max_tokens": body["max_tokens"] <= 64_000,
        "schema": not any({"maxLength", "maxItems", "minimum", "maximum"} & set(each) for each in objects_in(schema)),
    }
    usage = {"input_tokens": 9, "output_tokens": 1}
    message = {"id": "1", "type": "message", "role": "assistant", "model": body["model"], "usage": usage}
    return rules, (200, message | {"content": [{"type": "text", "text": "Hi"}], "stop_reason": "end_turn"})


def openai(body):
    reasons = body["model"].startswith(("gpt-5", "o3"))
    shapes = [each for each in objects_in(body.get("response_format")) if each.get("type") == "object"]
    rules = {
        "no sampling or max_tokens": not (reasons and {"temperature", "top_p", "max_tokens"} & set(body)),
        "no effort": reasons or "reasoning_effort" not in body,
        "at most 16384": reasons or body["max_tokens"] <= 16_384,
        "closed objects": all(each["additionalProperties"] is False for each in shapes),
        "all fields required": all(set(each["required"]) == set(each["properties"]) for each in shapes),
    }
    return rules, completion("Hi")


def gemini(body):
    config = body["generationConfig"]
    thinking = config.get("thinkingConfig", {})
    rules = {
        "no unknown field": set(body) <= {"contents", "system_instruction", "generationConfig"},
        "roles": {content["role"] for content in body["contents"]} <= {"user", "model"},
        "a 32-bit seed": config["seed"] < 2**31,
        "limit": thinking.get("thinkingBudget", 0) < config["max_output_tokens"] <= 65_536,
        "a budget or a level": not {"thinkingBudget", "thinkingLevel"} <= set(thinking),
        "JSON": ("response_json_schema" in config) == (config.get("response_mime_type") == "application/json"),
    }
    candidate = {"content": {"role": "model", "parts": [{"text": "Hi"}]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 9, "candidatesTokenCount": 1, "totalTokenCount": 10}
    return rules, (200, {"candidates": [candidate], "usageMetadata": usage})


def mistral(body):
    known = {"model", "messages", "temperature", "top_p", "max_tokens", "random_seed", "response_format"}
    rules = {
        "top_p must be 1 when using greedy sampling": body["temperature"] > 0 or body.get("top_p", 1) == 1,
        "no unknown field": set(body) <= known | ({"reasoning_effort"} if "magistral" in body["model"] else set()),
    }
    return rules, completion("Hi")


PROVIDERS = {"anthropic": anthropic, "openai": openai, "gemini": gemini, "mistral": mistral}


@pytest.fixture
def ask(monkeypatch):
    def run(name, *requests, **settings):
        provider, bodies, broken = name.partition("/")[0], [], []
        monkeypatch.setenv(f"{provider.upper()}_API_KEY", "made-up")

        def respond(body):
            rules, response = PROVIDERS[provider](body)
            bodies.append(body)
            broken.extend(failed := [rule for rule, holds in rules.items() if not holds])
            return failure(400, failed[0]) if failed else response

        with serve(respond) as address:
            model = ConfiguredModel(load_model(name, address), RoleSettings(**settings))
            return [asyncio.run(model.complete(request)) for request in requests], bodies, broken

    return run


@pytest.mark.parametrize("reasoning", [None, "high"])
@pytest.mark.parametrize(
    "name",
    [
        *(f"anthropic/claude-{name}" for name in ("sonnet-4-5", "haiku-4-5", "opus-4-7")),
        *(f"openai/{name}" for name in ("gpt-4o", "gpt-5", "o3")),
        *(f"gemini/gemini-2.5-{name}" for name in ("pro", "flash")),
        *(f"mistral/{name}-latest" for name in ("codestral", "magistral-medium")),
    ],
)
def test_the_first_request_keeps_the_providers_rules(ask, name, reasoning):
    replies, bodies, broken = ask(name, CODER, JUDGE, reasoning=reasoning)
    assert ([reply.text for reply in replies], len(bodies), broken) == (["Hi", "Hi"], 2, [])


def test_a_model_that_litellm_does_not_know_is_asked_without_what_it_rejects(ask):
    replies, bodies, broken = ask("anthropic/claude-unheard-of", CODER, CODER)
    assert (len(bodies), len(broken), "temperature" in replies[1].sent) == (3, 1, False)


def test_a_reply_holds_what_was_sent(ask):
    def sent(name, **settings):
        return ask(name, CODER, **settings)[0][0].sent

    assert set(sent("openai/gpt-5")) == {"max_completion_tokens", "seed"}
    assert sent("anthropic/claude-haiku-4-5", top_p=0.5, max_tokens=99) == {"top_p": 0.5, "max_tokens": 99}
    assert sent("openai/gpt-4o", extra={"user": "ci"}).items() >= {"temperature": 0.2, "user": "ci"}.items()
    assert sent("gemini/gemini-2.5-pro")["top_p"] == 0.95


def test_nothing_but_the_named_server_is_called():
    """In a process of its own, since LiteLLM fetches its tables once. The hook stops any other connection."""
    script = """if True:
        import asyncio, contextlib, json, os, sys
        from masc.models import *
        address, others = sys.argv[1], []

        def watch(event, arguments):
            place = arguments[1][:2] if event == "socket.connect" else arguments[:2]
            if event in ("socket.connect", "socket.getaddrinfo") and "//{}:{}/".format(*place) not in address:
                others.append(str(place))
                raise OSError("stopped")

        sys.addaudithook(watch)
        os.environ["ANTHROPIC_API_KEY"] = "made-up"
        request = Request(messages=[{"role": "user", "content": "Hi"}], max_tokens=9, json_schema={"type": "object"})

        async def ask():
            for name in "anthropic/claude-haiku-4-5", "ollama_chat/mine":
                assert (await load_model(name, address).complete(request)).text == "Hi"
            await asyncio.sleep(0.5)  # LiteLLM prices a call after it has returned.

        asyncio.run(ask())
        print(json.dumps(others))
    """

    def respond(body):
        ollama = 200, {"message": {"role": "assistant", "content": "Hi"}, "done_reason": "stop"}
        return anthropic(body)[1] if "claude" in body.get("model", "") else ollama

    with serve(respond) as address:
        done = subprocess.run([sys.executable, "-c", script, address], capture_output=True, text=True)
    assert (done.returncode, json.loads(done.stdout or "null")) == (0, []), done.stderr
