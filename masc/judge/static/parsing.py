"""Parse Python with tree-sitter, within limits, and lower the result to `syntax.Node`."""

import re
from collections.abc import Iterable
from dataclasses import replace

import tree_sitter
import tree_sitter_python

from masc.judge.static.patterns import ending
from masc.judge.static.syntax import EMPTY, PERHAPS, Node, Unsure
from masc.python_source import parse_module

MAX_CHARACTERS = 100_000
MAX_NESTING = 100

_PYTHON = tree_sitter.Language(tree_sitter_python.language())
_COMMENT_LINE = re.compile("^[ \t]*#(?!.*('{3}|\"{3})).*", re.MULTILINE)
_KINDS = {
    "list": "list",
    "set": "set",
    "dictionary": "dict",
    **dict.fromkeys(("tuple", "pair", "expression_list", "pattern_list", "tuple_pattern"), "tuple"),
    "list_pattern": "tuple",
    **dict.fromkeys(("list_splat", "dictionary_splat", "list_splat_pattern"), "star"),
    "break_statement": "break",
    "continue_statement": "continue",
    "raise_statement": "raise",
    "delete_statement": "delete",
}
_COMPREHENSIONS = {
    "list_comprehension": "list",
    "generator_expression": "list",
    "set_comprehension": "set",
    "dictionary_comprehension": "dict",
}


def parse(source: str, limit: int = MAX_CHARACTERS) -> Node:
    """The program as one block. Raises `Unsure` if it is invalid or past a limit."""
    if len(source) > limit:
        raise Unsure(f"longer than {limit:,} characters")
    try:
        # tree-sitter recovers from errors and accepts Python 2, so CPython has the last word on validity.
        parse_module(source)
    except SyntaxError as error:
        where = f" on line {error.lineno}" if error.lineno else ""
        raise Unsure(f"invalid Python{where}: {error.msg}") from error
    except ValueError as error:
        raise Unsure("invalid Python: not plain text") from error
    except MemoryError as error:
        raise Unsure("nested too deeply") from error
    # tree-sitter misreads a lone carriage return, and a comment that is outdented after a decorator.
    plain = _COMMENT_LINE.sub("", re.sub(r"\r\n?", "\n", source))
    root = tree_sitter.Parser(_PYTHON).parse(plain.encode()).root_node
    if root.has_error:
        raise Unsure("syntax that tree-sitter cannot read")
    level = [root]
    for _ in range(MAX_NESTING):
        level = [child for node in level for child in node.named_children]
    if level:
        raise Unsure("nested too deeply")
    return _lower(root)


def _text(node: tree_sitter.Node | None) -> str:
    return node.text.decode() if node and node.text else ""


def _parts(node: tree_sitter.Node | None) -> list[tree_sitter.Node]:
    return [child for child in node.named_children if not child.is_extra] if node else []


def _lower(node: tree_sitter.Node | None) -> Node:
    if node is None:
        return EMPTY
    parts, field = _parts(node), node.child_by_field_name

    def make(kind: str, text: str = "", children: Iterable[Node] = ()) -> Node:
        return Node(kind, text, tuple(children), node.start_point[0] + 1)

    def fields(*names: str) -> list[Node]:
        return [_lower(field(name)) for name in names]

    match node.type:
        case "identifier":
            return make("name", _text(node))
        case "integer" | "float":
            return make("number", _text(node))
        case "true" | "false":
            return make("number", str(int(node.type == "true")))
        case "none" | "ellipsis" | "pass_statement":
            return EMPTY
        case "string":
            content = "".join(_text(part) for part in parts if part.type == "string_content")
            if "r" not in _text(parts[0]).lower():
                content = content.replace("\\\\", "\\")  # `re` reads the other escapes as Python does
            holes = (part.child_by_field_name("expression") for part in parts if part.type == "interpolation")
            return make("string", content, map(_lower, holes))
        case "concatenated_string":
            pieces = [_lower(part) for part in parts]
            return make("string", "".join(p.text for p in pieces), (hole for p in pieces for hole in p.children))
        case "parenthesized_expression" | "expression_statement" | "await" | "type" if len(parts) == 1:
            return _lower(parts[0])
        case "binary_operator" | "boolean_operator":
            kind = "binary" if node.type == "binary_operator" else "logic"
            return make(kind, _text(field("operator")), fields("left", "right"))
        case "unary_operator" | "not_operator":
            return make("unary", _text(field("operator")) or "not", fields("argument"))
        case "comparison_operator":
            operands = [_lower(part) for part in parts]
            signs = [sign.type for sign in node.children_by_field_name("operators")]
            chain = make("compare", signs[0], operands[:2])
            for at, sign in enumerate(signs[1:], 1):
                chain = make("logic", "and", (chain, make("compare", sign, operands[at : at + 2])))
            return chain
        case "conditional_expression":
            return make("choice", "", (_lower(parts[at]) for at in (1, 0, 2)))
        case "call":
            given = field("arguments")
            arguments = _parts(given) if given and given.type == "argument_list" else [given]
            return _starred(make("call", "", [*fields("function"), *map(_lower, arguments)]))
        case "keyword_argument":
            return make("keyword", _text(field("name")), fields("value"))
        case "attribute":
            return _starred(make("attribute", _text(field("attribute")), fields("object")))
        case "subscript":
            owner, keys = _lower(parts[0]), parts[1:]
            if keys[0].type == "slice":
                return _starred(make("slice", "", [owner, *_slice_bounds(keys[0])]))
            key = _lower(keys[0]) if len(keys) == 1 else make("tuple", "", map(_lower, keys))
            return _starred(make("index", "", (owner, key)))
        case "assignment":
            return make("assign", "", fields("left", "right")) if field("right") else EMPTY
        case "named_expression":
            return make("assign", "", fields("name", "value"))
        case "augmented_assignment":
            return make("update", _text(field("operator"))[:-1], fields("left", "right"))
        case "as_pattern" if field("alias"):
            return make("assign", "", (_lower(_parts(field("alias"))[0]), _lower(parts[0])))
        case "return_statement" | "yield":
            value = _lower(parts[0]) if parts else EMPTY
            if any(child.type == "from" for child in node.children):
                value = make("star", "", [value])
            return make(node.type.removesuffix("_statement"), "", [value])
        case "if_statement":
            otherwise = EMPTY
            for clause in reversed([node, *node.children_by_field_name("alternative")]):
                if clause.type == "else_clause":
                    otherwise = _lower(clause.child_by_field_name("body"))
                else:
                    test, then = (_lower(clause.child_by_field_name(n)) for n in ("condition", "consequence"))
                    if test != Node("number", "0"):
                        otherwise = Node("if", "", (test, then, otherwise), test.line)
            return otherwise
        case "for_statement" | "while_statement":
            names = ("left", "right", "body") if node.type == "for_statement" else ("condition", "body")
            loop = make(node.type.removesuffix("_statement"), "", fields(*names))
            return make("block", "", [loop, *fields("alternative")]) if field("alternative") else loop
        case "else_clause" | "except_clause" | "case_clause":
            return make("if", "", (PERHAPS, _lower(parts[-1]), EMPTY))
        case "try_statement" if ending(body := _lower(parts[0])):
            return make("block", "", (make("if", "", (PERHAPS, body, EMPTY)), *map(_lower, parts[1:])))
        case "function_definition" | "lambda":
            body = _lower(field("body"))
            if node.type == "lambda":
                body = make("block", "", [make("return", "", [body])])
            parameters = make("block", "", filter(None, map(_parameter, _parts(field("parameters")))))
            return make("def", _text(field("name")), (parameters, body, EMPTY))
        case "decorated_definition":
            inner = _lower(parts[-1])
            decorators = make("block", "", map(_lower, parts[:-1]))
            return replace(inner, children=(inner[0], inner[1], decorators)) if inner.kind == "def" else inner
        case "class_definition":
            return make("class", _text(field("name")), fields("body", "superclasses"))
        case "import_statement" | "import_from_statement" | "future_import_statement":
            return make("block", "", _imports(node))
        case "global_statement" | "nonlocal_statement":
            return make("block", "", (make("global", _text(part)) for part in parts))
        case kind if kind in _COMPREHENSIONS:
            return make("comprehension", _COMPREHENSIONS[kind], [_comprehension(parts)])
        case kind if kind in _KINDS:
            return make(_KINDS[kind], "", map(_lower, parts))
    statements: list[Node] = []
    for part in map(_lower, parts):
        statements += part.children if part.kind == "block" else [part]
        if part.kind in ("return", "break", "continue") and node.type == "block":
            break
    return make("block", "", (statement for statement in statements if statement.kind != "empty"))


def _starred(node: Node) -> Node:
    """In some positions tree-sitter reads `*f(x)` as `(*f)(x)`."""
    if node[0].kind != "star":
        return node
    return replace(node[0], children=(replace(node, children=(node[0][0], *node.children[1:])),))


def _slice_bounds(node: tree_sitter.Node) -> list[Node]:
    bounds, position = [EMPTY] * 3, 0
    for child in node.children:
        if child.type == ":":
            position += 1
        elif not child.is_extra:
            bounds[position] = _lower(child)
    return bounds


def _comprehension(parts: list[tree_sitter.Node]) -> Node:
    body = Node("emit", "", (_lower(parts[0]),), parts[0].start_point[0] + 1)
    for clause in reversed(parts[1:]):
        first, second, *_ = [*map(_lower, _parts(clause)), EMPTY]
        line = clause.start_point[0] + 1
        if clause.type == "if_clause":
            body = Node("if", "", (first, body, EMPTY), line)
        else:
            body = Node("for", "", (first, second, body), line)
    return body


def _parameter(node: tree_sitter.Node) -> Node | None:
    if node.type.endswith("separator"):
        return None
    name = _text(node if node.type == "identifier" or "splat" in node.type else _parts(node)[0])
    default, annotation = node.child_by_field_name("value"), node.child_by_field_name("type")
    value = _lower(default) if default else Node("required")
    return Node("parameter", name, (value, Node("string", _text(annotation))))


def _imports(node: tree_sitter.Node) -> Iterable[Node]:
    module = _text(node.child_by_field_name("module_name"))
    for imported in node.children_by_field_name("name"):
        name = _text(imported.child_by_field_name("name") or imported)
        local = _text(imported.child_by_field_name("alias")) or name.partition(".")[0]
        yield Node("import", local, (Node("name", f"{module}.{name}" if module else name),))
