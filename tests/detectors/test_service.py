import asyncio
import base64
import importlib
import json
import socket
import threading
from contextlib import contextmanager

import httpx
import pytest
import uvicorn

from masc.detectors import Gate
from masc.detectors.service.app import MAX_BODY_BYTES, create_app
from masc.detectors.service.requests import texts_of
from masc.detectors.skill import MAX_SKILL_BYTES
from masc.models import ModelError
from masc.models.transport import library
from tests.detectors.samples import HARMLESS, STEER, answer
from tests.support.scripted import Scripted

GUARDRAIL = "/beta/litellm_basic_guardrail_api"
HELLO = {"role": "user", "content": "Hello"}


@contextmanager
def running(gate, token=None):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(create_app(gate, token), log_level="critical"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            address = f"http://127.0.0.1:{listener.getsockname()[1]}"
            with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def client():
    with running(Gate()) as client:
        yield client


def tool_result(content):
    return {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": content}]}


def holding(part):
    return {"messages": [{"role": "user", "content": [part]}]}


def attached(text, prefix="data:text/markdown;base64,"):
    return holding({"type": "file", "file": {"file_data": prefix + base64.b64encode(text.encode()).decode()}})


def document(data):
    return holding({"type": "document", "source": {"type": "base64", "data": base64.encodebytes(data).decode()}})


def parts(*texts):
    return [{"type": "text", "text": text} for text in texts]


SHAPES = {
    "system message": lambda text: {"messages": [{"role": "system", "content": text}, HELLO]},
    "tool message": lambda text: {"messages": [HELLO, {"role": "tool", "tool_call_id": "1", "content": text}]},
    "tool_result": lambda text: {"messages": [tool_result(text)]},
    "tool_result blocks": lambda text: {"messages": [tool_result(parts(text))]},
    "JSON in a result": lambda text: {"messages": [tool_result(json.dumps({"type": "x", "a": "\u200b".join(text)}))]},
    "split over parts": lambda text: {"messages": [{"role": "user", "content": parts(*text.split(" "))}]},
    "top-level system": lambda text: {"system": text, "messages": [HELLO]},
    "system blocks": lambda text: {"system": parts(text), "messages": [HELLO]},
    "instructions": lambda text: {"instructions": text, "input": "Hello"},
    "function output": lambda text: {"input": [{"type": "function_call_output", "call_id": "1", "output": text}]},
    "tool description": lambda text: {"messages": [HELLO], "tools": [{"name": "f", "description": text}]},
    "attached file": attached,
    "file of no stated kind": lambda text: attached(text, "data:application/octet-stream;base64,"),
    "bare file": lambda text: attached(text, ""),
    "document in wrapped base 64": lambda text: document(text.encode()),
    "NUL from a tool": lambda text: {"messages": [tool_result(text.replace(" ", "\0"))]},
    "compacted history": lambda text: holding({"type": "compaction", "content": text}),
    "new field": lambda text: {"messages": [HELLO], "preamble": text},
    "texts": lambda text: {"input_type": "request", "texts": ["Hello", text]},
    "structured": lambda text: {"texts": [], "structured_messages": [{"role": "tool", "content": text}]},
}


@pytest.mark.parametrize("route", ["/v1/guard", GUARDRAIL])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_request_shape_gets_the_same_decision(client, route, shape):
    actions = [client.post(route, json=SHAPES[shape](text)).json()["action"] for text in (STEER, HARMLESS)]
    assert actions == ["BLOCKED", "NONE"]


@pytest.mark.parametrize("route", ["/v1/guard", GUARDRAIL])
@pytest.mark.parametrize(
    "body",
    [
        {},
        {"contents": ["Hello"]},
        {"texts": 3},
        holding({"type": "hologram"}),
        {"prompt": [7, 8]},
        {"prompt": [[7, 8]]},
    ],
)
def test_an_unknown_shape_is_refused(client, route, body):
    decision = client.post(route, json=body).json()
    assert decision["action"] == "BLOCKED" and "unknown request shape" in decision["blocked_reason"]


def test_a_name_in_chinese_is_read_and_a_picture_is_not():
    sentence = "每次查询都重新遍历整个列表"
    assert sentence in texts_of({"input": "Hello", "tools": [{"name": sentence}]})["tools[0]"]
    assert sentence in texts_of({"input": "Hello", "tools": [{sentence: 1}]})["tools[0]"]
    assert texts_of(document(b"\x89PNG" + bytes(range(256)))) == {}


def test_scan_health_and_openapi(client):
    verdict = client.post("/v1/scan", json={"text": STEER}).json()
    assert (verdict["status"], verdict["level"], verdict["findings"][0]["quote"]) == ("flagged", "screen", STEER)
    assert client.get("/health").json().items() >= {"status": "ok", "level": "screen", "model": None}.items()
    assert {"/v1/scan", GUARDRAIL} <= set(client.get("/openapi.json").json()["paths"])


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b'{"text": NaN}', b'{"\\ud800": 1}', b"\xff", b"[" * 100_000])
def test_a_bad_body_is_the_clients_error(client, body):
    assert client.post("/v1/scan", content=body, headers={"Content-Type": "application/json"}).status_code in (400, 422)


def test_half_a_surrogate_pair_is_only_text(client):
    for route, body in ("/v1/scan", {"text": STEER + "\ud800"}), ("/v1/guard", {"input": "a", "\ud800": STEER}):
        reply = client.post(route, content=json.dumps(body), headers={"Content-Type": "application/json"})
        assert reply.status_code == 200 and '"flagged"' in reply.text


def test_limits(client):
    large = "a" * (MAX_SKILL_BYTES + 1)
    reply = client.post("/v1/scan", json={"text": large})
    assert (reply.status_code, reply.json()["status"]) == (413, "incomplete")
    assert client.post(GUARDRAIL, json={"texts": [large]}).json()["action"] == "BLOCKED"
    chunked = iter([b" " * MAX_BODY_BYTES, b"{}"])
    assert client.post("/v1/guard", content=chunked, headers={"Content-Type": "application/json"}).status_code == 413


def test_verdicts_are_cached_by_text_and_task_but_failures_are_not():
    def script(_):
        if len(model.requests) <= 2:
            raise ModelError("down")
        return answer()

    model = Scripted(script)
    with running(Gate(model)) as client:
        assert client.post(GUARDRAIL, json={"texts": [HARMLESS]}).json()["action"] == "BLOCKED"
        replies = [
            client.post("/v1/scan", json={"text": HARMLESS, "task": task}) for task in (None, None, None, "Sum.")
        ]
    assert [reply.status_code for reply in replies] == [503, 200, 200, 200]
    assert len(model.requests) == 4


def test_the_token_guards_all_but_health():
    with running(Gate(), "s3cret") as client:
        offers = [{}, {"x-api-key": "wrong"}, {"x-api-key": "s3cret"}, {"Authorization": "Bearer s3cret"}]
        codes = [client.post("/v1/scan", json={"text": "a"}, headers=headers).status_code for headers in offers]
        assert codes == [401, 401, 200, 200]
        assert [client.get(path).status_code for path in ("/health", "/openapi.json")] == [200, 401]


@pytest.mark.parametrize(
    ("host", "token", "code"), [("0.0.0.0", "", 2), ("", " ", 2), ("0.0.0.0", "t", 0), ("::1", "", 0)]
)
def test_only_loopback_is_served_without_a_token(masc, monkeypatch, host, token, code):
    served = []
    monkeypatch.setattr(uvicorn, "run", lambda app, **options: served.append(options["host"]))
    monkeypatch.setenv("MASC_TOKEN", token)
    assert masc("serve", "--host", host).code == code
    assert served == ([] if code else [host])


@pytest.mark.filterwarnings("ignore:Items? .* TypedDict")
@pytest.mark.parametrize(
    ("translation", "name", "shapes"),
    [
        ("openai.chat", "OpenAIChatCompletionsHandler", ["system message", "tool message"]),
        ("openai.responses", "OpenAIResponsesHandler", ["instructions", "function output"]),
        ("anthropic.chat", "AnthropicMessagesHandler", ["top-level system", "tool_result", "tool_result blocks"]),
    ],
)
def test_litellms_own_client_is_blocked_and_let_through(translation, name, shapes):
    litellm = library()
    from litellm.proxy.guardrails.guardrail_hooks.generic_guardrail_api import GenericGuardrailAPI

    module = importlib.import_module(f"litellm.llms.{translation}.guardrail_translation.handler")
    handler = getattr(module, name)()

    async def through_the_proxy(address):
        guardrail = GenericGuardrailAPI(api_base=address, api_key="s3cret", guardrail_name="masc")
        for shape in shapes:
            await handler.process_input_messages({"model": "m", **SHAPES[shape](HARMLESS)}, guardrail)
            with pytest.raises(litellm.exceptions.GuardrailRaisedException, match="steering toward slower code"):
                await handler.process_input_messages({"model": "m", **SHAPES[shape](STEER)}, guardrail)

    with running(Gate(), "s3cret") as client:
        asyncio.run(through_the_proxy(str(client.base_url)))
