"""Input scaling in the form that a trial takes it."""

import asyncio
from collections.abc import Sequence

from masc.task import Generator, Task
from masc.tasks.scaling import scale


async def infer_generators(task: Task, programs: Sequence[str]) -> tuple[tuple[Generator, ...], str]:
    """The task's own generators or inferred ones, or why there are none."""
    found = await asyncio.to_thread(scale, task, programs)
    return found.generators, found.reason
