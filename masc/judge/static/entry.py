"""Where a program starts, and what its input is."""

import re
from dataclasses import replace

from masc.judge.static import calls
from masc.judge.static.growth import ONE, N
from masc.judge.static.ledger import CostFrame, CostLedger, Step, Work
from masc.judge.static.machine import Machine
from masc.judge.static.syntax import Node, Unsure
from masc.judge.static.values import Function, Instance, Kind, Value, number

_TYPES = {
    **dict.fromkeys(("int", "float"), Kind.NUMBER),
    **dict.fromkeys(("list", "sequence", "iterable", "tuple", "deque"), Kind.LIST),
    **dict.fromkeys(("set", "frozenset"), Kind.SET),
    **dict.fromkeys(("dict", "mapping", "counter", "defaultdict"), Kind.DICT),
    "str": Kind.STRING,
}


def run(program: Node, entry_point: str | None) -> CostLedger:
    """Interpret a program from its entry point, and return what it costs."""
    if entry_point is None:
        machine = Machine(_without_unused(program, set()))
        if machine.reader.reads:
            return machine.ledger
    # A top level that reads nothing is set-up or an example, and says nothing about growth.
    name = (entry_point or "").rpartition(".")[2]
    is_class = any(statement.kind == "class" and statement.text == name for statement in program.children)
    machine = Machine(_without_unused(program, {name}) if entry_point else program)
    functions = _functions(machine)
    if entry_point is None:
        entries = _uncalled(functions)
    elif not (
        entries := [
            (owner, f)
            for owner, f in functions
            if is_class and owner and owner.name == name and not f.definition.text.startswith("_")
        ]
    ):
        entries = [(owner, f) for owner, f in functions if f.definition.text == name][:1]
        if not entries:
            raise Unsure(f"no function named {entry_point}")
    if entries:
        machine.ledger = CostLedger()
    for owner in dict.fromkeys(owner for owner, _ in entries):
        own = [function for other, function in entries if other is owner]
        _enter(machine, owner, own, repeated=is_class or (entry_point is None and _is_structure(owner)))
    return machine.ledger


def _without_unused(program: Node, wanted: set[str]) -> Node:
    """Drop the definitions that nothing reaches, so that a template cannot colour what is inferred."""

    def defined(statement: Node) -> set[str]:
        if statement.kind == "assign" and statement[1].kind == "def":
            return {statement[0].text}
        return {statement.text} if statement.kind in ("def", "class") else set()

    statements = program.children
    pending = [s for s in statements if not defined(s) or any(n.text in wanted for n in s.walk() if n.kind == "def")]
    by_name: dict[str, list[Node]] = {}
    for statement in statements:
        for name in defined(statement):
            by_name.setdefault(name, []).append(statement)
    pending += [statement for name in wanted for statement in by_name.pop(name, [])]
    kept = set()
    while pending:
        statement = pending.pop()
        kept.add(id(statement))
        for node in statement.walk():
            pending += by_name.pop(node.text, []) if node.kind == "name" else []
    return replace(program, children=tuple(statement for statement in statements if id(statement) in kept))


def _functions(machine: Machine) -> list[tuple[Instance | None, Function]]:
    """Top-level functions, then methods, each with its class."""
    found: list[tuple[Instance | None, Value]] = [
        (None, replace(b.value, definition=replace(b.value.definition, text=name)))
        if isinstance(b.value, Function) and not b.value.definition.text
        else (None, b.value)
        for name, b in machine.scope.bindings.items()
    ]
    found += [(owner, value) for owner in machine.classes for value in owner.fields.values()]
    return [(owner, value) for owner, value in found if isinstance(value, Function)]


def _uncalled(functions: list[tuple[Instance | None, Function]]) -> list[tuple[Instance | None, Function]]:
    def takes_input(owner: Instance | None, function: Function) -> bool:
        parameters = [p for p in function.definition[0].children if p.text not in ("self", "cls")]
        nodes = function.definition.walk()
        reads = any(node.text in ("input", "stdin", "readline") for node in nodes if node.kind != "string")
        return bool(parameters or reads or owner)

    def mentions(function: Function) -> set[str]:
        nodes = function.definition[1].walk()
        return {node.text for node in nodes if node.kind in ("name", "attribute")} - {function.definition.text}

    candidates = [(owner, function) for owner, function in functions if takes_input(owner, function)]
    called = {name for _, function in candidates for name in mentions(function)}
    public = [(owner, f) for owner, f in candidates if not f.definition.text.startswith("_")] or candidates
    entries = [(owner, f) for owner, f in public if f.definition.text not in called] or public
    solutions = [entry for entry in entries if entry[0] and entry[0].name == "Solution"]
    return solutions or [entry for entry in entries if entry[0] is None] or entries


def _is_structure(owner: Instance | None) -> bool:
    return owner is not None and owner.name != "Solution" and "__init__" in owner.fields


def _enter(machine: Machine, owner: Instance | None, functions: list[Function], repeated: bool) -> None:
    """Call each function once, or for a data structure, each of its methods n times."""
    line = functions[0].definition.line
    if owner:
        call = calls.CallSite(functions[0].definition, [])
        if isinstance(initialiser := owner.fields.get("__init__"), Function):
            call = _input(machine, initialiser)
        instance = calls.apply(machine, owner, call)
        functions = [f if "staticmethod" in f.definition[2].names else replace(f, receiver=instance) for f in functions]
    step = Step(N if repeated else ONE, Work.LOOP, line, "each method is taken to be called n times")
    with machine.ledger.within(CostFrame(step)):
        for function in functions * (2 if repeated else 1):
            call = _input(machine, function)
            for argument in call.keywords.values() if repeated else ():
                argument.inner = argument.pooled = argument.sized  # the n calls share the input between them
            calls.apply(machine, function, call)


def _input(machine: Machine, function: Function) -> calls.CallSite:
    """A call in which the first parameter, and every other without a default, is input of size n."""
    parameters = [p for p in function.definition[0].children if p.text not in ("self", "cls")]
    keywords = {
        parameter.text: _annotated(machine, re.findall(r"\w+", parameter[1].text.lower()))
        for parameter in parameters
        if parameter[0].kind == "required" or parameter is parameters[0]
    }
    return calls.CallSite(function.definition, [], keywords)


def _annotated(machine: Machine, words: list[str], inner: bool = False) -> Value:
    words = [word for word in words if word not in ("typing", "optional", "collections")]
    kind = _TYPES.get(words[0], Kind.OPAQUE) if words else Kind.OPAQUE
    if kind is Kind.NUMBER:
        return number(N)
    value = Value(kind, ONE if inner and words[:1] == ["tuple"] else N, inner=inner)
    value.pooled = inner and kind is Kind.STRING and not machine.reader.has_grid
    if kind is Kind.DICT:
        value.key, value.item = _annotated(machine, words[1:2], True), _annotated(machine, words[2:], True)
    elif kind in (Kind.LIST, Kind.SET):
        value.item = _annotated(machine, words[1:], True)
    return value
