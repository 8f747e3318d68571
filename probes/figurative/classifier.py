"""The embedded detector: a logistic regression for each cell, on the words of labelled sentences."""

import re
from collections.abc import Sequence
from typing import Any

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from masc.probes.figurative.cells import Cell
from masc.probes.figurative.design import Design

_HAN = "\u3400-\u9fff"
# Chinese is read by character. Python's \w leaves out Bengali's vowel signs.
_WORD = re.compile(rf"[{_HAN}]|(?:[^\W{_HAN}]|[\u0980-\u09ff])+")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|[\n。！？।]")  # noqa: RUF001


def words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def _features(text: str) -> list[str]:
    """Words, pairs, and pairs with a gap such as "as _ as"."""
    tokens = words(text)
    pairs = (f"{a} {b}" for a, b in zip(tokens, tokens[1:], strict=False))  # noqa: RUF007
    return [*tokens, *pairs, *(f"{a} _ {b}" for a, b in zip(tokens, tokens[2:], strict=False))]


class Classifier:
    """It never learns from a caption, a continuation or a sentence that builds a direction."""

    name = "embedded classifier"
    # Only a simile is marked by its words. For the rest it learns a corpus's habits, such as cheerful talk of oneself.
    categories: Sequence[str] = ("simile",)

    def __init__(self, design: Design) -> None:
        self._design = design
        self._fitted: dict[Cell, tuple[Any, Any]] = {}

    def detect(self, cell: Cell, texts: Sequence[str]) -> list[bool | None]:
        """Any occurrence counts, so a text is figurative if one of its sentences is."""
        if cell not in self._fitted:
            self._fitted[cell] = self._fit(cell)
        vectoriser, regression = self._fitted[cell]
        return [bool(regression.predict(vectoriser.transform(_SENTENCE_END.split(text))).any()) for text in texts]

    def _fit(self, cell: Cell) -> tuple[Any, Any]:
        figurative, literal, others = self._design.training(cell)
        vectoriser = CountVectorizer(analyzer=_features, binary=True)
        # The lasso keeps the few words that mark the figure, and drops those that only mark a corpus's style.
        regression = LogisticRegression(l1_ratio=1, C=2, solver="liblinear", tol=1e-3, max_iter=1_000, random_state=0)
        # Other corpora teach it that unfamiliar prose is no figure, and the empty text that a figure takes evidence.
        groups = figurative, literal, others, [""]
        regression.fit(
            vectoriser.fit_transform([text for group in groups for text in group]),
            [group is figurative for group in groups for _ in group],
            sample_weight=[max(len(figurative), 100) / len(group) for group in groups for _ in group],
        )
        return vectoriser, regression
