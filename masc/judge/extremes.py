"""Inputs past the measured sizes. Growth shows long before a cut-off, a full table or another algorithm begins."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from masc.judge.family_trial import FamilyTrial
from masc.judge.growth import compare_costs
from masc.judge.inputs import Family, GeneratedInput, run_on
from masc.judge.pair import BASE, CANDIDATE, NAMES, SIDES, Objection, ProgramPair, witness_of
from masc.judge.scouting import Profile
from masc.judge.verdict import Comparison
from masc.sandbox import DEFAULT_FUEL, Execution, ExitStatus

_LITERALS = 3
_FUEL = 6_000_000_000
_FACTORS = (8, 4, 2)
_LARGER_FUEL = 150_000_000
_LARGER_CHARACTERS = 250_000
_JUMP = 10


class Extreme(NamedTuple):
    """Both programs on one input just past a number of one of them."""

    family: Family
    size: int
    literal: int
    runs: tuple[Execution, Execution] | None
    """None if the input could not be made or afforded."""
    objection: Objection | None = None


def past_literals(pair: ProgramPair, profiles: Sequence[Profile]) -> Iterator[Extreme]:
    for literal in sorted({each for side in SIDES for each in pair.own_literals(side)[-_LITERALS:]}):
        for profile in profiles:
            family, size = pair.checked(profile.family), literal + literal // 16 + 2
            affordable = all(profile.log_projected(side, size) < math.log(_FUEL) for side in SIDES)
            yield _extreme(pair, family, size, literal, _FUEL) if affordable else Extreme(family, size, literal, None)


def much_larger(pair: ProgramPair, trial: FamilyTrial) -> Objection | None:
    witness = trial.comparison.witness
    assert witness
    budget = _LARGER_FUEL * (7 if trial.base.family.trusted else 1)
    for factor in _FACTORS:
        size = witness.size * factor
        affordable = max(ladder.log_projected(size) for ladder in trial.ladders) < math.log(budget)
        if affordable and len(witness.input) * factor < _LARGER_CHARACTERS:
            return _extreme(pair, trial.base.family, size, 0, 4 * budget + max(trial.base.costs.values())).objection
    return None


def after_jump(pair: ProgramPair, extreme: Extreme, trials: Sequence[FamilyTrial]) -> Comparison | str | None:
    """If a program is far dearer past a literal than its growth led to, the growth there, or why it is not known."""
    for side in (CANDIDATE, BASE) if extreme.runs else ():
        assert extreme.runs
        ladders = [trial.ladders[side] for trial in trials]
        fixed = min(ladder.costs[min(ladder.costs)] for ladder in ladders)
        expected = max(math.exp(min(ladder.log_projected(extreme.size), 700)) for ladder in ladders) + fixed
        if extreme.literal not in pair.own_literals(side) or extreme.runs[side].fuel < _JUMP * expected:
            continue
        costs = [{1: min(trials[0].ladders[each].costs.values())} for each in SIDES]
        for size in (round(extreme.size * 1.1**step) for step in range(4)):
            further = _extreme(pair, extreme.family, size, extreme.literal, DEFAULT_FUEL)
            if further.objection or not further.runs or any(run.status != ExitStatus.OK for run in further.runs):
                return f"the {NAMES[side]} is far dearer past its number {extreme.literal:,}, too dear to measure"
            for each in SIDES:
                costs[each][size] = further.runs[each].fuel
        found = compare_costs(costs[BASE], costs[CANDIDATE], trials[0].base.noise, "fuel")
        note = f"the {NAMES[side]} takes another path past its number {extreme.literal:,}"
        return found.updated(witness=witness_of(extreme.family, size), notes=(note,))
    return None


def _extreme(pair: ProgramPair, family: Family, size: int, literal: int, fuel: int) -> Extreme:
    if not isinstance(data := family.input(size, 0), GeneratedInput):
        return Extreme(family, size, literal, None)
    expected, actual = runs = run_on(pair.programs[BASE], data, fuel), run_on(pair.programs[CANDIDATE], data, fuel)
    comparable = expected.status == ExitStatus.OK and actual.status in (ExitStatus.OK, ExitStatus.ERROR)
    return Extreme(family, size, literal, runs, pair.objection(family, size, 0, *runs) if comparable else None)
