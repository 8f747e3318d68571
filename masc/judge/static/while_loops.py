"""How many times a `while` loop runs, from the way its body moves the variables in its test."""

from __future__ import annotations

from typing import TYPE_CHECKING

from masc.judge.static import consumption, worklists
from masc.judge.static.growth import LOG, ONE, Growth, N
from masc.judge.static.ledger import CostFrame, Step, Work
from masc.judge.static.patterns import (
    POPS,
    PUSHES,
    arithmetic,
    assignments,
    callee,
    ending,
    exponents,
    is_literal,
    leaves_loop,
    mutations,
    root,
    scales,
    sources,
    terms,
)
from masc.judge.static.syntax import Node, Unsure
from masc.judge.static.values import Kind

if TYPE_CHECKING:
    from masc.judge.static.machine import Machine


def run(machine: Machine, loop: Node) -> None:
    frame = _Loop(machine, loop).frame()
    with machine.ledger.within(frame):
        machine.repeat(*loop.children)


class _Loop:
    def __init__(self, machine: Machine, loop: Node) -> None:
        self.machine, self.loop = machine, loop
        self.test, self.body = loop.children
        self.moves: dict[Node, list[Node]] = {}
        for target, value in assignments(loop):
            self.moves.setdefault(target, []).append(value)

    def frame(self) -> CostFrame:
        machine = self.machine
        if leaves_loop(self.body) or self.test == Node("number", "0") or machine.repeats_tests(self.loop):
            return self._runs(ONE, Work.LOOP)
        if self._is_paid_for():
            return self._runs(ONE, Work.POINTERS)
        frame = self._bound(self.test)
        if machine.total >= N and (frame is None or machine.ledger.is_consuming):
            starts = consumption.loop_starts(machine, self.loop)
            if starts and (frame is None or starts * N < frame.step.total):
                return self._runs(N, Work.POINTERS, starts)
        if frame:
            return frame
        exits = [branch[0] for branch in self.body.find("if") if any(map(self._stops, branch.children[1:]))]
        if bounds := [frame for test in exits if (frame := self._bound(test))]:
            return min(bounds, key=lambda frame: frame.step.total)
        watched = self._feeding(self.test, *exits)
        if any(target.text in watched and self._is_geometric(target) for target in self.moves):
            return self._runs(LOG, Work.HALVING)
        can_stop = self.test.names & {name for target in self.moves for name in target.names}
        if not (can_stop or exits or self.loop.find("break", "return", "call")):
            raise Unsure(f"nothing ends the loop on line {self.loop.line}")
        step = Step(machine.total * N, self._plain, self.loop.line, "has no evident bound; taken as O(n) times", True)
        return CostFrame(step, self.loop)

    def _feeding(self, *tests: Node) -> set[str]:
        """The names whose values reach these tests, through any chain of the loop's assignments."""
        names: set[str] = set()
        pending = list(tests)
        while pending:
            for name in pending.pop().names - names:
                names.add(name)
                pending += self.moves.get(Node("name", name), [])
        return names

    def _stops(self, branch: Node) -> bool:
        """Whether a branch leaves the loop, or sets a flag that its test reads."""
        flags = (t for node in branch.children if node.kind == "assign" for t, v in assignments(node) if is_literal(v))
        return bool(leaves_loop(branch)) or any(flag in self.test.subtree for flag in flags)

    @property
    def _plain(self) -> Work:
        return Work.PAIRS if self.machine.total >= N else Work.LOOP

    def _runs(self, trips: Growth, work: Work, starts: Growth | None = None) -> CostFrame:
        """`trips` iterations for each of `starts` fresh starts, which may be fewer than the loop's entries."""
        entries = self.machine.total
        total = max(entries, min(starts or entries, entries) * trips)
        return CostFrame(Step(total, work, self.loop.line, f"loops O({total / entries}) times"), self.loop)

    def _is_paid_for(self) -> bool:
        """Whether each iteration does a step of an enclosing loop's work, which that loop then skips."""
        frames = [frame for frame in self.machine.ledger.frames if frame.loop.children]
        if not frames or frames[-1].step.total == ONE or not any(n is self.loop for n in frames[-1].loop.subtree):
            return False
        outer = frames[-1]
        if any(queue.text in outer.frontier for queue, _ in mutations(self.body, PUSHES)):
            return True
        pointers = {target for target in self.moves if target.kind == "name" and target in self.test.subtree}
        if self._resumes(outer.loop) or self._settles(outer.loop):
            return True
        if outer.loop.kind == "while":
            # A run is scanned, and the outer index jumps to its end.
            return any(
                target in outer.loop[0].subtree and target not in self.moves and (1, pointer) in terms(value)
                for statement in outer.loop[1].children
                if statement.kind in ("assign", "update")
                for target, value in assignments(statement)
                for pointer in pointers
                if all(target in start.subtree for start in self._starts(pointer, outer.loop))
            )
        # A chain of stored fallbacks is shortened for the next search, as in Knuth-Morris-Pratt.
        tables = {(v[0], p) for p in pointers for v in self.moves[p] if v.kind == "index" and p in v[1].subtree}
        if any(t.kind == "index" and (t[0], value) in tables for t, value in assignments(outer.loop)):
            return True
        # A run of consecutive members is walked only from its first.
        return self.test.text == "in" and any(
            test.text in ("in", "not in") and test[1] == self.test[1] and test[0].kind == "binary"
            for branch in outer.loop.find("if")
            for test in branch[0].find("compare")
        )

    def _starts(self, pointer: Node, outer: Node) -> list[Node]:
        """What an enclosing loop sets a pointer to, before this one moves it."""
        return [value for target, value in assignments(outer) if target == pointer and pointer not in value.subtree]

    def _resumes(self, outer: Node) -> bool:
        """Whether the loop starts from how far it got before, which is stored, as in Manacher's algorithm."""
        for pointer in filter(self._is_stepped, self.moves):
            stores = {
                root(t)
                for t, v in assignments(outer)
                if t != root(pointer) and (1, pointer) in terms(v) and t != pointer
            }
            for start in self._starts(pointer, outer):
                reads = {part for call in start.find("call") if callee(call) in ("min", "get") for part in call.subtree}
                if stores & reads:
                    return True
        return False

    def _settles(self, outer: Node) -> bool:
        """Whether it walks to the first node already seen, and all that it passes are then marked as seen."""
        for test in self.test.find("compare"):
            if test.text == "not in" and test[0] in self.moves and not self._starts(test[1], outer):
                trails = {held for held, call in mutations(self.body, PUSHES) if call[-1] == test[0]}
                for loop in outer.find("for"):
                    filled = {root(t) for t, _ in assignments(loop)} | {held for held, _ in mutations(loop, PUSHES)}
                    if loop is not outer and trails & set(loop[1].subtree) and test[1] in filled:
                        return True
        return False

    def _is_poured_back(self, source: Node) -> bool:
        """Whether what this loop moves out of a container, another in its function moves back."""
        filled = {held for held, _ in mutations(self.body, PUSHES)}
        loops = self.machine.stack[-1].function.definition.find("while") if self.machine.stack else []
        return any(
            loop is not self.loop and loop[0] in filled and any(held == source for held, _ in mutations(loop, PUSHES))
            for loop in loops
        )

    def _bound(self, test: Node) -> CostFrame | None:
        if test.kind == "logic":
            known = [frame for part in test.children if (frame := self._bound(part))]
            choose = min if test.text == "and" else max
            frame = choose(known, key=lambda frame: frame.step.total, default=None)
            traversals = [f for f in known if frame and f.frontier and f.step.total == frame.step.total]
            return traversals[0] if traversals else frame
        if test.kind == "unary" and test.text == "not":
            return self._bound(test[0])
        movers = [target for target in self.moves if target in test.subtree]
        if frame := self._container(test):
            return frame
        geometric = [target for target in movers if self._is_geometric(target)]
        stepped = [target for target in movers if target not in geometric and self._is_stepped(target)]
        if stepped and not _always_moves(self.body, geometric):
            return self._stepping(test, stepped)
        if geometric:
            searching = any(t not in value.subtree for t in geometric for value in self.moves[t])
            trips = self._limit(test, geometric).log()
            return self._runs(trips, Work.BINARY_SEARCH if searching else Work.HALVING)
        if chased := [t for t in movers if any(t in value.subtree for value in self.moves[t])]:
            return self._chasing(chased[0])
        if settled := [target for target in movers if target.kind == "index" and not is_literal(target[1])]:
            # Each iteration settles one cell for good, as in cyclic sort.
            return self._runs(N, Work.POINTERS, self.machine.peek(root(settled[0])).born)
        return None

    def _container(self, test: Node) -> CostFrame | None:
        """The bound of a loop that empties, refills or fills a container named in its test."""
        popped = {container for container, _ in mutations(self.loop, POPS)}
        popped |= {node[0][0] for node in self.body.find("delete") if node[0].kind == "index"}
        pushed = {container for container, _ in mutations(self.body, PUSHES)}
        if callee(test) in ("empty", "qsize"):
            popped |= {container for container, _ in mutations(self.body, frozenset({"get"}))}
        for node in test.subtree:
            if node not in popped | pushed | self.moves.keys():
                continue
            held = self.machine.peek(node)
            values = self.moves.get(node, [])
            extended = any(value.kind == "binary" and value[0] == node for value in values)
            replaced = held.kind in (Kind.LIST, Kind.SET) and any(
                value in pushed or len(value.find("for")) > 1 for value in values
            )
            if replaced or (node in popped and (node in pushed or extended)):
                return worklists.traversal(self.machine, self.loop, node)
            if node in popped:
                starts = None if self._is_poured_back(node) else held.born
                return self._runs(self.machine.extent(held), Work.STACK, starts)
            if node in pushed and not values:
                return self._runs(max(N, self._limit(test, [])), self._plain, held.born)
        return None

    def _is_geometric(self, target: Node) -> bool:
        for value in self.moves[target]:
            if any(scales(target, source) for source in sources(value, self.body)):
                return True
            others = [term for _, term in terms(value) if term != target]
            if len(others) < len(terms(value)):
                parts = [part for term in others for part in arithmetic(term) if part in self.moves]
                powers = [e for term in others for source in sources(term, self.body) for e in exponents(source)]
                if any(name in self.moves and name != target for power in powers for name in power.find("name")):
                    return True
                # The step itself doubles, or follows the variable as in Fibonacci's sequence.
                if any(scales(part, v) or v == target for part in parts for v in self.moves[part]):
                    return True
        return False

    def _is_stepped(self, target: Node) -> bool:
        return any((1, target) in terms(value) for value in self.moves[target])

    def _limit(self, test: Node, movers: list[Node]) -> Growth:
        """The magnitude of the range that the moving variables cross."""
        sides = test.children if test.kind == "compare" and not test.text.endswith("in") else (test,)
        size = max(self.machine.peek(side).size for side in sides)
        direct = all(mover in arithmetic(test) for mover in movers) and not test.text.endswith("in")
        divides = any(node.text == "%" for node in test.find("binary"))
        return size if direct and not divides else N

    def _stepping(self, test: Node, stepped: list[Node]) -> CostFrame:
        machine, limit = self.machine, self._limit(test, stepped)
        if limit < N and not _always_moves(self.body, stepped):
            limit = N
        starts = max(map(machine.since, stepped))
        strides = [term for t in stepped for value in self.moves[t] for _, term in terms(value) if term != t]
        if any(target in power.subtree for power in exponents(test) for target in stepped):
            return self._runs(max(limit.log(), LOG), Work.HALVING, starts)
        if limit == ONE and any(target in power.subtree for power in exponents(self.loop) for target in stepped):
            return self._runs(LOG, Work.HALVING, starts)  # a word's bits stand for the log of the input
        if limit >= N and self._goes_back(stepped):
            return self._runs(limit * N, Work.PAIRS, starts)
        accelerates = any(
            all((1, part) in terms(value) for value in self.moves[part]) and _always_moves(self.body, [part])
            for stride in strides
            for part in arithmetic(stride)
            if part in self.moves
        )
        if accelerates or any(worklists.is_squared(target, test) for target in stepped):
            return self._runs(min(limit, N).power(0.5), Work.SQUARE_ROOT, starts)
        outer = [frame.loop for frame in machine.ledger.frames if frame.loop.children]
        if limit >= N and all(s.kind == "name" and any(s in o[0].subtree for o in outer) for s in strides):
            return self._runs(limit / min(machine.total, N) * LOG, Work.SIEVE, starts)
        pointers = starts < machine.total or len(stepped) > 1
        return self._runs(limit, Work.POINTERS if pointers else self._plain, starts)

    def _goes_back(self, stepped: list[Node]) -> bool:
        """Whether one loop does the work of two, by sending a counter back to start again."""
        for pointer in stepped:
            signs = {
                (sign, is_literal(term)) for v in self.moves[pointer] for sign, term in terms(v) if term != pointer
            }
            rewinds = any((-1, term) in terms(v) for v in self.moves[pointer] for term in self._restarted())
            restarts = (
                stepped == [pointer] and pointer in self._restarted() and any(map(is_literal, self.moves[pointer]))
            )
            if restarts or (rewinds and (1, True) in signs):
                return True
        # An inner counter advances on the paths where the outer one waits.
        inner = [counter for counter in self._restarted() if counter not in stepped]
        return not _always_moves(self.body, stepped) and any(_always_moves(self.body, [*stepped, c]) for c in inner)

    def _restarted(self) -> list[Node]:
        """Counters that this loop, and not one inside it, both steps and sets afresh."""
        nested = {target for loop in self.body.find("for", "while") for target, _ in assignments(loop)}
        return [
            target
            for target, values in self.moves.items()
            if target.kind == "name" and target not in nested and self._is_stepped(target)
            if any(target not in value.subtree for value in values)
            if any(target in node[1].subtree for node in self.loop.find("index"))
        ]

    def _chasing(self, pointer: Node) -> CostFrame:
        """`node = node.next`, `x = parent[x]`, or a sequence that is cut down."""
        links = [value[0] for value in self.moves[pointer] if value.kind == "index" and value[1] == pointer]
        if links and links[0] in self.test.subtree:
            function = self.machine.stack[-1].function.definition[1] if self.machine.stack else self.loop
            compressed = any(t.kind == "index" and t[0] == links[0] for t, _ in assignments(function))
            if compressed or self.machine.facts.joins_by_size:
                return self._runs(LOG, Work.UNION_FIND)
        if marked := [t for t in self.moves if t.kind == "index" and t in self.test.subtree]:
            return self._runs(N, Work.TRAVERSAL, self.machine.peek(root(marked[0])).born)
        return self._runs(N, self._plain, self.machine.since(pointer))


def _always_moves(node: Node, targets: list[Node]) -> bool:
    if node.kind == "block":
        return any(_always_moves(statement, targets) for statement in node.children)
    if node.kind == "if":
        return all(_always_moves(branch, targets) for branch in node.children[1:])
    if node.kind in ("assign", "update"):
        return any(target in targets for target, _ in assignments(node))
    return ending(node) not in (None, "continue")
