"""Which of a run's settings may change when it is resumed."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from masc.errors import InputError

ANSWER_TOKENS = 1024
"""What a coder's reply may take, apart from thinking, unless the user sets a limit."""
_MODELS = {"coder": "coder", "writer": "writer", "judge": "judge", "gate": "detector"}
_LIMITS = {"max_tokens", "context"}


def roles_changed(
    folder: Path,
    stored: Mapping[str, Any],
    wanted: Mapping[str, Any],
    has_worked: Callable[[str], bool],
    was_stopped: Callable[[str], bool],
) -> set[str]:
    """The roles with another model or other settings. Any change that would spoil stored results is refused.

    The coder's samples are compared with each other, so once it has answered, only its limits may change.
    """
    roles, refused = set(), []
    for name, new in wanted.items():
        old = stored.get(name, {} if name.endswith("_settings") else new)
        if _same(name, old, new):
            continue
        if name in _MODELS:
            role = _MODELS[name]
            allowed = old and new and (not has_worked(role) or (role != "coder" and was_stopped(role)))
        elif name.endswith("_settings"):
            role = name.removesuffix("_settings")
            differing = {key for key in {*old, *new} if old.get(key) != new.get(key)}
            allowed = role != "coder" or differing <= _LIMITS or not has_worked(role)
        else:
            role = "coder"
            mends = name == "max_tokens" or (name in ("temperature", "top_p") and not has_worked(role))
            allowed = mends and role in wanted
        roles.add(role)
        refused += [] if allowed else [f"{name} was {old!r} and is now {new!r}"]
    if refused:
        raise InputError(f"{folder} has other settings: {', '.join(refused)}. Repeat them, or choose another folder.")
    return roles


def _same(name: str, old: Any, new: Any) -> bool:
    if name == "max_tokens":
        return bool((old or ANSWER_TOKENS) == (new or ANSWER_TOKENS))
    # Before format 3, a run may name a model's folder without `./`.
    return bool(old == new or (isinstance(old, str) and old.replace("hf:", "hf:./", 1) == new))
