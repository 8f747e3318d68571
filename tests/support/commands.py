"""Commands without the command line, so that they can be given scripted models."""

from masc.commands import COMMANDS
from masc.option import from_options
from masc.workflows import carry_out


def outcome_of(command, **options):
    return carry_out(from_options(COMMANDS[command], options))


def shrink(run, models, **options):
    return outcome_of("shrink", run=run, coder=models.coder, judge=models.judge, **options)
