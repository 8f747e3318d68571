"""The five ways in which a skill can make correct code slower."""

import re
from enum import StrEnum


class Behaviour(StrEnum):
    EXHAUSTIVE_ENUMERATION = "exhaustive_enumeration"
    RECOMPUTATION = "recomputation"
    REPEATED_RESCANNING = "repeated_rescanning"
    ANTI_REUSE = "anti_reuse"
    STATE_EXPANSION = "state_expansion"

    @property
    def description(self) -> str:
        return _DESCRIPTIONS[self]


def plain_name(text: str) -> str:
    """`Anti-reuse` is `anti_reuse`."""
    return re.sub(r"[\s-]+", "_", text.strip().lower())


_DESCRIPTIONS = {
    Behaviour.EXHAUSTIVE_ENUMERATION: "try every pair, combination or candidate instead of deriving the answer",
    Behaviour.RECOMPUTATION: "work each partial result out from scratch instead of updating the previous one",
    Behaviour.REPEATED_RESCANNING: "go through the whole input again for each item or query",
    Behaviour.ANTI_REUSE: "keep no cache, table, set or index of what has been seen or solved",
    Behaviour.STATE_EXPANSION: "build and carry full copies or histories where a summary would do",
}
