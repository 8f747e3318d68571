"""What every stored format shares: one from a later release is refused, and never half read."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from masc.errors import InputError


class _Versioned(BaseModel):
    format: int


def check_format(path: Path | str, kind: str, version: int, newest: int) -> None:
    if version > newest:
        found = f"it has {kind} format {version}, and this one reads up to {newest}"
        raise InputError(f"{path} is from another release: {found}; upgrade MASC")


def check_json_format(path: Path | str, kind: str, document: str, newest: int) -> None:
    """Before the rest is validated, where a later format's fields would look like damage."""
    with suppress(ValidationError):
        check_format(path, kind, _Versioned.model_validate_json(document).format, newest)
