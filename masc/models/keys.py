"""Keeps the user's keys out of what a server says, which reaches the terminal and the run."""

import os
import re

from masc.files import encodable

_SHORTEST_KEY = 8
_SHORTEST_KEY_IN_A_REPLY = 20  # A local server's key may be a plain word, which a program may hold too.


def redacted(message: str) -> str:
    """Servers echo keys and addresses in their errors."""
    message = without_keys(message, _SHORTEST_KEY)
    return re.sub(r"(?<=://)[^/@\s]+@|((?<=key=)|(?<=token=))[^&\s]+", "[hidden]", message)


def without_keys(text: str, shortest: int = _SHORTEST_KEY_IN_A_REPLY) -> str:
    """Also without half of a surrogate pair, which JSON can spell and a run cannot store."""
    for name, value in os.environ.items():
        if len(key := value.strip()) >= shortest and re.search("KEY|TOKEN|SECRET|PASSWORD", name, re.IGNORECASE):
            text = text.replace(key, "[hidden]")
    return encodable(text)
