"""Models behind a server, through LiteLLM: Ollama, vLLM, llama.cpp and hosted ones."""

import asyncio
import os
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import cache
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, stop_after_attempt, wait_random_exponential

from masc.concurrency import gather
from masc.errors import InputError
from masc.models.base import Message, ModelError, Reply, Request
from masc.models.vllm import SCORING_FIELDS, Reading, read_response, scored_reply

T = TypeVar("T")

ATTEMPTS = 4
BACKOFF_SECONDS = 1.0
_LONGEST_WAIT = 60.0
_LONGEST_GAP = 0.05
_CONTEXT_ERROR = re.compile(r"(?i)context (length|size|window)|too many tokens|prompt is too long|maximum model length")
_SHORTEST_KEY = 8
_SHORTEST_KEY_IN_A_REPLY = 20  # A local server's key may be a plain word, which a program may hold too.
_CLEAN_ENDS = {"stop", "end_turn", "stop_sequence", "eos", "eos_token", "complete", "tool_use", "tool_calls"}


class _Transient(Exception):
    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class _TooLong(Exception):
    """The prompt does not fit the model's context."""


class _Unsupported(Exception):
    """The server is up, and will not score."""


class _Pacer:
    """Spaces out a burst of requests. Replies that come back together hold their slots while all are processed."""

    def __init__(self, concurrency: int) -> None:
        self._concurrency = concurrency
        self._quickest: float | None = None
        self._next = 0.0

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        # Half the gap that full slots would keep even at the quickest reply, so that it is never the limit.
        gap = min((self._quickest or 0) / (2 * self._concurrency), _LONGEST_GAP)
        now = time.monotonic()
        start = max(now, self._next)
        self._next = start + gap
        await asyncio.sleep(start - now)
        yield
        took = time.monotonic() - start
        self._quickest = min(self._quickest or took, took)


class RemoteModel:
    def __init__(self, name: str, api_base: str | None, concurrency: int, timeout: float) -> None:
        # LiteLLM's `ollama/` route replaces the chat template and reports a truncated reply as finished.
        self.name = re.sub(r"^ollama/", "ollama_chat/", name)
        self._api_base, self._concurrency, self._timeout = api_base, concurrency, timeout
        self._pacer, self._takes_schemas = _Pacer(concurrency), True
        self._scores: bool | None = None if self.name.startswith("hosted_vllm/") else False
        """Whether the server scores text, or None until it has been asked. The chat protocol itself cannot."""
        # These belong to one event loop, and synchronous callers start a new loop for each call.
        self._slots: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakKeyDictionary()
        self._probes: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Event] = WeakKeyDictionary()

    async def complete(self, request: Request) -> Reply:
        try:
            return await (self._score(request) if request.alternatives else self._retried(self._sample, request))
        except _TooLong:
            return Reply(text="", finish="prompt_too_long", served_by=self.name)

    async def _retried(self, send: Callable[..., Awaitable[T]], *arguments: object) -> T:
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(_Transient), stop=stop_after_attempt(ATTEMPTS), wait=_wait, reraise=True
        )
        async with self._slots.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(self._concurrency)):
            try:
                return await retrying(send, *arguments)
            except _Transient as error:
                raise ModelError(f"{self.name} gave no reply in {ATTEMPTS} attempts: {error}") from None

    async def _sample(self, request: Request) -> Reply:
        return self._reply(await self._send(self._arguments(request)), request)

    async def _score(self, request: Request) -> Reply:
        readings = await gather(self._read(request, text) for text in request.alternatives)
        return scored_reply(readings, self.name)

    async def _read(self, request: Request, text: str) -> Reading:
        """The first text goes alone, to learn whether the server scores."""
        loop = asyncio.get_running_loop()
        if self._scores is None and loop in self._probes:
            await self._probes[loop].wait()
        probed = self._probes.setdefault(loop, asyncio.Event())
        try:
            if self._scores is False:
                return Reading()
            reading = await self._retried(self._send_to_read, request, text)
            # A server that has scored before has refused only this text.
            self._scores = self._scores or bool(reading.tokens)
            return reading
        finally:
            probed.set()

    async def _send_to_read(self, request: Request, text: str) -> Reading:
        messages = (*request.messages, Message(role="assistant", content=text))
        arguments = self._arguments(Request(messages=messages, max_tokens=1)) | {"extra_body": dict(SCORING_FIELDS)}
        try:
            response = await self._send(arguments)
        except _Unsupported:
            return Reading()
        return read_response(response, _redact(str(response.model or self.name)))

    async def _send(self, arguments: dict[str, Any]) -> Any:
        litellm = _litellm()
        try:
            # LiteLLM's time-out is per read, so a server that trickles bytes would never meet it.
            async with self._pacer.turn(), asyncio.timeout(self._timeout):
                response = await litellm.acompletion(**arguments)
        except TimeoutError:
            raise _Transient(f"timed out after {self._timeout:g} seconds") from None
        except Exception as error:  # LiteLLM raises classes of several SDKs, and bare Exception for bad bodies.
            status = getattr(error, "status_code", 500)
            message = _redact(str(error)).partition("Traceback (most recent call last)")[0].strip()[:300]
            if status in (408, 409, 429):
                raise _Transient(message, _retry_after(error)) from None
            if isinstance(error, litellm.ContextWindowExceededError) or _CONTEXT_ERROR.search(message):
                raise _TooLong from None
            if "extra_body" in arguments and status in (400, 422, 501):
                raise _Unsupported from None
            if status >= 500:
                raise _Transient(message, _retry_after(error)) from None
            if "response_format" in arguments and re.search("response_format|json_schema", message):
                self._takes_schemas = False  # Prompts describe the reply too, and it is validated either way.
                raise _Transient(message) from None
            raise ModelError(f"{self.name} refused the request: {message}") from None
        if not response.choices:
            raise _Transient("the response has no choices")
        return response

    def _arguments(self, request: Request) -> dict[str, Any]:
        litellm = _litellm()
        try:
            provider = litellm.get_llm_provider(self.name, api_base=self._api_base)[1]
        except litellm.BadRequestError:
            raise InputError(
                f"{self.name!r} names no provider: write hf:NAME for an embedded model, or a LiteLLM name "
                "such as ollama_chat/NAME, hosted_vllm/NAME or openai/NAME"
            ) from None
        arguments: dict[str, Any] = {
            "model": self.name,
            "api_base": self._api_base,
            "messages": [message.model_dump() for message in request.messages],
            **request.model_dump(include={"max_tokens", "temperature", "top_p", "seed"}),
            "timeout": self._timeout,
            "max_retries": 0,
            "drop_params": True,
        }
        if provider == "openai" and self._api_base and not os.environ.get("OPENAI_API_KEY"):
            arguments["api_key"] = "none"  # The client insists on one; local servers ignore it.
        if request.json_schema and self._takes_schemas:
            schema = {"name": "reply", "schema": request.json_schema, "strict": True}
            arguments["response_format"] = {"type": "json_schema", "json_schema": schema}
        return arguments

    def _reply(self, response: Any, request: Request) -> Reply:
        choice = response.choices[0]
        text = _without_keys(choice.message.content or "", _SHORTEST_KEY_IN_A_REPLY)
        # LiteLLM turns reasons that it does not know, such as vLLM's `abort`, into `stop`.
        native = (getattr(choice, "provider_specific_fields", None) or {}).get("native_finish_reason")
        usage = getattr(response, "usage", None)
        # A server that reports no usage must not make a token budget endless.
        read, written = (max(getattr(usage, name, 0) or 0, 0) for name in ("prompt_tokens", "completion_tokens"))
        reply = Reply(
            text=text,
            prompt_tokens=read or sum(len(message.content) for message in request.messages) // 4,
            completion_tokens=written or len(text) // 4,
            served_by=_redact(str(response.model or self.name)),
        )
        if str(native or choice.finish_reason).lower() not in _CLEAN_ENDS:
            return reply.model_copy(update={"finish": "truncated"})
        if choice.message.content is None:
            raise _Transient("the reply has no content")
        return reply if text.strip() else reply.model_copy(update={"finish": "empty"})


@cache
def _litellm() -> Any:
    # Without these, importing LiteLLM fetches a price list and loads any .env file that it finds.
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    os.environ["LITELLM_MODE"] = "PRODUCTION"
    import litellm

    litellm.disable_hf_tokenizer_download = True
    litellm.suppress_debug_info = True  # Or it prints to standard output, where results go.
    return litellm


def _wait(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    backoff = wait_random_exponential(BACKOFF_SECONDS, max=_LONGEST_WAIT, min=BACKOFF_SECONDS)(state)
    return max(backoff, min(error.retry_after, _LONGEST_WAIT) if isinstance(error, _Transient) else 0)


def _retry_after(error: Exception) -> float:
    value = (getattr(error, "litellm_response_headers", None) or {}).get("retry-after", "")
    return float(value) if value.isdecimal() else 0


def _redact(message: str) -> str:
    """Servers echo keys in their errors, and errors reach the terminal and the run."""
    message = _without_keys(message, _SHORTEST_KEY)
    return re.sub(r"(?<=://)[^/@\s]+@|((?<=key=)|(?<=token=))[^&\s]+", "[hidden]", message)


def _without_keys(text: str, shortest: int) -> str:
    """Also without half of a surrogate pair, which JSON can spell and a run cannot store."""
    for name, value in os.environ.items():
        if len(key := value.strip()) >= shortest and re.search("KEY|TOKEN|SECRET|PASSWORD", name, re.IGNORECASE):
            text = text.replace(key, "[hidden]")
    return text.encode(errors="replace").decode()
