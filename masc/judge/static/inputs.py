"""The arguments and the receiver with which analysis enters a function."""

import re
from dataclasses import replace

from masc.judge.static import calls, objects
from masc.judge.static.growth import ONE, N
from masc.judge.static.machine import Machine
from masc.judge.static.values import Function, Instance, Kind, Value, number

_TYPES = {
    **dict.fromkeys(("int", "float"), Kind.NUMBER),
    **dict.fromkeys(("list", "sequence", "iterable", "tuple", "deque"), Kind.LIST),
    **dict.fromkeys(("set", "frozenset"), Kind.SET),
    **dict.fromkeys(("dict", "mapping", "counter", "defaultdict"), Kind.DICT),
    "str": Kind.STRING,
}


def call_with_input(machine: Machine, function: Function) -> calls.CallSite:
    """A call in which the first parameter, and every other without a default, is input of size n."""
    parameters = [p for p in function.definition[0].children if p.text not in ("self", "cls")]
    keywords = {
        parameter.text: _annotated(machine, re.findall(r"\w+", parameter[1].text))
        for parameter in parameters
        if parameter[0].kind == "required" or parameter is parameters[0]
    }
    return calls.CallSite(function.definition, [], keywords)


def new_instance(machine: Machine, owner: Instance) -> Instance:
    instance = replace(owner, kind=Kind.OBJECT)
    if isinstance(initialiser := owner.fields.get("__init__"), Function) and not owner.made:
        owner.made = True
        calls.apply(machine, objects.bound(initialiser, instance), call_with_input(machine, initialiser))
    return instance


def used_instance(machine: Machine, owner: Instance) -> Instance:
    """An object that has been in use: what began empty holds n items, and what began at zero has reached n."""
    instance = replace(owner, kind=Kind.OBJECT)
    with machine.setting_up():
        new_instance(machine, owner)
    machine.ledger.techniques.clear()  # the initialiser's are not the method's
    pending, seen = [instance.fields], {id(instance.fields)}
    while pending:
        fields = pending.pop()
        for name, value in fields.items():
            if isinstance(value, Instance) and value.kind is Kind.OBJECT and id(value.fields) not in seen:
                seen.add(id(value.fields))
                pending.append(value.fields)
            elif value.literal == 0:
                fields[name] = number(N)
            elif (
                value.kind in (Kind.LIST, Kind.SET, Kind.DICT) and value.size == ONE and not (value.parts or value.key)
            ):
                value.size, value.key = N, Value(Kind.OPAQUE, N, inner=True)
                if value.element().kind is Kind.NOTHING:
                    value.item = Value(Kind.OPAQUE, N, inner=True)
    return instance


def _annotated(machine: Machine, words: list[str], inner: bool = False) -> Value:
    words = [word for word in words if word.lower() not in ("typing", "optional", "collections")]
    name = words[0] if words else ""
    if (binding := machine.scope.lookup(name)) and isinstance(binding.value, Instance) and _acts(binding.value):
        return used_instance(machine, binding.value)
    kind = _TYPES.get(name.lower(), Kind.OPAQUE)
    if kind is Kind.NUMBER:
        return number(N)
    value = Value(kind, ONE if inner and name.lower() == "tuple" else N, inner=inner)
    value.pooled = inner and kind in (Kind.STRING, Kind.DICT) and not machine.reader.has_grid
    if kind is Kind.DICT:
        value.key, value.item = _annotated(machine, words[1:2], True), _annotated(machine, words[2:], True)
    elif kind in (Kind.LIST, Kind.SET):
        value.item = _annotated(machine, words[1:], True)
    return value


def _acts(owner: Instance) -> bool:
    """Whether a class has methods to resolve. A bare record, such as a tree's node, is like any other input."""
    return any(isinstance(value, Function) and name != "__init__" for name, value in owner.fields.items())
