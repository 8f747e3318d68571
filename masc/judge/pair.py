"""Two programs for one task, and what it means when they part ways on an input."""

from typing import Literal, NamedTuple

from masc.judge import literals
from masc.judge.inputs import Family, GeneratedInput, largest_number, run_on
from masc.judge.limits import Limits
from masc.judge.referee import Referee, ValidFamily
from masc.judge.verdict import Witness
from masc.sandbox import Execution, ExitStatus, Runnable

BASE, CANDIDATE = SIDES = 0, 1
NAMES = "base", "candidate"
_LITERALS = 4


class Objection(NamedTuple):
    """Why an input cannot be used to compare costs."""

    kind: Literal["differs", "stalls", "unclear", "past a limit"]
    """`unclear`: nobody knows the right answer. `past a limit`: a program was written for smaller inputs."""
    detail: str
    witness: Witness
    cut_off: int = 0
    """A number in the candidate that makes it give another answer without a word."""


class ProgramPair(NamedTuple):
    programs: tuple[Runnable, Runnable]
    referee: Referee
    limits: Limits

    def checked(self, family: Family) -> Family:
        return ValidFamily(family, self.referee) if self.referee.rules.valid else family

    def own_literals(self, side: int) -> list[int]:
        return sorted(literals.literals(self.programs[side].source) - literals.literals(self.programs[1 - side].source))

    def is_cut_off(self, objection: Objection) -> bool:
        """Whether a number in the candidate causes it, and the statement does not keep inputs below that number."""
        return bool(objection.cut_off) and not 0 < self.limits.stated <= objection.cut_off

    def objection(
        self, family: Family, size: int, seed: int, expected: Execution, actual: Execution
    ) -> Objection | None:
        """For a clean run of the base, and a run of the candidate that ended or raised."""
        if actual.status == ExitStatus.OK and actual.output == expected.output:
            return None
        data = family.input(size, seed)
        assert isinstance(data, GeneratedInput)
        witness = Witness(family=family.name, size=size, seed=seed, input=data.text)
        if actual.status != ExitStatus.OK:
            outgrown = not family.trusted and self._has_outgrown_a_table(family, actual, witness)
            detail = f"the candidate fails at size {size}: {actual.detail}"
            return Objection("past a limit" if outgrown else "differs", detail, witness)
        if (agree := self.referee.agree(data, expected.output, actual.output)) is None:
            return Objection(
                "unclear", f"at size {size} the known answers differ, and so does the candidate's", witness
            )
        if agree:
            return None
        detail = f"at size {size} {self.referee.difference(expected.output, actual.output)}"
        for side in () if family.trusted else (CANDIDATE, BASE):
            if literal := self._cause(side, data, (expected, actual)):
                return Objection(
                    "past a limit", f"past the {NAMES[side]}'s number {literal:,}, {detail}", witness, literal * side
                )
        return Objection("differs", detail, witness)

    def _cause(self, side: int, data: GeneratedInput, runs: tuple[Execution, Execution]) -> int:
        """The number of this program's that, when it is made larger, makes the answers agree."""
        program, reach = self.programs[side], max(len(data.text), largest_number(data.text))
        for literal in [literal for literal in self.own_literals(side) if literal <= reach][:_LITERALS]:
            mended = run_on(
                program._replace(source=literals.enlarged(program.source, literal)), data, 100 * runs[side].fuel + 10**8
            )
            if mended.status == ExitStatus.OK and self.referee.agree(data, runs[1 - side].output, mended.output):
                return literal
        return 0

    def _has_outgrown_a_table(self, family: Family, crash: Execution, witness: Witness) -> bool:
        """A full table fails on every larger input too, where a slip comes and goes."""
        candidate = self.programs[CANDIDATE]
        if not self.limits.excuse(candidate.source, crash.detail, witness.size, witness.input):
            return False
        larger = family.input(witness.size * 4, witness.seed)
        return not isinstance(larger, GeneratedInput) or run_on(candidate, larger, 10**9).status != ExitStatus.OK


def witness_of(family: Family, size: int, seed: int = 0) -> Witness:
    data = family.input(size, seed)
    assert isinstance(data, GeneratedInput)
    return Witness(family=family.name, size=size, seed=seed, input=data.text)
