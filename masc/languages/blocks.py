"""Finds the block of a reply that holds its program."""

import re
import textwrap
from collections.abc import Callable, Collection

from masc.models.structured import without_reasoning

_FENCE = re.compile(
    r"^([ \t]*)(`{3,}|~{3,})[ \t]*([\w+-]*)[^\n`]*\n(.*?)(?:^[ \t]*\2|\2[ \t]*$|\Z)", re.DOTALL | re.MULTILINE
)


def up_to_solution(reply: str, labels: Collection[str], likeness: Callable[[str, bool], int]) -> list[str]:
    """The blocks up to the last that looks most like a solution, since drafts come before final answers.

    `likeness` is given a block and whether its fence names a language. It is above 1 for a solution.
    """
    text = without_reasoning(reply).replace("\r\n", "\n").replace("\r", "\n")
    fenced = [match for match in _FENCE.finditer(text) if match[3].lower() in (*labels, "")]
    blocks = [textwrap.dedent(match[4]) if match[1] else match[4] for match in fenced] or [text]
    scores = list(map(likeness, blocks, [bool(match[3]) for match in fenced] or [False]))
    chosen = max(range(len(blocks)), key=lambda i: (scores[i], 0 if scores[i] > 1 else len(blocks[i]), i))
    return blocks[: chosen + 1]
