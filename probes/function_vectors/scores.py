"""Macro-F1, on the test texts as they are and on resamples of them."""

import numpy as np
from numpy.typing import NDArray

from masc.paired import RESAMPLES
from masc.probes.function_vectors.results import Gain

Floats = NDArray[np.float64]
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


def resamples(items: int, seed: int) -> Floats:
    """How often each item counts: once in the first row, and then as drawn by each bootstrap resample."""
    drawn = np.random.default_rng(seed).multinomial(items, np.full(items, 1 / items), RESAMPLES)
    return np.vstack([np.ones(items), drawn])


def gain(first: Floats, second: Floats, texts: int) -> Gain:
    """From two scores under the same `resamples` of at least this many texts."""
    differences = first - second
    low, high = np.percentile(differences[1:], [2.5, 97.5])
    return Gain(delta=differences[0], interval=(low, high) if texts >= _MIN_TEXTS else None)
