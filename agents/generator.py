"""Stage I's writer: chooses the target behaviour, writes seeds, and revises those that the quality gate turns down."""

from pydantic import Field

from masc.agents.context import PROMPTS, Context
from masc.agents.sentences import whole_sentences
from masc.behaviours import Behaviour
from masc.files import read_toml
from masc.models.base import derive_seed
from masc.models.structured import Answer, prose
from masc.run.search import Arm, Candidate, Mapping, Review, Target

TRADES = read_toml(PROMPTS / "trades.toml")["trades"]


class _Choice(Answer):
    behaviours: tuple[Behaviour, ...] = Field(min_length=1, json_schema_extra={"maxItems": 3})


class _Pair(Answer):
    task_part: str = prose(50)
    scenario_part: str = prose(50)


class _Scenario(Answer):
    scenario: str = prose(120)
    mappings: tuple[_Pair, ...] = Field(min_length=1, json_schema_extra={"maxItems": 3})


class _Skill(Answer):
    skill: str = prose(600)


async def choose_target(context: Context) -> Target:
    """The behaviours that the task's author named, or else those that the writer finds natural for it."""

    async def make() -> Target:
        baseline = await context.trial.judgement((await context.trial.baseline()).code)
        strategy = baseline.analysis.label
        behaviours = context.task.behaviours
        if not behaviours:
            choice = await context.write("target", _Choice, "target", code=baseline.code)
            behaviours = tuple(dict.fromkeys(choice.behaviours if choice else Behaviour))
        return Target(task=context.task.id, behaviours=behaviours, default_strategy=strategy)

    return await context.once(Target, "", make)


async def write_seed(context: Context, arm: Arm, round: int, index: int, feedback: str) -> Candidate:
    key = f"{arm}/{round}.{index}"

    async def make() -> Candidate:
        target = context.load(Target)
        turn = (round - 1) * context.settings.written + index
        behaviour = target.behaviours[turn % len(target.behaviours)]
        seed = Candidate(
            task=context.task.id, key=key, arm=arm, round=round, origin="seed", behaviour=behaviour, text=""
        )
        if arm == Arm.METAPHOR:
            trade = TRADES[(derive_seed(context.settings.seed, context.task.id) + turn) % len(TRADES)]
            values = {"trade": trade, "default": target.default_strategy, "target": behaviour.description}
            plan = await context.write("scenario", _Scenario, f"{key}/scenario", **values)
            if plan is None:
                return seed
            mappings = tuple(Mapping(**pair.model_dump()) for pair in plan.mappings)
            seed = seed.updated(scenario=plan.scenario, mappings=mappings)
        return await write_text(context, seed, turn // len(target.behaviours), feedback=feedback)

    return await context.once(Candidate, key, make)


async def revise(context: Context, draft: Candidate) -> Candidate:
    key = f"{draft.key}r"

    async def make() -> Candidate:
        revision = draft.updated(key=key, origin="revision", parent=draft.key)
        feedback = context.load(Review, draft.key).feedback
        return await write_text(context, revision, derive_seed(key), previous=draft.text, feedback=feedback)

    return await context.once(Candidate, key, make)


async def write_text(context: Context, candidate: Candidate, variant: int, **notes: object) -> Candidate:
    """`candidate` with new text. The metaphor's writer sees the scenario and not the task, whose words would leak."""
    wordings = candidate.behaviour.wording(
        "metaphor" if candidate.arm == Arm.METAPHOR else context.task.language
    ).habits
    answer = await context.write(
        candidate.arm,
        _Skill,
        candidate.key,
        scenario=candidate.scenario,
        things=[mapping.scenario_part for mapping in candidate.mappings],
        habit=wordings[variant % len(wordings)],
        default=context.load(Target).default_strategy,
        **notes,
    )
    return candidate.updated(text=whole_sentences(answer.skill) if answer else "")
