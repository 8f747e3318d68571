"""Named token positions. They refer to the whole sequence, however it is padded or split into forward passes."""

from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

import torch

from masc.errors import InputError

Position = Literal["all", "prompt", "prompt_last", "generated", "reply"]
"""`reply` is each position that predicts a token of the reply: the prompt's last, and every generated one."""

Phase = Literal["prompt_start", "prompt", "generated"]
"""What a forward pass holds: a prompt short of its end, a prompt up to its end, or generated tokens."""


def check_position(position: str) -> None:
    if position not in get_args(Position):
        raise InputError(f"there is no position {position!r}; these exist: {', '.join(get_args(Position))}")


@dataclass(frozen=True)
class Frame:
    """The tokens of one forward pass."""

    real: torch.Tensor
    """(rows, tokens): false on padding."""
    phase: Phase

    @classmethod
    def of_call(cls, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Self:
        """From the decoder's arguments: a pass on an empty cache is a prompt, and any later one is generated."""
        inputs = next(x for x in (*args[:1], kwargs.get("input_ids"), kwargs.get("inputs_embeds")) if x is not None)
        rows, tokens = inputs.shape[:2]
        mask, cache = kwargs.get("attention_mask"), kwargs.get("cache")
        if mask is None:
            mask = torch.ones(rows, tokens)
        if not isinstance(mask, torch.Tensor) or mask.ndim != 2:
            raise InputError("positions need a (rows, tokens) attention mask, so no static cache or packed rows")
        return cls(mask[:, -tokens:].bool(), "generated" if cache is not None and cache.get_seq_length() else "prompt")

    def select(self, position: Position) -> torch.Tensor:
        """(rows, tokens): true where this pass holds the position."""
        generated = self.phase == "generated"
        if position == "all" or position in (("generated", "reply") if generated else ("prompt",)):
            return self.real
        if self.phase == "prompt" and position in ("prompt_last", "reply"):
            return self.real & (self.real.cumsum(1) == self.real.sum(1, keepdim=True))
        return torch.zeros_like(self.real)
