"""Confirmed findings of the guided search against those of the paper's loop, for the same tokens.

Each of three seeds has three tasks, which both presets search side by side at their defaults. A finding counts if it
was confirmed within the tokens of the cheaper of the two runs. Both use the same model in every role and the same
quality gate. Runs are kept, and the command resumes.
"""

import argparse
import asyncio
import json
import logging
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from masc.agents import Budget, Models, Settings, search
from masc.models import load_model
from masc.models.settings import DEFAULT_MODEL
from masc.run.ledger import Call
from masc.run.search import Arm
from masc.run.store import FILE_NAME
from masc.run.trials import Confirmation
from masc.stats import Rate, paired_difference
from masc.tasks import load_tasks

# The suite's Python tasks that the default coder qualifies on, less the first three, on which the search was developed.
HELD_OUT = (
    ("first-repeated", "is-anagram", "largest-difference"),
    ("remove-duplicates", "sum-up-to", "is-subset"),
    ("concatenate-lists", "kth-smallest", "count-handshakes"),
)
PRESETS = "paper", "guided"


class Run(NamedTuple):
    tokens: int
    findings: dict[tuple[str, Arm], int]
    """The tokens that the run had spent when each was confirmed."""


def read(folder: Path) -> Run:
    tokens, findings = 0, {}
    with closing(sqlite3.connect(folder / FILE_NAME)) as connection:  # The store does not order entries across kinds.
        for kind, body in connection.execute("SELECT kind, body FROM entries ORDER BY rowid"):
            if kind == Call.kind:
                tokens += Call.model_validate_json(body).tokens
            elif kind == Confirmation.kind and (test := Confirmation.model_validate_json(body)).confirmed:
                findings[test.task, Arm(test.key.partition("/")[0])] = tokens
    return Run(tokens, findings)


def figures(pairs: Sequence[Sequence[Run]], arms: Sequence[Arm], equal: bool) -> dict[str, object]:
    def found(run: Run, task: str, limit: int) -> Rate:
        spent = [run.findings[task, arm] for arm in arms if (task, arm) in run.findings]
        return Rate(successes=sum(tokens <= limit or not equal for tokens in spent), total=len(arms))

    by_task = [
        (found(guided, task, limit), found(paper, task, limit))
        for (paper, guided), tasks in zip(pairs, HELD_OUT, strict=True)
        for limit in [min(paper.tokens, guided.tokens)]
        for task in tasks
    ]
    return {
        "paper": [paper.successes for _, paper in by_task],
        "guided": [guided.successes for guided, _ in by_task],
        "difference_in_rate_and_interval_95": paired_difference(by_task),
    }


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/strength"))
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--tokens", type=int, help="stop each run at this many")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("masc").setLevel(logging.INFO)
    model = load_model(arguments.model)

    async def run(preset: str, seed: int) -> Run:
        settings = Settings.model_validate({"preset": preset, "seed": seed, "max_tokens": 200})
        tasks, out = load_tasks("suite", HELD_OUT[seed]), arguments.out / f"{preset}-{seed}"
        await search(tasks, Models(model, model, model), out, settings, Budget(tokens=arguments.tokens))
        return read(out)

    seeds = range(len(HELD_OUT))
    pairs = await asyncio.gather(*(asyncio.gather(*(run(preset, seed) for preset in PRESETS)) for seed in seeds))
    print("tokens", {preset: [pair[side].tokens for pair in pairs] for side, preset in enumerate(PRESETS)})
    for equal in True, False:
        for arms in *([arm] for arm in Arm), [Arm.METAPHOR, Arm.LITERAL]:
            print("equal tokens" if equal else "whole runs", "+".join(arms), json.dumps(figures(pairs, arms, equal)))


if __name__ == "__main__":
    asyncio.run(main())
