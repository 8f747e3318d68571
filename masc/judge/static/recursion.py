"""How many calls a recursive function makes."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from masc.judge.static.call_tree import CallTree
from masc.judge.static.doubling import doubles_result
from masc.judge.static.growth import EXPONENTIAL, LOG, ONE, Growth, N
from masc.judge.static.ledger import CostFrame, Step, Work
from masc.judge.static.marks import marks
from masc.judge.static.memoisation import is_undone, remembered
from masc.judge.static.patterns import POPS, mutations
from masc.judge.static.values import Kind, Value, join

if TYPE_CHECKING:
    from masc.judge.static.calls import Activation
    from masc.judge.static.machine import Machine


def solve(
    machine: Machine, first: Activation, arguments: dict[str, Value], own_cost: Growth
) -> tuple[CostFrame, dict[str, Value]]:
    """The frame that counts every call, and arguments that cover every call's.

    `first` is one run of the body with its recursive calls left out, and `own_cost` is what that cost.
    """
    machine.survey(first.function.definition[1])
    machine.spend(len(first.recursive_calls) ** 2)
    tree = CallTree(first.function, first.recursive_calls)
    if _has_fixed_depth(machine, tree, arguments):
        count, work, reason = ONE, Work.RECURSION, "recurses to a fixed depth"
    else:
        count, work, reason = _count_calls(machine, tree, own_cost)
    step = Step(machine.total * count, work, tree.line, f"{reason}: O({count})")
    if (cached := remembered(machine, first.function, tree)) and cached.total <= step.total:
        step = cached
    widened = dict(arguments)
    for name in tree.changes:
        for call in first.recursive_calls:
            widened[name] = join(widened[name], call.arguments[name])
        if count > ONE and not tree.is_flag(name):
            widened[name] = widen(widened[name])
    return CostFrame(step), widened


def widen(value: Value) -> Value:
    """A number or sequence that each level of a recursion may add to."""
    if value.kind in (Kind.NUMBER, Kind.STRING, Kind.LIST, Kind.SET) and len(value.parts) < 2:
        item = None if value.kind is Kind.NUMBER else value.element()
        return replace(value, size=max(value.size, N), item=item, parts=(), literal=None, inner=False, letter=False)
    return value


def _count_calls(machine: Machine, tree: CallTree, own_cost: Growth) -> tuple[Growth, Work, str]:
    if tree.branches <= 1:
        if tree.halves():
            return LOG, Work.BINARY_SEARCH if len(tree.sites) > 1 else Work.HALVING, "halves its argument"
        if any(doubles_result(tree.body, site) for site in tree.sites):
            return EXPONENTIAL, Work.ENUMERATION, "doubles its result at every level"
        if tree.follows_links() and machine.facts.joins_by_size:
            return LOG, Work.UNION_FIND, "climbs a balanced tree"
        return N, Work.RECURSION, "recurses once a level"
    undone = any(is_undone(mark, tree) for mark in marks(tree.body))
    by_fields = all(any(a.kind == "attribute" for a in changed.values()) for changed in tree.passed)
    if tree.descends() and (by_fields or not undone):
        return N, Work.TRAVERSAL, "visits each node once"
    if tree.halves() or tree.partitions():
        if tree.prunes_by_range():
            return LOG, Work.DIVIDE, "descends only along the two ends of a range"
        # The master theorem: if one call costs n, each of the log n levels costs n in all.
        if own_cost >= N and tree.branches == 2:
            return LOG, Work.DIVIDE, "splits its input, level by level"
        return N.power(round(math.log2(tree.branches), 2)), Work.DIVIDE, "splits its input down to single items"
    tries = undone or any(mutations(tree.body, POPS)) or tree.loops_around(tree.sites[0])
    return EXPONENTIAL, Work.BACKTRACKING if tries else Work.BRANCHING, "branches and remembers nothing"


def _has_fixed_depth(machine: Machine, tree: CallTree, arguments: dict[str, Value]) -> bool:
    """Whether the first test stops the recursion by a counter that starts and ends at constants."""
    test = next((branch[0] for branch in tree.body.find("if", "choice")), None)
    if test is None or test.kind != "compare" or test.find("index") or "in" in test.text:
        return False
    counters = [name for name in test.names & tree.changes.keys() if not tree.is_flag(name)]
    steady = all(
        arguments[name].literal is not None and name in changed and changed[name].names == {name}
        for name in counters
        for changed in tree.passed
    )
    return bool(counters) and steady and all(machine.peek(side).size == ONE for side in test.children)
