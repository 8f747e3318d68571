"""Everything that the emotion study will ask the model, laid out before it asks anything."""

import logging
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from masc.errors import InputError
from masc.models.base import derive_seed
from masc.probes.activations import HookedModel
from masc.probes.function_vectors import prompts
from masc.probes.function_vectors.brighter import LabelledText, LanguageData
from masc.probes.function_vectors.ranking import all_heads, ranking_work
from masc.probes.function_vectors.results import Prompting
from masc.probes.function_vectors.settings import EmotionSettings
from masc.probes.function_vectors.vectors import head_count

log = logging.getLogger(__name__)
_REDRAWS = 50


class VectorArm(NamedTuple):
    """What is injected: a source language's vector, or its control."""

    kind: Literal["vector", "random_heads"]
    source: str
    seed: int
    demonstrations: int
    heads: int


@dataclass(frozen=True)
class Stage:
    """One kind of prompt on a target's test texts, answered with no vector and under each arm."""

    prompting: Prompting
    target: LanguageData
    texts: Sequence[LabelledText]
    sources: Sequence[LanguageData]
    """Few-shot, the one language of the demonstrations."""
    arms: Sequence[VectorArm]

    @property
    def name(self) -> str:
        if self.prompting == "few_shot":
            return f"Few-shot, {self.sources[0].code} to {self.target.code}"
        return f"{self.prompting.capitalize()} zero-shot, {self.target.code}"


class EmotionPlan:
    def __init__(self, model: HookedModel, languages: Sequence[LanguageData], settings: EmotionSettings) -> None:
        self.model, self.languages, self.settings = model, languages, settings
        self.heads, self.demonstrations = head_count(model, settings.heads), settings.demonstrations[0]
        self.vector_prompts = {
            (language.code, seed): self._vector_prompts(language, seed)
            for language in languages
            for seed in range(settings.seeds)
        }
        """By source and seed, then by the number of demonstrations."""
        self._shown = {
            language.code: self._draw(language, self.demonstrations, "few-shot")[:-1] for language in languages
        }
        zero_shot: tuple[Prompting, ...] = ("clean", "perturbed")
        self.stages = [
            *(self._stage(prompting, target, languages) for prompting in zero_shot for target in languages),
            *(self._stage("few_shot", target, [source]) for source in languages for target in languages),
        ]

    @property
    def work(self) -> str:
        read = [prompt for groups in self.vector_prompts.values() for group in groups.values() for prompt in group]
        asked = sum(len(stage.texts) for stage in self.stages)
        replies = sum(len(stage.texts) * (len(stage.arms) + 1) for stage in self.stages)
        return (
            f"Work: {ranking_work(self.model, self.settings)}, read {len(read):,} prompts for vectors of {self.heads} "
            f"heads in {', '.join(language.code for language in self.languages)}, "
            f"and write {replies:,} short replies to {asked:,} test prompts."
        )

    def prompt(self, stage: Stage, text: str) -> str:
        if stage.prompting == "few_shot":
            [source] = stage.sources
            return prompts.few_shot(
                source, self._shown[source.code], stage.target, text, self.settings.released_prompts
            )
        return (prompts.clean if stage.prompting == "clean" else prompts.perturbed)(stage.target, text)

    def by_seed(self, kind: Literal["vector", "random_heads"], source: str) -> list[VectorArm]:
        return [VectorArm(kind, source, seed, self.demonstrations, self.heads) for seed in range(self.settings.seeds)]

    def by_demonstrations(self, source: str) -> list[VectorArm]:
        return [VectorArm("vector", source, 0, count, self.heads) for count in self.vector_prompts[source, 0]]

    def by_heads(self, prompting: Prompting, source: str) -> list[VectorArm]:
        """Few-shot, every source is swept. Perturbed, only Spanish is, or without it the last language."""
        codes = [language.code for language in self.languages]
        if prompting == "clean" or (prompting == "perturbed" and source != ("es" if "es" in codes else codes[-1])):
            return []
        counts = self.settings.few_shot_head_counts if prompting == "few_shot" else self.settings.head_counts
        total = len(all_heads(self.model))
        return [
            VectorArm("vector", source, 0, self.demonstrations, k) for k in sorted({*counts, self.heads}) if k <= total
        ]

    def _stage(self, prompting: Prompting, target: LanguageData, sources: Sequence[LanguageData]) -> Stage:
        arms: list[VectorArm] = []
        for code in (source.code for source in sources):
            arms += self.by_seed("vector", code) + self.by_seed("random_heads", code) + self.by_heads(prompting, code)
            arms += self.by_demonstrations(code) if prompting == "clean" else []
        texts = self._random(target, "test").sample(target.test, len(target.test))
        limit = (self.settings.few_shot_limit if prompting == "few_shot" else None) or self.settings.limit
        return Stage(prompting, target, texts[:limit], sources, list(dict.fromkeys(arms)))

    def _vector_prompts(self, language: LanguageData, seed: int) -> dict[int, list[list[int]]]:
        """The first seed also has the ablation's counts. Its prompts extend one another, and so share their cost."""
        counts = list(self.settings.demonstrations[: 1 if seed else None])
        while True:
            try:
                draws = [self._draw(language, max(counts), seed, i) for i in range(self.settings.vector_prompts)]
                return {count: [self._encode(language, draw[: count + 1]) for draw in draws] for count in counts}
            except InputError as error:
                if max(counts) == self.demonstrations:
                    raise InputError(f"{error}; ask for fewer with --demonstrations") from error
                log.info("Left out of the ablation: %s", error)
                counts.remove(max(counts))

    def _draw(self, language: LanguageData, count: int, *key: object) -> list[LabelledText]:
        """Demonstrations and a query from train, drawn again if together they are longer than the model reads."""
        if len(language.train) <= count:
            raise InputError(
                f"{language.code} has {len(language.train)} training texts, "
                f"and {count} demonstrations with a query need {count + 1}"
            )
        rng, limit = self._random(language, *key), self.model.weights.context_length
        for _ in range(_REDRAWS):
            if len(self._encode(language, draw := rng.sample(language.train, count + 1))) < limit:
                return draw
        raise InputError(f"{count} demonstrations in {language.code} do not fit the model's {limit:,} tokens")

    def _encode(self, language: LanguageData, draw: Sequence[LabelledText]) -> list[int]:
        return self.model.encode(prompts.few_shot(language, draw[:-1], language, draw[-1].text))

    def _random(self, language: LanguageData, *key: object) -> random.Random:
        return random.Random(derive_seed(self.settings.seed, language.code, *key))
