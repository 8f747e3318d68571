"""How work tells of its progress. Nothing is shown unless the caller, such as the command line, sets a `display`."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar

log = logging.getLogger(__name__)
Bar = AbstractContextManager[Callable[[], None]]
"""Yields the function that advances it by one."""
display: ContextVar[Callable[[str, int, int], Bar] | None] = ContextVar("display", default=None)


def progress(description: str, total: int, done: int = 0, unit: str = "") -> Bar:
    """With a `unit`, the size of the work is logged too."""
    if unit:
        log.info("%s: %d %s%s", description, total, unit, f", of which {done} are stored" if done else "")
    return show(description, total, done) if description and (show := display.get()) else nullcontext(lambda: None)
