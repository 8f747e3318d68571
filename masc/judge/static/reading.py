"""The conventions of standard input: which lines are long, and which loop only repeats test cases."""

from collections import Counter

from masc.judge.static.growth import ONE, Growth, N
from masc.judge.static.patterns import PUSHES, assignments, callee, is_literal, mutations, root
from masc.judge.static.syntax import Node
from masc.judge.static.values import Kind, Library, Value

READS = frozenset({"input", "raw_input", "readline", "readlines", "read"})


class Reader:
    def __init__(self, program: Node) -> None:
        self.reads = 0
        self.several_counts = False
        """Whether a header line gave several numbers, which could be a grid's height and width."""
        self._program = program
        nodes = list(program.walk())
        self._has_grid = any(
            node.kind == node[0].kind == "index" and not is_literal(node[1]) and not is_literal(node[0][1])
            for node in nodes
            if node.children
        )
        self._uses: dict[str, Counter[str]] = {}
        for node in nodes:
            for position, child in enumerate(node.children):
                if child.kind == "name":
                    self._uses.setdefault(child.text, Counter())[_use(node, position)] += 1

    def line(self, total: Growth) -> Value:
        self.reads += 1
        return Value(Kind.STRING, N, born=total, raw=True, inner=total >= N)

    def lines(self, total: Growth) -> Value:
        return Value(Kind.LIST, N, self.line(total * N), born=total)

    def opened(self, value: Value, total: Growth) -> Value:
        """The lines of standard input, if that is the value; otherwise the value."""
        stream = isinstance(value, Library) and "stdin" in value.name
        return self.lines(total) if stream else value

    def tokens(self, text: Value, total: Growth) -> Value:
        """A line split into words. One of n lines is a short record, unless the program has a grid."""
        word = Value(Kind.STRING, text.size, born=total * N, inner=True)
        record = text.inner and not (text.raw and (self._has_grid or self.several_counts))
        return Value(Kind.LIST, text.size, word, born=total, raw=text.raw, pooled=record)

    def is_short(self, name: str) -> bool:
        """Whether the line kept under this name has a fixed number of fields."""
        uses = self._uses.get(name, Counter())
        # A list of any length would come after its count, so a first line needs less proof.
        return uses["field"] > 0 and not uses["walk"] and (self.reads == 1 or not uses["whole"])

    def repeats_tests(self, count: Node, body: Node, total: Growth) -> bool:
        """Whether a loop runs independent test cases, whose number is the first line of input."""
        if self.reads != 1 or total > ONE or self.several_counts:
            return False
        counts = {name for name in count.names if name in self._uses and not self._uses[name]["call"]}
        fresh = {name for t, v in assignments(body) if t.kind == "name" and t not in v.subtree for name in t.names}
        if any(self._uses[name]["whole"] > 2 for name in counts - fresh):
            return False
        changed = {root(target) for target, _ in assignments(body)} - {count}
        pushed = {root(container) for container, _ in mutations(body, PUSHES)}
        calls = {callee(call) for call in body.find("call")}
        outputs = {node for node in pushed - changed if node.text not in fresh}
        if any(node.text not in fresh for node in changed) or not all(map(self._is_output, outputs)):
            return False
        functions = {node.text for node in self._program.walk() if node.kind == "def"}
        answers = bool(outputs or calls & {"print", "write", *functions})
        return answers and bool(calls & (READS | functions) or calls - _PLAIN)

    def _is_output(self, container: Node) -> bool:
        """A list that is only filled and printed."""
        printing = [
            node
            for node in self._program.walk()
            if callee(node) in ("print", "write")
            or (node.kind == "for" and node[1] == container and [*map(callee, node[2].children)] == ["print"])
        ]
        shown = [node for node in printing if container in node.subtree and not _computes(node)]
        uses = self._uses.get(container.text, Counter())
        return container.kind == "name" and len(shown) == uses["whole"] + uses["walk"] + uses["field"] > 0


_PLAIN = frozenset({"print", "write", "range", "int", "str", "len", "min", "max", "abs", "sum", "append"})


def _computes(node: Node) -> bool:
    return any(callee(call) not in ("print", "write", "join", "map", "str") for call in node.find("call"))


def _use(parent: Node, position: int) -> str:
    """How a node uses the name that is its child."""
    if parent.kind == "index" and position == 0:
        return "field" if is_literal(parent[1]) and parent[1].kind == "number" else "walk"
    if parent.kind in ("assign", "for") and position == 0:
        return "set"
    if (parent.kind, position) == ("for", 1) or callee(parent) in ("len", "enumerate"):
        return "walk"
    if (parent.kind, position) == ("call", 0):
        return "call"
    if parent.kind == "compare" and parent.text == "==" and parent[1 - position].kind == "list":
        return "field"
    return "set" if parent.kind == "attribute" and parent.text == "append" else "whole"
