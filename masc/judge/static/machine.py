"""The abstract interpreter: its state, and how it runs statements."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from masc.judge.static import assignment, calls, expressions, for_loops, objects, while_loops
from masc.judge.static.consumption import Effects
from masc.judge.static.doubling import doubled_in_loop
from masc.judge.static.facts import Facts
from masc.judge.static.growth import ONE, Growth, N
from masc.judge.static.ledger import CostFrame, CostLedger, Step, Work
from masc.judge.static.patterns import assignments, callee, ending, is_empty, leaves_loop
from masc.judge.static.reading import Reader
from masc.judge.static.replays import PastCall
from masc.judge.static.syntax import Node, Unsure
from masc.judge.static.values import Binding, Function, Instance, Kind, LibraryName, Scope, Value, join

MAX_STEPS = 100_000
_SET_UP_STEPS = 2_000
_LOOKAHEAD = 6


class Machine:
    def __init__(self, program: Node) -> None:
        self.ledger = CostLedger()
        self.scope = Scope()
        self.stack: list[calls.Activation] = []
        self.classes: list[Instance] = []
        self.outputs: list[Value] = []
        """The containers that open comprehensions are filling."""
        nodes = list(program.walk())
        self.reader, self.facts = Reader(nodes), Facts(nodes)
        self._upcoming: tuple[Growth, dict[Node, Node]] = (ONE, {})
        self._widenings = 0
        self.effects: dict[int, Effects] = {}
        """Those of each function that has been asked about."""
        self.replays: dict[Hashable, PastCall] = {}
        self.steps, self.max_steps = 0, MAX_STEPS

    @property
    def total(self) -> Growth:
        return self.ledger.total

    @property
    def upcoming(self) -> dict[Node, Node]:
        """What the next few statements of a loop's body are about to assign."""
        total, assigned = self._upcoming
        return assigned if total == self.total else {}

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > self.max_steps:
            raise Unsure(f"too intricate to follow in {self.max_steps:,} steps")

    def survey(self, node: Node) -> None:
        """Pay for matching patterns in a loop or function, which compares its parts with one another."""
        self.spend(len(node.subtree) ** 2 // 2000)

    def evaluate(self, node: Node) -> Value:
        self.spend(1)
        return expressions.evaluate(self, node)

    def attribute(self, owner: Value, node: Node) -> Value:
        return expressions.attribute(self, owner, node)

    @contextmanager
    def setting_up(self) -> Iterator[None]:
        """Run code for what it defines, at no cost. What cannot be followed in a few steps stays undefined."""
        limit, stack, outputs = self.max_steps, self.stack[:], self.outputs[:]
        self.max_steps = min(limit, self.steps + _SET_UP_STEPS)
        with suppress(Unsure), self.ledger.muted():
            yield
        self.max_steps, self.stack, self.outputs = limit, stack, outputs

    def restart(self) -> None:
        """Count costs from here, keeping what has been defined."""
        self.ledger, self.replays = CostLedger(), {}

    def peek(self, node: Node) -> Value:
        """Evaluate without charging, for an expression that is charged elsewhere."""
        reads = self.reader.reads
        with self.ledger.muted():
            value = self.evaluate(node)
        self.reader.reads = reads
        return value

    def make(self, kind: Kind, size: Growth = ONE, item: Value | None = None) -> Value:
        return Value(kind, size, item, born=self.total)

    def extent(self, value: Value) -> Growth:
        """The cost of one pass over a value. A loop that visits pooled rows pays their mean length."""
        word = value.kind is Kind.OPAQUE and value.inner and self.reader.has_words
        return ONE if (value.pooled or word) and self.total >= N else value.size

    def pass_over(self, value: Value, work: Work) -> Work:
        """The name for a pass over a value. One pass over each row of a matrix repeats nothing."""
        return Work.GRID if value.inner and value.born == ONE and self.total == N else work

    def is_being_read(self, value: Value) -> bool:
        """Whether a value is input that is still being parsed, which costs nothing by itself."""
        return value.raw and value.born >= self.total

    def grow(self, container: Value, added: Growth = ONE) -> None:
        """Each run of the current line adds `added` elements."""
        size = self.total / container.born * added
        if container.inner and container.kind is not Kind.OPAQUE and self.total >= N and size < N:
            container.pooled = container.pooled or container.size < N
            size = N
        elif size >= N:
            container.pooled = False
        if container.kind in (Kind.SET, Kind.DICT):
            member = container.member()
            if member.letter:
                size = ONE
            elif member.kind in (Kind.NUMBER, Kind.OPAQUE):
                size = min(size, max(member.size, N))
        container.size, container.raw = max(container.size, size), False

    def extend_copy(self, value: Value, site: Node) -> None:
        """A sequence that descends from one extended at this same site gets longer every time."""
        ancestor, value.extended_at = value.copy_of, site
        while ancestor and ancestor.extended_at is not site:
            self.spend(1)
            ancestor = ancestor.copy_of
        if ancestor and value.size < min(self.total, N):
            value.size = min(self.total, N)
            self._widenings += 1

    def since(self, target: Node) -> Growth:
        """How many times a variable is set afresh."""
        if target.kind == "attribute" and isinstance(owner := self.peek(target[0]), Instance):
            return min(owner.resets.get(target.text, ONE), self.total)
        if target.kind in ("attribute", "index"):
            return self.since(target[0])
        binding = self.scope.lookup(target.text)
        return min(binding.since, self.total) if binding else self.total

    def define(self, name: str, value: Value) -> None:
        self.scope.bind(name, Binding(value, self.total))

    @contextmanager
    def inside(self, scope: Scope) -> Iterator[None]:
        outer, self.scope = self.scope, scope
        try:
            yield
        finally:
            self.scope = outer

    def execute(self, node: Node) -> None:
        self.spend(len(self.ledger.frames) // 2 + len(self.scope.bindings) // 100)
        if node.kind in ("for", "while"):
            self.survey(node)
        match node.kind:
            case "block":
                self._block(node.children)
            case "if":
                self._branch(node)
            case "for":
                for_loops.run(self, node)
            case "while":
                while_loops.run(self, node)
            case "update":
                assignment.update(self, node)
            case "delete":
                assignment.delete(self, node[0])
            case "emit":
                expressions.emit(self, self.outputs[-1], node[0])
            case "return" if self.stack:
                self.stack[-1].result = join(self.stack[-1].result, self.evaluate(node[0]))
            case "def" if node.text:
                self.define(node.text, Function(Kind.CALLABLE, born=self.total, definition=node, scope=self.scope))
            case "class":
                objects.define_class(self, node)
            case "import":
                self.define(node.text, LibraryName(Kind.CALLABLE, name=node[0].text))
            case "global":
                self.scope.outer_names.add(node.text)
            case _:
                self.evaluate(node)

    def repeat(self, *body: Node) -> None:
        """Run a loop's body two or three times, so that it sees what earlier iterations have built up."""
        for target, value in _plain_assignments(body[-1].children):
            binding = self.scope.bindings.get(target.text)
            if binding and is_empty(value) and binding.value.size == ONE:
                # Emptied every time round, so the first one is filled no more than its successors.
                self.define(target.text, replace(binding.value, born=self.total))
        doubled = [node for node in doubled_in_loop(body[-1]) if self.peek(node).kind is Kind.LIST]
        widenings = self._widenings
        for turn in range(3):
            if turn == 2 and widenings == self._widenings:
                break
            before = dict(self.scope.bindings)
            for node in body:
                self.execute(node)
            self.scope.merge(before)
        frame = self.ledger.frames[-1]
        for node in () if frame.frontier else doubled:
            trips = self.total / (self.ledger.frames[-2].step.total if self.ledger.frames[1:] else ONE)
            if frame.loop.kind == "for" and self.peek(frame.loop[1]).pooled:
                trips = N  # a mean length bounds a sum, but not a power
            self.peek(node).size = trips.exp()
            self.ledger.charge(trips.exp() / trips, Work.ENUMERATION, node.line, "a list doubles each time round")

    def repeats_tests(self, loop: Node) -> bool:
        """Whether a loop only runs independent test cases, so that the cost of one is what matters."""
        reader, body = self.reader, loop.children[-1]
        if reader.reads != 1 or self.total > ONE or reader.several_counts:
            return False
        self.spend(reader.size // 4)
        cursors = {
            name
            for node in (body.find("index", "slice") if reader.read_everything else ())
            if node[0].kind == "name" and self.peek(node[0]).raw
            for name in node[1].find("name")
            if any(target == name and name in value.subtree for target, value in assignments(body))
        }
        cursors |= {call[-1] for call in body.find("call") if callee(call) == "next" and self.peek(call[-1]).raw}
        outputs = reader.outputs_of(loop, cursors)
        if outputs is None:
            return False
        prints = reader.prints
        with self.ledger.muted(), self.inside(Scope(self.scope)):
            self.execute(body)
        reads, reader.reads, reader.several_counts = reader.reads, 1, False
        repeats = bool(reads > 1 or cursors) and bool(outputs or reader.prints > prints)
        reader.case_start = int(repeats)
        reader.answers = outputs if repeats else set()
        return repeats

    def _block(self, statements: tuple[Node, ...]) -> None:
        outer = self._upcoming
        for position, statement in enumerate(statements):
            ahead = statements[position : position + _LOOKAHEAD] if self.total >= N else ()
            self._upcoming = (self.total, dict(_plain_assignments(ahead)))
            self.execute(statement)
            if ending(statement):
                break
        self._upcoming = outer

    def _branch(self, node: Node) -> None:
        test, then, otherwise = node.children
        self.evaluate(test)
        fixed = self.facts.switches.get(test.text) if test.kind == "name" else test
        if fixed and fixed.kind == "number":
            self.execute(otherwise if fixed.text == "0" else then)
            return
        before, outcomes = self.scope.bindings, []
        for branch in (then, otherwise):
            self.scope.bindings = dict(before)
            self._run_branch(branch)
            if ending(branch) not in ("return", "exit"):
                outcomes.append(self.scope.bindings)
        self.scope.bindings = outcomes[0] if outcomes else before
        for outcome in outcomes[1:]:
            self.scope.merge(outcome)

    def _run_branch(self, branch: Node) -> None:
        """A branch that leaves its loop runs once for each time the loop starts, not each time round."""
        frames, way = self.ledger.frames, leaves_loop(branch)
        if not (frames and way):
            self.execute(branch)
            return
        depth = {"break": len(frames) - 1, "return": self.stack[-1].depth if self.stack else 0, "exit": 0}[way]
        if way == "exit" and branch.find("raise"):
            depth = len(frames)  # the exception may be caught
        step = frames[depth - 1].step if depth else Step(ONE, Work.LOOP, branch.line, "")
        with self.ledger.within(CostFrame(replace(step, total=min(step.total, self.total))), free=True):
            self.execute(branch)


def _plain_assignments(statements: tuple[Node, ...]) -> Iterator[tuple[Node, Node]]:
    for statement in statements:
        if statement.kind == "assign":
            yield from (pair for pair in assignments(statement) if pair[0].kind == "name")
        elif callee(statement) == "clear" and statement[0].kind == "attribute":
            yield statement[0][0], Node("list")
