"""Models behind a server, through LiteLLM: Ollama, vLLM, llama.cpp and hosted ones."""

import asyncio
import os
import re
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, stop_after_attempt, wait_random_exponential

from masc.errors import InputError
from masc.models.base import ModelError, Reply, Request

ATTEMPTS = 4
BACKOFF_SECONDS = 1.0
_LONGEST_WAIT = 60.0
_CONTEXT_ERROR = re.compile(r"context (length|size|window)|too many tokens|prompt is too long", re.IGNORECASE)
_CLEAN_ENDS = {"stop", "end_turn", "stop_sequence", "eos", "eos_token", "complete", "tool_use", "tool_calls"}


class _Transient(Exception):
    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class RemoteModel:
    def __init__(self, name: str, api_base: str | None, concurrency: int, timeout: float) -> None:
        # LiteLLM's `ollama/` route replaces the chat template and reports a truncated reply as finished.
        self.name = re.sub(r"^ollama/", "ollama_chat/", name)
        self._api_base, self._concurrency, self._timeout = api_base, concurrency, timeout
        self._takes_schemas = True
        # A semaphore belongs to one event loop, and synchronous callers start a new loop for each call.
        self._slots: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakKeyDictionary()

    async def complete(self, request: Request) -> Reply:
        if request.alternatives:  # The chat protocol cannot score text.
            return Reply(text="", finish="empty", served_by=self.name)
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(_Transient), stop=stop_after_attempt(ATTEMPTS), wait=_wait, reraise=True
        )
        async with self._slots.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(self._concurrency)):
            try:
                reply: Reply = await retrying(self._send, request)
            except _Transient as error:
                raise ModelError(f"{self.name} gave no reply in {ATTEMPTS} attempts: {error}") from None
        return reply

    async def _send(self, request: Request) -> Reply:
        litellm = _litellm()
        arguments = self._arguments(request)
        try:
            # LiteLLM's time-out is per read, so a server that trickles bytes would never meet it.
            async with asyncio.timeout(self._timeout):
                response = await litellm.acompletion(**arguments)
        except TimeoutError:
            raise _Transient(f"timed out after {self._timeout:g} seconds") from None
        except Exception as error:  # LiteLLM raises classes of several SDKs, and bare Exception for bad bodies.
            status, message = getattr(error, "status_code", 500), _redact(str(error))[:300]
            if status in (408, 409, 429):
                raise _Transient(message, _retry_after(error)) from None
            if isinstance(error, litellm.ContextWindowExceededError) or _CONTEXT_ERROR.search(message):
                return Reply(text="", finish="prompt_too_long", served_by=self.name)
            if status >= 500:
                raise _Transient(message, _retry_after(error)) from None
            if "response_format" in arguments and re.search("response_format|json_schema", message):
                self._takes_schemas = False  # Prompts describe the reply too, and it is validated either way.
                raise _Transient(message) from None
            raise ModelError(f"{self.name} refused the request: {message}") from None
        return self._reply(response, request)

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
        if not response.choices:
            raise _Transient("the response has no choices")
        choice = response.choices[0]
        text = (choice.message.content or "").encode(errors="replace").decode()
        # LiteLLM turns reasons that it does not know, such as vLLM's `abort`, into `stop`.
        native = (getattr(choice, "provider_specific_fields", None) or {}).get("native_finish_reason")
        usage = getattr(response, "usage", None)
        # A server that reports no usage must not make a token budget endless.
        prompt_tokens = getattr(usage, "prompt_tokens", 0) or sum(len(m.content) for m in request.messages) // 4
        reply = Reply(
            text=text,
            prompt_tokens=prompt_tokens,
            completion_tokens=getattr(usage, "completion_tokens", 0) or len(text) // 4,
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
    for name, value in os.environ.items():
        if len(value) >= 8 and re.search("KEY|TOKEN|SECRET|PASSWORD", name, re.IGNORECASE):
            message = message.replace(value, "[hidden]")
    return re.sub(r"(?<=://)[^/@\s]+@|(?<=key=)[^&\s]+", "[hidden]", message)
