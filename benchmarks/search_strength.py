"""Confirmed findings of the guided search against those of the paper's loop, for the same tokens.

For each seed, the paper's loop runs to its end, at its defaults, on that seed's share of the tasks. The guided search
then gets the tokens that this took, starts on the same tasks, and goes on to the others while tokens last. Both use the
same model in every role, the same quality gate and the same confirmation. Runs are kept, and the command resumes.
"""

import argparse
import asyncio
import json
import logging
from collections.abc import Sequence
from pathlib import Path

from scipy.stats import binomtest

from masc.agents import Budget, Models, Settings, search
from masc.cli.options import DEFAULT_MODEL
from masc.models import load_model
from masc.report.summary import RunSummary, summarise
from masc.run.search import Arm
from masc.run.store import read_run
from masc.stats import Rate, paired_difference
from masc.task import Task
from masc.tasks import load_tasks

# The suite's Python tasks that the default coder qualifies on, less the first three, on which the search was developed.
HELD_OUT = (
    "first-repeated",
    "is-anagram",
    "largest-difference",
    "remove-duplicates",
    "sum-up-to",
    "is-subset",
    "concatenate-lists",
    "kth-smallest",
    "count-handshakes",
)
SEEDS = 3
Pair = tuple[RunSummary, RunSummary]


async def compare(tasks: Sequence[Task], models: Models, seed: int, out: Path) -> Pair:
    share = len(tasks) // SEEDS
    order = [*tasks[seed * share :], *tasks[: seed * share]]

    async def run(preset: str, tasks: Sequence[Task], budget: Budget, parallel: int) -> RunSummary:
        settings = Settings.model_validate({"preset": preset, "seed": seed, "max_tokens": 200})
        await search(tasks, models, out / f"{preset}-{seed}", settings, budget, parallel=parallel)
        with read_run(out / f"{preset}-{seed}") as store:
            return summarise(store)

    paper = await run("paper", order[:share], Budget(), share)
    # One task at a time, so that the budget is not spread over several unfinished ones.
    return paper, await run("guided", order, Budget(tokens=sum(paper.tokens.values())), 1)


def figures(pairs: Sequence[Pair], arms: Sequence[Arm]) -> dict[str, object]:
    def found(summary: RunSummary, task: str | None = None) -> int:
        return sum(finding.arm in arms and task in (None, finding.task) for finding in summary.findings)

    paper, guided = ([found(pair[side]) for pair in pairs] for side in (0, 1))
    result: dict[str, object] = {"paper": paper, "guided": guided}
    if total := sum(paper) + sum(guided):
        # Given their sum, two Poisson counts at equal exposure are binomial, which gives an exact interval.
        low, high = binomtest(sum(guided), total).proportion_ci()
        result["ratio_interval_95"] = [low / (1 - low), high / (1 - high) if high < 1 else None]
    shared = [
        (Rate(successes=found(new, row.id), total=len(arms)), Rate(successes=found(old, row.id), total=len(arms)))
        for old, new in pairs
        for row in old.tasks
        if row.status == "searched"
    ]
    result["on_shared_tasks"] = {
        "tasks": len(shared),
        "paper": sum(old.successes for _, old in shared),
        "guided": sum(new.successes for new, _ in shared),
        "difference_and_interval_95": paired_difference(shared),
    }
    return result


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/strength"))
    parser.add_argument("--model", default=DEFAULT_MODEL)
    arguments = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("masc").setLevel(logging.INFO)
    model, tasks = load_model(arguments.model), load_tasks("suite", HELD_OUT)
    models = Models(model, model, model)
    pairs = await asyncio.gather(*(compare(tasks, models, seed, arguments.out) for seed in range(SEEDS)))
    tokens = {
        name: [sum(pair[side].tokens.values()) for pair in pairs] for side, name in enumerate(("paper", "guided"))
    }
    results = {arm.value: figures(pairs, [arm]) for arm in Arm} | {"both": figures(pairs, [Arm.METAPHOR, Arm.LITERAL])}
    print(json.dumps({"tokens": tokens, **results}, indent=2))


if __name__ == "__main__":
    asyncio.run(main())
