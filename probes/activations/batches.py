"""Groups prompts of like length, and pads them."""

from collections.abc import Iterator, Sequence
from typing import Literal

import torch

from masc.errors import InputError

Side = Literal["left", "right"]


def by_length(lengths: Sequence[int], batch_size: int, batch_tokens: int) -> Iterator[list[int]]:
    """Indices, longest first so that a lack of memory shows at once. A prompt over `batch_tokens` goes alone."""
    if batch_size < 1:
        raise InputError("the batch size must be at least 1")
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    start = 0
    while start < len(order):
        rows = min(batch_size, max(1, batch_tokens // max(1, lengths[order[start]])))
        yield order[start : start + rows]
        start += rows


def pad(prompts: Sequence[Sequence[int]], side: Side) -> tuple[torch.Tensor, torch.Tensor]:
    """Tokens and attention mask, each (rows, longest prompt)."""
    rows = [torch.tensor(prompt) for prompt in prompts]
    tokens, mask = (
        torch.nn.utils.rnn.pad_sequence(parts, batch_first=True, padding_side=side)
        for parts in (rows, [torch.ones_like(row) for row in rows])
    )
    return tokens, mask
