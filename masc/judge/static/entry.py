"""Where a program starts."""

from dataclasses import replace

from masc.judge.static import calls, inputs, objects
from masc.judge.static.growth import ONE, N
from masc.judge.static.ledger import CostFrame, CostLedger, Step, Work
from masc.judge.static.machine import Machine
from masc.judge.static.outline import Definition, Outline
from masc.judge.static.syntax import Node, Unsure
from masc.judge.static.values import Function, Instance, Kind, Value


def run(program: Node, entry_point: str | None) -> CostLedger:
    """Interpret a program from its entry point, and return what it costs."""
    outline = Outline(program)
    if entry_point is not None:
        return _run_named(outline, entry_point)
    # A top level that reads nothing is set-up or an example, and says nothing about growth.
    return run_script(outline) or _run_uncalled(program)


def run_script(outline: Outline) -> CostLedger | None:
    """The cost of the top level, if it reads input."""
    machine = Machine(script := outline.script())
    machine.execute(script)
    return machine.ledger if machine.reader.reads else None


def run_definition(machine: Machine, definition: Definition) -> None:
    """One call of a function or method, on a machine that has been set up."""
    if not definition.classes:
        _enter(machine, None, [Function(Kind.CALLABLE, definition=definition.node, scope=machine.scope)])
        return
    owner = next((c for c in machine.classes if c.definition.line == definition.classes[-1].line), None)
    if owner is None:
        raise Unsure(f"the definition of class {definition.classes[-1].text} cannot be followed")
    _enter(machine, owner, [objects.as_method(owner, definition.node, machine.scope)])


def set_up(outline: Outline, name: str, *methods: str) -> Machine:
    """A machine that has run the part of the top level which a dotted name needs."""
    first, *rest = name.split(".")
    machine = Machine(needed := outline.needed_by([first], [*rest, *methods]))
    for statement in needed.children:
        with machine.setting_up():
            machine.execute(statement)
    machine.restart()
    return machine


def _run_named(outline: Outline, entry_point: str) -> CostLedger:
    *path, name = entry_point.split(".")
    public = [d.node.text for d in outline.definitions if d.classes and not d.node.text.startswith("_")]
    is_class = any(node.text == name for node in outline.program.find("class"))
    machine = set_up(outline, entry_point, *(public if is_class else ()))
    owners = [owner for owner in machine.classes if [owner.name] == ([name] if is_class else path[-1:])]
    if owners:
        methods = owners[-1].fields.items()
        wanted = public if is_class else [name]
        if found := [method for key, method in methods if key in wanted and isinstance(method, Function)]:
            _enter(machine, owners[-1], found, repeated=is_class)
            return machine.ledger
    elif path:
        return _run_named(outline, name)  # no such class: a solution may leave out the one that its task names
    elif (binding := machine.scope.lookup(name)) and isinstance(binding.value, Function):
        _enter(machine, None, [binding.value])
        return machine.ledger
    elif namesakes := [d for d in outline.definitions if d.node.text == name]:
        definition = min(namesakes, key=lambda d: not d.name.startswith("Solution."))
        run_definition(machine := set_up(outline, definition.name), definition)
        return machine.ledger
    raise Unsure(f"no function named {entry_point}")


def _run_uncalled(program: Node) -> CostLedger:
    machine = Machine(program)
    machine.execute(program)
    if entries := _uncalled(_functions(machine)):
        machine.restart()
    for owner in dict.fromkeys(owner for owner, _ in entries):
        own = [function for other, function in entries if other is owner]
        _enter(machine, owner, own, repeated=_is_structure(owner))
    return machine.ledger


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


def _enter(machine: Machine, owner: Instance | None, functions: list[Function], repeated: bool = False) -> None:
    """Call each function once, or for a data structure, each of its methods n times."""
    line = functions[0].definition.line
    if owner:
        first = functions[0].definition
        if first.text == "__init__" or (len(functions) == 1 and first[2].names & {"staticmethod", "classmethod"}):
            instance = replace(owner, kind=Kind.OBJECT)
        elif _is_structure(owner) and not repeated:
            instance = inputs.used_instance(machine, owner)
        else:
            instance = inputs.new_instance(machine, owner)
        functions = [objects.bound(function, instance) for function in functions]
    step = Step(N if repeated else ONE, Work.LOOP, line, "each method is taken to be called n times")
    with machine.ledger.within(CostFrame(step)):
        for function in functions * (2 if repeated else 1):
            call = inputs.call_with_input(machine, function)
            for argument in call.keywords.values() if repeated else ():
                argument.inner = argument.pooled = argument.sized  # the n calls share the input between them
            calls.apply(machine, function, call)
