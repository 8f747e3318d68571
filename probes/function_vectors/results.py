"""What the two studies return. Accuracies and macro-F1 are fractions of 1."""

from collections.abc import Iterable
from statistics import fmean, stdev
from typing import Literal, Self

from masc.probes.function_vectors.settings import EmotionSettings, TaskSettings
from masc.record import Record
from masc.stats.paired import Difference, Gain

Head = tuple[int, int]
"""(layer, head)."""
Prompting = Literal["clean", "perturbed", "few_shot"]


class HeadEffect(Record):
    layer: int
    head: int
    aie: float


class Ranking(Record):
    task: str
    unpatched: float
    """The mean probability of the answer's first token on corrupted prompts."""
    heads: tuple[HeadEffect, ...]
    """All of them, highest AIE first."""

    def top(self, count: int) -> list[Head]:
        return [(head.layer, head.head) for head in self.heads[:count]]


class Accuracy(Record):
    """One condition of a word-pair task."""

    condition: str
    layers: tuple[int, ...]
    validation: tuple[float, ...]
    """Accuracy at each of the result's `candidates`."""
    correct: int
    accuracy: float
    """Of the answer's first token, on test."""
    interval: tuple[float, float]
    whole_answer: float
    shortfall: Difference | None
    """The vector's accuracy less this one."""


class TaskSample(Record):
    input: str
    answer: str
    none: str
    random_heads: str
    vector: str


class PairTaskResult(Record):
    task: str
    model: str
    settings: TaskSettings
    heads: int
    accuracy: dict[Literal["none", "random_heads", "vector"], float]
    """`random_heads` is the mean over the draws."""
    over_none: Gain
    over_random_heads: Gain
    conclusion: str
    sizes: dict[str, int]
    validated: int
    tested: int
    unscored: int
    candidates: tuple[tuple[int, ...], ...]
    """The layers tried on validation: those of the heads together, then each alone."""
    scores: tuple[Accuracy, ...]
    samples: tuple[TaskSample, ...]
    ranking: Ranking


class Spread(Record):
    mean: float
    deviation: float | None
    """The sample standard deviation."""
    values: tuple[float, ...]

    @classmethod
    def of(cls, values: Iterable[float]) -> Self:
        listed = tuple(map(float, values))
        return cls(mean=fmean(listed), deviation=stdev(listed) if len(listed) > 1 else None, values=listed)


class LanguagePair(Record):
    """Macro-F1 on the target's texts with the source's vector, over seeds. Few-shot demonstrations are the source's."""

    prompting: Prompting
    source: str
    target: str
    texts: int
    unscored: int
    none: float
    vector: Spread
    random_heads: Spread


class Summary(Record):
    """The mean of several cells."""

    prompting: Prompting
    target: str | None
    """None for all."""
    sources: Literal["same", "other", "all"]
    none: float
    vector: float
    random_heads: float
    shuffled: float
    """What the vector's own predictions would score if dealt to the texts at random."""
    over_none: Gain
    over_random_heads: Gain
    over_shuffled: Gain


class CountCell(Record):
    """Clean zero-shot macro-F1, over the numbers of demonstrations that the vector was built from."""

    source: str
    target: str
    demonstrations: tuple[int, ...]
    vector: Spread


class CurvePoint(Record):
    prompting: Prompting
    source: str
    target: str
    heads: int
    layers: int
    none: float
    vector: float


class Cosine(Record):
    first: str
    second: str
    vector: Spread
    random_heads: Spread


class ErrorChange(Record):
    """With the vector less without, few-shot: summed over language pairs, and averaged over seeds."""

    emotion: str
    true_positives: float
    false_positives: float
    true_negatives: float
    false_negatives: float


class EmotionSample(Record):
    """Perturbed zero-shot outputs, under the text's own language's vector."""

    language: str
    text: str
    emotions: tuple[str, ...]
    none: str
    random_heads: str
    vector: str


class SplitSizes(Record):
    language: str
    emotions: tuple[str, ...]
    train: int
    dev: int | None
    test: int


class EmotionResult(Record):
    model: str
    settings: EmotionSettings
    heads: int
    layers: tuple[int, ...]
    conclusions: tuple[str, ...]
    summaries: tuple[Summary, ...]
    cells: tuple[LanguagePair, ...]
    demonstration_counts: tuple[CountCell, ...]
    head_counts: tuple[CurvePoint, ...]
    cosines: tuple[Cosine, ...]
    errors: tuple[ErrorChange, ...]
    samples: tuple[EmotionSample, ...]
    sizes: tuple[SplitSizes, ...]
    ranking: Ranking

    @property
    def languages(self) -> list[str]:
        return [size.language for size in self.sizes]

    @property
    def few_shot_wins(self) -> int:
        """The language pairs in which the vector raises the few-shot score."""
        return sum(cell.vector.mean > cell.none + 1e-9 for cell in self.cells if cell.prompting == "few_shot")
