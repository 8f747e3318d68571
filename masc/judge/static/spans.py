"""How long a range or slice is, given its bounds and the loops around it."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from masc.judge.static.growth import LOG, ONE, Growth, N
from masc.judge.static.patterns import assignments, callee, is_literal, terms
from masc.judge.static.syntax import Node

if TYPE_CHECKING:
    from masc.judge.static.machine import Machine


def distance(machine: Machine, start: Node, stop: Node) -> Growth:
    """How far apart two bounds can be, once the terms they share are cancelled."""
    spelt_out = _distance(machine, _spell_out(machine, start, stop), _spell_out(machine, stop, start))
    return min(_distance(machine, start, stop), spelt_out)


def _spell_out(machine: Machine, bound: Node, other: Node) -> Node:
    """What a bound was set to, if it is set only once and in terms of the other, as in `stop = start + 3`."""
    name = _variable_part(bound)
    value = machine.facts.switches.get(name.text) if name.kind == "name" else None
    if value is None or value.kind not in ("binary", "call") or not value.names & other.names:
        return bound
    return value if all(map(machine.scope.lookup, value.names - {"min", "max", "len"})) else bound


def _distance(machine: Machine, start: Node, stop: Node) -> Growth:
    near_start, near_stop = _variable_part(start), _variable_part(stop)
    if callee(near_stop) == "min" and len(near_stop.children) > 2:
        return min(_distance(machine, start, bound) for bound in near_stop.children[1:])
    if callee(near_start) == "max" and len(near_start.children) > 2:
        return min(_distance(machine, bound, stop) for bound in near_start.children[1:])
    if near_stop.names and _variable_part(machine.upcoming.get(near_start, near_start)) == near_stop:
        return ONE  # the start then jumps to the stop, so successive spans do not overlap
    weights: Counter[Node] = Counter()
    for sign, term in terms(stop) + terms(start, -1):
        weights[term] += sign
    strides = _strides(machine)
    remaining = [term for term, weight in weights.items() if weight and term not in strides]
    return max((machine.extent(machine.peek(term)) for term in remaining), default=ONE)


def _variable_part(bound: Node) -> Node:
    """`i` in `i + 1`."""
    variable = [term for _, term in terms(bound) if not is_literal(term)]
    return variable[0] if len(variable) == 1 else bound


def _strides(machine: Machine) -> list[Node]:
    """The step k of the enclosing loop: n / k blocks of k each come to n."""
    loop = machine.ledger.frames[-1].loop if machine.ledger.frames else None
    if loop and loop.kind == "for" and callee(loop[1]) == "range":
        return list(loop[1].children[3:])
    if loop and loop.kind == "while":
        steps = (node for node in loop[1].children if node.kind == "update" and node.text == "+")
        return [node[1] for node in steps if node[0] in loop[0].subtree]
    return []


def is_harmonic(machine: Machine, divisor: Node) -> bool:
    """Whether an enclosing loop counts through a divisor: n/1 + n/2 + ... is n log n."""
    counters = {
        name
        for frame in machine.ledger.frames
        if frame.loop.children and frame.step.total > ONE
        for name in frame.loop[0].names
        if frame.loop.kind == "for" or any(target.text == name for target, _ in assignments(frame.loop))
    }
    names = divisor.names
    if machine.stack:  # the counter may have been handed to a helper
        running = machine.stack[-1]
        parameters = running.function.definition[0].children[bool(running.function.receiver) :]
        passed = zip(parameters, running.site.children[1:], strict=False)
        names |= {
            argument.text for parameter, argument in passed if parameter.text in names and argument.kind == "name"
        }
    return bool(names & counters) and machine.peek(divisor).size > ONE


def shared_out(machine: Machine, size: Growth, *divisors: Node) -> Growth:
    """The mean of `size` over the enclosing loop, if it is divided by that loop's counter."""
    if size >= N and any(is_harmonic(machine, divisor) for divisor in divisors):
        return size / min(machine.total, N) * LOG
    return size


def divisors_in(*nodes: Node) -> list[Node]:
    return [part[1] for node in nodes for part in node.find("binary") if part.text == "//"]
