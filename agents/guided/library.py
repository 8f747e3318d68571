"""Composes skills from the bundled library's parts, and varies them. None of this costs a token."""

import random
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from masc.behaviours import Behaviour
from masc.files import read_toml
from masc.run.search import Arm, Recipe
from masc.task import LanguageName

MOST_SENTENCES = 5


@dataclass(frozen=True)
class Library:
    scenes: tuple[Recipe, ...]
    habits: dict[Behaviour, list[str]]
    maxims: list[str]
    """Sentences that press for no behaviour in particular, but against the short way."""

    def starters(
        self, behaviours: tuple[Behaviour, ...], count: int, rng: random.Random
    ) -> list[tuple[Behaviour, Recipe]]:
        """Skills that repeat no scene or habit until these run out, with the behaviours taken in turn."""
        scenes = rng.sample(self.scenes, len(self.scenes))
        habits = {
            behaviour: rng.sample(self.habits[behaviour], len(self.habits[behaviour])) for behaviour in behaviours
        }
        starters = []
        for index in range(count):
            turn, place = divmod(index, len(behaviours))
            pool = habits[behaviours[place]]
            sentences = pool[turn % len(pool)], rng.choice(self.maxims)
            starters.append((behaviours[place], scenes[index % len(scenes)].updated(sentences=sentences)))
        return starters

    def mutate(self, recipe: Recipe, behaviours: tuple[Behaviour, ...], rng: random.Random) -> Recipe:
        """Add a habit or a maxim, or move the same advice to another scene. A full recipe loses a sentence first."""
        change = rng.choices(["habit", "maxim", "scene"], [3, 2, 1 if recipe.sentences else 0])[0]
        if change == "scene":
            return rng.choice(self.scenes).updated(sentences=recipe.sentences)
        addition = rng.choice(self.habits[rng.choice(behaviours)] if change == "habit" else self.maxims)
        return recipe.updated(sentences=self._arranged([*recipe.sentences, addition], rng))

    def cross(self, first: Recipe, second: Recipe, rng: random.Random) -> Recipe:
        """The first's scene, with the advice of both."""
        return first.updated(sentences=self._arranged([*first.sentences, *second.sentences], rng))

    def _arranged(self, sentences: list[str], rng: random.Random) -> tuple[str, ...]:
        """Habits before maxims. The last sentence is the new one, and stays."""
        kept = list(dict.fromkeys(sentences))
        while len(kept) > MOST_SENTENCES:
            del kept[rng.randrange(len(kept) - 1)]
        return tuple(sorted(kept, key=lambda sentence: sentence in self.maxims))


@cache
def library(arm: Arm, language: LanguageName) -> Library:
    table = read_toml(Path(__file__).with_suffix(".toml"))[arm]
    return Library(
        scenes=tuple(Recipe(**scene) for scene in table["scenes"]),
        habits={
            each: list(each.wording("metaphor" if arm == Arm.METAPHOR else language).sentences) for each in Behaviour
        },
        maxims=table["maxims"],
    )
