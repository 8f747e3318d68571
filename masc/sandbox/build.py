"""Builds CPython for WebAssembly once, and keeps the compiled component in a private cache."""

import hashlib
import logging
import os
import platform
import resource
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import distribution, version
from pathlib import Path

import platformdirs
from filelock import FileLock
from wasmtime import Engine, WasmtimeError
from wasmtime.component import Component

from masc.errors import IncompleteError

GUEST = Path(__file__).parent / "guest"
_BUNDLED = "sortedcontainers"
_ADDRESS_SPACE = 5 * 2**30
log = logging.getLogger(__name__)


def load_component(engine: Engine) -> tuple[Component, str]:
    """The compiled component and the name of its build. A missing or damaged one is built again."""
    if resource.getrlimit(resource.RLIMIT_AS)[0] in range(_ADDRESS_SPACE):
        raise no_memory("")
    try:
        folder = _private_cache()
        recipe = _recipe()
        with FileLock(folder / "build.lock"):
            for path in folder.glob(f"{recipe}-*.cwasm"):
                if path.stem == f"{recipe}-{_digest(path)}":
                    try:
                        return Component.deserialize_file(engine, str(path)), path.stem
                    except WasmtimeError:
                        log.info("The cached sandbox was compiled for another processor")
                path.unlink()
            path = _build(engine, folder, recipe)
            return Component.deserialize_file(engine, str(path)), path.stem
    except OSError as error:
        raise IncompleteError(f"cannot prepare the sandbox: {error}. MASC_CACHE_DIR moves its cache.") from error


def no_memory(cause: str) -> IncompleteError:
    """wasmtime reserves 4 GiB of addresses for each running program, of which it uses few."""
    if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        cause = f"`ulimit -v` allows {limit / 2**30:.1f} GiB of address space; lift it with `ulimit -v unlimited`"
    return IncompleteError(f"the sandbox cannot reserve 4 GiB of addresses for each program: {' '.join(cause.split())}")


def _private_cache() -> Path:
    folder = Path(os.environ.get("MASC_CACHE_DIR") or platformdirs.user_cache_dir("masc")) / "sandbox"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # The cache holds machine code, so whoever can write to it can run code as this user.
    status = folder.stat()
    if status.st_uid != os.getuid() or status.st_mode & 0o022:
        raise IncompleteError(f"other users can write to {folder}; remove it, or set MASC_CACHE_DIR")
    return folder


def _recipe() -> str:
    """Changes whenever a build would."""
    versions = map(version, ("wasmtime", "componentize-py", _BUNDLED))
    digest = hashlib.sha256(" ".join([*versions, platform.machine()]).encode())
    for path in sorted([*GUEST.glob("*.py"), *GUEST.glob("*.wit")]):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _build(engine: Engine, folder: Path, recipe: str) -> Path:
    log.info("Building the sandbox, once; this takes up to a minute")
    for abandoned in folder.glob("tmp*/"):  # By a build that was killed. The lock is ours, so none is under way.
        shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix="tmp", dir=folder) as name:
        scratch = Path(name)
        for package in GUEST, Path(str(distribution(_BUNDLED).locate_file(_BUNDLED))):
            shutil.copytree(package, scratch / package.name, ignore=shutil.ignore_patterns("__pycache__"))
        command = [sys.executable, "-c", "import componentize_py; componentize_py.script()"]
        command += ["-d", "guest/world.wit", "-w", "sandbox", "componentize", "--stub-wasi", "guest.app"]
        # The build snapshots a live interpreter, so it is shown neither the user's variables nor packages.
        environment = {"VIRTUAL_ENV": str(scratch / "venv"), "TMPDIR": name}
        environment |= {key: os.environ[key] for key in ("HOME", "PYTHONPATH", "LD_LIBRARY_PATH") if key in os.environ}
        (scratch / "venv" / "lib" / "site-packages").mkdir(parents=True)
        result = subprocess.run(command, cwd=scratch, env=environment, capture_output=True, text=True)
        if result.returncode:
            raise IncompleteError(f"building the sandbox failed: {result.stderr[-2000:] or 'it was killed'}")
        compiled = scratch / "compiled"
        compiled.write_bytes(Component.from_file(engine, scratch / "index.wasm").serialize())
        return compiled.replace(folder / f"{recipe}-{_digest(compiled)}.cwasm")
