"""How a program uses each name, which shows whether a line of input is a list, a record or a number."""

from collections import Counter, defaultdict

from masc.judge.static.patterns import callee, is_literal, root, terms
from masc.judge.static.syntax import Node


def count_uses(nodes: list[Node]) -> defaultdict[str, Counter[str]]:
    """For each name, how often it is used in each of the ways that `_use` tells apart."""
    uses: defaultdict[str, Counter[str]] = defaultdict(Counter)
    parameters = {node.text: node[0].children for node in nodes if node.kind == "def" and node.text}
    parsing = {id(part) for node in nodes if _parses_in_place(node) for part in node.subtree}
    handed: list[tuple[str, str]] = []
    for node in (node for node in nodes if id(node) not in parsing):
        receiving = parameters.get(callee(node), ()) if node.kind == "call" and node[0].kind == "name" else ()
        for position, child in enumerate(node.children):
            if child.kind == "name" and 0 < position <= len(receiving):
                handed.append((child.text, receiving[position - 1].text))
            elif child.kind == "name":
                uses[child.text][_use(node, position)] += 1
        if callee(node) == "int" and len(node.children) == 2:
            for _, term in terms(node[1]):
                if term.kind == "slice":
                    uses[root(term).text]["number"] += 1
        elif node.kind == "for" and _unpacks_orderings(node):
            uses[node[1][1].text]["unpack"] += 1
    # An argument is used as its parameter is. One that is handed on again is not followed.
    own, passed_on = {name: Counter(found) for name, found in uses.items()}, {name for name, _ in handed}
    for name, parameter in handed:
        uses[name] += Counter(whole=1) if parameter in passed_on else own.get(parameter, Counter())
    return uses


def _parses_in_place(node: Node) -> bool:
    """`for i in range(len(a)): a[i] = int(a[i])`."""
    lines = node[2].children if node.kind == "for" else ()
    return bool(lines) and all(
        line.kind == "assign" and line[0].kind == "index" and callee(line[1]) == "int" and line[1][-1] == line[0]
        for line in lines
    )


def _unpacks_orderings(loop: Node) -> bool:
    """`for a, b, c in permutations(line)`."""
    return loop[0].kind == "tuple" and callee(loop[1]) == "permutations" and len(loop[1].children) == 2


def _use(parent: Node, position: int) -> str:
    """How a node uses the name that is its child."""
    match parent.kind, position:
        case "index", 0 if is_literal(parent[1]):
            return "last" if parent[1].kind == "unary" else "first" if parent[1].text == "0" else "field"
        case "index", 0:
            return "index"
        case ("assign" | "for" | "update", 0):
            return "set"
        case "attribute", 0 if parent.text == "append":
            return "set"
        case "assign", 1 if parent[0].kind in ("tuple", "list") and not parent[0].find("star"):
            return "unpack"
        case "for", 1:
            return "walk"
        case "slice", 0 if parent.names - {parent[0].text, "len"}:
            return "window"
        case "slice", 0:
            rest = parent[1].kind == "number" and parent[2].kind == parent[3].kind == "empty"
            return "measure" if rest else "slice"
        case "compare", _ if parent.text == "==" and parent[1 - position].kind == "list":
            return "field"
    return {"len": "measure", "enumerate": "measure", "int": "number"}.get(callee(parent), "whole")
