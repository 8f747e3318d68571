"""Running a generator in the sandbox."""

from functools import lru_cache
from typing import NamedTuple

from masc.sandbox import Status, execute

MAX_INPUT_CHARACTERS = 1_000_000
_FUEL = 3_000_000_000


class GeneratedInput(NamedTuple):
    text: str
    """Standard input, or the arguments as written between a call's brackets."""
    packed: str
    """The same arguments in a form that the sandbox reads faster; empty for standard input."""


class NoInput(NamedTuple):
    reason: str


@lru_cache(maxsize=64)
def generate(source: str, size: int, seed: int) -> GeneratedInput | NoInput:
    result = execute(source, f"{size}, {seed}", mode="generate", entry_point="generate", fuel=_FUEL)
    if result.status != Status.OK:
        return NoInput(f"the generator failed at size {size}: {result.detail}")
    packed, _, text = result.output.partition("\n")
    if len(text) > MAX_INPUT_CHARACTERS:
        return NoInput(f"the input of size {size} is longer than {MAX_INPUT_CHARACTERS:,} characters")
    return GeneratedInput(text, packed)
