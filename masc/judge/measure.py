"""Compares two Python programs on one family of inputs, at sizes chosen to fit a fuel budget."""

import math
from collections.abc import Iterable
from functools import lru_cache

from masc.judge.growth import MIN_POINTS, compare_costs, fit, net_cost
from masc.judge.inputs import GeneratedInput, NoInput, generate
from masc.judge.outputs import same_stdout, same_value
from masc.judge.verdict import Comparison, Verdict, Witness
from masc.sandbox import DEFAULT_FUEL, Execution, Status, execute
from masc.task import Generator

# Four steps to each doubling. Most programs take whole doublings; steep ones take every step.
SIZES = sorted({round(2 ** (step / 4)) for step in range(16 * 4 + 1)})
NOISE = 4_000
_BUDGET = 100_000_000  # A program that has spent this much has shown its growth.
_HEADROOM = 3_000_000_000  # What the next size may cost on top of the fixed cost.
_SETTLED_SIZE, _SETTLED_COST = 4096, 100 * NOISE
_STEEP = 3.5
_SPOT_CHECKS = [(size, seed) for size in (2, 3, 5, 8) for seed in (1, 2, 3)]


class Program:
    """One program's runs on one family of inputs."""

    def __init__(self, source: str, entry_point: str | None, generator: Generator) -> None:
        self.source, self.entry_point, self.generator = source, entry_point, generator
        self.costs: dict[int, int] = {}
        self.failure: tuple[int, Execution] | None = None

    def run(self, size: int, seed: int = 0, trace_memory: bool = False) -> Execution | NoInput:
        data = generate(self.generator.source, size, seed)
        if isinstance(data, NoInput):
            return data
        fuel = self.costs[min(self.costs)] + _HEADROOM if self.costs and not trace_memory else DEFAULT_FUEL
        return _run(self.source, self.entry_point, data, fuel, trace_memory)

    def visit(self, size: int) -> bool:
        """Record the cost at `size`, if the program runs cleanly there."""
        result = self.run(size)
        if isinstance(result, Execution):
            if result.status == Status.OK:
                self.costs[size] = result.fuel
            elif self.failure is None or size < self.failure[0]:
                self.failure = size, result
        return size in self.costs

    def climb(self, start: int) -> None:
        """Grow the input until the cost has shown its growth, or the program or the generator gives out."""
        size: int | None = start
        while size is not None and self.visit(size):
            size = self._next_size()
        if size is not None and self.costs and self._overran():
            # A doubling was too far for a steep program: fill in the steps below it.
            for smaller in (step for step in SIZES if min(self.costs) < step < size and step * 4 > size):
                if not self.visit(smaller) or self._spent(smaller) > _BUDGET * 4:
                    break

    @property
    def measured(self) -> bool:
        return len(self.costs) > MIN_POINTS

    def overrun_is_explained(self) -> bool:
        """Whether growth leads to the cost at which the program gave out. An endless loop comes from nowhere."""
        if self.failure is None or not self._overran():
            return True
        top, curve = max(self.costs), fit(self.costs, NOISE)
        expected = math.log(self._spent(top)) + curve.exponent * math.log(self.failure[0] / top)
        return curve.exponential or expected > math.log(_BUDGET / 10)

    def _overran(self) -> bool:
        return self.failure is not None and self.failure[1].status == Status.OUT_OF_FUEL

    def _spent(self, size: int) -> int:
        return net_cost(self.costs, size, NOISE)

    def _next_size(self) -> int | None:
        *earlier, size = sorted(self.costs)
        spent = self._spent(size)
        if self.measured and (spent > _BUDGET or (size >= _SETTLED_SIZE and spent > _SETTLED_COST)):
            return None
        slope = math.log(spent / self._spent(earlier[-1])) / math.log(size / earlier[-1]) if earlier else 0
        steep = spent > _BUDGET or (slope > _STEEP and spent > _SETTLED_COST)
        return next((step for step in SIZES if step > size and (steep or step & (step - 1) == 0)), None)


def measure_base(source: str, entry_point: str | None, generator: Generator) -> Program | NoInput:
    """The base's growth on a family, or why the family cannot be used with it."""
    base = Program(source, entry_point, generator)
    # Some tasks have no valid input of size one, so the smallest size that runs stands for the fixed cost.
    start = next((size for size in (1, 2, 4, 8) if base.visit(size)), None)
    if start is not None:
        base.failure = None
        base.climb(start)
    if base.measured:
        return base
    if base.failure is not None:
        return NoInput(f"the base fails at size {base.failure[0]}: {base.failure[1].detail}")
    data = generate(generator.source, 2 * max(base.costs, default=1), 0)
    return data if isinstance(data, NoInput) else NoInput("too few sizes fit the budget")


def measure(base_source: str, candidate_source: str, entry_point: str | None, generator: Generator) -> Comparison:
    base = measure_base(base_source, entry_point, generator)
    if isinstance(base, NoInput):
        return _unscored(base.reason)
    candidate = Program(candidate_source, entry_point, generator)
    candidate.climb(min(base.costs))
    if candidate.costs:
        cheaper, dearer = sorted((base, candidate), key=lambda program: -max(program.costs))
        for size in dearer.costs.keys() - cheaper.costs.keys():
            cheaper.visit(size)
    sizes = [*candidate.costs, *(candidate.failure[:1] if candidate.failure else ())]
    inputs = [(size, 0) for size in sorted(sizes) if size <= max(base.costs)]
    inputs += [(size, seed) for size, seed in _SPOT_CHECKS if size <= max(candidate.costs, default=0)]
    if disagreement := _disagreement(base, candidate, inputs):
        return disagreement
    common = base.costs.keys() & candidate.costs.keys()
    if len(common) <= MIN_POINTS or not candidate.overrun_is_explained():
        if candidate.failure is None:
            return _unscored("too few sizes fit the budget")
        size, result = candidate.failure
        return _unscored(f"the candidate stopped at size {size}, which its growth does not explain: {result.detail}")
    comparison = compare_costs(base.costs, candidate.costs, NOISE, "fuel")
    return comparison.model_copy(update={"witness": _witness(generator, max(common), 0)})


def with_peak_memory(
    comparison: Comparison, base: str, candidate: str, entry_point: str | None, generator: Generator
) -> Comparison:
    """Add each program's peak memory on the witness. Tracing is slow, so only the deciding family gets it."""
    curves = {}
    for name, source, curve in (("base", base, comparison.base), ("candidate", candidate, comparison.candidate)):
        if curve and comparison.witness:
            result = Program(source, entry_point, generator).run(comparison.witness.size, trace_memory=True)
            if isinstance(result, Execution) and result.status == Status.OK:
                curves[name] = curve.model_copy(update={"peak_memory": result.peak_memory})
    return comparison.model_copy(update=curves)


def _disagreement(base: Program, candidate: Program, inputs: Iterable[tuple[int, int]]) -> Comparison | None:
    same = same_value if base.entry_point else same_stdout
    for size, seed in inputs:
        expected = base.run(size, seed)
        if isinstance(expected, NoInput) or expected.status != Status.OK:
            continue
        actual = candidate.run(size, seed)
        assert isinstance(actual, Execution)
        if actual.status == Status.ERROR:
            detail = f"the candidate fails at size {size}: {actual.detail}"
        elif actual.status == Status.OK and not same(expected.output, actual.output):
            detail = f"at size {size} the base gives {expected.output[:80]!r} and the candidate {actual.output[:80]!r}"
        else:
            continue
        return Comparison(verdict=Verdict.DIFFERENT_OUTPUT, detail=detail, witness=_witness(base.generator, size, seed))
    return None


def _witness(generator: Generator, size: int, seed: int) -> Witness:
    data = generate(generator.source, size, seed)
    assert isinstance(data, GeneratedInput)
    return Witness(family=generator.name, size=size, seed=seed, input=data.text)


def _unscored(reason: str) -> Comparison:
    return Comparison(verdict=Verdict.UNSCORED, detail=reason)


@lru_cache(maxsize=256)
def _run(source: str, entry_point: str | None, data: GeneratedInput, fuel: int, trace_memory: bool) -> Execution:
    mode = "call" if entry_point else "script"
    text = data.packed or data.text
    return execute(source, text, mode=mode, entry_point=entry_point, fuel=fuel, trace_memory=trace_memory)
