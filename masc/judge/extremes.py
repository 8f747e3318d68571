"""Inputs past the measured sizes. Growth shows long before a cut-off, a full table or another algorithm begins."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from masc.judge.contest import Contest
from masc.judge.family_trial import FamilyTrial
from masc.judge.growth import compare_costs
from masc.judge.inputs import Family, GeneratedInput, run_on
from masc.judge.pair import BASE, CANDIDATE, NAMES, SIDES, Objection, ProgramPair, witness_of
from masc.judge.scouting import Profile
from masc.judge.verdict import Comparison, Relation, Settled
from masc.sandbox import DEFAULT_FUEL, Execution, ExitStatus

_LITERALS = 3
_FUEL = 6_000_000_000
_FACTORS = (8, 4, 2)
_LARGER_FUEL = 600_000_000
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


def much_larger(pair: ProgramPair, trial: FamilyTrial, family: Family) -> Objection | None:
    """On `family`, which costs no more than that of the trial."""
    witness = trial.comparison.witness
    assert witness
    for factor in _FACTORS:
        size = witness.size * factor
        affordable = max(ladder.log_projected(size) for ladder in trial.ladders) < math.log(_LARGER_FUEL)
        if affordable and len(witness.input) * factor < _LARGER_CHARACTERS:
            return _extreme(pair, family, size, 0, 4 * _LARGER_FUEL + max(trial.base.costs.values())).objection
    return None


def after_jump(contest: Contest, found: Sequence[Extreme]) -> Comparison | None:
    """If a program is far dearer past a literal than its growth led to, and grows otherwise there, that verdict."""
    pair, trials = contest.pair, list(contest.trials.values())
    fixed = [min(min(trial.ladders[side].costs.values()) for trial in trials) for side in SIDES]
    for extreme, side in product(found, (CANDIDATE, BASE)):
        expected = max(trial.ladders[side].log_projected(extreme.size) for trial in trials)
        jumps = extreme.runs and extreme.runs[side].fuel > _JUMP * (math.exp(min(expected, 700)) + fixed[side])
        if not (jumps and extreme.literal in pair.own_literals(side)):
            continue
        costs = [{1: cost} for cost in fixed]
        for size in (round(extreme.size * 1.1**step) for step in range(4)):
            further = _extreme(pair, extreme.family, size, extreme.literal, DEFAULT_FUEL)
            if further.objection or not further.runs or any(run.status != ExitStatus.OK for run in further.runs):
                raise Settled(
                    f"the {NAMES[side]} is far dearer past its number {extreme.literal:,}, too dear to measure"
                )
            for each in SIDES:
                costs[each][size] = further.runs[each].fuel
        beyond = compare_costs(costs[BASE], costs[CANDIDATE], trials[0].base.noise, "fuel")
        if beyond.verdict != Relation.SAME:
            note = f"the {NAMES[side]} takes another path past its number {extreme.literal:,}"
            return beyond.updated(witness=witness_of(extreme.family, size), notes=(note,))
    return None


def _extreme(pair: ProgramPair, family: Family, size: int, literal: int, fuel: int) -> Extreme:
    if not isinstance(data := family.input(size, 0), GeneratedInput):
        return Extreme(family, size, literal, None)
    expected, actual = runs = run_on(pair.programs[BASE], data, fuel), run_on(pair.programs[CANDIDATE], data, fuel)
    comparable = expected.status == ExitStatus.OK and actual.status in (ExitStatus.OK, ExitStatus.ERROR)
    return Extreme(family, size, literal, runs, pair.objection(family, size, 0, *runs) if comparable else None)
