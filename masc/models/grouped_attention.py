"""Attention for a tree of tokens on a CPU, where a masked-out slot costs as much as a visible one.

Each new token sees a small part of the store. So tokens that see much the same slots are grouped, and each group
attends to a copy of only those. A GPU gains nothing from this.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import AttentionInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

_NAME = "masc_grouped"
_UNGROUPED = torch.nn.Module()
_MOST_ROWS = 32
# Measured, in units of one token attending to one slot.
_SLOT_COST, _GROUP_COST = 13, 450


class _Group(NamedTuple):
    rows: torch.Tensor
    slots: torch.Tensor
    mask: torch.Tensor


_groups: ContextVar[list[_Group]] = ContextVar("groups")


@contextmanager
def grouped_attention(network: Any, mask: torch.Tensor) -> Iterator[None]:
    """For one forward pass of an SDPA model under `mask`, which is (new tokens, slots)."""
    groups = []
    for rows in _partition(mask):
        slots = mask[rows].any(0).nonzero()[:, 0]
        groups.append(_Group(torch.tensor(rows), slots, mask[rows][:, slots]))
    token, network.config._attn_implementation = _groups.set(groups), _NAME
    try:
        yield
    finally:
        network.config._attn_implementation = "sdpa"
        _groups.reset(token)


def _partition(mask: torch.Tensor) -> list[list[int]]:
    """Greedily, in an order that puts rows with the same ancestors side by side."""
    visible = [int.from_bytes(row.tobytes()) for row in np.packbits(mask.numpy(), axis=1)]

    def cost(slots: int, rows: int) -> int:
        return slots.bit_count() * (_SLOT_COST + rows) + _GROUP_COST

    groups: list[list[int]] = []
    union = 0
    for row in sorted(range(len(visible)), key=visible.__getitem__):
        size = len(groups[-1]) if groups else _MOST_ROWS
        if size < _MOST_ROWS and cost(union | visible[row], size + 1) <= cost(union, size) + cost(visible[row], 1):
            groups[-1].append(row)
            union |= visible[row]
        else:
            groups.append([row])
            union = visible[row]
    return groups


def _attend(
    module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, attention_mask: Any, **options: Any
) -> tuple[torch.Tensor, None]:
    """Heads that share their keys attend as more rows of one head, so that the keys are read only once."""
    _, heads, tokens, width = query.shape
    sharing = heads // key.shape[1]
    output = query.new_empty(1, tokens, heads, value.shape[3])
    for rows, slots, mask in _groups.get():
        queries = query[:, :, rows].reshape(1, key.shape[1], -1, width)
        keys, values = key.index_select(2, slots), value.index_select(2, slots)
        attended = sdpa_attention_forward(_UNGROUPED, queries, keys, values, mask.repeat(sharing, 1), **options)[0]
        output[0, rows] = torch.unflatten(attended[0], 0, (sharing, -1)).permute(1, 2, 0, 3).flatten(1, 2)
    return output, None


AttentionInterface.register(_NAME, _attend)
