"""What every command has in common: it takes `--config`, and fills untyped options from that file."""

import json
import os
import shlex
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from masc.cli.config import Config, named_file, option_of, read_config
from masc.cli.terminal import notice
from masc.errors import InputError

_FLAG = "masc.config"


def remember_config(context: typer.Context, path: Path | None) -> None:
    """`--config` may stand before the command's name or after it."""
    if path:
        context.meta[_FLAG] = path


def adopt(app: typer.Typer) -> None:
    """Give all of an application's commands this behaviour."""
    for command in app.registered_commands:
        command.cls = Command
    for group in app.registered_groups:
        assert group.typer_instance
        adopt(group.typer_instance)


def commands_of(group: Any, prefix: str = "") -> Iterator[tuple[str, TyperCommand]]:
    """Each under its name in the settings file, such as `fv.task`."""
    for name, command in group.commands.items():
        if isinstance(command, TyperGroup):
            yield from commands_of(command, f"{prefix}{name}.")
        else:
            yield prefix + name, command


class Command(TyperCommand):
    # Typer keeps the classes of contexts and parameters private.
    def get_params(self, ctx: Any) -> list[Any]:
        config = (param for param in ctx.find_root().command.params if param.name == "config")
        return [*super().get_params(ctx), *config]

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:  # The shell is only asking for completions.
            return super().parse_args(ctx, args)
        # pre-commit and `*` pass file names as they are, so a file called `--help` would end a scan with exit code 0.
        for word in takewhile(lambda word: word != "--", args):
            if word.startswith("-") and word != "-" and os.path.lexists(word):
                raise InputError(f"{word} is both an option and a file here; rename the file, or name it as ./{word}")
        rest = super().parse_args(ctx, args)
        if path := named_file(ctx.meta.get(_FLAG)):
            commands = dict(commands_of(ctx.find_root().command))
            config = read_config(path, {name: [p.name for p in each.params] for name, each in commands.items()})
            self._fill(ctx, config, next(name for name, each in commands.items() if each is self))
        return rest

    def _fill(self, ctx: Any, config: Config, name: str) -> None:
        params, used = {param.name: param for param in self.params}, []
        for key, value in config.values(name, ctx.params).items():
            param = params.get(option_of(key, name))
            if param is None and key in ("tokens", "minutes") and "samples" in params:
                notice(f"This command has no budget of {key}, so that of {config.path} does not limit it.")
            if param is None or ctx.get_parameter_source(param.name).name != "DEFAULT":
                continue
            value = json.dumps(value) if isinstance(value, dict) else value
            try:
                ctx.params[param.name] = param.process_value(ctx, [value] if param.multiple else value)
            except typer.BadParameter as error:
                raise InputError(f"{config.path}: {key}: {error.message}") from error
            used += [param.opts[0], str(value)]
        if used:
            notice(f"From {config.path}: {shlex.join(used)}")
