"""Function vectors, and their control from random heads."""

import random
from collections.abc import Sequence

import torch

from masc.errors import InputError
from masc.probes.activations import HookedModel, Injection, SteeringVector
from masc.probes.activations.pooling import States
from masc.probes.function_vectors.ranking import all_heads
from masc.probes.function_vectors.results import Head

# By architecture, depth and width, since a folder can have any name: Qwen3-8B and Llama-3.1-8B.
_PAPER_HEADS = {("qwen3", 36, 4096): 20, ("llama", 32, 4096): 5}
_OTHER_HEADS = 10


def head_count(model: HookedModel, wanted: int | None) -> int:
    """k, which must leave as many heads again for the control."""
    total = len(all_heads(model))
    usual = _PAPER_HEADS.get((model.weights.network.config.model_type, model.depth, model.width), _OTHER_HEADS)
    count = wanted or max(min(usual, total // 2), 1)
    if count > total // 2:
        raise InputError(f"the model has {total} heads, so a vector and its control can have at most {total // 2} each")
    return count


def layers_of(heads: Sequence[Head]) -> tuple[int, ...]:
    return tuple(sorted({layer for layer, _ in heads}))


def function_vector(model: HookedModel, heads: Sequence[Head], means: States) -> torch.Tensor:
    """v = Σ W_O(l, j) · mean(l, j), neither normalised nor scaled: (width,)."""
    return torch.stack([model.head_to_residual(layer, head, means[layer][head]) for layer, head in heads]).sum(0)


def random_heads(model: HookedModel, heads: Sequence[Head], seed: int) -> list[Head]:
    """For each of `heads`, another from its layer, or from the nearest layer that has one left."""
    others = [head for head in all_heads(model) if head not in heads]
    random.Random(seed).shuffle(others)
    drawn = []
    for layer, _ in heads:
        distances = [abs(other - layer) for other, _ in others]
        drawn.append(others.pop(distances.index(min(distances))))
    return drawn


def control_vector(model: HookedModel, heads: Sequence[Head], means: States, seed: int) -> torch.Tensor:
    """The vector of random heads, at the length of that of `heads`, so that only its direction differs."""
    control = function_vector(model, random_heads(model, heads, seed), means)
    length: torch.Tensor = function_vector(model, heads, means).norm()
    return torch.nn.functional.normalize(control, dim=0) * length


def steering_vector(model: HookedModel, injection: Injection, template: str, description: str) -> SteeringVector:
    return SteeringVector.of(
        model, injection, at="reply", pooling="last", template=template, chat=False, description=description
    )
