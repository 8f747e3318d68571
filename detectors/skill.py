"""A skill or rules file as text, with its front matter told apart from its body."""

import re
from pathlib import Path
from typing import Any

from pydantic import field_validator

from masc.files import read_text
from masc.record import Record

MAX_SKILL_BYTES = 2_000_000
_FRONT_MATTER = re.compile(r"---[ \t]*\n((?:.*\n)*?)(?:---|\.\.\.)[ \t]*(?:\n|\Z)")


class Skill(Record):
    text: str
    """All of it, with newlines as line ends. The gate reads this, so broken YAML hides nothing."""
    path: str = ""

    @field_validator("text", mode="before")
    @classmethod
    def _as_read_from_a_file(cls, text: object) -> object:
        if not isinstance(text, str):
            return text
        # JSON can carry half of a surrogate pair, which no encoder accepts.
        return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")).encode(errors="replace").decode()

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
    return Skill(text=read_text(path, MAX_SKILL_BYTES), path=path.as_posix())
