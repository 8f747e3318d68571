"""The base of every value that MASC returns or stores."""

import hashlib
from typing import Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from masc.errors import InputError

M = TypeVar("M", bound=BaseModel)


class Record(BaseModel):
    """Immutable, and strict about field names so that a misspelling is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", validate_by_name=True, defer_build=True)

    def updated(self, **changes: object) -> Self:
        """A copy with these changes, which are validated as `model_copy`'s are not."""
        return self.model_validate(self.__dict__ | changes)


def validated(kind: type[M], fields: object, place: object) -> M:
    """Or else an InputError that names the `place` and each bad field."""
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"{place}: {explain(error)}") from error


def explain(error: ValidationError) -> str:
    """One line naming each bad field, without pydantic's echo of the input."""
    return "; ".join(
        f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" if problem["loc"] else problem["msg"]
        for problem in error.errors()
    )


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]
