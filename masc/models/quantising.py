"""Runs a model's linear layers in 8-bit integers on an x86 processor, with oneDNN's kernel or FBGEMM's.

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
_TOP_WITHOUT_VNNI = 90  # AVX2 adds two products in 16 bits, and would clip more than 2 * 180 * 90.
_ROWS_AT_ONCE = 256  # Of a weight, so that its float32 copy stays in the processor's cache.
_MOST_THREADS = 8
_TYPICAL_ROWS = 64


def is_available() -> bool:
    return "fbgemm" in torch.backends.quantized.supported_engines and bool(torch.cpu.get_capabilities().get("avx2"))


def has_vnni() -> bool:
    """With these instructions oneDNN's kernel is the faster. Without them FBGEMM's is."""
    return bool(torch.cpu.get_capabilities().get("avx512_vnni"))


class _Inputs:
    """Keeps the last input, because attention's three projections share theirs, and so do the MLP's two."""

    def __init__(self) -> None:
        self._last: tuple[torch.Tensor, torch.Tensor, torch.Tensor] | None = None
        self.vnni = has_vnni()
        self.top = _TOP if self.vnni else _TOP_WITHOUT_VNNI
        self.zero = _TOP + 1 if self.vnni else self.top

    def turned(self, states: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        if self._last is None or self._last[0] is not states:
            unit, peaks = _turned(states)
            self._last = states, unit.mul_(_TOP).add_(_TOP + 1.5).to(torch.uint8) if self.vnni else unit, peaks
        return self._last[1:]


class _Int8Linear(torch.nn.Module):
    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None, inputs: _Inputs, dtype: torch.dtype) -> None:
        super().__init__()
        levels, scales = torch.empty(weight.shape, dtype=torch.int8), torch.empty(len(weight), dtype=torch.float64)
        for start in range(0, len(weight), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            unit, peaks = _turned(weight[rows].to(dtype))
            levels[rows], scales[rows] = unit.mul_(inputs.top).round_(), peaks[:, 0] / inputs.top
        self._multiply: Callable[..., torch.Tensor]
        self._weights: tuple[object, ...]
        zeros = torch.zeros(len(weight), dtype=torch.long)
        if inputs.vnni:
            packed = torch.ops.onednn.qlinear_prepack(levels, [_TYPICAL_ROWS, weight.shape[1]])
            self._multiply = torch.ops.onednn.qlinear_pointwise.default
            self._weights = (packed, scales.float(), zeros, None, 1.0, 0, torch.float32, "none", [], "")
        else:
            whole = torch._make_per_channel_quantized_tensor(levels, scales, zeros, 0)
            self._multiply = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32
            self._weights = (torch.ops.quantized.linear_prepack(whole, None),)
        self.bias, self._inputs = bias, inputs

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        if not states.numel():
            return states.new_empty(*states.shape[:-1], 0)
        unit, peaks = self._inputs.turned(states)
        result: torch.Tensor = self._multiply(unit, 1 / self._inputs.top, self._inputs.zero, *self._weights).mul_(peaks)
        return (result if self.bias is None else result.add_(self.bias)).to(states.dtype)


def quantise(
    network: Any, dtype: torch.dtype = torch.float32, stored: Callable[[str], torch.Tensor | None] = lambda name: None
) -> None:
    """In place, leaving all else in `dtype`. `stored` may give a weight by name, to be read in place of the layer's."""
    inputs, engine = _Inputs(), torch.backends.quantized.engine

    def replace(name: str) -> None:
        linear = network.get_submodule(name)
        weight = linear.weight.detach() if (found := stored(f"{name}.weight")) is None else found
        network.set_submodule(name, _Int8Linear(weight, linear.bias, inputs, dtype))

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
    for parameter in network.parameters():  # Not the buffers: rotary frequencies must stay in float32.
        parameter.data = parameter.data.to(dtype, copy=True)


def _turned(rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The turned rows, each divided by its largest magnitude, and those magnitudes. Both are float32."""
    block = math.gcd(rows.shape[-1], _BLOCK)
    blocks, rotation = rows.reshape(-1, block), _rotation(block, rows.dtype)
    turned = torch.ops.mkldnn._linear_pointwise(blocks, rotation, None, "none", [], "").view(rows.shape).float()
    peaks = torch.maximum(turned.amax(-1, keepdim=True), -turned.amin(-1, keepdim=True)).clamp_(min=1e-30)
    return turned.div_(peaks), peaks.div_(math.sqrt(block))


@cache
def _rotation(size: int, dtype: torch.dtype) -> torch.Tensor:
    """Of ±1, which any type holds exactly. Without random signs, a block of equal values would gather into one."""
    signs = torch.randint(2, (size,), generator=torch.Generator().manual_seed(0)) * 2 - 1
    packed: torch.Tensor = torch.ops.mkldnn._reorder_linear_weight(
        (torch.tensor(hadamard(size)) * signs).to(dtype), size
    )
    return packed
