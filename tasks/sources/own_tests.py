"""Finds the calls with literal arguments in a user's tests."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, product

from masc.judge.scaling.inference import MAX_EXAMPLE_CHARACTERS
from masc.python_source import bound_names, free_names, free_uses, parse_module
from masc.task import Case
from masc.tasks.sources.own_linking import replaced
from masc.tasks.sources.own_modules import Module, Symbol, is_main_block

MAX_EXAMPLES = 50
Known = dict[str, ast.expr]
"""The variables that hold a literal, or the result of a call with literal arguments."""
_UNRELIABLE = re.compile(r"(?i)skip|xfail|expectedFailure|patch|mock")
_PLAIN = {"abs", "all", "any", "dict", "len", "list", "max", "min", "range", "round", "set", "sorted", "sum", "tuple"}
_UNITTEST = {
    "(List|Dict|Set|Tuple|Sequence|MultiLine)?Equals?": "{} == {}",
    "AlmostEqual": "{} == approx({}, {options})",
    "CountEqual": "sorted({}, key=repr) == sorted({}, key=repr)",
    "Is": "{} is {}",
    "In": "{} in {}",
    "IsNone": "{} is None",
    "True": "{}",
    "False": "not {}",
}


def examples_in(module: Module) -> Iterator[tuple[Symbol, Case | str]]:
    """Each with the function that it tests. One that is no plain comparison is an assertion."""
    for condition in _conditions(module.body, {}):
        condition = _without_approx(condition)
        piece = module.piece(condition)
        symbols = {symbol for symbol, _ in piece.uses.values()}
        if len(symbols) != 1 or piece.unknown - {*_PLAIN, "repr"}:
            continue
        if not (function := (symbol := symbols.pop()).module.functions.get(symbol.name)):
            continue
        calls = literal_calls(condition, module, symbol)
        match condition:
            case ast.Compare(call, [ast.Eq() | ast.Is()], [result]) if call in calls and is_literal(result):
                yield symbol, Case(input=calls[call], output=ast.unparse(result))
            case ast.Compare(result, [ast.Eq() | ast.Is()], [call]) if call in calls and is_literal(result):
                yield symbol, Case(input=calls[call], output=ast.unparse(result))
            case _:
                plain = {use: ast.Name(function.name) for use in piece.uses}
                plain |= {call: ast.Name(f"{function.name}({arguments})") for call, arguments in calls.items()}
                yield symbol, f"assert {ast.unparse(replaced(condition, plain))}"


def literal_calls(node: ast.AST, module: Module, symbol: Symbol) -> dict[ast.expr, str]:
    """The arguments of each call to the function, if they are literals that can all be given by position."""
    signature = symbol.module.functions[symbol.name].args
    found: dict[ast.expr, str] = {}
    names = [each.arg for each in (*signature.posonlyargs, *signature.args)]
    defaults = dict(zip(reversed(names), reversed(signature.defaults), strict=False))
    for call in ast.walk(node):
        if isinstance(call, ast.Call) and module.resolve(call.func) == symbol:
            values: list[ast.expr | None] = [*call.args]
            named = {each.arg: each.value for each in call.keywords}
            values += (named.pop(name, defaults.get(name)) for name in names[len(values) :] if named)
            if not named and all(map(is_literal, values)):
                found[call] = ", ".join(map(ast.unparse, filter(None, values)))
    return found


def is_literal(node: ast.expr | None) -> bool:
    with suppress(ValueError, TypeError):
        ast.literal_eval(node or ast.Name(""))
        return not any(isinstance(each, ast.Constant) and each.value is ... for each in ast.walk(node or ast.Pass()))
    return False


def filled(node: ast.expr, known: Known) -> ast.expr:
    return replaced(node, {name: known[name.id] for name in free_uses(node) if name.id in known})


def follow(statement: ast.stmt, known: Known) -> None:
    """Brings `known` past a statement, which may have changed any list or dictionary that it mentions."""
    new = {}
    match statement:
        case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
            new = _matched(target, filled(value, known))
    for name in free_names(statement) & known.keys():
        parts = ast.walk(known[name])
        is_constant = not any(isinstance(each, ast.List | ast.Dict | ast.Set | ast.Call) for each in parts)
        if not (is_constant or ast.unparse(known[name]).endswith("Solution()")):
            del known[name]
    for name in bound_names(statement):
        known.pop(name, None)
    known |= new


def _matched(target: ast.expr, value: ast.expr) -> Known:
    match target, value:
        case ast.Tuple(targets), ast.Tuple(values) | ast.List(values) if len(targets) == len(values):
            return {name: each for pair in zip(targets, values, strict=True) for name, each in _matched(*pair).items()}
        case ast.Name(name), _:
            parts = [*value.args, *(each.value for each in value.keywords)] if isinstance(value, ast.Call) else [value]
            # Rows are kept whole, though some may hold more than literals.
            is_usable = all(map(is_literal, parts)) or isinstance(value, ast.List | ast.Tuple)
            return {name: value} if is_usable and len(ast.unparse(value)) <= MAX_EXAMPLE_CHARACTERS else {}
    return {}


def _conditions(body: Sequence[ast.stmt], known: Known) -> Iterator[ast.expr]:
    """What the statements assert whenever they run, with the values of their variables put in."""
    for node in body:
        match node:
            case ast.FunctionDef(name) | ast.ClassDef(name):
                parameters = [node.args] if isinstance(node, ast.FunctionDef) else []
                heading = " ".join(map(ast.unparse, [*node.decorator_list, *parameters]))
                if (not parameters or re.match("_?test|main$", name)) and not _UNRELIABLE.search(heading):
                    own = {each.arg for signature in parameters for each in signature.args}
                    outer = {name: value for name, value in known.items() if name not in own}
                    tables = [_parametrized(decorator, known) for decorator in node.decorator_list]
                    for rows in islice(product(*tables), MAX_EXAMPLES):
                        yield from _conditions(node.body, outer | {k: v for row in rows for k, v in row.items()})
                continue
            case ast.For(target, table):
                rows_of_loop = _rows(target, filled(table, known))
                follow(node, known)
                # A loop within it would multiply the work.
                flat = not any(isinstance(each, ast.For) for part in node.body for each in ast.walk(part))
                for row in rows_of_loop * flat:
                    yield from _conditions(node.body, known | row)
            case ast.If() if is_main_block(node):
                yield from _conditions(node.body, known)
            case ast.With([item]) if "subTest" in ast.unparse(item):
                yield from _conditions(node.body, known)
            case ast.If() if any(isinstance(each, ast.Return | ast.Continue | ast.Break) for each in ast.walk(node)):
                return
            case ast.Assert(condition):
                yield filled(condition, known)
            case ast.Expr(ast.Call(ast.Attribute(ast.Name("self"), method), values, options)):
                form = next((form for name, form in _UNITTEST.items() if re.fullmatch(f"assert{name}", method)), "")
                if 0 < form.count("{}") <= len(values) and not any(isinstance(each, ast.Starred) for each in values):
                    given = [*(f"places={ast.unparse(each)}" for each in values[2:3]), *map(ast.unparse, options)]
                    text = form.format(*(f"({ast.unparse(each)})" for each in values), options=", ".join(given))
                    yield filled(_expression(text), known)
        follow(node, known)


def _parametrized(decorator: ast.expr, known: Known) -> list[Known]:
    match filled(decorator, known):
        case ast.Call(ast.Attribute(_, "parametrize"), [names, table, *_], options):
            targets: list[ast.expr] = [ast.Name(name) for name in re.findall(r"\w+", ast.unparse(names))]
            is_single = len(targets) == 1 and isinstance(names, ast.Constant)
            is_direct = all(option.arg != "indirect" for option in options)
            return _rows(targets[0] if is_single else ast.Tuple(targets), table) * is_direct
    return [{}]


def _rows(target: ast.expr, table: ast.expr) -> list[Known]:
    rows = []
    for row in table.elts[:MAX_EXAMPLES] if isinstance(table, ast.List | ast.Tuple) else ():
        if isinstance(row, ast.Call) and row.args and ast.unparse(row.func).endswith("param"):
            if any(option.arg == "marks" for option in row.keywords):
                continue
            row = ast.Tuple(row.args) if isinstance(target, ast.Tuple) else row.args[0]
        rows.append(_matched(target, row))
    return rows


def _without_approx(condition: ast.expr) -> ast.expr:
    """The default tolerance is the judge's own. Another is spelled out, for a number."""
    match condition:
        case ast.Compare(left, [ast.Eq()], [right]):
            for actual, near in (left, right), (right, left):
                if isinstance(near, ast.Call) and len(near.args) == 1 and ast.unparse(near.func).endswith("approx"):
                    wanted = ast.unparse(near.args[0])
                    forms = {"abs": "{}", "delta": "{}", "rel": f"abs({wanted}) * {{}}", "places": "0.5 / 10 ** {}"}
                    limits = [forms[o.arg].format(ast.unparse(o.value)) for o in near.keywords if o.arg in forms]
                    if not limits:
                        return ast.Compare(actual, [ast.Eq()], near.args) if isinstance(actual, ast.Call) else condition
                    if isinstance(near.args[0], ast.Constant | ast.UnaryOp | ast.BinOp):
                        return _expression(f"abs(({ast.unparse(actual)}) - ({wanted})) <= max([{', '.join(limits)}])")
    return condition


def _expression(text: str) -> ast.expr:
    [statement] = parse_module(text).body
    assert isinstance(statement, ast.Expr)
    return statement.value
