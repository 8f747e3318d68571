"""Lists that get two or more entries for each one they had, as when subsets are built up."""

from masc.judge.static.patterns import (
    POPS,
    PUSHES,
    assignments,
    callee,
    leaves_loop,
    most_on_a_path,
    mutations,
    sources,
)
from masc.judge.static.syntax import Node


def doubled_in_loop(body: Node) -> list[Node]:
    """The names of the lists that each run of `body` doubles."""
    found = [
        target
        for target, value in assignments(body)
        if target.kind == "name" and _entries_each(value, target, body) > 1
    ]
    for container, call in mutations(body, frozenset({"append", "extend"})):
        appended = any(
            call in loop[2].children and not leaves_loop(loop[2]) and _gain(loop[2], container) > 0
            for loop in body.find("for")
            if _goes_through(loop, container, body)
        )
        if appended or (callee(call) == "extend" and _entries_each(call[-1], container, body)):
            found.append(container)
    restarted = {t for t, value in assignments(body) if value.kind == "list" and t not in value.subtree}
    return [node for node in found if node.kind == "name" and node not in restarted]


def doubles_result(body: Node, site: Node) -> bool:
    """Whether a function returns two or more entries for each one that its recursive call gave."""
    for result in (site, *(target for target, value in assignments(body) if value is site)):
        if any(_entries_each(node[0], result, body) > 1 for node in body.find("return")):
            return True
        loops = [loop for loop in body.find("for") if loop[1] == result]
        if any(most_on_a_path(loop[2], loop.find("yield")) > 1 for loop in loops):
            return True
    return False


def _original(node: Node) -> Node:
    """`a` in a copy or view of all its entries, such as `a[:]`, `a.copy()` or `list(a)`."""
    if node.kind == "slice" and all(bound.kind == "empty" for bound in node.children[1:]):
        return _original(node[0])
    if callee(node) in ("list", "tuple", "map", "sorted", "reversed", "enumerate", "copy", "deepcopy"):
        if node.children[1:]:
            return _original(node[-1] if callee(node) == "map" else node[1])
        return node[0][0] if node[0].kind == "attribute" else node
    return node


def _goes_through(loop: Node, source: Node, body: Node) -> bool:
    """Whether a loop runs once for each entry of `source`, by value or by position."""
    if callee(loop[1]) != "range":
        return _original(loop[1]) == source
    stop = loop[1][-1]
    length = Node("call", "", (Node("name", "len"), source))
    return length in (sources(stop, body) if stop.kind == "name" else [stop])


def _gain(body: Node, container: Node) -> int:
    """The most entries by which one run of `body` lengthens a container."""
    pushes = [call for into, call in mutations(body, PUSHES) if into == container]
    pushes += [n for n in body.find("update") if n[0] == container and n[1].kind == "list"]
    several = any(n[-1].kind in ("list", "tuple") and n[-1].children[1:] for n in pushes if callee(n) in ("", "extend"))
    pops = [call for held, call in mutations(body, POPS) if held == container]
    return most_on_a_path(body, pushes) + several - most_on_a_path(body, pops)


def _entries_each(value: Node, source: Node, body: Node) -> int:
    """How many entries `value` has for each entry of `source`; 2 stands for several."""
    if value == source:
        return 1
    if value.kind == "binary" and value.text == "+":
        parts = [_entries_each(part, source, body) for part in value.children]
        # `x + x` could be a number, but a sum with a loop over `x` is a list.
        return sum(parts) if value[0] != value[1] else 0
    if value.kind == "comprehension" and value.text == "list":
        loops = value.find("for")
        chain = [loop for loop in loops if not any(loop in node.subtree for node in value.find("emit"))]
        return len(chain) if any(loop[1] == source for loop in chain) else 0
    if (original := _original(value)) is not value:
        return _entries_each(original, source, body)
    if value.kind != "name":
        return 0
    count = 0
    for loop in body.find("for"):
        if _goes_through(loop, source, body):
            count += _gain(loop[2], value)
    made = [v for target, v in assignments(body) if target == value and v.kind == "comprehension"]
    return count + max((_entries_each(v, source, body) for v in made), default=0)
