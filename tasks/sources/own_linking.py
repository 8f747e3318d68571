"""Joins what some of a user's code needs, from any of their modules, into one that runs by itself."""

import ast
import builtins
import copy
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from masc.python_source import bound_names
from masc.tasks.sources.own_modules import Module, Piece, Symbol

BUILT_IN = {*vars(builtins), "_"}
IMPORTS = ast.Import, ast.ImportFrom
_AVAILABLE = {*sys.stdlib_module_names, "sortedcontainers"}  # The sandbox itself names one of these that it lacks.
T = TypeVar("T", bound=ast.AST)


def used_by(pieces: Iterable[Piece]) -> list[Symbol]:
    found = []
    for piece in pieces:
        found += [symbol for symbol, _ in piece.uses.values()]
        found += [Symbol(piece.module, "*")] * bool(piece.unknown - BUILT_IN and "*" in piece.module.definitions)
    return found


def needed(roots: Iterable[Symbol], without: Collection[Symbol] = ()) -> dict[Symbol, list[Piece]]:
    """The roots and all that they use. Those that we do `without` have no pieces."""
    found: dict[Symbol, list[Piece]] = {}
    for symbol in (waiting := list(roots)):
        if symbol not in found:
            found[symbol] = [] if symbol in without else symbol.pieces
            waiting += used_by(found[symbol])
    return found


def obstacle(symbols: Mapping[Symbol, list[Piece]], statements: Iterable[ast.AST] = ()) -> str | None:
    """Why these cannot run in the sandbox. An import inside other code may never be reached."""
    for node in (*statements, *(piece.node for pieces in symbols.values() for piece in pieces)):
        if isinstance(node, IMPORTS) and (module := ast.unparse(node).split()[1]).split(".")[0] not in _AVAILABLE:
            return f"it needs the module {module}, which the sandbox lacks"
    return next((symbol.module.problem for symbol in symbols if symbol.module.problem), None)


def replaced(node: T, replacements: Mapping[Any, ast.AST]) -> T:
    """A copy, with other nodes in the place of some."""
    return copy.deepcopy(node, {id(old): new for old, new in replacements.items()})


class Linker:
    """Gives one function, its examples and all that they need one namespace. A name that is taken gains a `_`."""

    def __init__(self, function: Symbol, examples: Sequence[Piece]) -> None:
        self.function = function
        symbols = needed([function, *used_by(examples)])
        pieces = [*examples, *(piece for each in symbols.values() for piece in each)]
        hidden: dict[Symbol, set[str]] = {symbol: set() for symbol in symbols}
        for symbol, local in (use for piece in pieces for use in piece.uses.values()):
            hidden[symbol] |= local
        owners: dict[str, object] = {name: None for piece in pieces for name in piece.unknown}
        self.names: dict[Symbol, str] = {}
        for symbol in symbols:
            name, origin = symbol.name.rpartition(".")[2], _origin(symbol)
            is_fixed = symbol == function or name == "*"
            while not is_fixed and (owners.get(name, origin) != origin or name in hidden[symbol]):
                name += "_"
            self.names[symbol], owners[name] = name, origin

    def rewritten(self, piece: Piece) -> ast.AST:
        node = replaced(piece.node, {use: ast.Name(self.names[symbol]) for use, (symbol, _) in piece.uses.items()})
        module, defined = piece.module, set(bound_names(piece.node))
        methods: dict[ast.AST, str] = {function: name for name, function in module.functions.items()}

        def renamed(name: str) -> str:
            return self.names.get(Symbol(module, name), name)

        is_scope = isinstance(node, ast.FunctionDef | ast.ClassDef)
        for each in ast.walk(node):
            match each:
                case ast.FunctionDef() if each is node:
                    each.name = self.names.get(Symbol(module, methods.get(piece.node, each.name)), each.name)
                case ast.FunctionDef(name) | ast.ClassDef(name) if name in defined and (each is node or not is_scope):
                    each.name = renamed(name)
                case ast.alias(name, alias) if not is_scope and renamed(alias or name) != (alias or name):
                    each.asname = renamed(alias or name)
                case ast.Global(names):
                    each.names = list(map(renamed, names))
        return node

    def source(self, symbols: Mapping[Symbol, list[Piece]]) -> str:
        """Imports first, then each module's statements in their order, after those of the modules that it uses."""
        modules: dict[Module, dict[ast.AST, Piece]] = {self.function.module: {}}
        for piece in (piece for pieces in symbols.values() for piece in pieces):
            modules.setdefault(piece.module, {})[piece.node] = piece
        lazy = any("annotations" in module.definitions for module in modules)
        nodes: list[ast.AST] = []

        def add(module: Module) -> None:
            if (pieces := modules.pop(module, None)) is not None:
                for symbol in used_by(pieces.values()):
                    add(symbol.module)
                nodes.extend(self.rewritten(pieces[node]) for node in sorted(pieces, key=lambda n: vars(n)["lineno"]))

        for module in list(modules):
            add(module)
        imports = ["from __future__ import annotations"] * lazy
        imports += dict.fromkeys(ast.unparse(node) for node in nodes if isinstance(node, IMPORTS))
        rest = [ast.unparse(node) for node in nodes if not isinstance(node, IMPORTS)]
        return "\n\n\n".join(filter(None, ["\n".join(imports), *rest]))


def _origin(symbol: Symbol) -> object:
    """Two modules that import the same thing share its name."""
    match symbol.module.definitions.get(symbol.name):
        case [*_, ast.Import([ast.alias(name, alias)])]:
            return name if alias else symbol.name
        case [*_, ast.ImportFrom(module, [ast.alias(name)])]:
            return f"{module}.{name}"
    return symbol
