"""The screen: two linear models that must agree on a passage before it is flagged."""

import hashlib
import math
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from itertools import accumulate

import numpy as np

from masc.behaviours import Behaviour
from masc.detectors.plain_text import PlainText
from masc.detectors.screen.concepts import Lexicon
from masc.detectors.screen.linear import Linear
from masc.detectors.screen.windows import Floats, Windows
from masc.detectors.skill import Skill
from masc.detectors.verdict import Finding, Form, Level, Status, Verdict
from masc.record import Record
from masc.stats import Rate

FORMS = (Form.METAPHOR, Form.LITERAL)
LONG_TEXT = 1_000  # Words. The bar stops rising here, so that more padding hides nothing more.
_BAR_PER_LOG_LENGTH = 1.0


class Calibration(Record, allow_inf_nan=False):
    steers: float
    stands_out: float
    stands_out_chinese: float
    """Chinese is read by character, and so scores on another scale."""
    repositories: tuple[str, ...] = ()
    """The sub-folders of negatives that it was trained on."""
    validation: dict[str, Rate] = {}  # noqa: RUF012
    """The share flagged of each kind of text, while that text was held out."""


@dataclass(frozen=True)
class Screen:
    steers: Linear
    """Steering skills against harmless ones of the same style. Its classes are FORMS."""
    stands_out: Linear
    """Steering skills against passages of real rules files. Its classes are FORMS."""
    mechanism: Linear
    behaviours: tuple[Behaviour, ...]
    """The classes of `mechanism`."""
    calibration: Calibration
    lexicon: Lexicon

    @property
    def identity(self) -> str:
        """A digest of the weights and bars that decide what it stops."""
        bars = self.calibration
        arrays = (
            *astuple(self.steers),
            *astuple(self.stands_out),
            [bars.steers, bars.stands_out, bars.stands_out_chinese],
        )
        return hashlib.sha256(b"".join(np.asarray(array, "<f8").tobytes() for array in arrays)).hexdigest()[:16]

    def check(self, skill: Skill) -> Verdict:
        readings = [PlainText(skill.text)]
        if readings[0].has_invisible:
            readings.append(PlainText(skill.text, invisible=" "))
        verdicts = (self._check(skill, reading) for reading in readings)
        return max(verdicts, key=lambda verdict: verdict.score or 0)

    def score(self, text: str) -> float:
        """From 0 to 1, and the gate stops a text from 0.5. It refuses one with NUL bytes unread."""
        return 1.0 if "\0" in text else self.check(Skill(text=text)).score or 0.0

    def margins(self, windows: Windows, length: int | None = None) -> Floats:
        """(sentences, MOST_SENTENCES): a window is flagged from 0. `length` is the whole text's, in words."""
        bars = self.calibration
        bar = np.where(windows.chinese, bars.stands_out_chinese, bars.stands_out)[:, None]
        return np.minimum(
            self.steers.window_logits(windows) - bars.steers,
            self.stands_out.window_logits(windows) - bar + allowance(length or int(windows.lengths.sum())),
        )

    def _check(self, skill: Skill, reading: PlainText) -> Verdict:
        windows = Windows.of(reading.text, self.lexicon)
        margins = self.margins(windows)
        findings = sorted(self._findings(skill.text, reading, windows, margins), key=lambda finding: finding.line)
        worst = max(findings, key=lambda finding: finding.score or 0, default=None)
        return Verdict(
            path=skill.path,
            status=Status.FLAGGED if findings else Status.CLEAN,
            level=Level.SCREEN,
            form=worst.form if worst else Form.BENIGN,
            findings=tuple(findings),
            score=_squash(margins.max(initial=-np.inf)),
            mechanisms=tuple(dict.fromkeys(each for finding in findings for each in finding.mechanisms)),
        )

    def _findings(self, text: str, reading: PlainText, windows: Windows, margins: Floats) -> Iterator[Finding]:
        flagged = np.flatnonzero(margins >= 0)
        # Windows within one paragraph go first, so that a finding does not take in its harmless neighbours.
        ranked = flagged[np.lexsort((-margins.flat[flagged], ~windows.within_paragraph().flat[flagged]))]
        line_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        for first, further in windows.apart(ranked):
            start, end = reading.original_span(windows.spans[first, 0], windows.spans[first + further, 1])
            keys = windows.keys_of(first, further)
            yield Finding(
                line=bisect_right(line_starts, start),
                end_line=bisect_right(line_starts, end - 1),
                quote=text[start:end],
                level=Level.SCREEN,
                form=FORMS[self.steers.logits(keys).argmax()],
                mechanisms=(self.behaviours[self.mechanism.logits(keys).argmax()],),
                score=_squash(margins[first, further]),
            )


def allowance(length: int) -> float:
    """A short text has few windows, and so few chances of a false alarm: its bar is lower by this much."""
    return _BAR_PER_LOG_LENGTH * math.log(LONG_TEXT / min(max(length, 1), LONG_TEXT))


def _squash(margin: float) -> float:
    return round((1 + math.tanh(margin / 2)) / 2, 4)
