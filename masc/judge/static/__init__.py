"""Static analysis of Python: how a program's running time grows, read from its source."""

from masc.judge.static.parsing import parse
from masc.judge.static.syntax import Node, Unsure
from masc.judge.verdict import Analysis, Complexity

_BY_DEPTH = (Complexity.CONSTANT, Complexity.LINEAR, Complexity.QUADRATIC, Complexity.CUBIC)


def analyse(source: str, entry_point: str | None = None) -> Analysis:
    """Class a program by the depth of its loops. Never raises, and never runs the code."""
    try:
        program = parse(source)
        depth = _depth(next((n for n in program.walk() if n.kind == "def" and n.text == entry_point), program))
    except (Unsure, RecursionError) as reason:
        return Analysis(complexity=Complexity.UNKNOWN, strategy=str(reason))
    complexity = _BY_DEPTH[depth] if depth < len(_BY_DEPTH) else Complexity.POLYNOMIAL
    return Analysis(complexity=complexity, degree=depth, strategy=f"loops {depth} deep")


def _depth(node: Node) -> int:
    return (node.kind in ("for", "while")) + max(map(_depth, node.children), default=0)
