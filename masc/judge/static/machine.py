"""The abstract interpreter: its state, and how it runs statements."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from masc.judge.static import assignment, calls, expressions, for_loops, while_loops
from masc.judge.static.growth import ONE, Growth, N
from masc.judge.static.ledger import Frame, Ledger, Step, Work
from masc.judge.static.patterns import assignments, ending, leaves_loop
from masc.judge.static.reading import Reader
from masc.judge.static.syntax import Node, Unsure
from masc.judge.static.values import Binding, Function, Instance, Kind, Library, Scope, Value, join

MAX_STEPS = 100_000


class Machine:
    def __init__(self, program: Node) -> None:
        self.ledger = Ledger()
        self.scope = Scope()
        self.reader = Reader(program)
        self.stack: list[calls.Activation] = []
        self.classes: list[Instance] = []
        self.outputs: list[Value] = []
        """The containers that open comprehensions are filling."""
        self.nodes = list(program.walk())
        self.lookups = {node.children for node in self.nodes if node.kind == "index"}
        self._switches = _switches(self.nodes)
        self._steps = 0

    @property
    def total(self) -> Growth:
        return self.ledger.total

    def evaluate(self, node: Node) -> Value:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise Unsure(f"too intricate to follow in {MAX_STEPS:,} steps")
        return expressions.evaluate(self, node)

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
        return ONE if value.pooled and self.total >= N else value.size

    def grow(self, container: Value, added: Growth = ONE) -> None:
        """Each run of the current line adds `added` elements."""
        size = self.total / container.born * added
        if container.inner and container.kind is not Kind.OPAQUE and self.total >= N and size < N:
            container.pooled = container.pooled or container.size < N
            size = N
        elif size >= N:
            container.pooled = False
        if container.kind in (Kind.SET, Kind.DICT) and container.member().letter:
            size = ONE
        container.size, container.raw = max(container.size, size), False

    def since(self, target: Node) -> Growth:
        """How many times a variable is set afresh."""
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
        match node.kind:
            case "block":
                for statement in node.children:
                    self.execute(statement)
                    if ending(statement):
                        break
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
                calls.define_class(self, node)
            case "import":
                self.define(node.text, Library(Kind.CALLABLE, name=node[0].text))
            case "global":
                self.scope.outer_names.add(node.text)
            case _:
                self.evaluate(node)

    def repeat(self, *body: Node) -> None:
        """Run a loop's body twice: the second pass sees what earlier iterations have built up."""
        for _ in range(2):
            before = dict(self.scope.bindings)
            for node in body:
                self.execute(node)
            self.scope.merge(before)

    def _branch(self, node: Node) -> None:
        test, then, otherwise = node.children
        self.evaluate(test)
        fixed = self._switches.get(test.text) if test.kind == "name" else test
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
        with self.ledger.within(Frame(replace(step, total=min(step.total, self.total))), free=True):
            self.execute(branch)


def _switches(nodes: list[Node]) -> dict[str, Node]:
    """Names such as DEBUG that are set once in the whole program, and what they are set to."""
    values: dict[str, list[Node]] = {}
    for node in nodes:
        if node.kind in ("assign", "update"):
            for target, value in assignments(node):
                for name in target.names:
                    values.setdefault(name, []).append(value)
        elif node.kind in ("for", "parameter"):
            for name in node[0].names if node.kind == "for" else [node.text]:
                values.setdefault(name, []).append(node)
    return {name: found[0] for name, found in values.items() if len(found) == 1}
