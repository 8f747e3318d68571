"""radon's structural metrics."""

import ast

from radon.metrics import h_visit_ast
from radon.visitors import ComplexityVisitor


def metrics_of(tree: ast.AST) -> dict[str, float]:
    """For a module or a function."""
    halstead, visitor = h_visit_ast(tree).total, ComplexityVisitor.from_ast(tree)
    branches = visitor.total_complexity if isinstance(tree, ast.Module) else visitor.functions[0].complexity
    return {
        "cyclomatic_complexity": branches,
        "halstead_volume": round(halstead.volume, 1),
        "halstead_difficulty": round(halstead.difficulty, 1),
    }
