"""What a program shows about its input: which lines and rows are long, and which loop only repeats tests."""

from masc.judge.static.growth import Growth, N
from masc.judge.static.patterns import PUSHES, assignments, callee, is_literal, mutations, root, terms
from masc.judge.static.syntax import Node
from masc.judge.static.uses import count_uses
from masc.judge.static.values import Kind, LibraryName, Value

_TEXT_FUNCTIONS = frozenset(
    {"join", "split", "startswith", "endswith", "lower", "upper", "ord", "isalpha", "isdigit", "isupper"}
)
_MAX_OUTPUTS = 4  # each takes a pass over the whole program to check
_SWEEPS = ("walk", "whole", "slice", "last")
_PRINTING = ("print", "write", "join", "map", "str", "format")


class Reader:
    def __init__(self, nodes: list[Node]) -> None:
        self.reads = self.prints = 0
        self.case_start = 0
        """How many reads come before a test case's first line."""
        self.read_everything = False
        self.answers: set[Node] = set()
        """Where the loop over test cases collects what it will print."""
        self._short: set[int] = set()
        self._records: set[int] = set()
        self._header_end = -1
        """How many reads there are up to the last of the opening lines that are short."""
        self.several_counts = False
        """Whether a header line gave several numbers, which could be a grid's height and width."""
        self.has_grid = any(map(_shows_grid, nodes))
        self.has_words = not self.has_grid and any(callee(node) in _TEXT_FUNCTIONS for node in nodes)
        """Whether rows of unknown type are taken for words, rather than for the rows of a matrix."""
        self.size, self._nodes = len(nodes), nodes
        self._uses = count_uses(nodes)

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
        return self.lines(total) if isinstance(value, LibraryName) and "stdin" in value.name else value

    def tokens(self, text: Value, total: Growth) -> Value:
        whole_lines = self.read_everything and text.raw and not text.inner
        word = Value(Kind.STRING, text.size, born=total * N, inner=True, pooled=not (whole_lines and self.has_grid))
        return Value(Kind.LIST, text.size, word, born=total, raw=text.raw, pooled=text.pooled)

    def is_short(self, target: Node, reads_before: int) -> bool:
        """Whether the line that is stored in `target` has a fixed number of fields."""
        if target.kind != "name":
            return target.kind == "tuple" and not target.find("star")
        uses = self._uses[target.text]
        if self.read_everything or ((uses["measure"] or uses["window"]) and not uses["unpack"]):
            return False
        fields = uses["first"] + uses["field"]
        only_indexed = bool(fields or uses["index"]) and not any(uses[way] for way in _SWEEPS)
        # A list of any length would come after its count, so the opening lines need less proof. Their
        # ends prove nothing, as those may be the least and the greatest.
        inside = uses["field"] + uses["index"] > 0 and (fields > 2 * uses["walk"] or not uses["walk"])
        if uses["unpack"] or (reads_before == self.case_start and inside):
            self._records.add(id(target))
        if self.is_record(target) or (only_indexed and reads_before in (self.case_start, self._header_end)):
            self._short.add(id(target))
            self._header_end = reads_before + 1
        return id(target) in self._short or (only_indexed and not uses["index"])

    def is_numeral(self, target: Node) -> bool:
        """Whether the text in `target` is converted to one number, and never read character by character."""
        uses = self._uses[target.text]
        return uses["number"] > 0 and not (uses["walk"] or uses["index"] or uses["window"] or uses["whole"])

    def is_record(self, target: Node) -> bool:
        """Whether a line was found to be short on grounds that hold even if it is then sorted."""
        return id(target) in self._records

    def outputs_of(self, loop: Node, cursors: set[Node]) -> set[Node] | None:
        """The lists and strings in which a loop collects answers, or None if its iterations share anything else."""
        *head, body = loop.children
        writes = list(assignments(body))
        fresh = {name for t, value in writes if t.kind != "index" and t not in value.subtree for name in t.names}
        fresh |= {name for inner in body.find("for") for name in inner[0].names}
        changed = {root(target) for target, _ in writes}
        counters = {node for node in changed if node.kind == "name" and node in head[0].subtree}
        texts = {t for t, value in writes if (1, t) in terms(value) and value.find("string") and t.names - fresh}
        if any(node.names - fresh for node in changed - counters - cursors - texts):
            return None
        count = head[-1]
        helpers = {name for node in count.find("call", "index") for name in node[0].names}
        if count.names & body.names - fresh - helpers - {node.text for node in counters | cursors}:
            return None
        outputs = texts | {root(held) for held, _ in mutations(body, PUSHES) if root(held).names - fresh}
        few = len(outputs) <= _MAX_OUTPUTS
        return outputs if few and all(self._is_output(output, loop) for output in outputs) else None

    def prints_answers(self, loop: Node) -> bool:
        """Whether a loop only prints each test case's answer, and so counts once as they do."""
        return any(answer in loop.subtree for answer in self.answers) and _only_prints(loop)

    def _is_output(self, container: Node, loop: Node) -> bool:
        """A list or string that is only filled and printed."""
        namesakes = {
            id(part)
            for node in self._nodes
            if node.kind == "def" and _is_local(container, node) and not any(part is loop for part in node.walk())
            for part in node.walk()
        }
        nodes = [node for node in self._nodes if id(node) not in namesakes]
        shown = {id(part) for node in nodes if _only_prints(node) for part in node.subtree if part == container}
        uses = count_uses(nodes)[container.text]
        return container.kind == "name" and len(shown) >= max(uses.total() - uses["set"], 1)


def _is_local(name: Node, function: Node) -> bool:
    shared = any(node.text == name.text for node in function.find("global"))
    return not shared and any(target == name for target, _ in assignments(function))


def _only_prints(node: Node) -> bool:
    """A call that prints whole values, or a loop that prints entries from first to last."""
    if node.kind == "for":
        in_order = all(callee(c) in ("range", "len", "enumerate") and not c.children[2:] for c in node[1].find("call"))
        if not (in_order and node[2].find("call")):
            return False
        node = node[2]
    elif callee(node) not in ("print", "write") or node.find("index"):
        return False
    return not node.find("compare", "assign", "update") and all(callee(c) in _PRINTING for c in node.find("call"))


def _shows_grid(node: Node) -> bool:
    """`a[i][j]`, `len(a[0])` or `zip(*a)`."""
    if node.kind == "index":
        return node[0].kind == "index" and not is_literal(node[1]) and not is_literal(node[0][1])
    if len(node.children) == 2 and callee(node) == "len":
        return node[1].kind == "index" and node[1][1].text == "0"
    return len(node.children) == 2 and callee(node) == "zip" and node[1].kind == "star"
