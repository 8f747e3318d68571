"""A request in the form that one provider takes, and what to give up when a server rejects it."""

import os
import re
from dataclasses import dataclass, replace
from typing import Any

from masc.errors import InputError
from masc.models.base import Request
from masc.models.transport import Rejected, TooLong, library

_SAMPLING = ("top_p", "temperature", "seed")
_LEAST_ROOM = 1_500
_LEAST_CONTEXT = 4_096
_TEMPLATE_TOKENS = 512
_BYTES_PER_TOKEN = 3


@dataclass(frozen=True)
class Terms:
    """What may vary between tries of one request."""

    room: int = 0
    """Tokens for thinking, beyond the request's own limit."""
    without: frozenset[str] = frozenset()
    """Optional fields that the server does not take."""
    context: int = 0
    """To ask Ollama for."""


def prompt_bytes(request: Request) -> int:
    return sum(len(message.content.encode(errors="replace")) for message in request.messages)


def likely_tokens(request: Request) -> int:
    return prompt_bytes(request) // _BYTES_PER_TOKEN


class Dialect:
    def __init__(self, name: str, api_base: str | None) -> None:
        litellm = library()
        try:
            model, self._provider = litellm.get_llm_provider(name, api_base=api_base)[:2]
        except litellm.BadRequestError:
            raise InputError(
                f"{name!r} names no provider: write hf:NAME for an embedded model, or a LiteLLM name "
                "such as ollama_chat/NAME, hosted_vllm/NAME or openai/NAME"
            ) from None
        self._name, self._api_base = name, api_base
        self._is_ollama = self._provider == "ollama_chat"
        self._is_claude = self._provider == "anthropic" or "claude" in model.lower()
        listed = {} if self._is_ollama else litellm.model_cost.get(name) or litellm.model_cost.get(model) or {}
        self.is_hosted = bool(listed) and not api_base and self._provider != "openrouter"
        """At its provider, which rejects a prompt that is too long and never cuts it."""
        self.thinks = bool(listed.get("supports_reasoning"))
        self._most_tokens: int = listed.get("max_output_tokens") or 2**31
        self._without: frozenset[str] = frozenset()
        self._context = _LEAST_CONTEXT
        if self._is_ollama:  # Or LiteLLM would ask for the model's price at Ollama's default address.
            litellm.model_cost.setdefault(name, {"litellm_provider": self._provider, "mode": "chat"})

    def terms(self, request: Request, room: int) -> Terms:
        limit, context = request.max_tokens, request.settings.context
        room = max(
            min(room, self._most_tokens - limit, context - likely_tokens(request) - limit if context else room), 0
        )
        if self._is_ollama and not context:
            # Ollama loads the model again for each new size, so sizes are few and never shrink.
            needed = likely_tokens(request) + _TEMPLATE_TOKENS + limit + room
            context = self._context = max(self._context, 1 << (needed - 1).bit_length())
        return Terms(room, self._without, context or 0)

    def wider(self, request: Request, terms: Terms) -> Terms | None:
        """With more of Ollama's context, unless it would already hold a token for each byte."""
        most = prompt_bytes(request) + _TEMPLATE_TOKENS + request.max_tokens + terms.room
        if self._is_ollama and not request.settings.context and terms.context < most:
            return replace(terms, context=2 * terms.context)
        return None

    def conceded(self, request: Request, terms: Terms, rejection: Rejected) -> Terms | None:
        """The next terms to try, if any. Servers word their rejections freely, so the schema goes whatever they say."""
        too_long, words = isinstance(rejection, TooLong), str(rejection).lower()
        if too_long and self._is_ollama:
            return self.wider(request, terms)
        if terms.room and (too_long or "token" in words):
            return replace(terms, room=terms.room // 2 if terms.room >= 2 * _LEAST_ROOM else 0)
        named = [field for field in _SAMPLING if re.search(field.replace("_", ".?"), words)]
        sent = self.arguments(request, terms)
        field = next((field for field in (*named, "response_format") if field in sent), None)
        return replace(terms, without=terms.without | {field}) if field and not too_long else None

    def accepted(self, request: Request, terms: Terms) -> None:
        """Only what led to a reply is remembered, so one odd request costs the others nothing."""
        self._without |= terms.without
        if not request.settings.context:
            self._context = max(self._context, terms.context)

    def arguments(self, request: Request, terms: Terms) -> dict[str, Any]:
        """For `litellm.acompletion`, which leaves out the fields that it knows a model to lack."""
        optional = self._sampling(request)
        if request.json_schema:  # Prompts describe the reply too, and it is validated either way.
            schema = {"name": "reply", "schema": request.json_schema, "strict": True}
            optional["response_format"] = {"type": "json_schema", "json_schema": schema}
        arguments: dict[str, Any] = {
            "model": self._name,
            "api_base": self._api_base,
            "messages": [message.model_dump() for message in request.messages],
            "max_tokens": request.max_tokens + terms.room,
            "max_retries": 0,
            "drop_params": True,
            **{field: value for field, value in optional.items() if field not in terms.without},
        }
        if request.settings.reasoning:
            arguments["reasoning_effort"] = request.settings.reasoning
        if self._provider == "openai" and self._api_base and not os.environ.get("OPENAI_API_KEY"):
            arguments["api_key"] = "none"  # The client insists on one; local servers ignore it.
        extra: dict[str, Any] = dict(request.settings.extra or {})
        if self._is_ollama:
            options = {field: arguments[field] for field in _SAMPLING if field in arguments}
            options |= {"num_predict": arguments["max_tokens"], "num_ctx": terms.context, **extra.get("options", {})}
            # Otherwise it drops the start of a long prompt, before it answers or while it does.
            extra |= {"options": options, "truncate": False, "shift": False}
        return arguments | ({"extra_body": extra} if extra else {})

    def _sampling(self, request: Request) -> dict[str, Any]:
        fields, chosen = request.model_dump(include=set(_SAMPLING)), request.settings
        if self._is_claude:
            # It takes temperature or top-p but not both, and while it thinks it samples in its own way.
            thinks = chosen.thinks or "thinking" in (chosen.extra or {})
            kept = "top_p" if chosen.top_p is not None and chosen.temperature is None else "temperature"
            return {} if thinks else {kept: fields[kept]}
        if request.temperature == 0:
            del fields["top_p"]  # It changes nothing in greedy decoding, and Mistral rejects it there.
        return fields
