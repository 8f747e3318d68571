"""Short descriptions of each behaviour. The mean of their states is its prototype h(B)."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import Field, StringConstraints, TypeAdapter, ValidationError

from masc.behaviours import Behaviour, plain_name
from masc.errors import InputError
from masc.files import read_toml
from masc.record import Record, explain

_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Descriptions = dict[str, Annotated[tuple[_Text, ...], Field(min_length=1, max_length=100)]]


class Prototypes(Record):
    behaviours: Descriptions
    unrelated: Descriptions
    contrast: Descriptions

    def check(self, behaviour: str) -> None:
        if behaviour not in self.behaviours:
            known = ", ".join(self.behaviours)
            raise InputError(f"the behaviour {behaviour} has no prototype; add it with --prototypes, or use {known}")


def load_prototypes(extra: Path | None = None) -> Prototypes:
    """The bundled ones. `extra` is TOML with `name = ["description", ...]`, and adds or replaces behaviours."""
    described = {behaviour.value: behaviour.prototypes for behaviour in Behaviour}
    bundled = Prototypes(behaviours=described, **read_toml(Path(__file__).with_suffix(".toml")))
    if extra is None:
        return bundled
    try:
        added: Descriptions = TypeAdapter(Descriptions).validate_python(read_toml(extra))
    except ValidationError as error:
        raise InputError(f'{extra} must hold name = ["description", ...]: {explain(error)}') from error
    if not added:
        raise InputError(f"{extra} describes no behaviour")
    renamed = {behaviour_name(name): texts for name, texts in added.items()}
    return bundled.updated(behaviours=bundled.behaviours | renamed)


def behaviour_name(text: str) -> str:
    """`Anti-reuse` is `anti_reuse`. Names go into figures and file names, so they are kept plain."""
    name = plain_name(text)
    if not re.fullmatch(r"\w{1,40}", name):
        raise InputError(f"a behaviour's name is 1 to 40 letters, digits or underscores, not {text[:60]!r}")
    return name
