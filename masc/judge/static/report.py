"""The analysis of a program as a whole, and function by function."""

import ast
from collections.abc import Callable
from functools import partial

from masc.judge.static import entry
from masc.judge.static.explain import explain
from masc.judge.static.ledger import CostLedger
from masc.judge.static.machine import MAX_STEPS
from masc.judge.static.metrics import metrics_of
from masc.judge.static.outline import Definition, Outline
from masc.judge.static.parsing import parse
from masc.judge.static.syntax import Unsure
from masc.judge.verdict import Analysis, Complexity
from masc.python_source import parse_module

MAX_MODULE_CHARACTERS = 1_000_000
_FUNCTION_STEPS, _MODULE_STEPS = 15_000, 300_000
_HURRIED_STEPS, _LAST_STEP = 1_500, 1_500_000

_UNREADABLE = (Unsure, RecursionError, LookupError, ValueError, ArithmeticError)


class FunctionAnalysis(Analysis):
    """One call of a function or method, whose parameters are the input."""

    name: str
    """With its class, as in `Stack.push`."""
    line: int


class ModuleAnalysis(Analysis):
    decided_by: str | None = None
    """The function that gives the module its class; None if the top level does."""
    functions: tuple[FunctionAnalysis, ...] = ()


def analyse(source: str, entry_point: str | None = None) -> Analysis:
    """Class a program without running it. What cannot be classed is `unknown`, with the reason.

    `entry_point` names the function, method or class whose parameters are the input. Without it, a script that
    reads input is followed from its top level, and any other from the public functions that nothing calls.
    """
    source = source.removeprefix("\ufeff")
    try:
        program = parse(source)
        metrics = metrics_of(parse_module(source))
    except _UNREADABLE as error:
        return _unknown(error)
    return _attempt(lambda: entry.run(program, entry_point)).updated(metrics=metrics)


def analyse_module(source: str) -> ModuleAnalysis:
    """Class each function and method by itself, and the module by its entry point or its dearest function."""
    source = source.removeprefix("\ufeff")
    try:
        outline, tree = Outline(parse(source, MAX_MODULE_CHARACTERS)), parse_module(source)
        trees = {n.lineno: n for n in ast.walk(tree) if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)}
        metrics, own_metrics = metrics_of(tree), [metrics_of(trees[d.node.line]) for d in outline.definitions]
    except _UNREADABLE as error:
        return ModuleAnalysis(**dict(_unknown(error)))
    costs = _Costs(outline)
    functions = tuple(
        FunctionAnalysis(**dict(_attempt(partial(costs.of, d)).updated(metrics=own)), name=d.name, line=d.node.line)
        for d, own in zip(outline.definitions, own_metrics, strict=True)
    )
    if whole := _as_one_program(outline):
        holders = (f for e in reversed(whole.lines) for f in functions if _holds(trees[f.line], e.line))
        deciding = next(holders, None)
    else:
        whole = deciding = _dearest(outline.definitions, functions)
    fields = whole.updated(metrics=metrics).model_dump(include=set(Analysis.model_fields))
    return ModuleAnalysis(**fields, decided_by=deciding.name if deciding else None, functions=functions)


class _Costs:
    """Shares a module's steps among its functions. Once they are spent, only the simple ones are followed."""

    def __init__(self, outline: Outline) -> None:
        self._outline, self._spent = outline, 0
        self._share = min(MAX_STEPS, max(_FUNCTION_STEPS, _MODULE_STEPS // max(len(outline.definitions), 1)))

    def of(self, definition: Definition) -> CostLedger:
        if self._spent > _LAST_STEP:
            raise Unsure("the module is too large to follow this far")
        machine = entry.set_up(self._outline, definition.name)
        self._spent += machine.steps + machine.reader.size // 4
        machine.steps, machine.max_steps = 0, self._share if self._spent < _MODULE_STEPS else _HURRIED_STEPS
        try:
            entry.run_definition(machine, definition)
        finally:
            self._spent += machine.steps
        return machine.ledger


def _holds(function: ast.stmt, line: int) -> bool:
    return function.lineno <= line <= (function.end_lineno or 0)


def _as_one_program(outline: Outline) -> Analysis | None:
    """The analysis of a script that reads input, a `Solution` or a lone data structure; None for a library."""
    owners = {d.classes[0].text if d.classes else "" for d in outline.definitions if d.is_public}
    if outline.definitions and "__all__" in outline.program.names:
        return None  # a library, even if it has a command line too
    try:
        if script := entry.run_script(outline):
            return _attempt(lambda: script)
    except _UNREADABLE as error:
        if any(node.text in ("input", "stdin") for node in outline.program.find("name", "attribute")):
            return _unknown(error)
    required = not outline.definitions or "Solution" in owners
    if required or (len(owners) == 1 and "" not in owners):
        whole = _attempt(lambda: entry.run(outline.program, None))
        return whole if required or whole.complexity is not Complexity.UNKNOWN else None
    return None


def _dearest(definitions: list[Definition], functions: tuple[FunctionAnalysis, ...]) -> FunctionAnalysis:
    """A few helpers do not class a module, if nothing that calls them could be classed."""
    called = {name for d in definitions for name in (d.node.outer_names | d.node.attributes) - {d.node.text}}
    uncalled = {f.line: f for d, f in zip(definitions, functions, strict=True) if d.node.text not in called}
    known = [function for function in functions if function.complexity is not Complexity.UNKNOWN]
    if uncalled and 2 * len(known) <= len(functions) and not any(function.line in uncalled for function in known):
        return uncalled[min(uncalled)]
    order = list(Complexity)
    return max(known or functions, key=lambda f: (order.index(f.complexity), f.degree or 0, f.line in uncalled))


def _attempt(run: Callable[[], CostLedger]) -> Analysis:
    try:
        return explain(run())
    except _UNREADABLE as error:
        return _unknown(error)


def _unknown(error: Exception) -> Analysis:
    # Valid syntax can still be nonsense, such as a builtin with the wrong number of arguments.
    reason = f"uses a construct that the analyser cannot follow ({type(error).__name__})"
    if isinstance(error, Unsure | RecursionError):
        reason = str(error) if isinstance(error, Unsure) else "nested too deeply"
    return Analysis(complexity=Complexity.UNKNOWN, strategy=reason)
