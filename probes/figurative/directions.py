"""Directions from last-token states, and the vector that each condition adds."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from masc.errors import InputError
from masc.probes.activations import HookedModel, pooled_batches
from masc.probes.activations.stored import StoredTensors
from masc.probes.figurative.cells import Cell
from masc.probes.figurative.conditions import MATCHED, RANDOM, UNSTEERED, Condition
from masc.probes.figurative.design import Design
from masc.progress import progress
from masc.record import digest
from masc.run.store import Store

_NOTHING_LEFT = 1e-4


class MeanState(StoredTensors):
    """The `mean`, and as `norm` the median length. A mean length would follow the huge states of one-token texts."""

    kind = "mean_state"

    @property
    def values(self) -> torch.Tensor:
        return torch.tensor(self.arrays()["mean"])

    @property
    def norm(self) -> float:
        return float(self.arrays()["norm"][0])


def unit(vector: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.normalize(vector, dim=0)


@dataclass(frozen=True)
class Extractor:
    """Reads sentences as plain text. One pass serves all `layers`, and each mean is stored."""

    model: HookedModel
    layers: Sequence[int]
    store: Store

    def mean(self, texts: Sequence[str], layer: int, name: str = "Sentences") -> MeanState:
        task = digest("\n".join(texts))
        if not self.store.get(MeanState, task, str(layer)):
            # Only the last token is read, so a sentence that is too long loses its beginning.
            prompts = [self.model.encode(text)[-self.model.weights.context_length :] for text in texts]
            batches = []
            with progress(name, len(prompts), 0, unit="prompts") as advance:
                for indices, states in pooled_batches(self.model, prompts, self.layers):
                    batches.append(states)
                    for _ in indices:
                        advance()
            for each in self.layers:
                rows = torch.cat([states[each] for states in batches])
                self.store.keep(
                    MeanState.of(task, str(each), {"mean": rows.mean(0), "norm": rows.norm(dim=1).median()})
                )
        return self.store.need(MeanState, task, str(layer))

    def direction(
        self, figurative: Sequence[str], negatives: Sequence[str], layer: int, name: str = "Direction"
    ) -> torch.Tensor:
        """unit(mean figurative - mean negative)."""
        first = self.mean(figurative, layer, f"{name}, figurative sentences")
        second = self.mean(negatives, layer, f"{name}, negatives")
        if first.values.equal(second.values):
            raise InputError(f"{name}: the model gives both sides the same mean state, so there is no direction")
        return unit(first.values - second.values)


@dataclass(frozen=True)
class Steering:
    """The vectors of one layer and strength."""

    extractor: Extractor
    design: Design
    layer: int
    strength: float

    def norm(self, language: str) -> float:
        return self.extractor.mean(self.design.prompts[language].construction, self.layer, f"{language} captions").norm

    def alpha(self, language: str) -> float:
        """The length of every vector that is added to this language's prompts."""
        return self.strength * (self.norm(language) if self.design.settings.relative else 1)

    def vector(self, condition: Condition, language: str) -> torch.Tensor | None:
        """None for a residual of which nothing is left. Unsteered is the zero vector."""
        if condition.family == UNSTEERED:
            return torch.zeros(self.extractor.model.width)
        if condition.family == RANDOM:
            raw = torch.randn(self.extractor.model.width, generator=torch.Generator().manual_seed(condition.seed))
        else:
            # Sorted, so that the order of the cells cannot change the rounding, and with it what is stored.
            raw = torch.stack([self._own(cell, condition.family == MATCHED) for cell in sorted(condition.sources)]).sum(
                0
            )
        if condition.residual_of:
            own, mean = self._own(condition.residual_of), unit(raw)
            raw = own - (own @ mean) * mean
        return self.alpha(language) * unit(raw) if raw.norm() > _NOTHING_LEFT else None

    def _own(self, cell: Cell, matched: bool = False) -> torch.Tensor:
        negatives = self.design.literal[cell].construction if matched else self.design.captions(cell)
        return self.extractor.direction(self.design.figurative[cell].construction, negatives, self.layer, str(cell))
