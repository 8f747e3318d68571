"""Families of inputs, and runs of programs on them, with caches bounded in bytes."""

import hashlib
import marshal
import re
import threading
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from cachetools import LRUCache, cached

from masc.sandbox import Execution, ExitStatus, Runnable, Session, execute
from masc.sandbox.guest.canonical import CODE_MARK
from masc.sandbox.runtime import Trace
from masc.task import Generator

MAX_INPUT_CHARACTERS = 1_000_000
CACHE_BYTES = 32 * 2**20
_ENTRY_BYTES = 1_000  # The key, the record and the cache's own bookkeeping.
_FUEL = 3_000_000_000


class GeneratedInput(NamedTuple):
    text: str
    """Standard input, the arguments as written between a call's brackets, or code that makes them."""
    packed: str = ""
    """The same arguments in the form that the sandbox reads fastest; empty for standard input."""


class NoInput(NamedTuple):
    reason: str


class Family(Protocol):
    """Inputs that grow with their size."""

    @property
    def name(self) -> str: ...

    @property
    def trusted(self) -> bool:
        """Every one of them is valid."""

    def input(self, size: int, seed: int) -> GeneratedInput | NoInput: ...


@dataclass(frozen=True)
class WrittenFamily:
    """The inputs of a generator, which may use the classes of a `program`."""

    generator: Generator
    program: str = ""

    @property
    def name(self) -> str:
        return self.generator.name

    @property
    def trusted(self) -> bool:
        return self.generator.trusted

    def input(self, size: int, seed: int) -> GeneratedInput | NoInput:
        return generate(self.generator.source, size, seed, self.program)


def written_input(value: str | tuple[Any, ...]) -> GeneratedInput:
    """Arguments are packed as the sandbox packs a generator's, so that their cost repeats when they are replayed."""
    if isinstance(value, str):
        return GeneratedInput(value)
    packed, text = marshal.dumps(value, 2), ", ".join(map(repr, value))
    if re.search(r"\{[^:]*\}", text):
        text = ", ".join(map(_with_sets_in_order, value))
    return GeneratedInput(text, f"@{packed.hex()}")


def within_limit(data: GeneratedInput, size: int) -> GeneratedInput | NoInput:
    too_long = len(data.text) > MAX_INPUT_CHARACTERS
    return NoInput(f"the input of size {size} is longer than {MAX_INPUT_CHARACTERS:,} characters") if too_long else data


def largest_number(text: str) -> int:
    """Of the whole numbers in an input, ignoring signs. Longer runs of digits are taken to be strings."""
    return max(map(int, re.findall(r"(?<![\d.])\d{1,30}(?!\d)", text)), default=0)


def _with_sets_in_order(value: Any) -> str:
    """A set of strings has another order in each process."""
    if not (value and isinstance(value, list | tuple | set | dict)):
        return repr(value)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_with_sets_in_order(item)}" for key, item in value.items()) + "}"
    items = [_with_sets_in_order(item) for item in value]
    body = ", ".join(sorted(items) if isinstance(value, set) else items)
    return f"{{{body}}}" if isinstance(value, set) else f"[{body}]" if isinstance(value, list) else f"({body},)"


def _digest(*arguments: object) -> bytes:
    """A key that keeps neither the program nor its input alive."""
    return hashlib.blake2b(ascii(arguments).encode(), digest_size=16).digest()


def _input_bytes(data: GeneratedInput | NoInput) -> int:
    return _ENTRY_BYTES + sum(part.__sizeof__() for part in data)


def _run_bytes(result: Execution) -> int:
    return _ENTRY_BYTES + result.output.__sizeof__()


@cached(LRUCache(CACHE_BYTES, _input_bytes), key=_digest, lock=threading.Lock())
def generate(source: str, size: int, seed: int, program: str = "", /) -> GeneratedInput | NoInput:
    result = execute(source, f"{size}, {seed}", mode="generate", entry_point="generate", fuel=_FUEL)
    if result.detail.startswith("NameError") and program:
        result = execute(f"{program}\n{source}", f"{size}, {seed}", mode="generate", entry_point="generate", fuel=_FUEL)
    if result.status != ExitStatus.OK:
        return NoInput(f"the generator fails at size {size}: {result.detail}")
    packed, _, text = result.output.partition("\n")
    if packed == CODE_MARK:  # Objects cannot leave the sandbox, so each program's instance makes them again.
        packed = text = f"{CODE_MARK}\n{source}\narguments = generate({size}, {seed})\n# {text}\n"
    return within_limit(GeneratedInput(text, packed), size)


def first_input(family: Family) -> GeneratedInput | NoInput:
    """A small input, which shows whether a generator makes standard input or arguments."""
    data = family.input(8, 0)
    return family.input(1, 0) if isinstance(data, NoInput) else data


def run_on(program: Runnable, data: GeneratedInput, fuel: int, trace: Trace = "") -> Execution:
    """In a fresh instance, so that the cost is the same whatever ran before."""
    return fresh_run(program, data.packed or data.text, fuel, trace)


@cached(LRUCache(CACHE_BYTES, _run_bytes), key=_digest, lock=threading.Lock())
def fresh_run(program: Runnable, input: str, fuel: int, trace: Trace, /) -> Execution:
    with Session(program, trace) as session:
        return session.run(input, fuel)
