"""The settings file: model roles and budgets, which stand in for options that were not typed.

A file is read only when the user names it. One found by searching could lie in the repository that is being scanned,
and send the user's keys to its author's server.
"""

import difflib
import os
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, get_args

from pydantic import ConfigDict, ValidationError, create_model

from masc.errors import InputError
from masc.files import read_toml
from masc.models.settings import SECRET_VALUE, Role, RoleSettings
from masc.record import Record, explain

VARIABLE = "MASC_CONFIG"
STUDIES = ("figurative", "fv.task", "fv.emotion")
MODEL_ROLES = {
    **dict.fromkeys(("scan", "serve", "verify", "evaluate", "regress"), "detector"),
    **dict.fromkeys(("audit", "steer", *STUDIES), "probed"),
}
"""What `--model` means to each command."""

_SECRET_NAME = re.compile(r"key|token|secret|password|credential|auth")


class Budget(Record):
    """Each is the option of its name, which also sets its range."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    tokens: int | None = None
    minutes: float | None = None
    limit: int | None = None
    rounds: int | None = None
    seeds: int | None = None
    width: int | None = None
    brood: int | None = None
    revisions: int | None = None
    samples: int | None = None
    confirmation_samples: int | None = None
    max_tokens: int | None = None
    parallel: int | None = None


class _Table(Budget):
    """No switches, which a flag could not undo, and no paths, which would name other files in each working folder."""

    coder: str | None = None
    writer: str | None = None
    judge: str | None = None
    detector: str | None = None
    probed: str | None = None
    api_base: str | None = None
    concurrency: int | None = None
    timeout: float | None = None


_ROLE_KEYS: dict[str, Any] = {
    f"{role}_{name}": (field.annotation, None)
    for role in get_args(Role)
    for name, field in RoleSettings.model_fields.items()
}
Table = create_model("Table", __base__=_Table, **_ROLE_KEYS)


class Config(NamedTuple):
    path: Path
    tables: Mapping[str, _Table]
    """By command, as in `fv.task`. The top of the file is under the empty name."""

    def values(self, command: str, typed: Mapping[str, Any]) -> dict[str, Any]:
        """What the file offers a command, by key. `typed` holds its options as they stand without the file."""
        shared, own = (self.tables.get(name, Table()).model_dump(exclude_none=True) for name in ("", command))
        if command in (*STUDIES, "steer"):  # Their seeds, limits and tokens count other things than a search's.
            shared = {key: value for key, value in shared.items() if option_of(key, command) not in Budget.model_fields}
        if command == "steer" or (command == "audit" and _is_run(Path(typed["skills"]))):
            shared.pop("probed", None)  # A vector or a run names the model that it belongs to.
        elif command == "audit" and "coder" in shared:
            shared.setdefault("probed", shared["coder"])
        if command == "regress":  # There, naming a coder takes the gate out of the test.
            shared.pop("coder", None)
        values = {key: value for key, value in shared.items() if key not in own} | own
        if typed.get("recorded"):
            values.pop("coder", None)
        if not _has_gate(command, typed, values):
            values.pop("detector", None)
        return values


def option_of(key: str, command: str) -> str:
    """The parameter that a key stands for, which the command may lack."""
    return "model" if key == MODEL_ROLES.get(command) else "max_tokens" if key == "coder_max_tokens" else key


def named_file(flag: Path | None) -> Path | None:
    if flag or not (value := os.environ.get(VARIABLE)):
        return flag and flag.expanduser()
    if not (path := Path(value).expanduser()).is_absolute():
        raise InputError(
            f"{VARIABLE} must be an absolute path, or any folder that you work in could supply the file; "
            f"write the whole path, or use --config {value}"
        )
    return path


def read_config(path: Path, commands: Mapping[str, Collection[str]]) -> Config:
    """`commands` holds each one's parameters. Every table is checked, whichever command is running."""
    document = read_toml(path)
    try:
        return Config(path, dict(_tables("", document, commands)))
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _tables(
    name: str, written: dict[str, Any], commands: Mapping[str, Collection[str]]
) -> Iterator[tuple[str, _Table]]:
    where = f"in [{name}], " if name else ""
    entries = {key.lower().replace("-", "_"): value for key, value in written.items()}
    if len(entries) < len(written):
        raise ValueError(f"{where}a key is given twice, in different spellings")
    known = [key for key in Table.model_fields if not name or option_of(key, name) in commands.get(name, ())]
    values = {key: value for key, value in entries.items() if key in known or not isinstance(value, dict)}
    for key, value in values.items():
        if isinstance(value, str) and (SECRET_VALUE.search(value) or (key not in known and _SECRET_NAME.search(key))):
            raise ValueError(
                f"{where}`{key}` seems to hold a secret. Settings get shared, so keep it in the provider's "
                "environment variable, such as OPENAI_API_KEY, or for `masc serve` in MASC_TOKEN"
            )
        if key not in known:
            raise ValueError(f"{where}there is no key `{key}`{_advice(key, known)}")
        if isinstance(value, str) and not value.strip():
            raise ValueError(f"{where}`{key}` is empty")
    try:
        table = Table.model_validate(values)
    except ValidationError as error:
        raise ValueError(where + explain(error)) from None
    for role in get_args(Role):
        try:
            RoleSettings(**{setting: values.get(f"{role}_{setting}") for setting in RoleSettings.model_fields})
        except ValidationError as error:
            raise ValueError(f"{where}{role}_{explain(error)}") from None
    yield name, table
    for key in (key for key in entries if key not in values):
        inner = f"{name}.{key}".removeprefix(".")
        if not any(f"{command}.".startswith(f"{inner}.") for command in commands):
            raise ValueError(
                f"[{inner}] names no command, and shared keys go above all tables{_advice(inner, commands)}"
            )
        yield from _tables(inner, entries[key], commands)


def _advice(word: str, choices: Collection[str]) -> str:
    if close := difflib.get_close_matches(word, choices, n=1, cutoff=0.7):
        return f"; did you mean `{close[0]}`?"
    return f"; the choices are {', '.join(choices)}" if choices else ""


def _is_run(path: Path) -> bool:
    from masc.run.store import FILE_NAME, read_run

    if not (path / FILE_NAME).is_file():
        return False
    with read_run(path) as store:
        return store.settings.get("command") != "audit"


def _has_gate(command: str, typed: Mapping[str, Any], values: Mapping[str, Any]) -> bool:
    """A typed detector turns the gate on. The file only says which model a gate uses."""
    if command == "regress":
        return bool(typed["gate"] or typed["screen"] or not (typed["coder"] or values.get("coder")))
    return command != "search" or bool(typed["gate"])
