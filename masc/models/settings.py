"""What a user may choose for the model in each role."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from pydantic import ConfigDict, Field, JsonValue, field_validator

from masc.record import Record

Role = Literal["coder", "writer", "judge", "detector"]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]

SECRET_VALUE = re.compile(r"://[^/\s]*@|[?&][\w-]*(key|token|secret|password|sig)=|^(sk-|hf_)[\w-]{20,}$", re.I)
_SECRET_FIELD = re.compile(r"(api|access|secret).?(key|token)$|^(key|token|secret)$|password|authorization", re.I)
# With these, the model would not get the prompt that the run records, or not give one whole reply.
_OWN_FIELDS = {"model", "messages", "contents", "system", "stream", "n", "truncate", "shift", "truncate_prompt_tokens"}


class RoleSettings(Record):
    """None leaves the choice to MASC, or to the model."""

    model_config = ConfigDict(allow_inf_nan=False)

    max_tokens: int | None = Field(default=None, ge=1)
    """The longest reply, thinking included."""
    reasoning: Effort | None = None
    temperature: float | None = Field(default=None, ge=0)
    top_p: float | None = Field(default=None, gt=0, le=1)
    context: int | None = Field(default=None, ge=1)
    """Tokens of prompt and reply together. Ollama is asked for this many; elsewhere it says what the model has."""
    extra: dict[str, JsonValue] | None = None
    """More fields for the request's body. An embedded model's chat template gets them as variables."""

    @property
    def thinks(self) -> bool:
        return self.reasoning not in (None, "none")

    @field_validator("extra")
    @classmethod
    def _fit_to_store(cls, extra: dict[str, JsonValue] | None) -> dict[str, JsonValue] | None:
        if own := sorted(_OWN_FIELDS.intersection(extra or ())):
            raise ValueError(f"MASC sets `{own[0]}` itself")
        if not isinstance((extra or {}).get("options", {}), dict):
            raise ValueError("`options` must be an object")
        if any(_SECRET_FIELD.search(name) or SECRET_VALUE.search(text) for name, text in _texts(extra)):
            raise ValueError("it seems to hold a secret, and runs store it; use the provider's environment variable")
        return extra or None


def option_for(role: str, setting: str) -> str:
    return "--max-tokens" if (role, setting) == ("coder", "max_tokens") else f"--{role}-{setting.replace('_', '-')}"


def _texts(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else ((name, item) for item in value):
            yield from _texts(inner, key)
