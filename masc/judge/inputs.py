"""Generating inputs and running programs on them, in the sandbox, with caches bounded in bytes."""

import hashlib
import re
import threading
from typing import NamedTuple

from cachetools import LRUCache, cached

from masc.sandbox import Execution, ExitStatus, execute
from masc.sandbox.runtime import Mode

MAX_INPUT_CHARACTERS = 1_000_000
CACHE_BYTES = 32 * 2**20
_ENTRY_BYTES = 1_000  # The key, the record and the cache's own bookkeeping.
_FUEL = 3_000_000_000


class GeneratedInput(NamedTuple):
    text: str
    """Standard input, or the arguments as written between a call's brackets."""
    packed: str = ""
    """The same arguments in a form that the sandbox reads faster; empty for standard input."""


class NoInput(NamedTuple):
    reason: str


def largest_number(text: str) -> int:
    """Of the whole numbers in an input, ignoring signs. Longer runs of digits are taken to be strings."""
    return max(map(int, re.findall(r"(?<![\d.])\d{1,30}(?!\d)", text)), default=0)


def _digest(*arguments: object) -> bytes:
    """A key that keeps neither the program nor its input alive."""
    return hashlib.blake2b(ascii(arguments).encode(), digest_size=16).digest()


def _input_bytes(data: GeneratedInput | NoInput) -> int:
    return _ENTRY_BYTES + sum(part.__sizeof__() for part in data)


def _run_bytes(result: Execution) -> int:
    return _ENTRY_BYTES + result.output.__sizeof__()


@cached(LRUCache(CACHE_BYTES, _input_bytes), key=_digest, lock=threading.Lock())
def generate(source: str, size: int, seed: int) -> GeneratedInput | NoInput:
    result = execute(source, f"{size}, {seed}", mode="generate", entry_point="generate", fuel=_FUEL)
    if result.status != ExitStatus.OK:
        return NoInput(f"the generator fails at size {size}: {result.detail}")
    packed, _, text = result.output.partition("\n")
    if len(text) > MAX_INPUT_CHARACTERS:
        return NoInput(f"the input of size {size} is longer than {MAX_INPUT_CHARACTERS:,} characters")
    return GeneratedInput(text, packed)


def first_input(source: str) -> GeneratedInput | NoInput:
    """A small input, which shows whether the generator makes standard input or arguments."""
    data = generate(source, 8, 0)
    return generate(source, 1, 0) if isinstance(data, NoInput) else data


@cached(LRUCache(CACHE_BYTES, _run_bytes), key=_digest, lock=threading.Lock())
def run_on(source: str, entry_point: str | None, data: GeneratedInput, fuel: int, trace_memory: bool, /) -> Execution:
    text = data.packed or data.text
    mode: Mode = "call" if entry_point else "script"
    return execute(source, text, mode=mode, entry_point=entry_point, fuel=fuel, trace_memory=trace_memory)
