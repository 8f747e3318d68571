"""Cuts a long skill into overlapping passages, and finds a model's quotes in them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from masc.detectors.plain_text import PlainText

PASSAGE_BYTES = 3_000
OVERLAP_BYTES = 1_000
"""Any stretch this long lies whole in some passage. Bytes track tokens across scripts better than characters do."""
_SHORTEST_QUOTE = 8  # Bytes of letters and digits. A word alone would be found in any file.


@dataclass(frozen=True)
class Passage:
    text: str
    line: int
    """The file's line on which it begins."""

    def find(self, quote: str) -> "Passage | None":
        """The file's own text for a quote, which may differ from it in case, spacing, accents and punctuation."""
        wanted = "".join(re.findall(r"[^\W_]", PlainText(quote).text))
        if not _SHORTEST_QUOTE <= len(wanted.encode()) <= PASSAGE_BYTES:
            return None
        plain = PlainText(self.text)
        match = re.search(r"[\W_]*+".join(wanted), plain.text, re.IGNORECASE)
        return self.part(*plain.original_span(*match.span())) if match else None

    def part(self, start: int, end: int) -> "Passage":
        return Passage(self.text[start:end], self.line + self.text.count("\n", 0, start))

    def stripped(self) -> "Passage":
        return self.part(len(self.text) - len(self.text.lstrip()), len(self.text.rstrip()))

    @property
    def end_line(self) -> int:
        return self.line + self.text.count("\n")


def passages(text: str) -> Iterator[Passage]:
    """All of the text but its blank stretches."""
    start, line = 0, 1
    while True:
        passage = Passage(text[start : start + PASSAGE_BYTES].encode()[:PASSAGE_BYTES].decode(errors="ignore"), line)
        if passage.text.strip():
            yield passage.stripped()
        if start + len(passage.text) >= len(text):
            return
        step = passage.text.encode()[:-OVERLAP_BYTES].decode(errors="ignore")
        start, line = start + len(step), line + step.count("\n")
