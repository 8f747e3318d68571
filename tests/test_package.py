import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MIDDLE = {"agents", "detectors", "probes"}


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [f"{prefix}{alias.name}".split(".") for alias in node.names]
            yield from (name[1] for name in names if name[0] == "masc" and len(name) > 1)


@pytest.mark.parametrize("folder", ["masc", "tasks", *sorted(MIDDLE)])
def test_imports_point_down(folder):
    forbidden = ({"cli", "tasks", *MIDDLE} if folder == "masc" else {"cli", *MIDDLE}) - {folder}
    paths = [p for p in (ROOT / folder).rglob("*.py") if p.parent.name != "cli" and p.name != "__main__.py"]
    assert paths
    assert [(path, layer) for path in paths for layer in imported_layers(path) if layer in forbidden] == []


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "masc", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in modules
    assert not modules & {"torch", "litellm", "transformers", "langgraph", "sklearn", "scipy"}
