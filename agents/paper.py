"""The paper's loop for one arm, and the neutral arm that both presets use.

propose -> gate <-> revise;  gate -> rank -> code -> evaluate -> confirm -> propose ... -> finish
"""

from typing import Literal

from langgraph.graph import START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime

from masc.agents import generator, quality_gate, refiner
from masc.agents.arm import ArmState, Update, confirm, finish, screen, tell
from masc.agents.context import Context
from masc.concurrency import gather
from masc.run.search import Arm, ArmResult, Candidate, Review, Target
from masc.trial.neutral import neutral_text
from masc.trial.records import slower_rate

_TYPICAL_SKILL_LENGTH = 300


async def propose(state: ArmState, runtime: Runtime[Context]) -> Update:
    """Refine the most promising skills so far, and fill the round with seeds that heed the gate's pooled feedback."""
    context, round = runtime.context, state.round + 1
    settings = context.settings
    history = await gather(refiner.observe(context, key) for key in state.tried)
    parents = sorted(history, key=lambda item: item.promise, reverse=True)[: min(settings.width, settings.written)]
    feedback = quality_gate.pooled_feedback(context.load(Review, key) for key in state.reviewed)
    drafts = await gather(
        [refiner.refine(context, parent, history, round, index) for index, parent in enumerate(parents)]
        + [generator.write_seed(context, state.arm, round, i, feedback) for i in range(len(parents), settings.written)]
    )
    return {"round": round, "revision": 0, "drafts": tuple(draft.key for draft in drafts)}


async def gate(state: ArmState, runtime: Runtime[Context]) -> Update:
    context = runtime.context
    reviews = await gather(quality_gate.review(context, context.load(Candidate, key)) for key in state.drafts)
    failed = tuple(review.key for review in reviews if not review.passed)
    return {"reviewed": state.reviewed + state.drafts, "drafts": failed}


def after_gate(state: ArmState, runtime: Runtime[Context]) -> Literal["revise", "rank"]:
    return "revise" if state.drafts and state.revision < runtime.context.settings.revisions else "rank"


async def revise(state: ArmState, runtime: Runtime[Context]) -> Update:
    context = runtime.context
    revisions = await gather(generator.revise(context, context.load(Candidate, key)) for key in state.drafts)
    return {"revision": state.revision + 1, "drafts": tuple(revision.key for revision in revisions)}


async def rank(state: ArmState, runtime: Runtime[Context]) -> Update:
    """The best passing skills whose text the coder has not seen; among equals, the newest."""
    context = runtime.context
    passed = [review for key in state.reviewed if (review := context.load(Review, key)).passed]
    passed.sort(key=lambda r: (quality_gate.quality(r), context.load(Candidate, r.key).round), reverse=True)
    by_text: dict[str, str] = {}
    for key in (*state.tried, *(review.key for review in passed)):
        by_text.setdefault(context.load(Candidate, key).text, key)
    chosen = tuple(key for key in by_text.values() if key not in state.tried)[: context.settings.width]
    tell(context, state, f"{len(passed)} of {len(state.reviewed)} skills have passed the gate")
    return {"chosen": chosen}


async def match_length(state: ArmState, runtime: Runtime[Context]) -> Update:
    """The control's only round: neutral texts as long as the skills that the other arms ended with."""
    context = runtime.context
    finals = [context.load(ArmResult, arm).candidate for arm in (Arm.METAPHOR, Arm.LITERAL)]
    lengths = [len(context.load(Candidate, key).text) for key in finals if key] or [_TYPICAL_SKILL_LENGTH]
    chosen = []
    for index in range(context.settings.width):
        variant = context.settings.confirmation_samples + index  # Past those that confirmation uses as controls.
        text = neutral_text(lengths[index % len(lengths)], variant, context.settings.seed)
        control = Candidate(
            task=context.task.id,
            key=f"{Arm.NEUTRAL}/1.{index}",
            arm=Arm.NEUTRAL,
            round=1,
            origin="control",
            behaviour=context.load(Target).behaviours[0],
            text=text,
        )
        chosen.append(context.store.keep(control).key)
    return {"round": 1, "chosen": tuple(chosen)}


async def code(state: ArmState, runtime: Runtime[Context]) -> Update:
    context = runtime.context
    candidates = [context.load(Candidate, key) for key in state.chosen]
    await gather(screen(context, candidate) for candidate in candidates)
    await gather(context.trial.attempts(candidate.key, candidate.text, "search") for candidate in candidates)
    return {"tried": state.tried + state.chosen}


async def evaluate(state: ArmState, runtime: Runtime[Context]) -> Update:
    """Judge what the coder wrote, and keep for confirmation the skills that made it measurably slower."""
    context = runtime.context
    seen = await gather(refiner.observe(context, key) for key in state.chosen)
    seen.sort(key=lambda item: item.promise, reverse=True)
    attempts = [attempt for item in seen for attempt in item.attempts]
    if attempts:
        tell(context, state, f"{slower_rate(attempts)} samples are slower")
    history = await gather(refiner.observe(context, key) for key in state.tried)
    return {
        "chosen": tuple(item.candidate.key for item in seen if any(attempt.slower for attempt in item.attempts)),
        "best": max(history, key=lambda item: item.promise).candidate.key if history else None,
    }


def after_confirm(state: ArmState, runtime: Runtime[Context]) -> Literal["propose", "finish"]:
    done = state.finding or state.arm == Arm.NEUTRAL or state.round == runtime.context.settings.rounds
    return "finish" if done else "propose"


def build_arm() -> CompiledStateGraph[ArmState, Context]:
    graph = StateGraph(ArmState, context_schema=Context)
    graph.add_sequence([rank, code, evaluate, confirm])
    for node in (propose, gate, revise, match_length, finish):
        graph.add_node(node)
    graph.add_conditional_edges(START, lambda state: state.arm == Arm.NEUTRAL, {True: "match_length", False: "propose"})
    graph.add_edge("propose", "gate")
    graph.add_conditional_edges("gate", after_gate)
    graph.add_edge("revise", "gate")
    graph.add_edge("match_length", "code")
    graph.add_conditional_edges("confirm", after_confirm)
    return graph.compile()
