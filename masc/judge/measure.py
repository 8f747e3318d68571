"""The measured verdict on two Python programs, and all that qualifies it."""

import math
import re
from collections.abc import Sequence
from functools import cached_property

from masc.judge import extremes
from masc.judge.contest import Contest
from masc.judge.coverage import never_ran
from masc.judge.family_trial import FamilyTrial, with_hidden_term
from masc.judge.growth import SLOWER_GAP, compare_analyses
from masc.judge.inputs import Family, GeneratedInput, NoInput, WrittenFamily, run_on
from masc.judge.memory import with_memory
from masc.judge.pair import BASE, CANDIDATE, NAMES, SIDES, Objection, ProgramPair
from masc.judge.scaling.families import InferredFamily
from masc.judge.scaling.inference import infer
from masc.judge.scouting import Profile, Scout
from masc.judge.verdict import Analysis, Comparison, Complexity, Relation, Witness
from masc.judge.worst_case import ROUNDS, Population, populate
from masc.sandbox import DEFAULT_FUEL
from masc.task import Task

_SPOTS = [(size, seed) for seed in (1, 2, 3) for size in (2, 3, 5, 8)]  # Wrong answers hide in small inputs.
_LONG_ONLY = {"order": "lowest", "ends": "high last", "values": "narrow", "amount": "shown"}
_MUCH = 10
_RARE = math.log(8)
_REGEX = re.compile(r"\bre\.[a-z]+\(|\bfrom re import\b")
_CHEAPER = {Relation.SLOWER: (BASE,), Relation.FASTER: (CANDIDATE,), Relation.SAME: (CANDIDATE, BASE)}


class _Settled(Exception):
    """The comparison ends before costs decide it."""

    def __init__(self, verdict: Relation, detail: str, witness: Witness | None = None) -> None:
        self.comparison = Comparison(verdict=verdict, detail=detail, witness=witness)


def measure(pair: ProgramPair, task: Task, analyses: Sequence[Analysis]) -> Comparison:
    """On the task's generators, or on inputs that are inferred from its tests."""
    with Scout(pair) as scout:
        try:
            return _Measurement(pair, task, analyses, scout).verdict()
        except _Settled as settled:
            return settled.comparison


class _Measurement:
    def __init__(self, pair: ProgramPair, task: Task, analyses: Sequence[Analysis], scout: Scout) -> None:
        self.pair, self.task, self.analyses, self.scout = pair, task, analyses, scout
        self.contest, self.static = Contest(pair), compare_analyses(*analyses).verdict
        self.written = [WrittenFamily(each, pair.programs[BASE].source) for each in task.generators if each.source]
        self.notes: list[str] = []
        self.extremes: list[extremes.Extreme] = []

    def verdict(self) -> Comparison:
        self._begin_written() if self.written else self._begin_inferred()
        self._search()
        self._check_refusals()
        trial = self.contest.deciding()
        if trial.comparison.verdict == Relation.SAME and self.static in (Relation.SLOWER, Relation.FASTER):
            # Equal values make a program copy most, although its loop then takes the cheaper branch.
            for family in [each for each in self._inferred if each.name == "repeated"][-1:]:
                self.contest.add(family)
            trials = (with_hidden_term(each, self.static) for each in self.contest.trials.values())
            trial = next(filter(None, trials), trial)
        comparison = self._past_jumps() or with_memory(trial.comparison, trial)
        if objection := extremes.much_larger(self.pair, trial):
            self._object(trial.base.family, objection)
        self._check_reach(comparison, trial)
        return self._qualified(comparison)

    @cached_property
    def population(self) -> Population | None:
        found = populate(self.scout, infer(self.task, self.pair.programs[BASE]))
        if found and found.profiles:
            found.loosen()
        return found

    @property
    def _inferred(self) -> list[InferredFamily]:
        """An author's generator is left only to look for a slowdown."""
        allowed = not self.written or self.static == Relation.SLOWER
        return list(self.population.profiles) if allowed and self.population else []

    def _begin_written(self) -> None:
        results = {family: self.scout.profile(family, _SPOTS) for family in self.written}
        for family, result in results.items():
            if isinstance(result, Objection) and result.kind == "differs":
                self._object(family, result)
                self.contest.refused[family] = result
        self._try_literals([result for result in results.values() if isinstance(result, Profile)][:2])
        for family in self.written:
            self.contest.add(family)

    def _begin_inferred(self) -> None:
        if not (population := self.population):
            raise _Settled(Relation.UNSCORED, "nothing in the input can grow")
        self.contest.refused |= {
            each: result for each, result in population.cautious.items() if not isinstance(result, Profile)
        }
        if population.profiles:
            # Small values and an odd last one tell a cut-off in length from a range of values that a task may promise.
            long_only = (
                self.scout.profile(population.family("odd last", _LONG_ONLY))
                if any(map(self.pair.own_literals, SIDES))
                else None
            )
            usual = population.profiles[(population.typical or list(population.profiles))[-1]]
            self._try_literals([each for each in (long_only, usual) if isinstance(each, Profile)])
        if doubt := population.doubt:
            self._object(self.pair.checked(next(iter(population.cautious))), doubt)
            raise _Settled(Relation.UNSCORED, _doubt(doubt), doubt.witness)
        for side in CANDIDATE, BASE:
            self.contest.add_worst(population, side)

    def _try_literals(self, profiles: Sequence[Profile]) -> None:
        self.extremes = list(extremes.past_literals(self.pair, profiles))
        objections = [(each.family, each.objection) for each in self.extremes if each.objection]
        for family, objection in objections:
            self._object(family, objection)
        if cut := next((objection for _, objection in objections if objection.cut_off), None):
            raise _Settled(
                Relation.UNSCORED, f"the programs differ {cut.detail}; a validity check can rule that out", cut.witness
            )
        tried = {each.literal for each in self.extremes if each.runs}
        if untried := [each.literal for each in self.extremes if each.literal not in tried and each.literal >= 100]:
            self.notes.append(f"no input went past the number {untried[0]:,} in the code")

    def _object(self, family: Family, objection: Objection) -> None:
        """Settle the verdict if the input is known to be valid, or is only longer than valid ones."""
        numbers = (
            [abs(int(number)) for number in re.findall(r"\d{1,18}", objection.witness.input)]
            if objection.cut_off
            else []
        )
        only_longer = objection.cut_off and (len(numbers) == 1 or max(numbers, default=0) < objection.cut_off)
        if (family.trusted and objection.kind == "differs") or (
            only_longer and not 0 < self.pair.limits.stated <= objection.cut_off
        ):
            raise _Settled(Relation.DIFFERENT_OUTPUT, objection.detail, objection.witness)
        if objection.kind != "unclear" and not self.notes:
            self.notes.append(f"the programs differ on an inferred input, which may be invalid: {objection.detail}")

    def _check_refusals(self) -> None:
        trials = self.contest.trials.values()
        for family, refusal in self.contest.refused.items():
            if isinstance(refusal, Objection):
                trusted = self.pair.checked(family).trusted
                # A search with an early exit is cheap until its luck runs out. Its growth on another family explains that.
                if (
                    trusted
                    and refusal.kind == "stalls"
                    and not any(t.candidate.leads_to_overrun(refusal.witness.size) for t in trials)
                ):
                    raise _Settled(Relation.UNSCORED, refusal.detail, refusal.witness)
                self._object(self.pair.checked(family), refusal)
        against = [self.contest.refused[each] for each in self.written if each in self.contest.refused]
        differing = [each for each in against if isinstance(each, Objection) and each.kind == "differs"]
        if len(differing) > len(trials):
            raise _Settled(Relation.UNSCORED, _doubt(differing[0]), differing[0].witness)
        if not trials:
            first = min(self.contest.refused.values(), key=lambda each: isinstance(each, NoInput))
            raise _Settled(
                Relation.UNSCORED, *((first.reason,) if isinstance(first, NoInput) else (_doubt(first), first.witness))
            )

    def _search(self) -> None:
        """Only where the two judges leave doubt. The first round just measures what looked dearest so far."""
        for round in range(-1, ROUNDS):
            if not (self.contest.trials and (sides := self._in_doubt()) and self._inferred):
                return
            assert self.population
            for side in sides if round >= 0 else ():
                self.population.search(side, round)
            for side in CANDIDATE, BASE:
                self.contest.add_worst(self.population, side)
            for side in sides:
                self.contest.add_rivals(self.population, side)

    def _in_doubt(self) -> list[int]:
        """The programs whose worst case may not have been found."""
        measured = self.contest.deciding().comparison.verdict
        hidden = [
            side
            for side in _CHEAPER[measured]
            if self._never_ran(side) or _REGEX.search(self.pair.programs[side].source)
        ]
        if measured == self.static:
            return hidden
        return [
            side
            for side in (CANDIDATE, BASE)
            if side in hidden or self._falls_short(side) or (side,) == _CHEAPER[measured]
        ]

    def _falls_short(self, side: int) -> bool:
        degree, curve = self.analyses[side].degree, self.contest.worst(side).curve
        return not curve.exponential and (degree is None or curve.exponent < degree - 0.4)

    def _never_ran(self, side: int) -> list[int]:
        return never_ran(self.pair.programs[side], self.pair.programs[1 - side], self.scout.lines[side])

    def _past_jumps(self) -> Comparison | None:
        for extreme in self.extremes:
            found = extremes.after_jump(self.pair, extreme, list(self.contest.trials.values()))
            if isinstance(found, str):
                raise _Settled(Relation.UNSCORED, found)
            if found and found.verdict != Relation.SAME:
                return found
        return None

    def _check_reach(self, comparison: Comparison, trial: FamilyTrial) -> None:
        """A program is not called cheap on the strength of inputs that never made it work."""
        assert comparison.witness
        if {comparison.verdict, self.static} == {Relation.SLOWER, Relation.FASTER} and not trial.base.family.trusted:
            found = f"the candidate is {comparison.verdict} on every input found"
            raise _Settled(Relation.UNSCORED, f"{found}, but {self._static_word()}", comparison.witness)
        large = [(trial.base.family, comparison.witness.size), *((e.family, e.size) for e in self.extremes if e.runs)]
        for side in _CHEAPER[comparison.verdict]:
            for family, size in large:
                if self._never_ran(side) and isinstance(data := family.input(size, 0), GeneratedInput):
                    self.scout.lines[side].update(run_on(self.pair.programs[side], data, DEFAULT_FUEL, "lines").lines)
            if lines := self._never_ran(side):
                raise _Settled(
                    Relation.UNSCORED, f"no input ran line {lines[0]} of the {NAMES[side]}, which may be slow"
                )
            analysis, by_author = self.analyses[side], trial.base.family.trusted and comparison.verdict != Relation.SAME
            should_grow = analysis.complexity not in (Complexity.CONSTANT, Complexity.LOGN)
            borne_out, worst = comparison.verdict == self.static != Relation.SAME, self.contest.worst(side)
            # A logarithm is growth enough for two programs that are alike, but not to set one above the other.
            grew = worst.grew and (
                comparison.verdict == Relation.SAME or worst.curve.exponent > SLOWER_GAP or analysis.degree is None
            )
            if should_grow and not (grew or by_author or borne_out):
                reason = f"no input made the {NAMES[side]}'s cost grow, though it reads as {analysis.complexity}"
                raise _Settled(Relation.UNSCORED, reason)

    def _qualified(self, comparison: Comparison) -> Comparison:
        assert comparison.base and comparison.candidate and comparison.witness
        base, candidate = (
            {point.size: point.cost for point in curve.points}[comparison.witness.size]
            for curve in (comparison.base, comparison.candidate)
        )
        ratio, memory, notes = candidate / base, comparison.memory, list(comparison.notes)
        if worst_case_only := self._is_worst_case_only(comparison):
            notes.append("this shows only in the worst case, and not on random inputs")
        if comparison.verdict == Relation.SAME and not 1 / _MUCH < ratio < _MUCH:
            notes.append(f"the growth is the same, but {_times(ratio, 'costs', 'as much')}")
        if memory and memory.verdict != "same":
            notes.append(
                f"the candidate's memory grows as n^{memory.candidate_exponent:.1f}, and the base's as n^{memory.base_exponent:.1f}"
            )
        if memory and comparison.verdict == Relation.SAME and not 1 / _MUCH < memory.ratio < _MUCH:
            notes.append(_times(memory.ratio, "takes", "the memory"))
        if disputed := self.static if self.static not in (comparison.verdict, Relation.UNSCORED) else None:
            notes.append(self._static_word())
        return comparison.updated(
            cost_ratio=round(ratio, 3), worst_case_only=worst_case_only, disputed=disputed, notes=(*notes, *self.notes)
        )

    def _static_word(self) -> str:
        classes = " and the candidate as ".join(analysis.complexity for analysis in self.analyses)
        return f"static analysis says {self.static}: it reads the base as {classes}"

    def _is_worst_case_only(self, comparison: Comparison) -> bool:
        if comparison.verdict == Relation.SAME or self.written or not (self.population and self.population.typical):
            return False
        side, profiles = 1 - _CHEAPER[comparison.verdict][0], self.population.profiles
        typical = max(self.population.typical, key=lambda family: profiles[family].log_projected(side))
        if (
            profiles[self.population.ranked(side)[0]].log_projected(side)
            < profiles[typical].log_projected(side) + _RARE
        ):
            return False
        plain = Contest(self.pair)
        plain.trials |= self.contest.trials
        return plain.add(typical) and plain.trials[typical].comparison.verdict != comparison.verdict


def _doubt(objection: Objection) -> str:
    differs = "the programs differ on an inferred input, which may be invalid: " * (objection.kind == "differs")
    return differs + objection.detail


def _times(ratio: float, verb: str, what: str) -> str:
    return f"the {NAMES[ratio > 1]} {verb} {max(ratio, 1 / ratio):,.0f} times {what}"
