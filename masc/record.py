"""The base of every value that MASC returns or stores."""

from pydantic import BaseModel, ConfigDict, ValidationError


class Record(BaseModel):
    """Immutable, and strict about field names so that a misspelling is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", validate_by_name=True)


def explain(error: ValidationError) -> str:
    """One line naming each bad field, without pydantic's echo of the input."""
    return "; ".join(
        f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" if problem["loc"] else problem["msg"]
        for problem in error.errors()
    )
