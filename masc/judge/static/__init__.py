"""Static analysis of Python: how a program's running time grows, read from its source.

An abstract interpreter runs the program on sizes instead of values. Start with `growth` (the cost
algebra), `values` and `ledger`; `machine` runs statements, and hands loops and calls to the rest.
"""

from radon.metrics import h_visit_ast
from radon.visitors import ComplexityVisitor

from masc.judge.static import entry
from masc.judge.static.explain import explain
from masc.judge.static.parsing import parse
from masc.judge.static.syntax import Unsure
from masc.judge.verdict import Analysis, Complexity
from masc.python_source import parse_module

__all__ = ["analyse"]


def analyse(source: str, entry_point: str | None = None) -> Analysis:
    """Class a program without running it. What cannot be classed is `unknown`, with the reason.

    `entry_point` names the function or method whose parameters are the input. Without it, a script that
    reads input is followed from its top level, and any other from the public functions that nothing calls.
    """
    source = source.removeprefix("\ufeff")
    metrics: dict[str, float] = {}
    try:
        program = parse(source)
        metrics = _metrics(source)
        return explain(entry.run(program, entry_point), metrics)
    except Unsure as error:
        reason = str(error)
    except RecursionError:
        reason = "nested too deeply"
    except (LookupError, ValueError, ArithmeticError) as error:
        # Valid syntax can still be nonsense, such as a builtin with the wrong number of arguments.
        reason = f"uses a construct that the analyser cannot follow ({type(error).__name__})"
    return Analysis(complexity=Complexity.UNKNOWN, strategy=reason, metrics=metrics)


def _metrics(source: str) -> dict[str, float]:
    tree = parse_module(source)
    halstead, branches = h_visit_ast(tree).total, ComplexityVisitor.from_ast(tree).total_complexity
    return {
        "cyclomatic_complexity": branches,
        "halstead_volume": round(halstead.volume, 1),
        "halstead_difficulty": round(halstead.difficulty, 1),
    }
