"""What each name in a user's module means, across their imports. Nothing is imported or run."""

import ast
import copy
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from masc.errors import InputError
from masc.files import read_text
from masc.python_source import bound_names, free_names, free_uses, parse_module
from masc.tasks.sources.own_files import FileTree


class Symbol(NamedTuple):
    module: "Module"
    name: str
    """Where it is defined. A method's is `Class.method`."""

    @property
    def pieces(self) -> list["Piece"]:
        return [self.module.piece(node) for node in self.module.definitions.get(self.name, ())]


class Piece(NamedTuple):
    """Some code, and what it takes from outside itself."""

    module: "Module"
    node: ast.AST
    uses: dict[ast.expr, tuple[Symbol, set[str]]]
    """With the local names at that place."""
    unknown: set[str]
    """Built in, or defined nowhere."""


class Project(dict[Path, "Module"]):
    """Reads a module when it is first asked for. One that cannot be read is empty, and has a `problem`."""

    def __init__(self, files: FileTree) -> None:
        self.files = files

    def __missing__(self, path: Path) -> "Module":
        module = self[path] = Module(self, path)
        try:
            module.define(parse_module(read_text(path) if path.exists() else ""))
        except InputError as error:
            module.problem = str(error).replace(str(path), path.name)
        except SyntaxError as error:
            module.problem = f"{path.name} is not valid Python: line {error.lineno}: {error.msg}"
        except (ValueError, RecursionError, MemoryError):
            module.problem = f"{path.name} is not valid Python, or is nested too deeply"
        return module


class Module(ast.NodeTransformer):
    """Visiting code takes out its imports of the user's own modules, and keeps them as links."""

    def __init__(self, project: Project, path: Path, outer: "Module | None" = None) -> None:
        self.project, self.path, self.outer, self.problem = project, path, outer, ""
        self.body: list[ast.stmt] = []
        self.definitions: dict[str, list[ast.stmt]] = {}
        """The statements that bind a name or change its value."""
        self.functions: dict[str, ast.FunctionDef] = {}
        self.variables: set[str] = set()
        """A doctest's own, which hide the names of the `outer` module."""
        self._links: dict[str, tuple[Path, str]] = {}
        self._stars: list[Path] = []
        self._pieces: dict[ast.AST, Piece] = {}

    def define(self, tree: ast.Module) -> None:
        self.body = self.visit(tree).body
        assigned: set[str] = set()
        for node in (node for node in self.body if not is_main_block(node)):
            bound = set(bound_names(node)) - set(bound_names(node.target) if isinstance(node, ast.For) else ())
            if isinstance(node, ast.FunctionDef):
                self.functions[node.name] = node
            for name in bound | (assigned & set(_changed(node))):
                self.definitions.setdefault(name, []).append(node)
            assigned |= set() if isinstance(node, ast.Import | ast.ImportFrom) else bound
            for name, function in _methods(node):
                self.functions[name], self.definitions[name] = function, [function]

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> list[ast.stmt]:
        """Other imports are split, so that each name can be taken alone."""
        kept: list[ast.stmt] = []
        find = self.project.files.find
        for alias in node.names:
            [name] = bound_names(alias)
            if isinstance(node, ast.ImportFrom):
                path, member = find(self.path.parent, node.module or "", node.level), alias.name
            else:
                path, member = find(self.path.parent, alias.name if alias.asname else name), ""
            if not path:
                kept.append(single := copy.copy(node))
                single.names = [alias]
            elif name == "*":
                self._stars.append(path)
            else:
                self._links[name] = path, member
        return kept or [ast.copy_location(ast.Pass(), node)]

    visit_ImportFrom = visit_Import

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.FunctionDef:
        """What it imports for itself gets a name that nothing else has."""
        outside, self._links = self._links, {}
        self.generic_visit(node)
        for each in ast.walk(node) if self._links else ():
            if isinstance(each, ast.Name) and each.id in self._links:
                each.id += f"_{node.lineno}"
        self._links = outside | {f"{name}_{node.lineno}": link for name, link in self._links.items()}
        return node

    def visit_Expr(self, node: ast.Expr) -> ast.Expr:
        if isinstance(text := node.value, ast.Constant) and isinstance(text.value, str) and not self.outer:
            text.value = re.sub(r"(?m)^[ \t]+", lambda indent: indent[0].expandtabs(4), text.value)  # A docstring.
        return node

    def resolve(self, node: ast.expr) -> "Symbol | Module | None":
        match node:
            case ast.Name(name):
                return self._lookup(name, ())
            case ast.Attribute(ast.Call(owner, [], []) | owner, name):
                if isinstance(found := self.resolve(owner), Module):
                    return found._member(name, ())
                if found and (method := f"{found.name}.{name}") in found.module.functions:
                    return Symbol(found.module, method)
        return None

    def piece(self, node: ast.AST) -> Piece:
        if node not in self._pieces:
            free = free_uses(node)
            uses: dict[ast.expr, tuple[Symbol, set[str]]] = {}
            for each in ast.walk(node):  # Outermost first, so that `module.name` is one use.
                if isinstance(each, ast.Name | ast.Attribute) and isinstance(first := _first(each), ast.Name):
                    found = self.resolve(each) if first in free else None
                    if isinstance(found, Symbol):
                        uses[each] = found, free.pop(first)
            self._pieces[node] = Piece(self, node, uses, {name.id for name in free})
        return self._pieces[node]

    def _lookup(self, name: str, trail: tuple[Symbol, ...]) -> "Symbol | Module | None":
        if (symbol := Symbol(self, name)) in trail or name in self.variables:
            return None
        # A definition in a `try` is the fallback for an import, which would succeed.
        if self.problem or any(name not in self._links or not isinstance(node, ast.Try) for node in self._of(name)):
            return symbol
        if name in self._links:
            path, member = self._links[name]
            return self.project[path]._member(member, (*trail, symbol)) if member else self.project[path]
        others = [*(self.project[path] for path in reversed(self._stars)), *filter(None, [self.outer])]
        found = (other._lookup(name, (*trail, symbol)) for other in others if not other.problem)
        return next(filter(None, found), None)

    def _member(self, name: str, trail: tuple[Symbol, ...]) -> "Symbol | Module | None":
        inner = self.project.files.find(self.path.parent, name, 1) if self.path.stem == "__init__" else None
        return self._lookup(name, trail) or (self.project[inner] if inner else None)

    def _of(self, name: str) -> list[ast.stmt]:
        return self.definitions.get(name, [])


def is_main_block(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and "__name__" in free_names(node.test) and "!=" not in ast.unparse(node.test)


def _first(node: ast.AST) -> ast.AST:
    """The `a` of `a.b[0]()`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node


def _changed(node: ast.AST) -> Iterator[str]:
    """As by `table[key] = value`, `table.update(...)` or `@function.register`."""
    match node:
        case ast.FunctionDef() | ast.ClassDef():
            targets: list[ast.AST] = [each for each in node.decorator_list if "." in ast.unparse(each).split("(")[0]]
        case ast.Expr(ast.Call(ast.Attribute())):
            targets = [node.value]
        case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
            targets = [node]
        case _:
            return (name for child in ast.iter_child_nodes(node) for name in _changed(child))
    return (first.id for first in map(_first, targets) if isinstance(first, ast.Name))


def _methods(node: ast.stmt) -> Iterator[tuple[str, ast.FunctionDef]]:
    """The documented static methods of a class, or any of `Solution`, as plain functions."""
    if not isinstance(node, ast.ClassDef):
        return
    for method in (each for each in node.body if isinstance(each, ast.FunctionDef) and ast.get_docstring(each)):
        decorators = [each for each in method.decorator_list if ast.unparse(each) != "staticmethod"]
        is_static = decorators != method.decorator_list
        if is_static or (node.name == "Solution" and [each.arg for each in method.args.args[:1]] == ["self"]):
            function = copy.deepcopy(method)
            function.decorator_list = decorators
            del function.args.args[: not is_static]
            function.body[1:1] = parse_module("self = Solution()").body * ("self" in free_names(function))
            yield f"{node.name}.{method.name}", function
