"""Decodes sequences as rows of a left-padded batch, for models whose cache cannot be laid out as a tree."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers.cache_utils import DynamicCache


class PaddedBatch:
    def __init__(self, network: Any, capacity: int) -> None:
        self._network, self._capacity = network, capacity
        self._rows: list[tuple[int, ...]] = []
        self._mask = torch.Tensor()
        self._cache: DynamicCache | None = None
        self.computed_tokens = 0

    def advance(self, sequences: Sequence[Sequence[int]]) -> dict[int, torch.Tensor]:
        """One forward pass. New sequences wait until no sequence continues the current batch."""
        wanted = [tuple(tokens) for tokens in sequences]
        cached = {tokens: row for row, tokens in enumerate(self._rows)}
        parents = {}
        for tokens in wanted:
            # A sequence can be several tokens ahead of its row, when a schema has forced them.
            length = max((len(row) for row in cached if tokens[: len(row)] == row != tokens), default=0)
            if length:
                parents[tokens[: length + 1]] = cached[tokens[:length]]
        new_tokens = self._continue(parents) if parents else self._start(wanted)
        self.computed_tokens += new_tokens.numel()
        device = self._network.device
        logits = self._network(
            input_ids=new_tokens.to(device),
            attention_mask=self._mask.to(device),
            position_ids=(self._mask.cumsum(1) - 1).clamp(min=0)[:, -new_tokens.shape[1] :].to(device),
            cache=self._cache,
            use_cache=True,
            logits_to_keep=1,
        ).logits[:, -1]
        results = dict(zip(self._rows, logits.float().cpu(), strict=True))
        return {index: results[tokens] for index, tokens in enumerate(wanted) if tokens in results}

    def _start(self, wanted: list[tuple[int, ...]]) -> torch.Tensor:
        self._rows, width = [], 0
        for tokens in dict.fromkeys(wanted):
            if self._rows and max(width, len(tokens)) * (len(self._rows) + 1) > self._capacity:
                break
            self._rows.append(tokens)
            width = max(width, len(tokens))
        self._cache = DynamicCache(config=self._network.config)
        self._mask = torch.tensor([[0] * (width - len(row)) + [1] * len(row) for row in self._rows])
        return torch.tensor([[0] * (width - len(row)) + list(row) for row in self._rows])

    def _continue(self, parents: dict[tuple[int, ...], int]) -> torch.Tensor:
        assert self._cache is not None
        order = torch.LongTensor(list(parents.values()))
        if order.tolist() != list(range(len(self._rows))):
            self._cache.reorder_cache(order)
        self._rows = list(parents)
        self._mask = torch.nn.functional.pad(self._mask[order], (0, 1), value=1)
        return torch.tensor([[row[-1]] for row in self._rows])
