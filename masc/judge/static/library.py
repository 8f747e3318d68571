"""The cost and result of builtin and standard-library functions."""

from __future__ import annotations

import builtins
import re
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from masc.judge.static import calls, iterables, methods, objects, operators, regexes
from masc.judge.static.growth import EXPONENTIAL, ONE, N
from masc.judge.static.ledger import Work
from masc.judge.static.rules import RuleTable
from masc.judge.static.syntax import Unsure
from masc.judge.static.values import Kind, LibraryName, Value, number, record

if TYPE_CHECKING:
    from masc.judge.static.calls import CallSite
    from masc.judge.static.machine import Machine

FUNCTIONS: RuleTable[Callable[[Machine, str, CallSite], Value]] = RuleTable()


def apply(machine: Machine, dotted: str, call: CallSite) -> Value:
    module, name = dotted.partition(".")[0], dotted.rpartition(".")[2]
    if module == "fileinput":
        return machine.reader.lines(machine.total)
    if rule := FUNCTIONS.get(name) or iterables.FUNCTIONS.get(name):
        return rule(machine, name, call)
    if module in ("str", "list", "set", "dict") and name in methods.METHODS:
        return methods.METHODS[name](machine, name, call[0], replace(call, arguments=call.arguments[1:]))
    size = max((value.size for value in call.arguments if value.sized and not value.inner), default=ONE)
    standard = module in sys.stdlib_module_names or hasattr(builtins, module)
    if size > ONE and not standard and not name[0].isupper() and any(a.kind > Kind.NUMBER for a in call.arguments):
        if machine.ledger.is_muted:
            return Value(Kind.OPAQUE, N)
        raise Unsure(f"the cost of {dotted.lstrip('.')} on line {call.node.line} is not known")
    if name[0].isupper() and not standard:
        return Value(Kind.OPAQUE, N, inner=True)  # a node class that the judge supplies, such as ListNode
    return number(max((value.size for value in call.arguments), default=ONE))


def match_pattern(machine: Machine, function: LibraryName, call: CallSite) -> Value:
    """A function of `re`, or a method of a pattern that it has compiled."""
    name, compiled = function.name.rpartition(".")[2], function.name.startswith("re.Pattern.")
    named = {node.text for node in call.node.find("attribute", "name")} & re.RegexFlag.__members__.keys()
    flags = sum({re.RegexFlag[flag] for flag in named}) | int(function.literal or 0)
    if name == "compile":
        return LibraryName(Kind.CALLABLE, name="re.Pattern", text=call[0].text, literal=flags or None)
    pattern = function.text if compiled else call[0].text
    subject = call.keywords.get("string") or call[(not compiled) + name.startswith("sub")]
    size = max(subject.text_size, call[0].text_size)
    if pattern and subject.sized and subject.size >= N and regexes.backtracks(pattern, flags, name == "fullmatch"):
        machine.ledger.charge(EXPONENTIAL, Work.REGEX, call.node.line, "a repeat can match the same text in many ways")
    elif not (compiled and name == "match" and call.arguments[1:]):  # a lexer, which matches one token
        machine.ledger.charge(size, Work.SEARCH, call.node.line, "matches a pattern")
    return machine.make(Kind.OPAQUE, subject.text_size)


@FUNCTIONS.register("eval exec")
def _dynamic(machine: Machine, name: str, call: CallSite) -> Value:
    if name == "exec" or any(node.kind == "string" and len(node.text) > 20 for node in call.node.subtree):
        raise Unsure(f"{name} on line {call.node.line} runs code that cannot be read")
    return Value(Kind.OPAQUE, N)


@FUNCTIONS.register("input raw_input readline read")
def _read(machine: Machine, name: str, call: CallSite) -> Value:
    machine.reader.read_everything |= name == "read"
    return machine.reader.line(machine.total)


@FUNCTIONS.register("readlines")
def _read_lines(machine: Machine, name: str, call: CallSite) -> Value:
    return machine.reader.lines(machine.total)


@FUNCTIONS.register("open BytesIO StringIO")
def _stream(machine: Machine, name: str, call: CallSite) -> Value:
    if call[0].raw:  # a buffer over all of the input, which is then read from its first line
        machine.reader.reads, machine.reader.read_everything = 0, False
    return LibraryName(Kind.CALLABLE, name="sys.stdin")


@FUNCTIONS.register("print write")
def _print(machine: Machine, name: str, call: CallSite) -> Value:
    size = max((machine.extent(value) for value in call.arguments if value.kind is Kind.LIST), default=ONE)
    machine.ledger.charge(size, Work.LOOP, call.node.line, "prints a list")
    machine.reader.prints += 1
    return Value(Kind.NOTHING)


@FUNCTIONS.register("Thread")
def _thread(machine: Machine, name: str, call: CallSite) -> Value:
    arguments = call.keywords.get("args", call[3]).parts
    return calls.apply(machine, call.keywords.get("target", call[1]), calls.CallSite(call.node, list(arguments)))


@FUNCTIONS.register("len")
def _length(machine: Machine, name: str, call: CallSite) -> Value:
    value = call[0]
    objects.special(machine, value, "__len__", call.node)
    size = value.size if value.sized else N
    return replace(number(size), pooled=value.pooled or machine.extent(value) < value.size)


@FUNCTIONS.register("int float abs round ceil floor Decimal Fraction long trunc fabs")
def _convert(machine: Machine, name: str, call: CallSite) -> Value:
    value = call[0]
    if value.kind is Kind.STRING:
        return number(ONE if value.letter else N)
    return value if value.kind is Kind.NUMBER else number(value.size)


@FUNCTIONS.register("ord bool isinstance type id sin cos tan atan atan2 acos asin time")
def _small(machine: Machine, name: str, call: CallSite) -> Value:
    return number()


@FUNCTIONS.register("chr")
def _letter(machine: Machine, name: str, call: CallSite) -> Value:
    return Value(Kind.STRING, letter=True)


@FUNCTIONS.register("str repr format bin hex oct")
def _text(machine: Machine, name: str, call: CallSite) -> Value:
    value = call[0]
    if value.kind is Kind.STRING:
        return value
    if value.kind > Kind.STRING and value.sized:
        machine.ledger.charge(machine.extent(value), Work.COPY, call.node.line, "formats a container")
        return machine.make(Kind.STRING, machine.extent(value))
    return machine.make(Kind.STRING, operators.digits(machine, value))


@FUNCTIONS.register("sqrt isqrt")
def _square_root(machine: Machine, name: str, call: CallSite) -> Value:
    return number(call[0].size.power(0.5))


@FUNCTIONS.register("log log2 log10")
def _logarithm(machine: Machine, name: str, call: CallSite) -> Value:
    return number(call[0].size.log())


@FUNCTIONS.register("pow")
def _power(machine: Machine, name: str, call: CallSite) -> Value:
    if len(call.arguments) < 3:
        return operators.calculate("**", call[0], call[1])
    machine.ledger.charge(call[1].size.log(), Work.HALVING, call.node.line, "raises to a power by squaring")
    return number(call[2].size)


@FUNCTIONS.register("divmod")
def _divide(machine: Machine, name: str, call: CallSite) -> Value:
    return record(number(call[0].size), number(call[1].size))


@FUNCTIONS.register("factorial comb perm")
def _product(machine: Machine, name: str, call: CallSite) -> Value:
    factors = call[0].size if len(call.arguments) < 2 else min(call[0].size, call[1].size)
    machine.ledger.charge(factors, Work.AGGREGATE, call.node.line, f"{name} multiplies its factors")
    return number(max(call[0].size, factors.exp()))


@FUNCTIONS.register("cmp_to_key partial staticmethod")
def _wrap(machine: Machine, name: str, call: CallSite) -> Value:
    return call[0]
