"""Questions about the shape of code that need no values."""

from collections.abc import Iterator

from masc.judge.static.syntax import Node

PUSHES = frozenset({"append", "appendleft", "add", "extend", "heappush", "put", "insert", "update"})
POPS = frozenset({"pop", "popleft", "heappop", "remove", "discard", "popitem", "get_nowait"})
_MINUS_ONE = Node("unary", "-", (Node("number", "1"),))
_EXITS = frozenset({"exit", "quit", "_exit"})


def callee(node: Node) -> str:
    """The last name of the function that a call calls; empty for any other node."""
    return node[0].text if node.kind == "call" and node[0].kind in ("name", "attribute") else ""


def root(node: Node) -> Node:
    """`a` in `a[i][j]`, and `self.a` in `self.a[i]`."""
    return root(node[0]) if node.kind in ("index", "slice") else node


def is_literal(node: Node) -> bool:
    return not node.names


def is_empty(node: Node) -> bool:
    """Whether an expression is a new, empty container or string."""
    if node.kind == "call":
        return len(node.children) == 1 and callee(node) in ("list", "set", "dict", "deque", "Counter")
    return node.kind in ("list", "dict", "string") and not node.children and not node.text


def ending(node: Node) -> str | None:
    """How a statement always leaves its block: by "break", "continue", "return" or "exit"."""
    if node.kind == "block":
        return next(filter(None, map(ending, node.children)), None)
    if node.kind == "if":
        if not ((then := ending(node[1])) and (otherwise := ending(node[2]))):
            return None
        return min(then, otherwise, key=("continue", "break", "return", "exit").index)
    if node.kind == "raise" or callee(node) in _EXITS:
        return "exit"
    return node.kind if node.kind in ("break", "continue", "return") else None


def leaves_loop(node: Node) -> str | None:
    way = ending(node)
    return None if way is None or node.find("continue") else way


def assignments(node: Node) -> Iterator[tuple[Node, Node]]:
    """Each (target, value) below a node, with tuples taken apart and `x += y` spelt `x = x + y`."""
    for statement in node.find("assign", "update"):
        target, value = statement.children
        while value.kind == "assign":
            value = value[1]
        if statement.kind == "update":
            yield target, Node("binary", statement.text, statement.children, statement.line)
        elif target.kind != "tuple":
            yield target, value
        elif value.kind == "tuple" and len(value.children) == len(target.children):
            yield from zip(target.children, value.children, strict=True)
        else:
            yield from ((part, value) for part in target.children)


def sources(value: Node, body: Node) -> list[Node]:
    """An expression, and what `body` assigns to the names in it."""
    return [value, *(v for target, v in assignments(body) if target.kind == "name" and target.text in value.names)]


def mutations(node: Node, verbs: frozenset[str]) -> Iterator[tuple[Node, Node]]:
    """Each (container, call) in which one of `verbs` is applied, as a method or as heapq does."""
    for call in node.find("call"):
        if callee(call) in verbs:
            if callee(call).startswith("heap") and len(call.children) > 1:
                yield call[1], call
            elif call[0].kind == "attribute":
                yield call[0][0], call


def terms(node: Node, sign: int = 1) -> list[tuple[int, Node]]:
    """A sum as signed terms."""
    if node.kind == "binary" and node.text in "+-":
        return terms(node[0], sign) + terms(node[1], sign if node.text == "+" else -sign)
    if node.kind == "unary" and node.text == "-":
        return terms(node[0], -sign)
    return [] if node.kind == "empty" else [(sign, node)]


def arithmetic(node: Node) -> Iterator[Node]:
    """The nodes of an expression that are reached through arithmetic, not through indexing."""
    yield node
    if node.kind in ("binary", "unary", "compare", "logic", "slice", "choice"):
        operands = node.children[node.kind == "choice" :]
    else:
        operands = node.children[1:] if callee(node) in ("int", "len", "ceil", "floor", "divmod") else ()
    for operand in operands:
        yield from arithmetic(operand)


def scales(target: Node, value: Node) -> bool:
    """Whether `value` is `target` multiplied or divided, so that log n such steps cross any range."""
    if value.kind == "binary" and value.text == "%":
        return value[1] == target
    if callee(value) == "divmod" or (value.kind == "binary" and value.children == (target, target)):
        return target in value.children
    return any(
        node.text in ("//", "/", ">>", "<<", "*", "&") and target in arithmetic(node)
        for node in arithmetic(value)
        if node.kind == "binary" and (node.text != "*" or _MINUS_ONE not in node.children)
    )


def most_on_a_path(node: Node, sites: list[Node]) -> int:
    """The most of `sites` that one run of `node` can reach. A site in a loop counts twice."""
    if not any(part is site for part in node.subtree for site in sites):
        return 0
    if node.kind in ("if", "choice"):
        test, then, otherwise = (most_on_a_path(part, sites) for part in node.children)
        return test + max(then, otherwise)
    if node.kind in ("for", "while"):
        *head, body = node.children
        inside = most_on_a_path(body, sites)
        leaving = [part[1] for part in body.find("if") if leaves_loop(part[1])]
        once = inside <= sum(most_on_a_path(part, sites) for part in leaving)
        return sum(most_on_a_path(part, sites) for part in head) + inside * (1 if once else 2)
    rest = 0
    for part in reversed(node.children):
        if part.kind == "if" and ending(part[1]):
            test, then, otherwise = (most_on_a_path(branch, sites) for branch in part.children)
            rest = test + max(then, otherwise + rest)
        else:
            rest += most_on_a_path(part, sites)
    return rest + any(node is site for site in sites)


def exponents(node: Node) -> list[Node]:
    """`i` in `1 << i`, `x >> i`, `10 ** i` and `pow(10, i)`."""
    powers = [part[1] for part in node.find("binary") if part.text in ("**", "<<", ">>")]
    return powers + [call[2] for call in node.find("call") if callee(call) == "pow" and len(call.children) == 3]
