"""Word-pair tasks: their files, their split, and the bundled one."""

import json
import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from masc.errors import InputError
from masc.files import encodable, read_toml
from masc.record import digest
from masc.rows import is_blank, read_rows
from masc.tables import MAX_TABLE_BYTES, read_table

MIN_INPUTS = 10
_FIELDS = ("input", "output")


class WordPair(NamedTuple):
    input: str
    output: str


class Splits(NamedTuple):
    train: list[WordPair]
    validation: list[WordPair]
    test: list[WordPair]


@dataclass(frozen=True)
class PairTask:
    name: str
    pairs: Sequence[WordPair]

    def __post_init__(self) -> None:
        if (count := len({pair.input.casefold() for pair in self.pairs})) < MIN_INPUTS:
            raise InputError(f"{self.name} has {count} different inputs; at least {MIN_INPUTS} are needed to split it")

    @property
    def digest(self) -> str:
        return digest(json.dumps(self.pairs))

    def split(self, seed: int) -> Splits:
        """70/9/21 by input, so that an input with several answers stays on one side."""
        by_input: dict[str, list[WordPair]] = {}
        for pair in dict.fromkeys(self.pairs):
            by_input.setdefault(pair.input.casefold(), []).append(pair)
        groups = random.Random(seed).sample(list(by_input.values()), len(by_input))
        first, second = round(0.7 * len(groups)), round(0.79 * len(groups))
        parts = groups[:first], groups[first:second], groups[second:]
        return Splits(*([pair for group in part for pair in group] for part in parts))


def read_task(path: Path) -> PairTask:
    """A JSON list of {"input", "output"} objects, or a table with those columns."""
    rows: Iterable[tuple[str, Mapping[str, object]]]
    if path.suffix.lower() == ".json":
        rows = read_rows(path, MAX_TABLE_BYTES)
    else:
        rows = ((row.place, row) for row in read_table(path, _FIELDS))
    return PairTask(path.stem, [WordPair(*(_word(place, row, field) for field in _FIELDS)) for place, row in rows])


def odd_word_task() -> PairTask:
    """A model-written task of the kind that the paper ranks heads on: which of five words is not an object?"""
    lists = read_toml(Path(__file__).with_name("odd_word.toml"))
    objects, others, rng, pairs = lists["objects"].split(), lists["others"].split(), random.Random(0), []
    for _ in range(1_000):
        words, answer = rng.sample(objects, 4), rng.choice(others)
        words.insert(rng.randrange(5), answer)
        pairs.append(WordPair(", ".join(words), answer))
    return PairTask("the bundled odd-word task (model-written)", pairs)


def one_line(text: str) -> str:
    """A line break in a text would let it pose as the next field of a prompt."""
    return " ".join(text.split())


def _word(place: str, row: Mapping[str, object], field: str) -> str:
    value = row.get(field)
    if isinstance(value, list | dict):
        raise InputError(f"{place}: the {field} must be one text or number")
    text = one_line(value if isinstance(value, str) else "" if is_blank(value) else json.dumps(value))
    if not text:
        raise InputError(f"{place} has no {field}")
    return encodable(text)
