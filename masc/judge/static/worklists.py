"""Loops driven by a stack, queue or heap that they refill, as in a breadth-first search."""

from __future__ import annotations

from typing import TYPE_CHECKING

from masc.judge.static.growth import EXPONENTIAL, ONE, N
from masc.judge.static.ledger import CostFrame, Step, Work
from masc.judge.static.marks import marked_total, marks
from masc.judge.static.patterns import (
    POPS,
    PUSHES,
    assignments,
    callee,
    most_on_a_path,
    mutations,
    sources,
)
from masc.judge.static.syntax import Node

if TYPE_CHECKING:
    from masc.judge.static.machine import Machine


def traversal(machine: Machine, loop: Node, queue: Node) -> CostFrame:
    """The frame of a loop that takes each state from `queue` once and may add more."""
    body = loop.children[-1]
    queues = {queue, *(value for target, value in assignments(body) if target == queue and value.kind == "name")}
    pushes = [call for container, call in mutations(body, PUSHES) if container in queues]
    pops = [call for container, call in mutations(body, POPS) if container in queues]
    frontier = frozenset(node.text for node in queues)
    if visited := [mark for mark in marks(body) if mark.container not in queues]:
        total = marked_total(machine, visited, body)
        return CostFrame(Step(total, Work.TRAVERSAL, loop.line, "visits each marked state once"), loop, frontier)
    if len(pops) < 2 and most_on_a_path(body, pushes) > 1 and not all(_is_child(call, body) for call in pushes):
        reason = "queues several states for each one, and marks none as seen"
        return CostFrame(Step(machine.total * EXPONENTIAL, Work.ENUMERATION, loop.line, reason), loop, frontier)
    held = machine.peek(queue)
    total = max(machine.total, min(held.born, machine.total) * max(held.size, N))
    return CostFrame(Step(total, Work.TRAVERSAL, loop.line, "takes each queued item once"), loop, frontier)


def _is_child(push: Node, body: Node) -> bool:
    """Whether what is pushed is a child in a tree, or is filtered by a call that we cannot see through."""
    linked = any(part.find("attribute") for argument in push.children[1:] for part in sources(argument, body))
    if linked and not _is_next_choice(push[-1], body):
        return True
    around = [node for node in body.find("for", "if") if any(part is push for part in node.subtree)]
    return any(node[0].find("call") if node.kind == "if" else _is_row(node[1], body) for node in around)


def _is_row(source: Node, body: Node) -> bool:
    """Whether a loop goes through something looked up for this state, and not a fixed set of moves."""
    origin = sources(source, body)[-1] if source.kind == "name" else source
    return callee(origin) != "range" and origin.kind not in ("name", "list", "tuple", "string")


def _is_next_choice(state: Node, body: Node) -> bool:
    """`(i + 1, total + a[i])`: a position moves on by one, and nothing in the state follows a link."""
    if state.kind != "tuple" or not state.children or state.find("attribute"):
        return False
    steps = state[0].kind == "binary" and state[0].text in "+-" and state[0][1].text == "1"
    popped = all(callee(origin) in POPS for origin in sources(state[0], body)[1:])
    return steps and popped and all(part.kind != "index" for part in state.children)


def drains_frontier(machine: Machine, source: Node) -> bool:
    """Whether a loop takes one level of a traversal, whose frame has already counted every state."""
    return any(
        frame.frontier & part.names
        for frame in machine.ledger.frames
        if frame.frontier and frame.step.total == machine.total > ONE
        for part in sources(source, frame.loop)
        if part is source or callee(part) == "len"
        if not part.find("index")
    )


def is_squared(counter: Node, test: Node) -> bool:
    """`i * i`, `i ** 2` or `i <= n // i`."""
    for node in test.find("binary"):
        left, right = (counter in side.subtree for side in node.children)
        if (node.text == "*" and left and right) or (node.text == "**" and left and node[1].text == "2"):
            return True
        if node.text in ("/", "//") and right and counter in test.children:
            return True
    return False
