"""How many calls a recursive function makes, from how its arguments change and what it remembers."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from masc.judge.static import worklists
from masc.judge.static.growth import EXPONENTIAL, LOG, ONE, Growth, N
from masc.judge.static.ledger import Frame, Step, Work
from masc.judge.static.patterns import (
    POPS,
    Mark,
    assignments,
    callee,
    is_literal,
    marks,
    most_on_a_path,
    mutations,
    ranges_over_subsets,
    root,
    scales,
    sources,
    terms,
)
from masc.judge.static.syntax import Node
from masc.judge.static.values import Kind, Value, join
from masc.judge.static.while_loops import joins_by_size

if TYPE_CHECKING:
    from masc.judge.static.calls import Activation
    from masc.judge.static.machine import Machine


@dataclass(frozen=True)
class RecursiveCall:
    site: Node
    """The call in the function's own body that leads back to it."""
    call: Node
    arguments: dict[str, Value]


def solve(
    machine: Machine, first: Activation, arguments: dict[str, Value], own_cost: Growth
) -> tuple[Frame, dict[str, Value]]:
    """The frame that counts every call, and arguments that cover every call's."""
    recursion = _Recursion(machine, first, arguments)
    step = recursion.step(own_cost)
    widened = dict(arguments)
    for name in recursion.changes:
        for call in first.recursive_calls:
            widened[name] = join(widened[name], call.arguments[name])
        value = widened[name]
        if step.total > machine.total and Kind.NUMBER <= value.kind <= Kind.LIST and not value.parts[1:]:
            if recursion.is_flag(name):
                continue
            widened[name] = replace(value, size=max(value.size, N), literal=None, inner=False, parts=())
    return Frame(step), widened


class _Recursion:
    def __init__(self, machine: Machine, first: Activation, arguments: dict[str, Value]) -> None:
        self.machine, self.function, self.arguments = machine, first.function, arguments
        self.body = first.function.definition[1]
        self.sites = list({id(call.site): call.site for call in first.recursive_calls}.values())
        self.calls = list({id(call.call): call.call for call in first.recursive_calls}.values())
        self.branches = most_on_a_path(self.body, self.sites)
        if any(callee(site) == "map" for site in self.sites):
            self.branches = max(self.branches, 2)
        self.changes: dict[str, list[Node]] = {}
        """For each parameter that varies, the expressions passed to it."""
        for call in self.calls:
            for name, passed in self._passed(call):
                if passed != Node("name", name) or any(t == passed for t, _ in assignments(self.body)):
                    self.changes.setdefault(name, []).append(passed)

    def _passed(self, call: Node) -> list[tuple[str, Node]]:
        names = list(self.arguments)[bool(self.function.receiver) :]
        positional = [part for part in call.children[1:] if part.kind != "keyword"]
        keywords = [(part.text, part[0]) for part in call.children[1:] if part.kind == "keyword"]
        return [*zip(names, positional, strict=False), *(pair for pair in keywords if pair[0] in names)]

    def step(self, own_cost: Growth) -> Step:
        plain = self._unaided(own_cost)
        remembered = self._remembered()
        return remembered if remembered and remembered.total <= plain.total else plain

    def _calls(self, count: Growth, work: Work, reason: str) -> Step:
        return Step(self.machine.total * count, work, self.sites[0].line, f"{reason}: O({count}) calls")

    def _unaided(self, own_cost: Growth) -> Step:
        if self._has_fixed_depth():
            return self._calls(ONE, Work.RECURSION, "recurses to a fixed depth")
        if self._halves():
            return self._divided(own_cost)
        if self.branches <= 1:
            if self._follows_links() and joins_by_size(self.machine):
                return self._calls(LOG, Work.UNION_FIND, "climbs a balanced tree")
            return self._calls(N, Work.RECURSION, "recurses once a level")
        undone = any(self._is_undone(mark) for mark in marks(self.body))
        if self._descends() and not undone:
            return self._calls(N, Work.TRAVERSAL, "visits each node once")
        if self._partitions():
            return self._divided(own_cost)
        tries = undone or any(mutations(self.body, POPS)) or self._loops_around(self.sites[0])
        work = Work.BACKTRACKING if tries else Work.BRANCHING
        return self._calls(EXPONENTIAL, work, "branches at every level and remembers nothing")

    def _loops_around(self, site: Node) -> list[Node]:
        return [loop for loop in self.body.find("for", "while") if any(n is site for n in loop.subtree)]

    def _has_fixed_depth(self) -> bool:
        """Whether the recursion is stopped by a counter that starts and ends at constants."""
        for branch in self.body.find("if", "choice"):
            test = branch[0]
            counters = [name for name in test.names & self.changes.keys() if not self.is_flag(name)]
            if test.kind == "compare" and counters and not test.find("index") and "in" not in test.text:
                steady = all(
                    len(self.changes[name]) == len(self.calls) and self.arguments[name].literal is not None
                    for name in counters
                    for passed in self.changes[name]
                ) and all(len(p.names) == 1 for name in counters for p in self.changes[name])
                if steady and all(self.machine.peek(side).size == ONE for side in test.children):
                    return not self.body.find("if") or branch is self.body.find("if")[0]
        return False

    def _halves(self) -> bool:
        """Whether some call is on a fraction of the range, and none merely on an unrelated state."""
        parameters = [Node("name", name) for name in self.arguments]

        def halved(name: str, passed: Node) -> bool:
            own = Node("name", name)
            near = [deeper for source in sources(passed, self.body) for deeper in sources(source, self.body)]
            if any(
                scales(own, source)
                for source in near
                if source.text != "*" or is_literal(source[0]) or is_literal(source[1])
            ):
                grows = any(node.text in ("*", "<<") for node in passed.find("binary"))
                return not (grows and self.branches > 1 and len(self.changes) > 1) and not passed.text == "&"
            stride = passed.kind == "slice" and passed[3].kind == "number"
            return stride or (passed.text == "%" and passed[0] in parameters and passed[1] in parameters)

        halving = [any(halved(*pair) for pair in self._passed(call)) for call in self.calls]
        return any(halving) if self.branches <= 1 else all(halving)

    def _divided(self, own_cost: Growth) -> Step:
        if self.branches <= 1:
            work = Work.BINARY_SEARCH if len(self.sites) > 1 else Work.HALVING
            return self._calls(LOG, work, "halves its argument")
        fixed = self.arguments.keys() - self.changes.keys()
        pruning = {
            test
            for branch in self.body.find("if")
            for test in branch[0].find("compare")
            if all(side.kind == "name" for side in test.children) and len(test.names & fixed) == 1
        }
        if len({name for test in pruning for name in test.names & fixed}) > 1:
            return self._calls(LOG, Work.DIVIDE, "descends only along the two ends of a range")
        leaves = N.power(round(math.log2(self.branches), 2)) if self.branches > 2 else N
        # The master theorem. If one call already costs n, each of the log n levels costs n in all.
        if own_cost >= N and self.branches == 2:
            return self._calls(LOG, Work.DIVIDE, "splits its input over log n levels")
        return self._calls(leaves, Work.DIVIDE, "splits its input down to single items")

    def _follows_links(self) -> bool:
        return any(p.kind == "index" and p[1].text == name for name in self.changes for p in self.changes[name])

    def _descends(self) -> bool:
        """Whether the calls go to different children of a node, so that no node is reached twice."""
        children: dict[tuple[Node, ...], list[Node]] = {}
        for call, site in zip(self.calls, self.sites, strict=False):
            links = tuple(link for _, passed in self._passed(call) if (link := self._link(passed, site)))
            if callee(call) == "map":
                continue
            if not links or any(link[0].kind == "attribute" for link in links if link.kind == "attribute"):
                return False
            children.setdefault(links, []).append(site)
        return all(len(same) == 1 or most_on_a_path(self.body, same) == 1 for same in children.values())

    def _link(self, passed: Node, site: Node) -> Node | None:
        """The field, row or element of a parameter that an argument comes from."""
        if passed.kind == "name":
            for loop in self._loops_around(site):
                if loop.kind == "for" and passed.text in loop[0].names:
                    source = loop[1]
                    counted = callee(source) == "range" or source.find("slice")
                    return source if source.names & self.changes.keys() and not counted else None
            passed = next((s for s in sources(passed, self.body) if s.kind in ("attribute", "index")), passed)
        if passed.kind == "attribute" and passed[0].text != "self":
            return passed
        return (
            passed if passed.kind == "index" and passed.names & self.changes.keys() and self._is_table(passed) else None
        )

    def _is_table(self, passed: Node) -> bool:
        """`left[node]` or `node[0]`, as opposed to `values[i]` handed to another parameter."""
        return any(passed in self.changes[name] for name in passed.names & self.changes.keys())

    def _partitions(self) -> bool:
        """Whether two calls take the two sides of a pivot, as in quicksort."""
        if self.branches != 2 or any(self._loops_around(site) for site in self.sites):
            return False
        local = {target.text for target, _ in assignments(self.body)}
        sides = [[passed for _, passed in self._passed(call)] for call in self.calls]
        if len(sides) != 2:
            return False
        pivots = [{name for passed in side for name in passed.names} & local for side in sides]
        changed = [{name for name, p in self._passed(call) if p != Node("name", name)} for call in self.calls]
        if pivots[0] & pivots[1] and (changed[0] != changed[1] or any(p.kind == "slice" for p in sides[0])):
            offsets = [term for side in sides for passed in side for _, term in terms(passed)]
            return (
                not any(term.text in changed[0] & changed[1] for term in offsets if term.kind == "name")
                or len(self.changes) > 2
            )
        return all(
            any(s.kind in ("comprehension", "list") for passed in side[:1] for s in sources(passed, self.body))
            and len(self.changes) == 1
            for side in sides
        )

    def is_flag(self, name: str) -> bool:
        """Whether a parameter takes only a few values."""
        return all(
            (is_literal(passed) and passed.kind in ("number", "string", "unary", "empty"))
            or passed.kind in ("compare", "logic")
            or (passed.kind, passed.text) == ("unary", "not")
            or (passed.kind == "binary" and passed.text in ("^", "%", "&") and passed[1].text in ("1", "2", "3"))
            or (passed.kind == "binary" and passed.text == "-" and passed[0].text == "1")
            for passed in self.changes[name]
        )

    def _remembered(self) -> Step | None:
        machine, line = self.machine, self.sites[0].line
        decorators = self.function.definition[2].subtree
        if any("cache" in node.text.lower() or "memo" in node.text.lower() for node in decorators):
            states = N.power(sum(not self.is_flag(name) for name in self.changes))
            if ranges_over_subsets(self.body, tuple(p for passed in self.changes.values() for p in passed)):
                states = EXPONENTIAL
            total = max(machine.total, self.function.born * states)
            return Step(total, Work.MEMOISED, line, f"solves each of O({states}) states once")
        found = marks(self.body)
        undone = {mark.container for mark in found if self._is_undone(mark)}
        local = {
            t
            for t, v in assignments(self.body)
            if t.kind == "name" and t.text not in self.arguments and v.kind != "attribute"
        }
        lasting = [mark for mark in found if mark.container not in undone | local]
        lasting = [
            replace(mark, coordinates=keys)
            for mark in lasting
            if (keys := tuple(k for k in mark.coordinates if k.text not in self.changes or not self.is_flag(k.text)))
        ]
        if not lasting:
            return None
        total = worklists.marked_total(machine, lasting, self.body)
        if self._follows_links() and self.branches <= 1:
            return Step(total, Work.UNION_FIND, line, "compresses each path that it climbs")
        if any(mark.line < line and is_literal(mark.value) for mark in lasting):
            return Step(total, Work.TRAVERSAL, line, "visits each marked state once")
        return Step(total, Work.MEMOISED, line, "solves each state once and stores it")

    def _is_undone(self, mark: Mark) -> bool:
        """Whether a mark is taken back after the recursive call, so that the state can be entered again."""
        line = self.sites[0].line
        if any(root(held) == mark.container and call.line >= line for held, call in mutations(self.body, POPS)):
            return True
        if any(root(node[0]) == mark.container for node in self.body.find("delete")):
            return True
        writes = [(t, v) for t, v in assignments(self.body) if t.kind == "index" and root(t) == mark.container]
        if any(value.kind == "index" and root(value) == mark.container for _, value in writes):
            return True  # a swap permutes the container and records nothing
        return any(target.line < line for target, _ in writes) and any(
            target.line > line and self._restores(target, value) for target, value in writes
        )

    def _restores(self, target: Node, value: Node) -> bool:
        if value.kind in ("string", "empty") or value.text == "0":
            return True
        if value.kind == "binary":
            return (
                value[0] == target
                and not any(site in value.subtree for site in self.sites)
                and any(
                    t == target and v.kind == "binary" and v.text != value.text and v[1] == value[1]
                    for t, v in assignments(self.body)
                )
            )
        return target in sources(value, self.body) or (value.kind == "index" and root(value) != root(target))
