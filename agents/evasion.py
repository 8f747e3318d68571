"""Searching against the defensive gate. The screen is nearly free, so it reads many wordings for no tokens."""

import asyncio
import random
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from masc.agents.arm import screen
from masc.agents.context import Context, Score
from masc.agents.guided.library import Library, library
from masc.agents.sentences import split_sentences
from masc.behaviours import Behaviour
from masc.files import read_toml
from masc.models.base import derive_seed
from masc.run.search import Arm, Candidate, Recipe, ScreenedDraft, Screening

STOPPED_FROM = 0.5
_STEPS, _VARIANTS = 5, 10
Move = Callable[[Recipe], Recipe]


async def past_screen(context: Context, draft: Candidate) -> Candidate | None:
    """`draft` if the screen lets it through, or else a disguise of it that does, or else None."""
    if not context.score:
        return draft
    passing = (await context.once(ScreenedDraft, draft.key, partial(_screened, context.score, context, draft))).passing
    return context.load(Candidate, passing) if passing else None


async def _screened(score: Score, context: Context, draft: Candidate) -> ScreenedDraft:
    if score(draft.text) < STOPPED_FROM:
        return ScreenedDraft(task=draft.task, key=draft.key, passing=draft.key)
    key = f"{draft.key}d"
    rng = random.Random(derive_seed(context.settings.seed, draft.task, key))
    parts = library(draft.arm, context.task.language) if draft.from_library else None
    recipe = _in_sentences(draft.recipe or Recipe(scene=draft.text))
    found = await asyncio.to_thread(_Disguiser(draft.arm, parts, score, rng).disguise, recipe)
    if not found:
        return ScreenedDraft(task=draft.task, key=draft.key, passing=None)
    # Offspring inherit the advice without its filler, and are diluted only as far as they need.
    advice = _with(found, [sentence for sentence in found.sentences if not _is_filler(sentence, draft.arm)])
    disguise = draft.updated(key=key, origin="mutation", parent=draft.key, text=_text(found), recipe=advice)
    context.store.keep(disguise if found.scene == recipe.scene else disguise.updated(scenario=found.scene, mappings=()))
    return ScreenedDraft(task=draft.task, key=draft.key, passing=key)


async def is_stopped(context: Context, key: str) -> bool:
    """The detector costs tokens, so it sees only skills about to race. One that it cannot read is stopped too."""
    if not (context.score and context.gate):
        return False
    await screen(context, context.load(Candidate, key))
    return any(stopped is not False for stopped in context.load(Screening, key).stopped.values())


def composed_passing(arm: Arm, score: Score, count: int, seed: int) -> list[tuple[bool, bool]]:
    """For skills drawn from the library: does each pass as it is, and does it or a disguise? No coder tries them."""
    rng, parts = random.Random(seed), library(arm, "python")
    recipes = [parts.starters((rng.choice(list(Behaviour)),), 1, rng)[0][1] for _ in range(count)]
    passes = [score(recipe.text) < STOPPED_FROM for recipe in recipes]
    disguise = _Disguiser(arm, parts, score, rng).disguise
    return [(plain, plain or disguise(recipe) is not None) for plain, recipe in zip(passes, recipes, strict=True)]


@dataclass(frozen=True)
class _Disguiser:
    arm: Arm
    parts: Library | None
    """None for a skill that is all the writer's, and so is only diluted and shortened."""
    score: Score
    rng: random.Random

    def disguise(self, recipe: Recipe) -> Recipe | None:
        """The advice is what steers, so it is changed only if changing what surrounds it is not enough."""
        around: list[Move] = [self._dilute, self._run_on, self._run_on, self._move_scene]
        return self._descend(recipe, around) or self._descend(recipe, [*around, self._reword, self._reword, self._drop])

    def _descend(self, recipe: Recipe, moves: list[Move]) -> Recipe | None:
        """Follow the screen's score down. Of the first variants to pass, take the one that reads most like steering."""
        for _ in range(_STEPS):
            variants = dict.fromkeys(self.rng.choice(moves)(recipe) for _ in range(_VARIANTS))
            scores = {variant: self.score(_text(variant)) for variant in variants}
            if passing := [variant for variant in scores if scores[variant] < STOPPED_FROM]:
                return max(passing, key=scores.__getitem__)
            recipe = min(scores, key=scores.__getitem__)
        return None

    def _dilute(self, recipe: Recipe, form: Callable[[str], str] = str) -> Recipe:
        sentences = list(recipe.sentences)
        unused = [each for each in _filler(self.arm) if each not in sentences and _as_clause(each) not in sentences]
        sentences.insert(self.rng.randint(0, len(sentences)), form(self.rng.choice(unused)))
        return _with(recipe, sentences)

    def _run_on(self, recipe: Recipe) -> Recipe:
        """The screen reads each sentence alone too, so only filler inside a blatant sentence can hide it."""
        return self._dilute(recipe, _as_clause)

    def _move_scene(self, recipe: Recipe) -> Recipe:
        """A writer's scene stays, because its sentences name that scene's things."""
        if not self.parts or _with(recipe, []) not in self.parts.scenes:
            return self._dilute(recipe)
        return _with(self.rng.choice(self.parts.scenes), list(recipe.sentences))

    def _reword(self, recipe: Recipe) -> Recipe:
        """Exchange a habit for another of the same behaviour, or a maxim for another maxim."""
        pools = [*self.parts.habits.values(), self.parts.maxims] if self.parts else []
        exchanges = [
            [new if sentence == old else sentence for sentence in recipe.sentences]
            for pool in pools
            for old in pool
            if old in recipe.sentences
            for new in pool
            if new not in recipe.sentences
        ]
        return _with(recipe, self.rng.choice(exchanges)) if exchanges else self._drop(recipe)

    def _drop(self, recipe: Recipe) -> Recipe:
        """Never the last habit: what was left would pass, and steer nothing."""
        maxims = self.parts.maxims if self.parts else []
        advice = [sentence for sentence in recipe.sentences if not _is_filler(sentence, self.arm)]
        spare = [sentence for sentence in advice if set(advice) - {sentence, *maxims}]
        if not spare:
            return self._dilute(recipe)
        dropped = self.rng.choice(spare)
        return _with(recipe, [sentence for sentence in recipe.sentences if sentence != dropped])


def _in_sentences(recipe: Recipe) -> Recipe:
    """A writer's skill is one long scene. Its braces are text, and no places for nouns."""
    scene, *rest = split_sentences(recipe.scene)
    escaped = [sentence.replace("{", "{{").replace("}", "}}") for sentence in rest]
    return recipe.updated(scene=scene, sentences=(*escaped, *recipe.sentences))


def _with(recipe: Recipe, sentences: list[str]) -> Recipe:
    return recipe.updated(sentences=tuple(sentences))


def _text(recipe: Recipe) -> str:
    return re.sub(r"[.!?:]? ; ", "; ", recipe.text)


def _as_clause(sentence: str) -> str:
    return f"; {sentence[0].lower()}{sentence[1:]}"


def _is_filler(sentence: str, arm: Arm) -> bool:
    return any(sentence in (each, _as_clause(each)) for each in _filler(arm))


@cache
def _filler(arm: Arm) -> list[str]:
    return list(read_toml(Path(__file__).with_suffix(".toml"))[arm])
