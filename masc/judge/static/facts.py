"""Facts about a whole program that are read from its syntax once."""

from collections import defaultdict
from collections.abc import Iterator

from masc.judge.static.patterns import POPS, PUSHES, assignments, callee, mutations
from masc.judge.static.syntax import Node


class Facts:
    def __init__(self, nodes: list[Node]) -> None:
        self.lookups = {node.children for node in nodes if node.kind == "index"}
        """Every (container, key) that is indexed."""
        self.switches = _switches(nodes)
        """Names such as DEBUG that are set only once, and what they are set to."""
        self.balanced = {id(push) for node in nodes if node.kind == "block" for push in _balanced_pushes(node)}
        self.balanced |= {id(push) for node in nodes if node.kind == "block" for push in _capped_pushes(node)}
        """Pushes that never lengthen their container past a constant, as in a rolling window."""
        self.raised = {node[0] for node in nodes if node.kind == "update" and node.text == "+"}
        """Every place that `+=` adds to."""
        self.joins_by_size = _joins_by_size(nodes)
        """Whether two entries of a table are compared and one added to, as in union by rank or size."""


def _switches(nodes: list[Node]) -> dict[str, Node]:
    values: dict[str, list[Node]] = defaultdict(list)
    for node in nodes:
        if node.kind in ("assign", "update"):
            for target, value in assignments(node):
                for name in target.names:
                    values[name].append(value)
        elif node.kind in ("for", "parameter"):
            for name in node[0].names if node.kind == "for" else [node.text]:
                values[name].append(node)
    return {name: found[0] for name, found in values.items() if len(found) == 1}


def _balanced_pushes(block: Node) -> list[Node]:
    simple = [node for node in block.children if node.kind in ("call", "assign", "update")]
    popped = [
        container
        for node in simple
        for container, call in mutations(node, POPS)
        if call.children[1:] or callee(call) != "pop"
    ]
    pushes = [node for node in simple if callee(node) == "append" and node[0].kind == "attribute"]
    pushed = [push[0][0] for push in pushes] if popped else []
    return [push for push in pushes if popped.count(push[0][0]) >= pushed.count(push[0][0]) > 0]


def _capped_pushes(block: Node) -> Iterator[Node]:
    """`if len(top) < 3: top.append(x)`, or a push followed by `if len(top) > 3: top.pop(0)` or `top.clear()`."""
    for branch in (node for node in block.children if node.kind == "if"):
        test, then, _ = branch.children
        if test.kind != "compare" or callee(test[0]) != "len" or test[1].kind != "number":
            continue
        held = test[0][-1]
        if test.text in ("<", "<="):
            yield from (call for container, call in mutations(then, PUSHES) if container == held)
        elif test.text in ("==", ">=", ">") and any(c == held for c, _ in mutations(then, frozenset({"clear"}))):
            if not block.find("for", "while"):
                yield from (call for container, call in mutations(block, PUSHES) if container == held)
        elif (
            test.text in (">", ">=")
            and test[1].text not in ("0", "1")
            and any(c == held for c, _ in mutations(then, POPS))
        ):
            yield from (call for c, call in mutations(block, PUSHES) if c == held and call in block.children)


def _joins_by_size(nodes: list[Node]) -> bool:
    compared = {
        node[0][0]
        for node in nodes
        if node.kind == "compare" and node[0].kind == node[1].kind == "index" and node[0][0] == node[1][0]
    }
    return any(node.kind == "update" and node[0].kind == "index" and node[0][0] in compared for node in nodes)
