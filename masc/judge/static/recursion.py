"""How many calls a recursive function makes, and how few do work if it caches results or marks what it has visited."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

from masc.judge.static.call_tree import CallTree
from masc.judge.static.consumption import consuming_total
from masc.judge.static.doubling import doubles_result
from masc.judge.static.growth import EXPONENTIAL, LOG, ONE, Growth, N
from masc.judge.static.ledger import CostFrame, Step, Work
from masc.judge.static.marks import Mark, marked_total, marks, ranges_over_subsets
from masc.judge.static.patterns import POPS, assignments, is_literal, mutations, root, sources
from masc.judge.static.syntax import Node, Unsure
from masc.judge.static.values import Function, Kind, Value, join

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
    machine.spend(len({(id(one.site), id(one.call)) for one in first.recursive_calls}) ** 2)
    tree = CallTree(first.function, first.recursive_calls)
    counted, work, reason = (
        (ONE, Work.RECURSION, "recurses to a fixed depth")
        if _has_fixed_depth(machine, tree, arguments)
        else _count_calls(machine, tree, own_cost)
    )
    count = counted or EXPONENTIAL
    step = Step(machine.total * count, work, tree.line, f"{reason}: O({count})")
    if (cached := _remembered(machine, first.function, tree)) and cached.total <= step.total:
        step = cached
    if count >= N and work is not Work.TRAVERSAL and step is not cached:
        if total := consuming_total(machine, first.function, tree):
            step = Step(total, Work.DESCENT, tree.line, "each call uses up some of the input")
        elif counted is None and tree.takes_apart():
            step = Step(machine.total * N, Work.TRAVERSAL, tree.line, "visits each part of its argument once")
        elif counted is None:
            raise Unsure(f"the recursion on line {tree.line} has no evident bound")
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


def _count_calls(machine: Machine, tree: CallTree, own_cost: Growth) -> tuple[Growth | None, Work, str]:
    """The count is None if the calls branch, and nothing shows how they end."""
    if tree.branches <= 1:
        if tree.halves():
            return LOG, Work.BINARY_SEARCH if len(tree.sites) > 1 else Work.HALVING, "halves its argument"
        if any(doubles_result(tree.body, site) for site in tree.sites):
            return EXPONENTIAL, Work.ENUMERATION, "doubles its result at every level"
        if tree.follows_links() and machine.facts.joins_by_size:
            return LOG, Work.UNION_FIND, "climbs a balanced tree"
        return N, Work.RECURSION, "recurses once a level"
    undone = any(_is_undone(mark, tree) for mark in marks(tree.body))
    by_fields = all(any(a.kind == "attribute" for a in changed.values()) for changed in tree.passed)
    if tree.descends() and (by_fields or not undone):
        return N, Work.TRAVERSAL, "visits each node once"
    if tree.halves() or tree.partitions():
        if tree.prunes_by_range():
            return LOG, Work.DIVIDE, "descends only along the two ends of a range"
        # The master theorem: if one call costs n, each of the log n levels costs n in all.
        if own_cost >= N and tree.branches == 2 and not tree.cuts_where_found():
            return LOG, Work.DIVIDE, "splits its input, level by level"
        return N.power(round(math.log2(tree.branches), 2)), Work.DIVIDE, "splits its input down to single items"
    if tree.takes_apart() or not (undone or tree.overlaps()):
        return None, Work.BRANCHING, ""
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


def _remembered(machine: Machine, function: Function, tree: CallTree) -> Step | None:
    """The number of calls that do any work, if the function remembers its states."""
    if any(map(_caches, function.definition[2].children)):
        varying = [Node("name", name) for name in tree.changes if not tree.is_flag(name)]
        passed = [argument for arguments in tree.changes.values() for argument in arguments]
        states = N if tree.descends() else N.power(len(varying))
        if ranges_over_subsets(machine, tree.body, (*varying, *passed)):
            states = EXPONENTIAL
        total = max(machine.total, function.born * states)
        return Step(total, Work.MEMOISED, tree.line, f"solves each of O({states}) states once")
    found = marks(tree.body)
    fleeting = {mark.container for mark in found if _is_undone(mark, tree)}
    fleeting |= {Node("name", name) for name in tree.dropped}
    fleeting |= {
        target
        for target, value in assignments(tree.body)
        if target.kind == "name" and target.text not in tree.parameters and value.kind != "attribute"
    }
    lasting = [
        replace(mark, coordinates=keys)
        for mark in found
        if mark.container not in fleeting
        if (keys := tuple(key for key in mark.coordinates if not tree.is_flag(key.text)))
    ]
    if not lasting:
        return None
    total = marked_total(machine, lasting, tree.body)
    if tree.follows_links() and tree.branches <= 1:
        return Step(total, Work.UNION_FIND, tree.line, "compresses each path that it climbs")
    if any(mark.line < tree.line and is_literal(mark.value) for mark in lasting):
        return Step(total, Work.TRAVERSAL, tree.line, "visits each marked state once")
    return Step(total, Work.MEMOISED, tree.line, "solves each state once and stores it")


def _caches(decorator: Node) -> bool:
    named = any(word in node.text.lower() for node in decorator.subtree for word in ("cache", "memo"))
    return named and Node("number", "0") not in decorator.subtree


def _is_undone(mark: Mark, tree: CallTree) -> bool:
    """Whether a mark is taken back after the recursive call, so that its state can be entered again."""
    removals = [(root(held), call) for held, call in mutations(tree.body, POPS)]
    removals += [(root(node[0]), node) for node in tree.body.find("delete")]
    if any(held == mark.container and _follows(node, tree) for held, node in removals):
        return True
    writes = [(t, value) for t, value in assignments(tree.body) if t.kind == "index" and root(t) == mark.container]
    if any(value.kind == "index" and (value, target) in writes for target, value in writes):
        return True  # a swap permutes the container and records nothing
    if any(_tries_values(block, mark.container, tree) for block in tree.body.find("block")):
        return True
    earlier = [value for target, value in writes if not _follows(target, tree)]
    later = [(target, value) for target, value in writes if _follows(target, tree)]
    return any(_restores(target, value, first, tree.body) for first in earlier for target, value in later)


def _tries_values(block: Node, container: Node, tree: CallTree) -> bool:
    """Whether a block fills one cell with each of several literals in turn, and recurses after each."""
    tried = [
        statement[0]
        for statement, following in pairwise(block.children)
        if statement.kind == "assign" and root(statement[0]) == container and is_literal(statement[1])
        if any(node is site for node in following.subtree for site in tree.sites)
    ]
    return len(set(tried)) < len(tried)


def _follows(node: Node, tree: CallTree) -> bool:
    """Whether a node comes after the first recursive call."""
    return next(n for n in tree.body.subtree if n is node or n is tree.sites[0]) is not node


def _restores(target: Node, value: Node, first: Node, body: Node) -> bool:
    if value.kind == first.kind == "binary":  # `count[x] -= 1` and then `count[x] += 1`
        return value.children == first.children and (value.text != first.text or value.text == "^")
    if value.kind in ("string", "empty") or value.text == "0":
        return value != first
    saved = value.kind == "name" and target in sources(value, body)
    return saved or (is_literal(first) and value.kind == "index" and root(value) != root(target))
