"""Lays out a model's matrices once in the order that the processor's bfloat16 instructions read them.

Otherwise torch does so in every forward pass, which is half the time of a decoding step. The two operators are those
that torch.compile uses for frozen weights; torch is pinned, and a test compares their logits with the plain ones.
"""

from typing import Any

import torch

_TYPICAL_ROWS = 16
# Their code only calls its linear layers. Other families read a layer's weight directly.
FAMILIES = frozenset({"llama", "mistral", "qwen2", "qwen3"})


class _PackedLinear(torch.nn.Module):
    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), _TYPICAL_ROWS)
        self.bias = linear.bias

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        result: torch.Tensor = torch.ops.mkldnn._linear_pointwise(states, self.packed, self.bias, "none", [], "")
        return result


def pack(network: Any) -> None:
    """Speed up `network` in place, where the hardware allows. Its linear layers lose their `weight`."""
    if network.device.type != "cpu" or network.dtype != torch.bfloat16:
        return
    if not torch.cpu.get_capabilities().get("avx512_bf16") or network.config.model_type not in FAMILIES:
        return
    for parent in [module for module in network.modules() if type(module) is not torch.nn.Linear]:
        for name, child in parent.named_children():
            if type(child) is torch.nn.Linear:
                setattr(parent, name, _PackedLinear(child))
