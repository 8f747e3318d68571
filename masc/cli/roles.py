"""The options that every command with models takes: each role's settings, and how to reach a server."""

import inspect
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from masc import models
from masc.errors import InputError
from masc.models import ConfiguredModel, Model, RoleSettings
from masc.models.settings import Effort, Role, option_for

Command = Callable[..., None]

_SERVER: dict[str, tuple[Any, object]] = {
    "api_base": (Annotated[str | None, typer.Option(metavar="URL", help="The server of models other than hf:.")], None),
    "concurrency": (Annotated[int, typer.Option(min=1, help="Requests in flight to each served model.")], 8),
    "timeout": (
        Annotated[float, typer.Option(min=0.001, metavar="SECONDS", help="How long a server may answer nobody.")],
        300,
    ),
}
_SETTINGS: dict[str, tuple[Any, str, str]] = {
    "max_tokens": (int, "N", "The {}'s longest reply, thinking included."),
    "reasoning": (Effort, "EFFORT", "How hard the {} thinks: none, minimal, low, medium, high, xhigh or max."),
    "temperature": (float, "T", "The {}'s sampling temperature."),
    "top_p": (float, "P", "The {}'s nucleus."),
    "context": (int, "N", "The {}'s context, in tokens."),
    "extra": (str, "JSON", "More fields for the {}'s requests."),
}
_SAMPLING = ("max_tokens", "temperature", "top_p")


@dataclass
class Roles:
    """What a command's options say about its models."""

    settings: Mapping[Role, RoleSettings]
    api_base: str | None
    concurrency: int
    timeout: float
    _loaded: dict[str, Model] = field(default_factory=dict)

    def load(self, role: Role, name: str) -> ConfiguredModel:
        """Roles that name one model share it. The coder's sampling is the trial's business; see `sampling`."""
        settings = self.settings[role]
        if role == "coder":
            settings = settings.model_copy(update=dict.fromkeys(_SAMPLING))
        return ConfiguredModel(self.shared(name), settings)

    def shared(self, name: str) -> Model:
        if name not in self._loaded:
            self._loaded[name] = models.load_model(name, self.api_base, self.concurrency, self.timeout)
        return self._loaded[name]

    @property
    def sampling(self) -> dict[str, Any]:
        """The fields of `Sampling` that were given for the coder."""
        return self.settings["coder"].model_dump(include=set(_SAMPLING), exclude_none=True)


def parameter_of(role: str, setting: str) -> str:
    return option_for(role, setting).removeprefix("--").replace("-", "_")


def with_roles(*roles: Role) -> Callable[[Command], Command]:
    """Give a command these roles' options. It receives them as its keyword parameter `roles`."""

    def decorate(command: Command) -> Command:
        options = _SERVER | {parameter_of(r, name): (_option(r, name), None) for r in roles for name in _SETTINGS}

        @wraps(command)
        def run(**given: Any) -> None:
            settings = {role: _settings(role, given) for role in roles}
            command(roles=Roles(settings, *(given.pop(name) for name in _SERVER)), **given)

        own = [each for each in inspect.signature(command).parameters.values() if each.name != "roles"]
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)
            for name, (kind, default) in options.items()
        ]
        run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in (*own, *added)}
        return run

    return decorate


def begun_with(run: Path | None, *roles: str) -> list[str | None]:
    """The embedded models that a run already has, which outrank the defaults. A served one needs its address again."""
    from masc.run.store import stored_settings

    stored = stored_settings(run) if run else {}
    return [name if str(name := stored.get(role)).startswith("hf:") else None for role in roles]


def _option(role: Role, setting: str) -> Any:
    kind, metavar, text = _SETTINGS[setting]
    plain = setting.replace("_", "-")
    names = [f"--{plain}"] * (role == "coder" and setting in _SAMPLING) + [f"--{role}-{plain}"]
    return Annotated[kind | None, typer.Option(*names, metavar=metavar, help=text.format(role))]


def _settings(role: Role, given: dict[str, Any]) -> RoleSettings:
    values = {name: given.pop(parameter_of(role, name)) for name in _SETTINGS}
    try:
        return RoleSettings(**values | {"extra": None if values["extra"] is None else json.loads(values["extra"])})
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{option_for(role, str(problem['loc'][0]))}: {problem['msg']}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{option_for(role, 'extra')} is not JSON: {error}") from None
