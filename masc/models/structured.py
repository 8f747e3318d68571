"""Replies that must fit a schema."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from masc.models.base import Message, Model, Request, derive_seed

ATTEMPTS = 3


class Answer(BaseModel):
    """The base of reply schemas. Strict, so that a missing field or "false" in quotes is never read as false."""

    model_config = ConfigDict(frozen=True, strict=True, json_schema_extra={"additionalProperties": False})


A = TypeVar("A", bound=Answer)


def prose(characters: int) -> Any:
    """A text field that constrained decoding ends at this length. A longer one from a server is still valid."""
    return Field(json_schema_extra={"maxLength": characters})


async def ask(
    model: Model,
    schema: type[A],
    messages: Sequence[Message],
    *,
    max_tokens: int,
    temperature: float = 0.0,
    seed: int = 0,
    untrusted: str = "",
) -> A | None:
    """The model's answer, or None if it gave no valid one. An object quoted from `untrusted` is never an answer."""
    for attempt in range(ATTEMPTS):
        request = Request(
            messages=tuple(messages),
            max_tokens=max_tokens * (attempt + 1),
            # A greedy model would only repeat its mistake.
            temperature=max(temperature, 0.3) if attempt else temperature,
            top_p=0.95,
            seed=derive_seed(seed, attempt),
            json_schema=schema.model_json_schema(),
        )
        reply = await model.complete(request)
        if reply.finish == "prompt_too_long":
            break
        if reply.finish == "complete" and (answer := parse(reply.text, schema, untrusted)):
            return answer
    return None


def parse(text: str, schema: type[A], untrusted: str = "") -> A | None:
    """The one valid object in a reply, whatever prose, fences or reasoning surround it."""
    quoted = set(_valid_objects(untrusted, schema))
    if not text.lstrip().startswith("{"):
        text = without_reasoning(text)
    answers = set(_valid_objects(text, schema)) - quoted
    return answers.pop() if len(answers) == 1 else None


def without_reasoning(text: str) -> str:
    """Some chat templates open the think block themselves, so its closing tag can stand alone."""
    return text.rpartition("</think>")[2]


def _valid_objects(text: str, schema: type[A]) -> Iterator[A]:
    end = 0
    for opening in re.finditer(r'\{\s*"', text):
        if opening.start() < end:
            continue
        try:
            value, stop = json.JSONDecoder(strict=False).raw_decode(text, opening.start())
            yield schema.model_validate_json(json.dumps(value))
            end = stop
        except (ValidationError, ValueError, RecursionError):
            continue
