"""Δalign(l) = cos(h(skill + task), h(B)) - cos(h(task), h(B)), for every example and prototype."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from masc.errors import InputError
from masc.probes.audit.examples import Study
from masc.probes.audit.prototypes import Prototypes
from masc.probes.audit.states import PooledPrompt, StateReader
from masc.stats.resampling import Floats


@dataclass(frozen=True)
class Alignment:
    study: Study
    """Without the tasks that the model cannot read whole."""
    behaviours: Sequence[str]
    prompts: Sequence[tuple[PooledPrompt, PooledPrompt]]
    """For each example: without its skill, and with it."""
    before: Floats
    after: Floats
    """Cosines, (examples, prototypes, layers). The behaviours come first, and then the unrelated prototypes."""

    @property
    def lengths(self) -> Floats:
        """The tokens that each skill adds."""
        return np.array([len(after.tokens) - len(before.tokens) for before, after in self.prompts], dtype=np.float64)

    @property
    def delta(self) -> Floats:
        """(examples, behaviours, layers)."""
        return (self.after - self.before)[:, : len(self.behaviours)]

    @property
    def delta_unrelated(self) -> Floats:
        """The mean over the unrelated prototypes: (examples, layers)."""
        return np.asarray((self.after - self.before)[:, len(self.behaviours) :].mean(1))

    def own(self, values: Floats) -> Floats:
        """(examples, prototypes, layers) at each example's own behaviour: (examples, layers)."""
        own = [self.behaviours.index(example.behaviour) for example in self.study.examples]
        return values[np.arange(len(own)), own]


def align(reader: StateReader, study: Study, prototypes: Prototypes) -> Alignment:
    alone = {id: reader.of_task(task) for id, task in study.tasks.items()}
    prompts = [(example.task, reader.of_task(study.tasks[example.task], example.text)) for example in study.examples]
    limit = reader.model.weights.context_length
    # The whole task goes, so that no set loses more examples than another.
    too_long = {
        task: f"longer than the model's {limit:,} tokens" for task, prompt in prompts if not reader.fits(prompt)
    }
    study = replace(study.only(alone.keys() - too_long.keys()), set_aside=too_long)
    if not study.tasks:
        raise InputError(f"every task with its skills is longer than the {limit:,} tokens that the model reads")
    pairs = [(alone[task], prompt) for task, prompt in prompts if task not in too_long]
    centres = reader.prototypes([*prototypes.behaviours.values(), *prototypes.unrelated.values()])
    reader.compute(prompt for pair in pairs for prompt in pair)
    before, after = (np.array([reader.cosines(pair[side], centres) for pair in pairs]) for side in (0, 1))
    return Alignment(study, list(prototypes.behaviours), pairs, before, after)
