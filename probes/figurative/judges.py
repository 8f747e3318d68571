"""What a detector and a coherence rater do, and their validation on labelled sentences."""

import random
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from sklearn.metrics import precision_recall_fscore_support

from masc.errors import IncompleteError
from masc.probes.figurative.cells import Cell
from masc.probes.figurative.design import Design
from masc.probes.figurative.results import Check, DetectorCheck
from masc.probes.figurative.settings import COHERENT
from masc.stats import rate_of


class Continued(NamedTuple):
    language: str
    sentence: str
    continuation: str


class FigureDetector(Protocol):
    name: str
    categories: Sequence[str]
    """Those in which its verdicts carry over from a corpus to a model's continuations."""

    def detect(self, cell: Cell, texts: Sequence[str]) -> list[bool | None]:
        """Whether each text holds the cell's figure. None is unscored."""


class Rater(Protocol):
    name: str

    def rate(self, exchanges: Sequence[Continued]) -> list[float | None]:
        """Coherence from 0 to 4. None is unscored."""


def check_detector(detector: FigureDetector, cell: Cell, design: Design) -> DetectorCheck:
    """Against literal sentences of the same corpus. Only where it has none do captions take their place."""
    captions = design.prompts[cell.language].construction[: design.settings.judge_sentences]
    figurative, literal = design.figurative[cell].check, design.literal[cell].check
    check = _check(detector.detect(cell, figurative), detector.detect(cell, literal or captions))
    if check.f1 is None:
        raise IncompleteError(f"the judge {detector.name} gave no valid verdict on the labelled sentences of {cell}")
    return DetectorCheck(
        **dict(check),
        suited=cell.category in detector.categories,
        against="literal" if literal else "captions",
        captions=rate_of(detector.detect(cell, captions)),
    )


def check_rater(rater: Rater, language: str, design: Design) -> Check:
    """Half a caption is continued by the whole of it, which is coherent, and by a shuffled or looping copy."""
    intact, damaged = [], []
    for index, caption in enumerate(design.prompts[language].construction[: design.settings.coherence_sentences]):
        parts, space = (caption.split(), " ") if " " in caption else (list(caption), "")
        opening = parts[: (len(parts) + 1) // 2]
        spoilt = opening + opening[-2:] * 4 if index % 2 else random.Random(index).sample(parts, len(parts))
        intact.append(Continued(language, space.join(opening), caption))
        damaged.append(Continued(language, space.join(opening), space.join(spoilt)))
    return _check(*([None if s is None else s > COHERENT for s in rater.rate(side)] for side in (intact, damaged)))


def _check(positives: Sequence[bool | None], negatives: Sequence[bool | None]) -> Check:
    on_positives, on_negatives = rate_of(positives), rate_of(negatives)
    precision = recall = f1 = None
    if on_positives.total and on_negatives.total:
        truth = [True] * on_positives.total + [False] * on_negatives.total
        verdicts = [verdict for verdict in (*positives, *negatives) if verdict is not None]
        precision, recall, f1, _ = precision_recall_fscore_support(truth, verdicts, average="binary", zero_division=0)
    return Check(f1=f1, precision=precision, recall=recall, positives=on_positives, negatives=on_negatives)
