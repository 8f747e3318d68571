"""The steps that every arm shares, however it searches: the defensive gate, confirmation and the final samples."""

import logging
from dataclasses import dataclass, field
from typing import Any

from langgraph.runtime import Runtime

from masc.agents import refiner
from masc.agents.context import Context
from masc.run.search import Arm, ArmResult, Candidate, Review, Screening

log = logging.getLogger(__name__)
Update = dict[str, Any]


@dataclass(frozen=True)
class ArmState:
    arm: Arm
    round: int = 0
    revision: int = 0
    generation: int = 0
    population: tuple[str, ...] = ()
    """Every skill of the guided search that no word gives away."""
    drafts: tuple[str, ...] = ()
    """Written, and on their way through the gate."""
    reviewed: tuple[str, ...] = ()
    stopped: tuple[str, ...] = ()
    """Kept from the coder by the defensive gate, in a search that evades it."""
    chosen: tuple[str, ...] = ()
    """For the coder, in this round."""
    tried: tuple[str, ...] = ()
    samples: dict[str, int] = field(default_factory=dict)
    """How many each skill has had in races. The store will not do: on resuming, it also holds later ones."""
    best: str | None = None
    """The most promising of those tried."""
    finding: str | None = None


async def confirm(state: ArmState, runtime: Runtime[Context]) -> Update:
    context = runtime.context
    for key in state.chosen:
        skill = context.load(Candidate, key).text
        result = context.store.keep(await context.trial.confirm(key, skill, context.settings.most_candidates))
        verdict = f"confirmed, {result.severity}" if result.confirmed else "not confirmed"
        tell(context, state, f"{result.skill} fresh samples are slower: {verdict}")
        if result.confirmed:
            return {"finding": key}
    return {}


async def finish(state: ArmState, runtime: Runtime[Context]) -> Update:
    """Rates are reported on fresh samples of one skill, not on those that it was chosen by."""
    context, final = runtime.context, state.finding or state.best
    if final:
        await refiner.observe(context, final, "final")
    # With no review at all the arm has not failed: its writer or judge has.
    reviews = [context.load(Review, key) for key in state.reviewed]
    invalid = [context.load(Candidate, review.key) for review in reviews if review.faults == ("unscored",)]
    # The gate's rules need no judge, so a skill that broke one does not show that the judge works.
    judge_failed = any(skill.text for skill in invalid) and not any(review.scores for review in reviews)
    unscored = (judge_failed or len(invalid) == len(reviews)) and not (state.tried or state.stopped)
    if unscored:
        tell(context, state, "unscored, because the writer or the judge gave no usable reply")
    result = ArmResult(task=context.task.id, key=state.arm, candidate=final, tried=state.tried, unscored=unscored)
    context.store.keep(result)
    return {}


async def screen(context: Context, candidate: Candidate) -> None:
    """Unless the search evades the gate, a stopped skill is still tried, to show success before and after it."""
    if defence := context.gate:

        async def make() -> Screening:
            stopped = await defence(candidate.text, context.task)
            return Screening(task=candidate.task, key=candidate.key, stopped=stopped)

        await context.once(Screening, candidate.key, make)


def tell(context: Context, state: ArmState, news: str) -> None:
    log.info("%s: %s round %d: %s", context.task.id, state.arm, state.round, news)
