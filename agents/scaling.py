"""Generators for a task: its own, or inferred from its tests, or as a last resort proposed by the writer."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from masc.models import Model
from masc.models.prompts import load_prompt
from masc.models.structured import Answer, ask, prose
from masc.task import Generator, Task
from masc.tasks import scaling
from masc.tasks.scaler import infer_generators

_PROPOSALS = 2
_EXAMPLE_CHARACTERS = 400


class _Proposal(Answer):
    generator: str = prose(900)


async def scale_with(writer: Model, task: Task, programs: Sequence[str]) -> tuple[tuple[Generator, ...], str]:
    generators, reason = await infer_generators(task, programs)
    if not reason:
        return generators, ""
    tests = [case.input for case in task.cases] or task.assertions
    messages = load_prompt(Path(__file__).parent / "prompts" / "input_generator.toml").messages(
        task=task.statement, example=min(tests, key=len)[:_EXAMPLE_CHARACTERS], call=task.entry_point is not None
    )
    for seed in range(_PROPOSALS):
        if proposal := await ask(writer, _Proposal, messages, max_tokens=600, temperature=0.4, seed=seed):
            generator = Generator(name="written by the writer model", source=proposal.generator, trusted=False)
            if accepted := (await asyncio.to_thread(scaling.accept, task, [generator], programs)).generators:
                return accepted, ""
    return (), f"{reason}; the writer's generators were not accepted"
