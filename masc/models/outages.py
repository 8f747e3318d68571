"""When to stop asking a model that does not answer."""

from collections.abc import Iterator
from contextlib import contextmanager

from masc.models.base import ModelError
from masc.models.roles import RoleError

_IN_A_ROW = 3  # One task or file may upset a server; several mean that it is down.


class Outages:
    """Once the server is `down` it stays so, and the remaining work need not wait out its retries."""

    def __init__(self) -> None:
        self.down = False
        self.last = ""
        self._in_a_row = 0

    @contextmanager
    def absorbed(self) -> Iterator[None]:
        """Around one piece of work, whose ModelError is noted and goes no further."""
        try:
            yield
        except RoleError as error:
            self.last, self.down = str(error), True
        except ModelError as error:
            self.last = self.last if self.down else str(error) or "the model could not be asked"
            self._in_a_row += 1
            self.down |= self._in_a_row >= _IN_A_ROW
        else:
            self._in_a_row = 0
