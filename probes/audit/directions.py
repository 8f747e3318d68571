"""Directions from efficient toward slow, one for each audited layer."""

from collections.abc import Collection, Iterable

import numpy as np

from masc.errors import InputError
from masc.probes.audit.prototypes import Prototypes
from masc.probes.audit.states import StateReader, unit
from masc.stats.resampling import Floats
from masc.task import Task
from masc.tasks import load_tasks

MIN_PAIRS, MAX_PAIRS = 4, 16


def from_prototypes(reader: StateReader, prototypes: Prototypes, behaviour: str) -> Floats:
    """unit(h(B) - h(efficient)): (layers, width). The difference drops what all descriptions share."""
    slow, efficient = reader.prototypes([prototypes.behaviours[behaviour], prototypes.contrast["efficient"]])
    return unit(np.asarray(slow - efficient))


def from_solutions(reader: StateReader, tasks: Iterable[Task], language: str, tested: Collection[str]) -> Floats:
    """unit(mean h(slow solution) - mean h(fast solution)), from `tasks` and then the suite, but no tested task."""
    pairs = []
    for task in {task.id: task for task in (*tasks, *load_tasks("suite"))}.values():
        if task.id not in tested and task.language == language and task.slow_solution and task.references:
            pair = reader.of_solution(task, task.slow_solution), reader.of_solution(task, task.references[0])
            if all(map(reader.fits, pair)):
                pairs.append(pair)
    if len(pairs) < MIN_PAIRS:
        raise InputError(f"a direction needs {MIN_PAIRS} untested {language} tasks with a slow solution; test fewer")
    slow, fast = reader.means(list(zip(*pairs[:MAX_PAIRS], strict=True)), "Reading solutions")
    return unit(np.asarray(slow - fast))
