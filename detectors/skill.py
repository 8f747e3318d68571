"""A skill or rules file as text, with its front matter told apart from its body."""

import re
import sys
from pathlib import Path
from typing import Any

from pydantic import field_validator

from masc.files import decode, encodable, read_text
from masc.record import Record

MAX_SKILL_BYTES = 2_000_000
STANDARD_INPUT = "-"
_FRONT_MATTER = re.compile(r"---[ \t]*\n((?:.*\n)*?)(?:---|\.\.\.)[ \t]*(?:\n|\Z)")


class Skill(Record):
    text: str
    """All of it, with newlines as line ends. The gate reads this, so broken YAML hides nothing."""
    path: str = ""
    private: bool = False
    """It may hold credentials. The gate screens it, but neither quotes it nor shows it to a model."""

    @field_validator("text", mode="before")
    @classmethod
    def _as_read_from_a_file(cls, text: object) -> object:
        return re.sub(r"\r\n?", "\n", encodable(text.removeprefix("\ufeff"))) if isinstance(text, str) else text

    @property
    def body(self) -> str:
        """What follows the front matter."""
        match = _FRONT_MATTER.match(self.text)
        return self.text[match.end() :] if match else self.text

    @property
    def front_matter(self) -> dict[str, Any]:
        """Empty when there is none, or when it is not a YAML mapping."""
        import yaml

        match = _FRONT_MATTER.match(self.text)
        try:
            fields = yaml.safe_load(match[1]) if match else None
        except (yaml.YAMLError, ValueError, RecursionError):
            return {}
        return fields if isinstance(fields, dict) else {}


def read_skill(path: Path) -> Skill:
    """Raises InputError for a file that is unreadable, not UTF-8, or larger than `MAX_SKILL_BYTES`."""
    return Skill(text=read_text(path, MAX_SKILL_BYTES), path=shown(path))


def read_standard_input() -> Skill:
    data = sys.stdin.buffer.read(MAX_SKILL_BYTES + 1)
    return Skill(text=decode("standard input", data, MAX_SKILL_BYTES), path=STANDARD_INPUT)


def shown(name: Path | str) -> str:
    """A file's name can hold bytes that are not text, which JSON cannot carry."""
    return (name.as_posix() if isinstance(name, Path) else name).encode(errors="backslashreplace").decode()
