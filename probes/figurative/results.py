"""What a study finds. Rates and their differences are fractions of 1; None is a figure that nothing scored defines."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Literal

from pydantic import ValidationError

from masc.errors import InputError
from masc.files import read_text
from masc.probes.figurative.settings import COHERENT, FigurativeSettings
from masc.record import Record, explain
from masc.stats import ALPHA, Rate, rate_of
from masc.stats.paired import Difference, Gain

TRUSTED_F1 = 0.75
"""About the lowest that the paper's judge reaches in any cell."""
TRUSTED_FALSE_ALARMS = 0.1


def mean_of(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


class JudgedText(Record):
    sentence: str
    continuation: str
    figurative: bool | None
    coherence: float | None


class Score(Record):
    tcr: Rate
    """The target category rate."""
    coherence: float | None
    coherence_unscored: int

    @classmethod
    def of(cls, samples: Sequence[JudgedText]) -> "Score":
        ratings = [sample.coherence for sample in samples]
        tcr = rate_of([sample.figurative for sample in samples])
        return cls(tcr=tcr, coherence=mean_of(ratings), coherence_unscored=ratings.count(None))


class Check(Record):
    """A judge on labelled sentences."""

    f1: float | None
    precision: float | None
    recall: float | None
    positives: Rate
    negatives: Rate
    """How many of each side it said yes to."""


class DetectorCheck(Check):
    suited: bool
    against: Literal["literal", "captions"]
    captions: Rate
    """False alarms on captions."""


class GridPoint(Record):
    """A layer and strength, with each cell's native direction on validation."""

    depth: float
    layer: int
    strength: float
    cells: dict[str, Score]

    @property
    def tcr(self) -> float | None:
        return mean_of(score.tcr.rate for score in self.cells.values())

    @property
    def coherence(self) -> float | None:
        return mean_of(score.coherence for score in self.cells.values())


class Choice(Record):
    depth: float
    layer: int
    strength: float
    residual_norm: dict[str, float]
    alpha: dict[str, float]
    """By language, the length of the added vector."""
    unsteered: dict[str, Score]
    candidates: list[GridPoint]
    """Empty if there was nothing to choose."""


class ConditionResult(Score):
    """One condition of one cell, on test."""

    condition: str
    family: str
    source: str | None
    """The language of a cross-lingual direction."""
    against: str | None
    difference: Difference | None
    tier: int | None


class MatchedCheck(Record):
    """Both gains are over unsteered, on the rows that all three conditions have scored."""

    prompts: Literal["wikimatrix", "test captions"]
    caption: Difference
    matched: Difference
    retained: bool


class ShownPair(Record):
    kind: str
    unsteered: JudgedText
    native: JudgedText


class CellResult(Record):
    cell: str
    unsteered: float | None
    random: float | None
    native: float | None
    judge_f1: float
    judge_suited: bool
    judge_false_alarms: float | None
    """On captions."""
    over_random: Gain | None
    """Native less the random vectors' mean, paired by prompt."""
    outcomes: list[ConditionResult]
    matched: MatchedCheck | None
    examples: list[ShownPair]

    def outcome(self, condition: str) -> ConditionResult | None:
        return next((outcome for outcome in self.outcomes if outcome.condition == condition), None)

    @property
    def doubts(self) -> list[str]:
        """Why native steering is not shown to work here."""
        native = self.outcome("native")
        gain, coherence = (native.difference, native.coherence) if native else (None, None)
        demands = {
            "no significant gain": gain and gain.delta > 0 and gain.q is not None and gain.q < ALPHA,
            "no clear lead over random vectors": self.over_random and self.over_random.shown,
            "coherence unscored": coherence is not None,
            f"coherence not above {COHERENT}": coherence is None or coherence > COHERENT,
            "this figure takes an LLM judge": self.judge_suited,
            f"judge's F1 below {TRUSTED_F1}": self.judge_f1 >= TRUSTED_F1,
            "judge finds the figure in captions": (self.judge_false_alarms or 0) <= TRUSTED_FALSE_ALARMS,
        }
        return [doubt for doubt, met in demands.items() if not met]


class LanguageSummary(Record):
    language: str
    unsteered: float | None
    random: float | None
    native: float | None
    judge_f1: float | None
    categories: int
    positive: int
    difference: Difference | None
    as_source: float | None
    as_target: float | None
    """Mean cross-lingual gains."""


class RouteSummary(Record):
    category: str
    routes: int
    positive: int
    mean: float
    median: float
    judge_f1: float
    interval: tuple[float, float] | None


class Tally(Record):
    vector: str
    wins: int
    ties: int
    losses: int


class FigurativeResult(Record):
    format: Literal[1] = 1
    cells: list[CellResult]
    missing: dict[str, str]
    notes: list[str]
    model: str
    detector: str
    rater: str
    settings: FigurativeSettings
    top_p: float
    top_k: int
    choice: Choice
    languages: list[LanguageSummary]
    routes: list[RouteSummary]
    route_models: list[str]
    """The models whose routes are pooled."""
    tallies: list[Tally]
    coherence: dict[str, float | None]
    detector_checks: dict[str, DetectorCheck]
    rater_checks: dict[str, Check]
    sizes: dict[str, dict[str, int]]

    @property
    def conclusion(self) -> str:
        choice = self.choice
        amount = f"{choice.strength:g}" + (" of the residual norm" if self.settings.relative else "")
        setting = f"layer {choice.layer} and strength {amount}"
        if self.settings.validate_only:
            return f"Validation chooses {setting}. No test prompt was used."
        shown = [cell.cell for cell in self.cells if not cell.doubts]
        named = f": {', '.join(shown)}" if shown else ""
        return f"At {setting}, native steering is shown in {len(shown)} of {len(self.cells)} cells{named}."


def read_result(folder: Path) -> FigurativeResult:
    """The result that a finished study left in its folder."""
    try:
        return FigurativeResult.model_validate_json(read_text(folder / "result.json", 50_000_000))
    except ValidationError as error:
        raise InputError(f"{folder} holds no finished figurative study: {explain(error)[:200]}") from error
