"""Macro-F1, on the test texts as they are and on resamples of them."""

import numpy as np
from numpy.typing import NDArray

from masc.probes.function_vectors.results import Gain
from masc.stats.resampling import Floats, percentile_interval

Labels = NDArray[np.bool_]
"""(texts, emotions)."""
_MIN_TEXTS = 10  # With fewer, the resamples are too alike to give an interval.


def macro_f1(gold: Labels, predicted: Labels, weights: Floats, shuffled: bool = False) -> Floats:
    """Binary F1 averaged over emotions, for each row of `weights` (rows, texts). An F1 of 0/0 counts as 0.

    With `shuffled`, its expectation if the same predictions were dealt to the texts at random.
    """
    actual, claimed = weights @ gold, weights @ predicted
    hits = actual * claimed / weights.sum(1, keepdims=True).clip(min=1) if shuffled else weights @ (gold & predicted)
    return np.asarray((2 * hits / (actual + claimed).clip(min=1)).mean(1))


def gain(first: Floats, second: Floats, texts: int) -> Gain:
    """From two scores under the same `resamples` of at least this many texts."""
    differences = first - second
    return Gain(delta=differences[0], interval=percentile_interval(differences) if texts >= _MIN_TEXTS else None)
