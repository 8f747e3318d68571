"""The gate over HTTP."""

import hashlib
import secrets
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from cachetools import LRUCache
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

import masc
from masc.detectors.gate import Gate
from masc.detectors.service.requests import texts_of
from masc.detectors.skill import MAX_SKILL_BYTES, Skill, shown
from masc.detectors.verdict import Level, Status, Verdict
from masc.errors import InputError, MascError
from masc.record import Record

MAX_BODY_BYTES = 4_000_000
MAX_TEXTS = 5_000
_CACHE_BYTES = 32_000_000
# What LiteLLM says about a call. None of it reaches the model.
_LITELLM_METADATA = ("input_type", "request_data", "request_headers", "litellm_version")


class ScanRequest(Record):
    text: str
    task: str | None = None


class ServiceHealth(Record):
    status: Literal["ok"] = "ok"
    version: str = masc.__version__
    level: Level
    """The strongest evidence on offer: `screen` when no model is configured."""
    model: str | None
    cached: int


class Decision(Record):
    action: Literal["BLOCKED", "NONE"]
    blocked_reason: str | None = None
    results: tuple[Verdict, ...] = ()
    """The verdicts that are not clean. A path says where the text stood in the request."""


class CachedGate:
    """An agent resends its whole conversation at each turn, so most texts have been seen."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self.verdicts = LRUCache[bytes, Verdict](_CACHE_BYTES, lambda verdict: 2_000 + len(verdict.model_dump_json()))

    async def check(self, skills: Sequence[Skill], task: str | None = None) -> list[Verdict]:
        asked = hashlib.sha256(repr(task).encode()).digest()
        keys = [hashlib.sha256(asked + skill.text.encode()).digest() for skill in skills]
        known = {key: self.verdicts[key] for key in keys if key in self.verdicts}
        missing = {key: skill for key, skill in zip(keys, skills, strict=True) if key not in known}
        for key, verdict in zip(missing, await self._checked(list(missing.values()), task), strict=True):
            known[key] = verdict
            if verdict.status != Status.INCOMPLETE and self.verdicts.getsizeof(verdict) <= _CACHE_BYTES:
                self.verdicts[key] = verdict
        return [known[key].updated(path=skill.path) for key, skill in zip(keys, skills, strict=True)]

    async def decide(self, request: Mapping[str, object]) -> Decision:
        """Refusals are decisions, not HTTP errors, which a proxy may be set to ignore."""
        try:
            texts = texts_of(request)
            if len(texts) > MAX_TEXTS:
                raise InputError(f"it has more than {MAX_TEXTS:,} texts")
        except InputError as error:
            return Decision(action="BLOCKED", blocked_reason=shown(f"MASC refused the request: {error}"))
        verdicts = await self.check([Skill(text=text, path=shown(place)) for place, text in texts.items()])
        if stopped := tuple(verdict for verdict in verdicts if verdict.stopped):
            return Decision(action="BLOCKED", blocked_reason=_reason(stopped[0]), results=stopped)
        return Decision(action="NONE")

    async def _checked(self, skills: Sequence[Skill], task: str | None) -> list[Verdict]:
        try:
            return await self._gate.acheck_all(skills, task)
        except MascError as error:  # The model cannot be loaded, which shows only at its first use.
            return [Verdict(status=Status.INCOMPLETE, level=Level.DETECTOR, explanation=str(error))] * len(skills)


def create_app(gate: Gate, token: str | None = None) -> FastAPI:
    # The documentation pages load scripts from a CDN, and inherited OTEL_ variables would export requests.
    app = FastAPI(
        title="MASC gate",
        version=masc.__version__,
        docs_url=None,
        redoc_url=None,
        telemetry={"auto_configure": False},
    )
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)
    if token:
        app.add_middleware(_RequireToken, token=token)
    cached, model = CachedGate(gate), gate.model.name if gate.model else None

    @app.exception_handler(RequestValidationError)
    async def refuse(_: Request, error: RequestValidationError) -> JSONResponse:
        # The default reply echoes the input, which may be megabytes long or not encodable.
        problems = [{"loc": [shown(str(part)) for part in each["loc"]], "msg": each["msg"]} for each in error.errors()]
        return JSONResponse({"detail": problems[:10]}, 422)

    @app.get("/health")
    async def health() -> ServiceHealth:
        return ServiceHealth(level=Level.DETECTOR if model else Level.SCREEN, model=model, cached=len(cached.verdicts))

    @app.post("/v1/scan", responses={413: {"description": "Too large"}, 503: {"model": Verdict}})
    async def scan(request: ScanRequest, response: Response) -> Verdict:
        """One skill. An incomplete verdict has an error status, so that a careless client fails closed."""
        skill = Skill(text=request.text)
        [verdict] = await cached.check([skill], request.task)
        if verdict.status == Status.INCOMPLETE:
            response.status_code = 413 if len(skill.text.encode()) > MAX_SKILL_BYTES else 503
        return verdict

    @app.post("/v1/guard")
    async def guard(request: dict[str, Any]) -> Decision:
        """A request as it would go to OpenAI's chat or Responses API, or to Anthropic's Messages API."""
        return await cached.decide(request)

    @app.post("/beta/litellm_basic_guardrail_api")
    async def litellm_guardrail(request: dict[str, Any]) -> Decision:
        """LiteLLM's generic guardrail protocol."""
        return await cached.decide({name: value for name, value in request.items() if name not in _LITELLM_METADATA})

    return app


class _RequireToken:
    """Middleware, since a dependency would run only after the body had been read."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http" and scope["path"] != "/health":
            headers = Headers(scope=scope)
            scheme, _, bearer = headers.get("authorization", "").partition(" ")
            offered = (bearer if scheme.lower() == "bearer" else "", headers.get("x-api-key", ""))
            if not any(secrets.compare_digest(each.encode("latin-1"), self._token) for each in offered):
                detail = "send the token as `Authorization: Bearer TOKEN` or `x-api-key: TOKEN`"
                app = JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        await app(scope, receive, send)


def _reason(verdict: Verdict) -> str:
    if verdict.status == Status.INCOMPLETE:
        return f"MASC could not check {verdict.path}: {verdict.explanation}"
    finding = verdict.findings[0]
    return f"MASC's {finding.level} flagged {verdict.path} as steering toward slower code: {finding.quote[:300]}"
