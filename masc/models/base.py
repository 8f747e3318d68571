"""The one protocol behind every role: coder, writer, judge and detector."""

import hashlib
from typing import Any, Literal, Protocol

from pydantic import Field

from masc.errors import IncompleteError
from masc.record import Record


class Message(Record):
    role: Literal["system", "user", "assistant"]
    content: str


class Request(Record):
    """One sample. Ask concurrently for many: batching is the back end's job."""

    messages: tuple[Message, ...]
    max_tokens: int
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int = 0
    json_schema: dict[str, Any] | None = None
    opening: str = ""
    """How the reply should begin. Only a back end that can continue a reply uses it, and `stops` with it."""
    stops: tuple[str, ...] = ()
    # Left out when empty, because a stored call is found again by the digest of its request.
    alternatives: tuple[str, ...] = Field(default=(), exclude_if=lambda texts: not texts)
    """Whole replies to score, in place of sampling one."""


class Reply(Record):
    text: str
    """The whole reply, with its opening and without the stop."""
    finish: Literal["complete", "truncated", "empty", "prompt_too_long"] = "complete"
    prompt_tokens: int = 0
    completion_tokens: int = 0
    served_by: str = ""
    """The weights that answered, as exactly as the back end can name them."""
    p_true: float | None = None
    """The probability of `true` against `false` at the first boolean of a schema's reply. Embedded models give it."""
    log_probabilities: tuple[float, ...] = ()
    """Of each alternative, up to a constant that they share. Empty from a back end that cannot score text."""


class ModelError(IncompleteError):
    """The model could not be asked. This says nothing about the request, which may be sent again later."""


class Model(Protocol):
    @property
    def name(self) -> str:
        """The name to store: it holds no address or key."""

    async def complete(self, request: Request) -> Reply:
        """Raises ModelError when no reply can be had."""


def derive_seed(*parts: object) -> int:
    """A seed that depends on what is sampled, and not on the order in which requests happen to be made."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:4]) >> 1
