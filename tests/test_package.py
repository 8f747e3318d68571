import ast
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import masc
from tests.detectors.samples import STEER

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


def test_the_wheel_holds_every_file_under_one_name_and_runs_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    expected = set()
    for folder in "masc", "tasks", *MIDDLE:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__", ".*"))
        files = (path.relative_to(source).as_posix() for path in (source / folder).rglob("*") if path.is_file())
        expected |= {"masc/" + name.removeprefix("masc/") for name in files}
    for name in "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, source)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, capture_output=True, check=True)
    with zipfile.ZipFile(source / f"dist/masc_skills-{masc.__version__}-py3-none-any.whl") as wheel:
        # Anything beside masc/, such as agents/, could overwrite another distribution.
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
        wheel.extractall(site)
    shutil.rmtree(source)

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site)}
        command = [sys.executable, *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, input=STEER, capture_output=True, text=True
        ).stdout

    assert run("-c", "import masc; print(*masc.__path__)") == f"{site / 'masc'}\n"
    assert json.loads(run("-m", "masc", "scan", "-", "--json"))["results"][0]["status"] == "flagged"
    assert json.loads(run("-m", "masc", "tasks", "check", "--limit", "1", "--json"))["tasks"][0]["status"] == "ok"
