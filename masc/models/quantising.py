"""Runs a model's linear layers in 8-bit integers on an x86 processor, with FBGEMM's kernel.

A few large activations would leave the rest no precision. So inputs and weights are both turned by a Hadamard matrix,
which keeps their product and spreads those values out, as in QuaRot (Ashkboos et al. 2024). Each token then has its own
scale, so a layer's result does not depend on what else is in the batch.
"""

import math
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import torch
from scipy.linalg import hadamard

from masc.models.packing import linear_layers

_BLOCK = 128
_TOP = 127
_ROWS_AT_ONCE = 256  # Of a weight, so that its float32 copy stays in the processor's cache.
_MOST_THREADS = 8


def is_available() -> bool:
    return "fbgemm" in torch.backends.quantized.supported_engines and bool(torch.cpu.get_capabilities().get("avx2"))


class _Inputs:
    """Keeps the last input, because attention's three projections share theirs, and so do the MLP's two."""

    def __init__(self) -> None:
        self._last: tuple[torch.Tensor, torch.Tensor, torch.Tensor] | None = None

    def turned(self, states: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        if self._last is None or self._last[0] is not states:
            self._last = states, *_turned(states)
        return self._last[1:]


class _Int8Linear(torch.nn.Module):
    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None, inputs: _Inputs) -> None:
        super().__init__()
        levels, scales = torch.empty(weight.shape, dtype=torch.int8), torch.empty(len(weight), dtype=torch.float64)
        for start in range(0, len(weight), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            unit, peaks = _turned(weight[rows].float())
            levels[rows], scales[rows] = unit.mul_(_TOP).round_(), peaks[:, 0] / _TOP
        whole = torch._make_per_channel_quantized_tensor(levels, scales, torch.zeros(len(weight), dtype=torch.long), 0)
        self.packed = torch.ops.quantized.linear_prepack(whole, None)
        self.bias, self._inputs = bias, inputs

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        if not states.numel():
            return states.new_empty(*states.shape[:-1], 0)
        unit, peaks = self._inputs.turned(states)
        multiply = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32
        result: torch.Tensor = multiply(unit, 1 / _TOP, _TOP + 1, self.packed).mul_(peaks)
        return result if self.bias is None else result.add_(self.bias)


def quantise(network: Any, stored: Callable[[str], torch.Tensor | None] = lambda name: None) -> None:
    """In place, leaving all else in float32. `stored` may give a weight by name, to be read in place of the layer's."""
    inputs, engine = _Inputs(), torch.backends.quantized.engine

    def replace(name: str) -> None:
        linear = network.get_submodule(name)
        weight = linear.weight.detach() if (found := stored(f"{name}.weight")) is None else found
        network.set_submodule(name, _Int8Linear(weight, linear.bias, inputs))

    threads = torch.get_num_threads()
    # Packing a matrix takes one core, so several are packed at once.
    pool = ThreadPoolExecutor(min(threads, _MOST_THREADS), initializer=torch.set_num_threads, initargs=(1,))
    torch.backends.quantized.engine = "fbgemm"
    try:
        with warnings.catch_warnings(action="ignore"), pool:  # That a later torch than the pinned one lacks these.
            list(pool.map(replace, reversed(linear_layers(network))))
    finally:
        torch.backends.quantized.engine = engine
        torch.set_num_threads(threads)  # It is also what each new thread starts with.
    network.float()


def _turned(rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The turned rows, each divided by its largest magnitude, and those magnitudes."""
    block = math.gcd(rows.shape[-1], _BLOCK)
    turned = (rows.reshape(-1, block) @ _rotation(block)).view(rows.shape)
    peaks = torch.maximum(turned.amax(-1, keepdim=True), -turned.amin(-1, keepdim=True)).clamp_(min=1e-30)
    return turned.div_(peaks), peaks


@cache
def _rotation(size: int) -> torch.Tensor:
    """With random signs, or a block of equal values would be gathered into one."""
    signs = torch.randint(2, (size, 1), generator=torch.Generator().manual_seed(0)) * 2 - 1
    return torch.tensor(hadamard(size), dtype=torch.float32) * signs / math.sqrt(size)
