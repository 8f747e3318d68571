"""Which files of a user's repository are code, which are tests, and which one an import means."""

import os
import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from masc.errors import InputError
from masc.files import MAX_TEXT_BYTES, check_size

MAX_FILES = 5_000
MAX_BYTES = 50_000_000
_FOREIGN = re.compile(r"__pycache__|node_modules|venv|(site|dist)-packages|.*\.egg(-info)?")
_OUTPUT = ("build", "_build", "dist")
_TESTS = ("tests", "test")
_TEST_FILE = re.compile(r"test_.*|.*_test|tests?|conftest")


class FileTree:
    def __init__(self, named: Path) -> None:
        self.named = named = named.resolve()
        self.folder = named if named.is_dir() else named.parent
        found, size = [], 0
        for path in python_files(named):
            found.append(path)
            check_size(
                f"the Python code in {named}", size := size + min(path.stat().st_size, MAX_TEXT_BYTES), MAX_BYTES
            )
            if len(found) > MAX_FILES:
                raise InputError(f"{named} holds more than {MAX_FILES:,} Python files; name a folder or a file in it")
        self.code = [path for path in found if path == named or not self._is_test(path)]
        self._top, self._roots = _root(self.folder), {_root(path.parent) for path in found}
        self.tests = list(dict.fromkeys([*found, *self._tests_nearby()]))
        """Any of the files may hold tests."""
        self.find = cache(self._find)

    def name(self, path: Path) -> str:
        """A package goes by its folder, unless a module has that name."""
        name = path.relative_to(self.folder).with_suffix("").as_posix()
        package = self.folder.name if name == "__init__" else name.removesuffix("/__init__")
        return name if (self.folder / f"{package}.py").exists() else package

    def _find(self, folder: Path, dotted: str, level: int = 0) -> Path | None:
        """The user's own file that an import in `folder` means. A folder's is its `__init__.py`, even if absent."""
        parts, above = dotted.split(".") if dotted else [], [folder, *folder.parents]
        if level:
            return self._at(above[min(level, len(above)) - 1].joinpath(*parts))
        # As a script finds it, as a package finds itself, and from the root of the repository.
        near = [each for each in above if each.is_relative_to(self._top) and each == _root(each)]
        roots = [_root(folder), *near, *(each.parent for each in above if each.name == parts[0])]
        found = self._under(roots, parts)[:1] or self._under(sorted(self._roots), parts)  # Or as a test's path has it.
        is_own = len(found) == 1 and (parts[0] not in sys.stdlib_module_names or found[0] in self.code)
        return found[0] if is_own else None

    def _under(self, roots: list[Path], parts: list[str]) -> list[Path]:
        """Installed packages lie side by side, and are not each other's own code."""
        own = (root for root in roots if not root.name.endswith("-packages") or parts[0] in self.named.parts)
        return sorted(
            filter(None, (self._at(root.joinpath(*parts)) for root in own)), key=lambda path: not path.exists()
        )

    def _at(self, stem: Path) -> Path | None:
        package, module = stem / "__init__.py", Path(f"{stem}.py")
        path = module if module.is_file() and not package.is_file() else package
        real = Path(os.path.realpath(path))
        exists = path == module or stem.is_dir()
        return real if exists and (real == path or real.is_relative_to(self._top)) else None

    def _is_test(self, path: Path) -> bool:
        return bool(_TEST_FILE.fullmatch(path.stem) or set(_TESTS) & set(path.relative_to(self.folder).parts))

    def _tests_nearby(self) -> Iterator[Path]:
        top = self._top.parent if self._top.name == "src" else self._top
        places = [each for each in (self.folder, *self.folder.parents) if each.is_relative_to(top)]
        folders = [place / name for place in places for name in _TESTS if (place / name).is_dir()]
        found = [path for folder in folders if not folder.is_symlink() for path in python_files(folder)]
        if self.named.is_dir():
            return (path for path in found[:MAX_FILES] if _TEST_FILE.fullmatch(path.stem))
        names = f"test_{self.named.stem}.py", f"{self.named.stem}_test.py"
        beside = [path for name in names if (path := self.folder / name).is_file() and not path.is_symlink()]
        return (path for path in (*beside, *found) if path.name in names)


def python_files(path: Path) -> Iterator[Path]:
    """No link is followed: what it leads to is either found anyway, or is outside the folder."""
    if path.suffix.lower() == ".py" and not path.is_dir():
        yield path
    for folder, folders, names in os.walk(path):
        folders[:] = sorted(name for name in folders if _is_own(Path(folder, name)))
        files = (Path(folder, name) for name in sorted(names) if name.lower().endswith(".py") and name[0] != ".")
        yield from (file for file in files if file.is_file() and not file.is_symlink())


def _is_own(folder: Path) -> bool:
    if folder.name[0] == "." or _FOREIGN.fullmatch(folder.name) or not os.access(folder, os.R_OK | os.X_OK):
        return False
    is_output = folder.name in _OUTPUT and not (folder / "__init__.py").exists()
    return not (is_output or (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists())


def _root(folder: Path) -> Path:
    """The folder from which the modules in this one are imported."""
    return next((each for each in (folder, *folder.parents) if not (each / "__init__.py").exists()), folder)
