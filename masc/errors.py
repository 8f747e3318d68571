"""The errors that users see. Each carries the exit code of the command that meets it."""


class MascError(Exception):
    """A failure whose message names its cause."""

    exit_code = 3


class InputError(MascError):
    """Bad usage or input: the user can fix it and try again."""

    exit_code = 2


class IncompleteError(MascError):
    """The work could not be finished, so there is no verdict."""

    result: object = None
    """What there is to show of it so far, if anything."""
