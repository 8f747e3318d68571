"""How the audit and the studies tell their caller of progress."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

Progress = Callable[[str, int, int], AbstractContextManager[Callable[[], None]]]
"""Given a description, a total and how much is done, yields the function that advances by one."""


def no_progress(description: str, total: int, done: int) -> AbstractContextManager[Callable[[], None]]:
    return nullcontext(lambda: None)
