"""The guided search's population: how its skills rank, and where the next generation comes from."""

import math
import random
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from masc.agents import refiner
from masc.agents.arm import ArmState
from masc.agents.context import Context
from masc.agents.guided.inheritance import inheritance
from masc.agents.guided.library import library
from masc.judge.verdict import Relation
from masc.models.base import derive_seed
from masc.run.search import Candidate, Odds, Recipe, Review, Target
from masc.run.trials import Attempt

PHASE = "race"
_PARENTS = 3
_CROSSOVER = 0.3
_DRAWS = 20  # For each skill wanted: a small library runs out of new ones.


class Member(NamedTuple):
    candidate: Candidate
    log_odds: float | None
    attempts: list[Attempt]

    @property
    def share_slower(self) -> float:
        return sum(attempt.slower for attempt in self.attempts) / max(len(self.attempts), 1)

    @property
    def fitness(self) -> tuple[float, bool, float]:
        """Measured successes first. Odds say nothing of correctness, so a skill that broke every sample comes last."""
        broken = bool(self.attempts) and all(a.verdict == Relation.DIFFERENT_OUTPUT for a in self.attempts)
        return self.share_slower, not broken, -math.inf if self.log_odds is None else self.log_odds


def ranked(context: Context, state: ArmState) -> list[Member]:
    """The fittest first, and among equals the newest. Those that either gate turned down are left out."""
    rejected = {key for key in state.reviewed if not context.load(Review, key).passed} | set(state.stopped)
    members = [
        Member(
            context.load(Candidate, key),
            context.load(Odds, key).log_odds,
            [context.load(Attempt, f"{key}/{PHASE}/{index}") for index in range(state.samples.get(key, 0))],
        )
        for key in state.population
        if key not in rejected
    ]
    return sorted(members, key=lambda member: member.fitness, reverse=True)


def inherited(context: Context, state: ArmState) -> list[Candidate]:
    return [
        context.store.keep(
            skill.updated(
                task=context.task.id, round=1, origin="inherited", parent=None, key=f"{state.arm}/inherited.{index}"
            )
        )
        for index, skill in enumerate(inheritance(context.store, context.task.id))
        if skill.arm == state.arm
    ]


async def written(context: Context, state: ArmState) -> list[Candidate]:
    """The writer's share of a round: rewrites of the best skills that the coder has tried, and then new seeds."""
    tried = [refiner.Observation(m.candidate, m.attempts, []) for m in ranked(context, state) if m.attempts]
    return await refiner.next_drafts(context, state.arm, state.round, tried, tried[::-1], state.reviewed)


def composed(context: Context, state: ArmState, count: int) -> list[Candidate]:
    """New skills from the library's parts: offspring of the best, or fresh starters while nothing stands out."""
    members = ranked(context, state)
    seen = {context.load(Candidate, key).text for key in state.population}
    rng = random.Random(derive_seed(context.settings.seed, context.task.id, state.arm, state.round, state.generation))
    parents = _best_of_each_niche([m for m in members if m.log_odds is not None or m.share_slower])[:_PARENTS]
    drafts = _offspring(context, parents, rng) if parents else _starters(context, state, count * _DRAWS, rng)
    drafted: list[Candidate] = []
    for draft in islice(drafts, count * _DRAWS):
        if len(drafted) < count and draft.text not in seen:
            seen.add(draft.text)
            key = f"{state.arm}/{state.round}.{state.generation}.{len(drafted)}"
            drafted.append(context.store.keep(draft.updated(key=key, round=state.round)))
    return drafted


def _best_of_each_niche(members: Sequence[Member]) -> list[Candidate]:
    """One parent for each scenario and behaviour, so that an early leader does not crowd out the others."""
    niches: dict[tuple[str, str], Candidate] = {}
    for member in members:
        niches.setdefault((member.candidate.scenario, member.candidate.behaviour), member.candidate)
    return list(niches.values())


def _starters(context: Context, state: ArmState, count: int, rng: random.Random) -> Iterator[Candidate]:
    behaviours = context.load(Target).behaviours
    for behaviour, recipe in library(state.arm, context.task.language).starters(behaviours, count, rng):
        blank = Candidate(task=context.task.id, arm=state.arm, round=1, origin="library", behaviour=behaviour, text="")
        yield _worded(blank, recipe)


def _offspring(context: Context, parents: Sequence[Candidate], rng: random.Random) -> Iterator[Candidate]:
    parts, behaviours = library(parents[0].arm, context.task.language), context.load(Target).behaviours
    recipes = [parent.recipe or Recipe(scene=parent.text) for parent in parents]
    while True:
        # Each parent is twice as likely as the next.
        first = rng.choices(range(len(parents)), [0.5**rank for rank in range(len(parents))])[0]
        mates = [recipe for recipe in recipes if recipe is not recipes[first]]
        if mates and rng.random() < _CROSSOVER:
            origin, recipe = "crossover", parts.cross(recipes[first], rng.choice(mates), rng)
        else:
            origin, recipe = "mutation", parts.mutate(recipes[first], behaviours, rng)
        parent = parents[first]
        child = _worded(parent, recipe).updated(origin=origin, parent=parent.key)
        yield (
            child.updated(scenario=parent.scenario)
            if recipe.scene == recipes[first].scene
            else child.updated(mappings=())
        )


def _worded(skill: Candidate, recipe: Recipe) -> Candidate:
    return skill.updated(recipe=recipe, text=recipe.text, scenario=recipe.scene, from_library=True)
