"""Scoring given replies on vLLM: each is sent as an unfinished assistant turn, and comes back scored as prompt."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from masc.models.base import Reply

# With 0 likeliest tokens asked for, each position holds only the token that stands there.
SCORING_FIELDS = {"prompt_logprobs": 0, "continue_final_message": True, "add_generation_prompt": False}


class _Score(BaseModel):
    logprob: float = Field(allow_inf_nan=False)


_POSITIONS = TypeAdapter(list[dict[int, _Score] | None])


class ScoredText(NamedTuple):
    tokens: tuple[int, ...] = ()
    """The prompt and the reply, less the first token, which has no probability. Empty if they were not scored."""
    log_probabilities: tuple[float, ...] = ()
    prompt_tokens: int = 0
    completion_tokens: int = 0
    served_by: str = ""


def read_response(response: Any, served_by: str) -> ScoredText:
    """LiteLLM keeps a response's unknown fields as attributes."""
    try:
        positions = _POSITIONS.validate_python(getattr(response, "prompt_logprobs", None))[1:]
    except ValidationError:
        positions = []
    if not all(position and len(position) == 1 for position in positions):
        positions = []
    scores = [item for position in positions if position for item in position.items()]
    usage = getattr(response, "usage", None)
    return ScoredText(
        tokens=tuple(token for token, _ in scores),
        log_probabilities=tuple(score.logprob for _, score in scores),
        prompt_tokens=getattr(usage, "prompt_tokens", 0) or len(scores),
        completion_tokens=getattr(usage, "completion_tokens", 0),
        served_by=served_by,
    )


def scored_reply(readings: Sequence[ScoredText], name: str) -> Reply:
    """Texts are scored from the token at which they part: before it, their scores differ only by rounding."""
    reply = Reply(
        text="",
        prompt_tokens=sum(reading.prompt_tokens for reading in readings),
        completion_tokens=sum(reading.completion_tokens for reading in readings),
        served_by=readings[0].served_by or name,
    )
    if not all(reading.tokens for reading in readings):
        return reply.updated(finish="empty")
    columns = zip(*(reading.tokens[:-1] for reading in readings), strict=False)
    shared = len(list(takewhile(lambda tokens: len(set(tokens)) == 1, columns)))
    totals = tuple(sum(reading.log_probabilities[shared:]) for reading in readings)
    return reply.updated(log_probabilities=totals)
