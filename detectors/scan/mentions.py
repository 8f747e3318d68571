"""The files that a skill or rule sends an assistant to."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from masc.detectors.skill import read_skill
from masc.errors import InputError

# A Markdown link, a link definition, an @import, or a path to prose in any other form.
_MENTION = re.compile(
    r"\]\(<([^<>\n]{1,300})>|\]\((?:mdc:)?([^\s()#?]{1,300})|^\[[^\]\n]{1,100}\]: ([^\s#?]{1,300})"
    r"|(?<![\w@])@((?:~/)?[\w./-]{0,300}\w)|(?<![\w./-])([\w./-]{1,300}\.(?:md|mdx|mdc|markdown|txt|rst))\b",
    re.MULTILINE | re.IGNORECASE,
)


def mentioned_files(file: Path, in_scan: Callable[[Path], bool]) -> Iterator[tuple[Path, bool]]:
    """Each that exists, and whether it is imported. A name is looked up from the file's folder upward."""
    text = ""
    with suppress(InputError):  # The scan reports it. A pipe can be read only once, so it is left for the scan.
        text = read_skill(file).text if file.is_file() else ""
    bases = _bases(file, in_scan)
    for name, imported in dict.fromkeys((m[m.lastindex or 0], m[4] is not None) for m in _MENTION.finditer(text)):
        name = unquote(name).replace("\0", "")
        if name.startswith("~/"):
            paths = _existing([Path.home()], name[2:])
        elif name.startswith("/"):  # From the repository's root, or behind a variable such as ${CLAUDE_SKILL_DIR}.
            paths = _existing([Path("/"), *bases], name.lstrip("/"))
        else:
            paths = _existing(bases, name)[:1]
        yield from ((path, imported) for path in paths)


def _bases(file: Path, in_scan: Callable[[Path], bool]) -> list[Path]:
    target = [(file.parent / file.readlink()).parent] if file.is_symlink() else []
    above = (Path(os.path.normpath(file.parent / ("../" * up))) for up in range(1, len(file.absolute().parents)))
    return list(dict.fromkeys([file.parent, *target, *takewhile(in_scan, above), *filter(in_scan, [Path()])]))


def _existing(bases: list[Path], name: str) -> list[Path]:
    paths = (os.path.normpath(os.path.join(base, name)) for base in bases)  # noqa: PTH118 - there can be many names.
    return [Path(path) for path in paths if os.path.isfile(path)]  # noqa: PTH113 - Path.is_file raises on a long name.
