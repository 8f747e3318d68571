"""The shape of a recursive function's calls: how many there are, and how their arguments change."""

from collections.abc import Iterable
from dataclasses import dataclass

from masc.judge.static.patterns import (
    POPS,
    PUSHES,
    assignments,
    callee,
    is_literal,
    most_on_a_path,
    mutations,
    scales,
    sources,
    terms,
)
from masc.judge.static.syntax import Node
from masc.judge.static.values import Function, Kind, Value

_STEPS = ("range", "enumerate", "replace", "removeprefix", "removesuffix", "difference", "union", "copy")


@dataclass(frozen=True)
class RecursiveCall:
    site: Node
    """The call in the function's own body that leads back to it."""
    call: Node
    arguments: dict[str, Value]


class CallTree:
    def __init__(self, function: Function, found: list[RecursiveCall]) -> None:
        self.body = function.definition[1]
        self.parameters = list(found[0].arguments)[bool(function.receiver) :]
        distinct = list({(id(one.site), id(one.call)): one for one in found}.values())
        self.sites = [one.site for one in distinct]
        self._calls = [one.call for one in distinct]
        self.passed = [self._changed(one.call) for one in distinct]
        """For each call, the parameters that it changes and the expressions that it passes to them."""
        self.changes: dict[str, list[Node]] = {}
        for changed in self.passed:
            for name, argument in changed.items():
                self.changes.setdefault(name, []).append(argument)
        self.dropped = {name for one in found for name, value in one.arguments.items() if value.kind is Kind.NOTHING}
        """Parameters that some call leaves at None, such as a memo that is not handed on."""
        mapped = any(callee(site) == "map" for site in self.sites)
        self.branches = max(most_on_a_path(self.body, self.sites), 2 * mapped)
        self.line = self.sites[0].line

    def _changed(self, call: Node) -> dict[str, Node]:
        given = dict(zip(self.parameters, (a for a in call.children[1:] if a.kind != "keyword"), strict=False))
        given |= {a.text: a[0] for a in call.children[1:] if a.kind == "keyword" and a.text in self.parameters}
        rebound = {target for target, _ in assignments(self.body)}
        return {name: a for name, a in given.items() if a != Node("name", name) or a in rebound}

    def loops_around(self, site: Node) -> list[Node]:
        return [loop for loop in self.body.find("for", "while") if any(node is site for node in loop.subtree)]

    def is_flag(self, name: str) -> bool:
        """Whether a parameter takes only a few values."""
        return name in self.changes and all(
            (is_literal(passed) and passed.kind in ("number", "string", "unary", "empty"))
            or passed.kind in ("compare", "logic")
            or (passed.kind, passed.text) == ("unary", "not")
            or (passed.kind == "binary" and passed.text in ("^", "%", "&") and passed[1].text in ("1", "2", "3"))
            or (passed.kind == "binary" and passed.text == "-" and passed[0].text == "1")
            for passed in self.changes[name]
        )

    def halves(self) -> bool:
        """Whether the calls work on a fraction of their caller's range."""
        halving = [any(self._is_fraction(*pair) for pair in changed.items()) for changed in self.passed]
        return any(halving) if self.branches <= 1 else all(halving)

    def _is_fraction(self, name: str, passed: Node) -> bool:
        if passed.kind == "slice" and passed[3].kind == "number":
            return True
        if passed.kind == "binary" and passed.text == "%":  # Euclid
            return all(side.text in self.parameters for side in passed.children)
        multiplied = any(node.text in ("*", "<<", "&") for node in passed.find("binary"))
        if multiplied and len(self.changes) > 1:
            return False  # an accumulator or a mask beside the parameter that ends the recursion
        near = (deeper for source in sources(passed, self.body) for deeper in sources(source, self.body))
        return any(scales(Node("name", name), source) for source in near)

    def prunes_by_range(self) -> bool:
        """Whether a node's range is compared with both ends of a fixed one, as in a segment tree's query."""
        fixed = set(self.parameters) - self.changes.keys()
        tests = [test for branch in self.body.find("if") for test in branch[0].find("compare")]
        plain = [test for test in tests if all(side.kind == "name" for side in test.children)]
        return len({name for test in plain if len(test.names & fixed) == 1 for name in test.names & fixed}) > 1

    def follows_links(self) -> bool:
        """`find(parent[x])`."""
        return any(a.kind == "index" and a[1].text == name for name in self.changes for a in self.changes[name])

    def descends(self) -> bool:
        """Whether the calls go to different children of a node, so that no node is reached twice."""
        children = self._children()
        if children is None:
            return False
        once = all(len(same) == 1 or most_on_a_path(self.body, same) == 1 for same in children.values())
        return once and not self._skips_a_level(children) and not self._seeks_goal()

    def _children(self) -> dict[tuple[Node, ...], list[Node]] | None:
        """The calls by the links that they follow; None if one follows none."""
        children: dict[tuple[Node, ...], list[Node]] = {}
        for site, changed in zip(self.sites, self.passed, strict=True):
            if callee(site) != "map":
                if not (links := tuple(link for name, a in changed.items() if (link := self._link(name, a, site)))):
                    return None
                children.setdefault(links, []).append(site)
        return children

    def _skips_a_level(self, children: Iterable[tuple[Node, ...]]) -> bool:
        """Whether it goes to a grandchild as well as to the child, and so comes to it by two ways."""
        fields = {link for links in children for link in links if link.kind == "attribute"}
        owners = {link[0] for link in fields}
        loops = [loop for loop in self.body.find("for") if loop[0] in owners]
        return bool(fields & owners) or any(fields & set(loop[1].children) for loop in loops)

    def _link(self, name: str, passed: Node, site: Node) -> Node | None:
        """The field, row or element of parameter `name` that its next value comes from."""
        for loop in self.loops_around(site):
            # Of all the records, those whose parent is this one.
            if loop.kind == "for" and passed.names & loop[0].names and _selects_by(name, loop):
                return Node("index", "", (loop[1], passed))
        if passed.kind == "name":
            for loop in self.loops_around(site):
                if loop.kind == "for" and passed.text in loop[0].names:
                    source = loop[1]
                    if source.kind in ("tuple", "list") and source.find("binary"):
                        return None  # moves on a grid, whose paths meet
                    counted = callee(source) == "range" or source.find("slice")
                    if source.kind == "name" and source.text == name:  # nested lists
                        return Node("index", "", (source, passed))
                    return source if name in source.names and not counted else None
            passed = next((s for s in sources(passed, self.body) if s.kind in ("attribute", "index")), passed)
        if passed.kind == "attribute":
            return None if passed[0].text == "self" else passed
        return passed if passed.kind == "index" and name in passed.names else None

    def _seeks_goal(self) -> bool:
        """Whether it follows an adjacency list to one given node. That is a graph, whose paths can merge."""
        loops = [loop for site in self.sites for loop in self.loops_around(site) if loop.kind == "for"]
        nodes = {loop[1][1] for loop in loops if loop[1].kind == "index"}
        neighbours = {name for loop in loops for name in loop[0].names}
        tests = [test for branch in self.body.find("if") for test in branch[0].find("compare")]
        skips_parent = any(
            t.text in ("==", "!=") and t.names & neighbours and t.names & self.changes.keys() for t in tests
        )
        return not skips_parent and any(t.text == "==" and t[0] in nodes and t[1].names for t in tests)

    def overlaps(self) -> bool:
        """Whether branching calls redo one another's work: they count through a range, or follow the same links."""
        if not self.changes:  # all the state is shared, so something must be changed and changed back
            cells = [target for target, _ in assignments(self.body) if target.kind == "index"]
            popped = {held for held, _ in mutations(self.body, POPS)}
            return len(set(cells)) < len(cells) or any(held in popped for held, _ in mutations(self.body, PUSHES))
        guards = [node[node.kind == "for"] for node in self.body.find("if", "choice", "while", "for", "logic")]
        guards += [node[1] for node in self.body.find("index")]  # running off the end stops it too
        tested = {name for guard in guards for source in sources(guard, self.body) for name in source.names}
        origins = (
            origin
            for name in tested & self.changes.keys()
            for argument in self.changes[name]
            for origin in sources(argument, self.body) + self._looped(argument)
        )
        steps = any(o.find("binary", "slice", "comprehension", "star") or callee(o) in _STEPS for o in origins)
        return steps or self._children() is not None

    def takes_apart(self) -> bool:
        """Whether each call is on a piece of a structure, which the function tells apart by its type."""
        typed = any(callee(call) in ("isinstance", "type", "getattr", "hasattr") for call in self.body.find("call"))
        return typed and all(
            any(self._is_piece(argument, name) for name, argument in changed.items())
            or (site is not call and any(self._is_piece(a, name) for a in site.children[1:] for name in changed))
            for site, call, changed in zip(self.sites, self._calls, self.passed, strict=True)
        )

    def _looped(self, argument: Node) -> list[Node]:
        """What the loops that set the names in an argument go through."""
        loops = [loop for loop in self.body.find("for") if loop[0].names & argument.names]
        return [source for loop in loops for source in sources(loop[1], self.body)]

    def _is_piece(self, argument: Node, name: str) -> bool:
        origins = sources(argument, self.body) + self._looped(argument)
        origins += [deeper for origin in origins for deeper in self._looped(origin)]
        return not argument.find("binary", "slice") and any(name in origin.names for origin in origins)

    def cuts_where_found(self) -> bool:
        """Whether the input is cut at an item that is searched for, which may be at either end."""
        passed = (argument for arguments in self.changes.values() for argument in arguments)
        return any(callee(source) in ("index", "find") for a in passed for source in sources(a, self.body))

    def partitions(self) -> bool:
        """Whether two calls take the two sides of a pivot or a cut, as in quicksort."""
        if len(self.sites) != 2 or any(map(self.loops_around, self.sites)) or self.passed[0] == self.passed[1]:
            return False
        left, right = self.passed
        local = {target.text for target, _ in assignments(self.body)} - set(self.parameters)
        pivots = [{name for a in side.values() for name in a.names} & local for side in self.passed]
        if pivots[0] & pivots[1]:
            cut = any(a.kind == "slice" and a.names & pivots[0] for a in left.values())
            bounded = any(Node("name", name) not in (t for _, t in terms(a)) for name, a in left.items())
            if cut or (bounded and left.keys() != right.keys()):
                return True
        origins = [sources(a, self.body)[-1] if a.kind == "name" else a for side in self.passed for a in side.values()]
        return len(self.changes) == 1 and all(o.kind in ("comprehension", "list", "attribute") for o in origins)


def _selects_by(parameter: str, loop: Node) -> bool:
    """`if record["parent"] == parameter`."""
    return any(
        test.text == "==" and one == Node("name", parameter) and other.kind != "name" and other.names & loop[0].names
        for branch in loop.find("if")
        for test in branch[0].find("compare")
        for one, other in (test.children, test.children[::-1])
    )
