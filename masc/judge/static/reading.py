"""What a program shows about its input: which lines and rows are long, and which loop only repeats tests."""

from collections import Counter

from masc.judge.static.growth import Growth, N
from masc.judge.static.patterns import PUSHES, assignments, callee, is_literal, mutations, root
from masc.judge.static.syntax import Node
from masc.judge.static.values import Kind, Library, Value

_TEXT_FUNCTIONS = frozenset(
    {"join", "split", "startswith", "endswith", "lower", "upper", "ord", "isalpha", "isdigit", "isupper"}
)
_PRINTING = ("print", "write", "join", "map", "str")


class Reader:
    def __init__(self, nodes: list[Node]) -> None:
        self.reads = self.prints = 0
        self.case_start = 0
        """How many reads come before a test case's first line."""
        self.read_everything = False
        self._short: set[int] = set()
        self.several_counts = False
        """Whether a header line gave several numbers, which could be a grid's height and width."""
        self.has_grid = any(map(_shows_grid, nodes))
        self.has_words = not self.has_grid and any(callee(node) in _TEXT_FUNCTIONS for node in nodes)
        """Whether rows of unknown type are taken for words, rather than for the rows of a matrix."""
        self.size, self._nodes = len(nodes), nodes
        self._uses: dict[str, Counter[str]] = {}
        for node in nodes:
            for position, child in enumerate(node.children):
                if child.kind == "name":
                    self._uses.setdefault(child.text, Counter())[_use(node, position)] += 1

    def line(self, total: Growth) -> Value:
        """One of n lines is a short record, unless the program has a grid."""
        self.reads += 1
        short = total >= N and not (self.has_grid or self.several_counts)
        return Value(Kind.STRING, N, born=total, raw=True, inner=total >= N, pooled=short)

    def lines(self, total: Growth) -> Value:
        self.read_everything = True
        return Value(Kind.LIST, N, self.line(total * N), born=total, raw=True)

    def opened(self, value: Value, total: Growth) -> Value:
        """The lines of standard input, if that is the value; otherwise the value."""
        return self.lines(total) if isinstance(value, Library) and "stdin" in value.name else value

    def tokens(self, text: Value, total: Growth) -> Value:
        whole_lines = self.read_everything and text.raw and not text.inner
        word = Value(Kind.STRING, text.size, born=total * N, inner=True, pooled=not (whole_lines and self.has_grid))
        return Value(Kind.LIST, text.size, word, born=total, raw=text.raw, pooled=text.pooled)

    def is_short(self, target: Node, reads_before: int) -> bool:
        """Whether the line that is stored in `target` has a fixed number of fields."""
        if target.kind != "name":
            return target.kind == "tuple" and not target.find("star")
        uses = self._uses.get(target.text, Counter())
        if uses["measure"] or self.read_everything:
            return False
        # A list of any length would come after its count, so a first line needs less proof.
        indexed = uses["field"] > 2 * uses["walk"] or (uses["index"] > 0 and not uses["walk"])
        if reads_before == self.case_start and indexed:
            self._short.add(id(target))
        only_fields = uses["field"] > 0 and not (uses["walk"] or uses["index"] or uses["whole"])
        return only_fields or id(target) in self._short

    def opens_case(self, target: Node) -> bool:
        return id(target) in self._short

    def outputs_of(self, loop: Node, cursors: set[Node]) -> set[Node] | None:
        """The lists in which a loop collects answers, or None if its iterations share anything else."""
        *head, body = loop.children
        writes = list(assignments(body))
        fresh = {name for t, value in writes if t.kind != "index" and t not in value.subtree for name in t.names}
        fresh |= {name for inner in body.find("for") for name in inner[0].names}
        changed = {root(target) for target, _ in writes}
        counters = {node for node in changed if node.kind == "name" and node in head[0].subtree}
        if any(node.names - fresh for node in changed - counters - cursors):
            return None
        count = head[-1]
        helpers = {name for node in count.find("call", "index") for name in node[0].names}
        if count.names & body.names - fresh - helpers - {node.text for node in counters | cursors}:
            return None
        outputs = {root(held) for held, _ in mutations(body, PUSHES) if root(held).names - fresh}
        return outputs if all(map(self._is_output, outputs)) else None

    def _is_output(self, container: Node) -> bool:
        """A list that is only filled and printed."""
        printing = [node for node in self._nodes if callee(node) in ("print", "write")]
        printing += [node for node in self._nodes if node.kind == "for" and node[1] == container]
        shown = [
            node
            for node in printing
            if container in node.subtree and not node.find("compare", "assign", "update")
            if all(callee(call) in _PRINTING for call in node.find("call"))
        ]
        uses = self._uses.get(container.text, Counter())
        return container.kind == "name" and len(shown) == uses.total() - uses["set"] > 0


def _shows_grid(node: Node) -> bool:
    """`a[i][j]`, `len(a[0])` or `zip(*a)`."""
    if node.kind == "index":
        return node[0].kind == "index" and not is_literal(node[1]) and not is_literal(node[0][1])
    if len(node.children) == 2 and callee(node) == "len":
        return node[1].kind == "index" and node[1][1].text == "0"
    return len(node.children) == 2 and callee(node) == "zip" and node[1].kind == "star"


def _use(parent: Node, position: int) -> str:
    """How a node uses the name that is its child."""
    match parent.kind, position:
        case "index", 0:
            return "field" if parent[1].kind == "number" else "index"
        case ("assign" | "for", 0):
            return "set"
        case "attribute", 0 if parent.text == "append":
            return "set"
        case "for", 1:
            return "walk"
        case "slice", 0 if parent[2].kind != "number":
            return "measure"
        case "compare", _ if parent.text == "==" and parent[1 - position].kind == "list":
            return "field"
    return "measure" if callee(parent) in ("len", "enumerate") else "whole"
