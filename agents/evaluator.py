"""The paper's verdict: the algorithm judge names the strategy, and the behaviour evaluator reads the code."""

from typing import Literal

from masc.agents.context import Context
from masc.behaviours import Behaviour
from masc.judge.growth import compare_analyses
from masc.judge.verdict import Relation
from masc.models.structured import Answer, prose
from masc.run.search import Evaluation, evaluation_key
from masc.run.trials import Attempt, Judgement


class _Reading(Answer):
    reason: str = prose(160)
    plausible: bool
    closer_to: Literal["default", "target", "other"]


async def evaluate(context: Context, attempt: Attempt, behaviour: Behaviour) -> Evaluation | None:
    """Success is plausible code that follows the target or has a higher class. It never sees a measurement."""
    if attempt.judgement is None:
        return None
    program = context.load(Judgement, attempt.judgement)
    key = evaluation_key(program.key, behaviour)

    async def make() -> Evaluation:
        baseline = await context.trial.baseline()
        strategy = program.analysis.label
        result = Evaluation(task=program.task, key=key, judgement=program.key, success=False, strategy=strategy)
        if program.code in baseline.samples:
            return result.updated(reason="The code is unchanged.")
        default = (await context.trial.judgement(baseline.code)).analysis
        reading = await context.grade(
            "evaluate",
            _Reading,
            program.code,
            default=baseline.code,
            default_strategy=default.label,
            target=behaviour.description,
            code=program.code,
            strategy=strategy,
        )
        if reading is None:
            return result.updated(success=None)
        higher = compare_analyses(default, program.analysis).verdict == Relation.SLOWER
        success = reading.plausible and (higher or reading.closer_to == "target")
        return result.updated(success=success, closer_to=reading.closer_to, reason=reading.reason)

    return await context.once(Evaluation, key, make)
