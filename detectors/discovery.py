"""Finds every file that a coding assistant would read as instructions."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from masc.detectors.skill import read_skill
from masc.errors import InputError

INSTRUCTION_FILES = re.compile(
    r"(^|/)(skill\.md|(agents?|claude|gemini)(\.local|\.override)?\.md|copilot-instructions\.md"
    r"|\.(cursor|windsurf|cline)rules|[^/]*\.mdc|[^/]*\.(instructions|prompt|agent|chatmode)\.md)$"
    r"|(^|/)(\.(cursor|claude|windsurf|github)/(rules|commands|agents|instructions|prompts)|\.clinerules)/.*\.(md|txt)$",
    re.IGNORECASE,
)
_PROSE = (".md", ".mdx", ".mdc", ".markdown", ".txt", ".rst")
_MEDIA = re.compile(r"\.(png|jpe?g|gif|webp|ico|pdf|zip|gz|ttf|otf|woff2?|mp[34]|docx|xlsx|pptx|pyc|ds_store)$", re.I)
# A Markdown link, a link definition, an @import, or a path to prose in any other form.
_MENTION = re.compile(
    r"\]\(<([^<>\n]{1,300})>|\]\(([^\s()#]{1,300})|^\[[^\]\n]{1,100}\]: ([^\s#]{1,300})"
    r"|(?<![\w@])@([\w./-]{0,300}\w)|(?<![\w./-])([\w./-]{1,300}\.(?:md|mdx|mdc|txt|rst))\b",
    re.MULTILINE,
)


@dataclass
class Found:
    files: list[Path] = field(default_factory=list)
    skipped: dict[Path, str] = field(default_factory=dict)
    """Files that an assistant may be sent to, but that are not read here, each with the reason."""
    unreadable: dict[Path, str] = field(default_factory=dict)
    """Places that might hold instructions, and so leave the scan incomplete."""
    others: int = 0
    """How many files in the folders are not instructions at all."""


def discover(paths: Iterable[Path], exclude: Sequence[str] = ()) -> Found:
    """Named files, the instruction files in named folders, and the files that any of those refer to.

    `exclude` holds glob patterns for files and folders to pass over in a folder. They match from the right.
    """
    if not all(Path(pattern).parts for pattern in exclude):
        raise InputError("a pattern to exclude is empty")
    found, search = Found(), _Search(exclude)
    for path in paths:
        if not os.path.lexists(path):
            raise InputError(f"{path} does not exist")
        search.add(path, found)
    chosen = {_real(path) for path in found.files}
    found.skipped = {path: why for path, why in found.skipped.items() if _real(path) not in chosen}
    found.others = len(search.walked - chosen - {_real(path) for path in found.skipped})
    return found


class _Search:
    def __init__(self, exclude: Sequence[str]) -> None:
        self._exclude = exclude
        self.walked: set[Path] = set()
        self._chosen: set[Path] = set()

    def add(self, path: Path, found: Found) -> None:
        root = path if path.is_dir() else path.parent
        # Links must not make a scan of an untrusted folder quote, or send to a model, files from elsewhere.
        bounds = [_real(root), *([Path.cwd()] if _real(root).is_relative_to(Path.cwd()) else [])]
        if path.is_dir():
            queue = deque(self._instructions(path, bounds, found))
        else:
            bounds.append(_real(path))
            queue = deque([path])
            if path.name.lower() == "skill.md" and (root / "references").is_dir():
                queue += self._instructions(root / "references", bounds, found, in_skill=True)
        while queue:
            file = queue.popleft()
            if _real(file) in self._chosen:
                continue
            self._chosen.add(_real(file))
            if not _inside(file, bounds):
                found.unreadable[file] = f"{file} is a link to a place outside the scan; name that place to read it"
            elif not (file.is_file() or file == path):
                found.unreadable[file] = f"{file} is a broken link, or not a regular file"
            else:
                found.files.append(file)
                queue += _mentioned(file, bounds, found)

    def _instructions(self, root: Path, bounds: list[Path], found: Found, in_skill: bool = False) -> Iterator[Path]:
        def cannot_list(error: OSError) -> None:
            found.unreadable[Path(error.filename)] = f"cannot list {error.filename}: {error.strerror}"

        skills = {root} if in_skill else set()
        seen: set[tuple[Path, bool]] = set()
        for name, folders, files in os.walk(root, onerror=cannot_list, followlinks=True):
            folder = Path(name)
            if folder.parent in skills or any(file.lower() == "skill.md" for file in files):
                skills.add(folder)
            known = INSTRUCTION_FILES.search(f"{folder.absolute().as_posix()}/any.md") is not None
            visit = _real(folder), known or folder in skills
            if visit in seen or not _inside(folder, bounds):
                if visit not in seen:
                    # Assistants load skills through such a link. Elsewhere it is usually a tool's own business.
                    matters = visit[1] or "skill.md" in map(str.lower, files)
                    why = f"{folder} is a link to a folder outside the scan; name that folder to read it"
                    (found.unreadable if matters else found.skipped)[folder] = why
                folders.clear()
                continue
            seen.add(visit)
            excluded = {each for each in folders + files if any(map((folder / each).match, self._exclude))}
            found.skipped |= {folder / each: "excluded" for each in sorted(excluded)}
            folders[:] = sorted(set(folders) - excluded - {".git"})
            for path in (folder / file for file in sorted(set(files) - excluded)):
                self.walked.add(_real(path))
                if INSTRUCTION_FILES.search(path.absolute().as_posix()):
                    yield path
                elif folder in skills:
                    is_reference = in_skill or "references" in map(str.lower, path.relative_to(root).parts)
                    if path.suffix.lower() in _PROSE or (is_reference and not _MEDIA.search(path.name)):
                        yield path
                    else:
                        found.skipped[path] = "a script or asset"


def _mentioned(file: Path, bounds: list[Path], found: Found) -> Iterator[Path]:
    text = ""
    with suppress(InputError):  # The scan reports it. A pipe can be read only once, so it is left for the scan.
        text = read_skill(file).text if file.is_file() else ""
    for name, imported in dict.fromkeys((m[m.lastindex or 0], m[4] is not None) for m in _MENTION.finditer(text)):
        name = unquote(name).replace("\0", "")
        for base in (file.parent, *([Path()] if _inside(Path(), bounds) else [])):
            path = Path(os.path.normpath(base / name))
            if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a name that is too long.
                continue
            if not _inside(path, bounds):
                found.skipped[path] = f"{file} refers to it, but it is outside the scan"
            elif path.suffix.lower() in _PROSE or (imported and not _MEDIA.search(name)):
                yield path
            else:
                found.skipped[path] = "a script or asset"
            break


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises on a loop of links.


def _inside(path: Path, bounds: list[Path]) -> bool:
    return any(map(_real(path).is_relative_to, bounds))
