"""Turn the ledger into a strategy, mechanisms and deciding lines."""

from masc.behaviours import Behaviour
from masc.judge.static.growth import ONE, N
from masc.judge.static.ledger import CostLedger, Step, Work
from masc.judge.static.syntax import Unsure
from masc.judge.verdict import Analysis, Evidence

MAX_DEGREE = 5
_ORDER = list(Work)
_CHEAP_TECHNIQUES = (Work.TRAVERSAL, Work.UNION_FIND, Work.STACK, Work.POINTERS, Work.HASH)
_ONE_OFF = (Work.SEARCH, Work.AGGREGATE, Work.SHIFT, Work.COPY)

# What each kind of work wastes when it is done once for every element.
_WHEN_REPEATED = {
    Work.SEARCH: (Behaviour("repeated_rescanning"), Behaviour("anti_reuse")),
    Work.RESCAN: (Behaviour("repeated_rescanning"),),
    Work.AGGREGATE: (Behaviour("recomputation"), Behaviour("repeated_rescanning")),
    Work.RESUM: (Behaviour("recomputation"),),
    Work.SORT: (Behaviour("recomputation"),),
    Work.HASH: (Behaviour("recomputation"), Behaviour("anti_reuse")),
    Work.RECURSION: (Behaviour("recomputation"), Behaviour("anti_reuse")),
    Work.TRAVERSAL: (Behaviour("recomputation"), Behaviour("anti_reuse")),
    Work.COPY: (Behaviour("state_expansion"),),
    Work.PAIRS: (Behaviour("exhaustive_enumeration"),),
}
_ALWAYS = {
    Work.BACKTRACKING: (Behaviour("exhaustive_enumeration"),),
    Work.REGEX: (Behaviour("exhaustive_enumeration"),),
    Work.ENUMERATION: (Behaviour("exhaustive_enumeration"),),
    Work.BRANCHING: (Behaviour("recomputation"), Behaviour("anti_reuse")),
}


def explain(ledger: CostLedger) -> Analysis:
    trails = _without_feeding_copies(list(ledger.trails))
    trail = min(trails, key=lambda steps: _ORDER.index(_leading(steps).work), default=())
    if ledger.worst.degree > MAX_DEGREE:
        raise Unsure(f"its bounds multiply to a degree above {MAX_DEGREE}, which is more likely a misreading")
    guesses = [step.line for step in trail if step.guessed]
    if len(guesses) > 1 and ledger.worst.degree > 3:
        raise Unsure(f"the nested loops on lines {guesses[0]} and {guesses[1]} have no evident bound")
    found = {behaviour for steps in trails for behaviour in _mechanisms(steps)}
    return Analysis(
        complexity=ledger.worst.complexity,
        degree=None if ledger.worst.exponentials else ledger.worst.degree,
        strategy=_strategy(ledger, trails, trail),
        mechanisms=tuple(behaviour for behaviour in Behaviour if behaviour in found),
        lines=tuple(Evidence(line=step.line, reason=step.reason) for step in trail),
    )


def _without_feeding_copies(trails: list[tuple[Step, ...]]) -> list[tuple[Step, ...]]:
    """In `sum(a[:i])` the slice only feeds the sum, and is not state that the program carries."""
    consumers = {steps[-1].line for steps in trails if steps[-1].work is not Work.COPY}
    return [steps for steps in trails if steps[-1].work is not Work.COPY or steps[-1].line not in consumers]


def _leading(steps: tuple[Step, ...]) -> Step:
    return min(steps, key=lambda step: _ORDER.index(step.work))


def _is_repeated(steps: tuple[Step, ...], step: Step) -> bool:
    """Whether a step costs a power of n, inside others that already do."""
    position = steps.index(step)
    outer = steps[position - 1].total if position else ONE
    return outer >= N and not outer.exponentials and (step.total / outer) >= N


def _mechanisms(steps: tuple[Step, ...]) -> set[Behaviour]:
    found = {behaviour for step in steps for behaviour in _ALWAYS.get(step.work, ())}
    if any(step.work in (Work.MEMOISED, Work.TABLE) for step in steps):
        return found  # the work inside a table's cell is its recurrence
    for step in steps:
        if _is_repeated(steps, step):
            found.update(_WHEN_REPEATED.get(step.work, ()))
    return found


def _strategy(ledger: CostLedger, trails: list[tuple[Step, ...]], trail: tuple[Step, ...]) -> str:
    if not trail:
        return "direct calculation"
    step = _leading(trail)
    if step.work in _ONE_OFF and _is_repeated(trail, step):
        return f"repeated {step.work}"
    if step.work not in (*_ONE_OFF, Work.LOOP):
        return step.work.value
    used = ledger.techniques | {step.work for steps in trails for step in steps}
    technique = next((work for work in _CHEAP_TECHNIQUES if work in used), None)
    return (technique or (Work.LOOP if ledger.worst.degree <= 1 else Work.PAIRS)).value
