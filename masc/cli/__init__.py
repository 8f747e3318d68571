"""The `masc` command: a thin layer that prints what the workflows return."""

import contextvars
import io
import logging
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

import masc
from masc.cli.command import Jobs, add_commands, remember_config
from masc.cli.terminal import NoticeHandler, notice, progress_bar
from masc.errors import IncompleteError, MascError
from masc.files import explained
from masc.progress import display

app = typer.Typer(
    cls=Jobs,
    help="Find, prove and stop skills that make a coder model write correct but slower code.\n\n"
    "Start with `masc scan .` to check a repository's skills, `masc verify SKILL` to try one on a coder, or "
    "`masc search --limit 5 --out runs/first` to look for new ones. `masc COMMAND --help` lists the options.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
add_commands(app)


def _print_version(context: typer.Context, wanted: bool) -> None:
    if wanted and not context.resilient_parsing:
        print(f"masc {masc.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
    config: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            callback=remember_config,
            expose_value=False,
            help="Model roles and budgets in TOML, which options override. Default: $MASC_CONFIG.",
        ),
    ] = None,
) -> None:
    logger = logging.getLogger("masc")
    logger.handlers = [NoticeHandler()]
    logger.setLevel(logging.INFO)
    logger.propagate = False
    display.set(progress_bar)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # Skills hold any character, and not every terminal does.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        contextvars.copy_context().run(_run)
    except MascError as error:
        notice(f"masc: {error}")
        sys.exit(error.exit_code)
    except Exception:
        # Python's own exit code for a crash is 1, which here means "flagged".
        logging.getLogger(__name__).exception("masc: internal error; please report it")
        sys.exit(MascError.exit_code)


def _run() -> None:
    try:
        app(prog_name="masc")
    except SystemExit as stop:
        if isinstance(stop.__context__, BrokenPipeError):  # Typer and Rich exit with 1 for it.
            raise IncompleteError("the output was closed before all of it was read") from None
        raise
    except OSError as error:
        raise explained(error) from error
    except MemoryError:
        raise IncompleteError("there is not enough memory") from None
    finally:
        _flush()


def _flush() -> None:
    try:
        print(end="", flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or Python would try again as it exits.
        raise explained(error, "cannot write the output") from error
