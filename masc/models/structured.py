"""Replies that must fit a schema."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from masc.models.base import Message, Model, Request, derive_seed

ATTEMPTS = 3
_START_OF_THOUGHT = re.compile(r"\s*(<(seed:)?think(ing)?>|\[THINK\]|<\|channel\|>analysis)")
_END_OF_THOUGHT = re.compile(r"</(?:seed:)?think(?:ing)?>|\[/THINK\]|<\|channel\|>final<\|message\|>")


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
            elastic=True,
        )
        reply = await model.complete(request)
        if reply.finish == "complete" and (answer := parse(reply.text, schema, untrusted)):
            return answer
        had_room = reply.finish == "truncated" and reply.completion_tokens > max_tokens * ATTEMPTS
        if had_room or reply.finish in ("prompt_too_long", "refused"):
            break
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
    return _END_OF_THOUGHT.split(text)[-1]


def shows_reasoning(text: str) -> bool:
    return bool(_START_OF_THOUGHT.match(text) or _END_OF_THOUGHT.search(text))


def fits(text: str, json_schema: dict[str, Any]) -> bool:
    """Whether the reply holds an object with the schema's fields, whatever their values."""
    return any(value.keys() >= set(json_schema.get("required", ())) for _, _, value in _objects(text))


def _valid_objects(text: str, schema: type[A]) -> Iterator[A]:
    end = 0
    for start, stop, value in _objects(text):
        if start >= end:
            with suppress(ValueError, RecursionError):
                yield schema.model_validate_json(json.dumps(value))
                end = stop


def _objects(text: str) -> Iterator[tuple[int, int, dict[str, Any]]]:
    """Each JSON object with its span, nested ones included."""
    for opening in re.finditer(r'\{\s*"', text):
        with suppress(ValueError, RecursionError):
            value, stop = json.JSONDecoder(strict=False).raw_decode(text, opening.start())
            yield opening.start(), stop, value
