"""Calls that need not be run again. Each level of loops and helpers would otherwise multiply the analyser's work."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from masc.judge.static.growth import ONE, Growth
from masc.judge.static.syntax import Node
from masc.judge.static.values import Function, Instance, Kind, LibraryName, Value

if TYPE_CHECKING:
    from masc.judge.static.machine import Machine

_EXACT_STEPS = 3_000  # a small program is followed in full
_SETTLING_RUNS = 2  # as for a loop's body, the second run sees what the first has built up


@dataclass
class PastCall:
    """The latest of the calls that were alike."""

    runs: int = 0
    result: Value | None = None
    peak: Growth = ONE
    reentries: dict[int, tuple[Node, Node, dict[str, Value]]] = field(default_factory=dict)
    """The calls that it made to functions already running, each with its definition and arguments."""

    def is_settled(self, machine: Machine) -> bool:
        running = {id(call.function.definition) for call in machine.stack}
        same_callers = all(id(definition) in running for definition, _, _ in self.reentries.values())
        return self.runs >= _SETTLING_RUNS and machine.steps > _EXACT_STEPS and same_callers


def replay_for(machine: Machine, function: Function, arguments: Iterable[Value]) -> PastCall:
    """Calls are alike if they are made equally often, on the same containers and on other values of equal size."""
    ledger = machine.ledger
    setting = machine.total, ledger.is_muted, ledger.is_consuming
    key = id(function.definition), function.scope, setting, *map(_likeness, arguments)
    return machine.replays.setdefault(key, PastCall())


def _likeness(value: Value) -> Hashable:
    if isinstance(value, Function | Instance):
        return id(value.definition)
    if isinstance(value, LibraryName):
        return value.name
    return value.kind, value.size, value.inner, value.pooled, value if value.kind >= Kind.SET else None
