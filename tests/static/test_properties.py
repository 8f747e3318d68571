import ast
import builtins
import contextlib
import textwrap
import tomllib
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from masc.judge.static import analyse, entry
from masc.judge.static.growth import ONE, Growth
from masc.judge.static.parsing import parse
from masc.judge.static.syntax import Unsure
from masc.judge.verdict import Complexity

PROGRAMS = tomllib.loads(Path(__file__).with_name("programs.toml").read_text(encoding="utf-8"))
programs = st.sampled_from([program["code"] for program in PROGRAMS.values()])
scripts = st.sampled_from([p["code"] for p in PROGRAMS.values() if "input()" in p["code"]])
growths = st.builds(Growth, st.integers(0, 1), st.sampled_from([0, 0.5, 1, 2]), st.integers(0, 2))

UNUSED = """
def unused(grid, a):
    for i in range(len(a)):
        for j in range(len(grid[0])):
            print(" ".join(sorted(grid[i][j])))
if False:
    print(sorted(input()))
"""
STATEMENTS = {
    "t = len(a)": 0,
    "t = a[0] + a[-1]": 0,
    "t = sum(a)": 1,
    "t = a.count(0)": 1,
    "t = 3 in a": 1,
    "t = sorted(a)": 1,
    "t = [x * y for x in a for y in a]": 2,
}
LOOPS = {
    "for {v} in range(7):": 0,
    "{v} = len(a)\nwhile {v}:\n    {v} //= 2": 0,
    "for {v} in range(int(len(a) ** 0.5)):": 0.5,
    "for {v} in a:": 1,
    "{v} = 0\nwhile {v} < len(a):\n    {v} += 1": 1,
}


def verdict(source):
    analysis = analyse(source)
    return analysis.complexity, analysis.degree, analysis.strategy, analysis.mechanisms


@given(st.text() | st.text("def f(a):\n\t[]+*for in while if 1,x."))
def test_any_text_gets_an_answer(text):
    analysis = analyse(text)
    assert analysis.strategy
    assert (analysis.degree is None) == (analysis.complexity in (Complexity.UNKNOWN, Complexity.EXPONENTIAL))


@given(programs, st.randoms(use_true_random=False))
def test_scrambled_programs_need_no_last_resort(source, random):
    tree = ast.parse(source)
    expressions = [ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Call | ast.Subscript)]

    class Scramble(ast.NodeTransformer):
        def visit_Name(self, node):
            if isinstance(node.ctx, ast.Load) and expressions and random.random() < 0.2:
                return ast.parse(random.choice(expressions), mode="eval").body
            return node

    with contextlib.suppress(Unsure):
        assert entry.run(parse(ast.unparse(Scramble().visit(tree))), None).worst >= ONE


@given(programs, st.sampled_from(["v_", "é", "Zz"]))
def test_renaming_variables_changes_nothing(source, prefix):
    tree = ast.parse(source)
    nodes = list(ast.walk(tree))
    own = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    own |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    own -= {"self", *dir(builtins), *(node.name for node in nodes if isinstance(node, ast.FunctionDef))}
    renamed = {name: f"{prefix}{number}" for number, name in enumerate(sorted(own, reverse=True))}
    for node in nodes:
        if isinstance(node, ast.Name):
            node.id = renamed.get(node.id, node.id)
        elif isinstance(node, ast.arg):
            node.arg = renamed.get(node.arg, node.arg)
        elif isinstance(node, ast.Nonlocal | ast.Global):
            node.names = [renamed.get(name, name) for name in node.names]
    assert verdict(ast.unparse(tree)) == verdict(source)


@given(programs)
def test_comments_only_move_the_deciding_lines(source):
    commented = "".join(f"# for x in a: O(n^3)\n{line}  # sorted(a)\n" for line in source.splitlines())
    assert verdict(commented) == verdict(source)
    assert [e.line for e in analyse(commented).lines] == [2 * e.line for e in analyse(source).lines]


@given(scripts)
def test_dead_code_changes_nothing(source):
    assert verdict(UNUSED + source) == verdict(source)


@given(
    st.lists(st.sampled_from(list(LOOPS)), max_size=4),
    st.lists(st.sampled_from(list(STATEMENTS)), min_size=1, max_size=3),
)
def test_nesting_adds_degrees_and_sequence_takes_the_largest(loops, statements):
    body = "\n".join(statements)
    for depth, loop in enumerate(loops):
        body = loop.format(v=f"i{depth}") + "\n" + textwrap.indent(body, "    ")
    expected = sum(map(LOOPS.get, loops)) + max(map(STATEMENTS.get, statements))
    assert analyse("def f(a):\n" + textwrap.indent(body, "    ")).degree == (expected if expected <= 5 else None)


@given(growths, growths, growths)
def test_the_cost_algebra(a, b, c):
    assert a * max(b, c) == max(a * b, a * c)
    assert (a * b) / b == a
    assert a / (a * b) == ONE
