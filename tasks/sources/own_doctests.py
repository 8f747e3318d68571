"""Turns a function's doctests into cases, and into one assertion where cases cannot say it all."""

import ast
import doctest
import re
from collections.abc import Collection
from functools import cached_property

from masc.judge.scaling.programs import EntryPoint
from masc.python_source import bound_names, free_names, parse_python
from masc.task import Case
from masc.tasks.sources.own_linking import BUILT_IN, Linker, needed, obstacle, replaced, used_by
from masc.tasks.sources.own_modules import Module, Piece, Symbol
from masc.tasks.sources.own_tests import Known, filled, follow, is_literal, literal_calls

_RANGE = re.compile(r"(?:list\()?range\((?:(\d+), )?(\d{1,3})\)\)?")
# The sandbox has no doctest module. Spacing is free and `...` matches anything, as a project's settings often have it.
_RUNNER = """
def _shows(source, wanted, error):
    import ast, contextlib, io, re
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            exec(compile(source + "\\n", "<doctest>", "single"), globals())
        except Exception as raised:
            if error in [kind.__name__ for kind in type(raised).__mro__]:
                return
            raise
    assert not error, f"{source} raises no {error}"
    got = " ".join(printed.getvalue().split())
    with contextlib.suppress(SyntaxError, ValueError, TypeError):
        if ast.literal_eval(got) == ast.literal_eval(wanted):
            return
    assert re.fullmatch(".*".join(map(re.escape, wanted.split("..."))), got), f"{source} gives {got}"
"""


class Doctests:
    def __init__(self, function: Symbol, docstring: str, withheld: Collection[Symbol]) -> None:
        """The examples may need nothing that is `withheld`, but the function. Malformed ones raise ValueError."""
        self.function, self.withheld = function, withheld
        self.cases: list[Case] = []
        self._steps: list[tuple[Piece, doctest.Example]] = []
        self._calls: list[str] = []
        self._says_more = False
        self._scope = Module(function.module.project, function.module.path, function.module)
        self._known: Known = {}
        for example in doctest.DocTestParser().get_examples(docstring, function.name):
            if not example.options.get(doctest.SKIP) and (tree := parse_python(example.source)) and tree.body:
                self._add(self._scope.visit(tree), example)
        pieces = [piece for piece, _ in self._steps]
        self.pieces = pieces if self._says_more and function in needed(used_by(pieces)) else []
        """Those of the assertion, if there is one."""

    def assertion(self, linker: Linker, shared: list[str]) -> str:
        """In a namespace of its own, with its own helpers, but with the program's classes and constants."""
        lines = [linker.source(needed(used_by(self.pieces), self.withheld)), _RUNNER]
        for name in shared:  # The sandbox supplies some names, such as `TreeNode`, from other modules.
            lines += [f"if {name!r} in _program and getattr(_program[{name!r}], '__module__', __name__) == __name__:"]
            lines += [f"    {name} = _program[{name!r}]"]
        for piece, example in self._steps:
            source = "; ".join(map(ast.unparse, ast.iter_child_nodes(linker.rewritten(piece))))
            wanted = " ".join(example.want.replace("<BLANKLINE>", "").split())
            error = (example.exc_msg or "").partition(":")[0].strip().rpartition(".")[2]
            lines.append(f"_shows({source!r}, {wanted!r}, {error!r})")
        # Never run: inputs are scaled from the literal calls in a test.
        lines += [f"lambda: {linker.names[self.function]}({arguments})" for arguments in self._calls]
        code = "\n".join(lines)
        return f"exec({code!r}, dict(globals(), _program=globals()))"

    @cached_property
    def _shows_result(self) -> bool:
        """Or what follows a call is what it printed, or says nothing of what it changed."""
        prints = any("print" in piece.unknown for pieces in needed([self.function]).values() for piece in pieces)
        return not (prints or EntryPoint(None, self.function.module.functions[self.function.name]).returns_nothing)

    def _add(self, tree: ast.Module, example: doctest.Example) -> None:
        case = None
        for statement in tree.body:
            if isinstance(statement, ast.Expr | ast.Assign | ast.Assert) and not example.exc_msg:
                value = filled(statement.test if isinstance(statement, ast.Assert) else statement.value, self._known)
                calls = literal_calls(value, self._scope, self.function)
                self._calls += literal_calls(_with_lists(value), self._scope, self.function).values()
                shown = [each for each in tree.body if isinstance(each, ast.Expr)]
                if value in calls and shown == [statement] and self._shows_result and (result := _result(example.want)):
                    self.cases.append(case := Case(input=calls[value], output=result))
            follow(statement, self._known)
        own, bound = self._scope.variables, set(bound_names(tree))
        before = set(own)
        own |= bound
        piece = self._scope.piece(tree)
        symbols = needed(used_by([piece]), self.withheld)
        is_defined = piece.unknown <= own | BUILT_IN or "*" in own or any(each.name == "*" for each in symbols)
        if not is_defined or obstacle(symbols, tree.body) or (symbols.keys() - {self.function}) & {*self.withheld}:
            self._scope.variables = before - bound - free_names(tree)  # So later examples that rely on it go too.
            return
        self._steps.append((piece, example))
        self._says_more |= not case and bool(example.want or isinstance(tree.body[-1], ast.Assert))


def _with_lists(node: ast.expr) -> ast.expr:
    """A short range is as good as a list to scale from."""
    lists = {}
    for each in ast.walk(node):
        if isinstance(each, ast.Call) and (match := _RANGE.fullmatch(ast.unparse(each))):
            lists[each] = ast.List([ast.Constant(n) for n in range(int(match[1] or 0), int(match[2]))])
    return replaced(node, lists)


def _result(shown: str) -> str | None:
    match parse_python(shown.strip() or "None"):
        case ast.Module([ast.Expr(value)]) if is_literal(value) and "..." not in shown:
            return ast.unparse(value)
    return None
