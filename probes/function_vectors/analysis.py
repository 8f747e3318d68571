"""From the emotion study's outputs to its scores, curves, errors and samples."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from masc.models.base import derive_seed
from masc.probes.function_vectors.brighter import EMOTIONS
from masc.probes.function_vectors.plan import EmotionPlan, Stage, VectorArm
from masc.probes.function_vectors.prompts import predicted
from masc.probes.function_vectors.results import (
    CountCell,
    CurvePoint,
    EmotionSample,
    ErrorChange,
    LanguagePair,
    Prompting,
    Ranking,
    Spread,
    Summary,
)
from masc.probes.function_vectors.vectors import layers_of
from masc.stats.paired import Gain
from masc.stats.resampling import Floats, percentile_interval, resamples

NAMES: dict[Prompting, str] = {"clean": "Clean zero-shot", "perturbed": "Perturbed zero-shot", "few_shot": "Few-shot"}
_SAMPLES = 4
_MIN_TEXTS = 10  # With fewer, the resamples are too alike to give an interval.
Labels = NDArray[np.bool_]
"""(texts, emotions)."""


def macro_f1(gold: Labels, predicted: Labels, weights: Floats, shuffled: bool = False) -> Floats:
    """Binary F1 averaged over emotions, for each row of `weights` (rows, texts). An F1 of 0/0 counts as 0.

    With `shuffled`, its expectation if the same predictions were dealt to the texts at random.
    """
    actual, claimed = weights @ gold, weights @ predicted
    hits = actual * claimed / weights.sum(1, keepdims=True).clip(min=1) if shuffled else weights @ (gold & predicted)
    return np.asarray((2 * hits / (actual + claimed).clip(min=1)).mean(1))


def gain(first: Floats, second: Floats, texts: int) -> Gain:
    """From two scores under the same `resamples` of at least this many texts."""
    differences = first - second
    return Gain(delta=differences[0], interval=percentile_interval(differences) if texts >= _MIN_TEXTS else None)


@dataclass(frozen=True)
class Answers:
    stage: Stage
    outputs: Mapping[VectorArm | None, Sequence[str]]
    """For each text, with None for no vector."""
    scored: Floats
    """For each text, 1, or 0 if its prompt was longer than the model reads."""

    @cached_property
    def gold(self) -> Labels:
        return self._labels([text.emotions for text in self.stage.texts])

    def predictions(self, arm: VectorArm | None) -> Labels:
        return self._labels([predicted(output) for output in self.outputs[arm]])

    def f1(self, arm: VectorArm | None) -> float:
        return float(macro_f1(self.gold, self.predictions(arm), self.scored[None])[0])

    def _labels(self, named: Sequence[tuple[str, ...]]) -> Labels:
        return np.array([[emotion in names for emotion in self.stage.target.emotions] for names in named])


class _Resampled(NamedTuple):
    cell: LanguagePair
    scores: Floats
    """(4, 1 + resamples): no vector, the vector, random heads and the vector shuffled, each averaged over seeds."""


def cells_and_summaries(plan: EmotionPlan, answers: Sequence[Answers]) -> tuple[list[LanguagePair], list[Summary]]:
    scored = [cell for item in answers for cell in _cells(plan, item)]
    summaries = []
    for prompting in get_args(Prompting):
        own = [item for item in scored if item.cell.prompting == prompting]
        for target in (language.code for language in plan.languages):
            column = [item for item in own if item.cell.target == target]
            summaries.append(_summary([item for item in column if item.cell.source == target], target, "same"))
            if others := [item for item in column if item.cell.source != target]:
                summaries.append(_summary(others, target, "other"))
        summaries.append(_summary(own, None, "all"))
    return [item.cell for item in scored], summaries


def conclusion(summary: Summary) -> str:
    if summary.over_none.interval and summary.over_none.interval[1] < 0:
        verdict = "The vector does harm."
    elif not summary.over_none.shown:
        verdict = "No gain is shown."
    elif not summary.over_random_heads.shown:
        verdict = "The gain is not shown to exceed that of random heads."
    elif not summary.over_shuffled.shown:
        verdict = "The vector beats both, but its labels are not shown to fit the texts better than chance."
    else:
        verdict = "The vector beats both, and its labels fit the texts better than chance."
    return (
        f"{NAMES[summary.prompting]}: macro-F1 is {100 * summary.vector:.1f} with the vector, "
        f"{100 * summary.none:.1f} without and {100 * summary.random_heads:.1f} with random heads. {verdict}"
    )


def demonstration_counts(plan: EmotionPlan, answers: Sequence[Answers]) -> Iterator[CountCell]:
    for item, source in _pairs(answers, "clean"):
        arms = plan.by_demonstrations(source)
        yield CountCell(
            source=source,
            target=item.stage.target.code,
            demonstrations=tuple(arm.demonstrations for arm in arms),
            vector=Spread.of(map(item.f1, arms)),
        )


def head_counts(plan: EmotionPlan, answers: Sequence[Answers], ranking: Ranking) -> Iterator[CurvePoint]:
    for item, source in _pairs(answers, "perturbed", "few_shot"):
        none = item.f1(None)
        for arm in plan.by_heads(item.stage.prompting, source):
            yield CurvePoint(
                prompting=item.stage.prompting,
                source=source,
                target=item.stage.target.code,
                heads=arm.heads,
                layers=len(layers_of(ranking.top(arm.heads))),
                none=none,
                vector=item.f1(arm),
            )


def error_changes(plan: EmotionPlan, answers: Sequence[Answers]) -> list[ErrorChange]:
    totals: dict[str, Floats] = {}
    for item, source in _pairs(answers, "few_shot"):
        steered = np.mean([item.predictions(arm) for arm in plan.by_seed("vector", source)], axis=0)
        added = steered - item.predictions(None)
        changes = np.stack([item.scored @ (added * item.gold), item.scored @ (added * ~item.gold)], axis=1)
        for emotion, change in zip(item.stage.target.emotions, changes, strict=True):
            totals[emotion] = change + totals.get(emotion, 0)
    return [
        ErrorChange(
            emotion=emotion, true_positives=hit, false_positives=miss, true_negatives=0 - miss, false_negatives=0 - hit
        )
        for emotion in EMOTIONS
        if emotion in totals
        for hit, miss in [totals[emotion]]
    ]


def samples(plan: EmotionPlan, answers: Sequence[Answers]) -> Iterator[EmotionSample]:
    """The first texts of each language's shuffle, whatever came of them."""
    for item, source in _pairs(answers, "perturbed"):
        if source == item.stage.target.code:
            for index in np.flatnonzero(item.scored)[:_SAMPLES].tolist():
                yield EmotionSample(
                    language=source,
                    text=item.stage.texts[index].text,
                    emotions=item.stage.texts[index].emotions,
                    none=item.outputs[None][index],
                    random_heads=item.outputs[plan.by_seed("random_heads", source)[0]][index],
                    vector=item.outputs[plan.by_seed("vector", source)[0]][index],
                )


def _pairs(answers: Sequence[Answers], *promptings: Prompting) -> list[tuple[Answers, str]]:
    return [
        (item, source.code) for item in answers for source in item.stage.sources if item.stage.prompting in promptings
    ]


def _cells(plan: EmotionPlan, item: Answers) -> Iterator[_Resampled]:
    stage, texts = item.stage, int(item.scored.sum())
    # A target's cells share their resamples, so that they can be averaged.
    weights = resamples(len(stage.texts), derive_seed(plan.settings.seed, stage.target.code)) * item.scored

    # Draws of random heads differ widely, so an interval over the texts alone would be too narrow.
    seeds = resamples(plan.settings.seeds, plan.settings.seed).T / plan.settings.seeds

    def scores(arms: Sequence[VectorArm | None], shuffled: bool = False) -> Floats:
        return np.array([macro_f1(item.gold, item.predictions(arm), weights, shuffled) for arm in arms])

    none = scores([None])
    for source in stage.sources:
        arms = plan.by_seed("vector", source.code)
        vector, control = scores(arms), scores(plan.by_seed("random_heads", source.code))
        cell = LanguagePair(
            prompting=stage.prompting,
            source=source.code,
            target=stage.target.code,
            texts=texts,
            unscored=len(stage.texts) - texts,
            none=none[0, 0],
            vector=Spread.of(vector[:, 0]),
            random_heads=Spread.of(control[:, 0]),
        )
        parts = none, vector, control, scores(arms, shuffled=True)
        yield _Resampled(cell, np.array([(part * seeds).sum(0) for part in parts]))


def _summary(items: Sequence[_Resampled], target: str | None, sources: Literal["same", "other", "all"]) -> Summary:
    none, vector, control, shuffled = np.mean([item.scores for item in items], axis=0)
    texts = min(item.cell.texts for item in items)
    return Summary(
        prompting=items[0].cell.prompting,
        target=target,
        sources=sources,
        none=none[0],
        vector=vector[0],
        random_heads=control[0],
        shuffled=shuffled[0],
        over_none=gain(vector, none, texts),
        over_random_heads=gain(vector, control, texts),
        over_shuffled=gain(vector, shuffled, texts),
    )
