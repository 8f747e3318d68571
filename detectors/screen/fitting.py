"""Fits the screen's linear models with scikit-learn."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from masc.behaviours import Behaviour
from masc.detectors.examples import Example
from masc.detectors.screen.features import FAMILY_SHIFT
from masc.detectors.screen.linear import DAMPING, Linear
from masc.detectors.screen.model import FORMS
from masc.detectors.screen.windows import Floats, Integers, Windows

_FAMILY_SCALES = np.array([1, 1, 0.7, 1.2, 0.7, 0.4, 1, 0.7])
_C = 30.0
_RANDOM_WINDOWS, _HARD_WINDOWS = 40, 15  # From each ordinary text; the hard ones in each round of mining.
_OWN_WEIGHT = 4.0
_FEWEST_TO_LIFT = 10  # So that no one word comes to flag a file by itself.


@dataclass(frozen=True)
class Labelled:
    example: Example
    windows: Windows

    @property
    def weight(self) -> float:
        """A user's examples, which have no writer, are few and matter most."""
        return 1.0 if self.example.writer else _OWN_WEIGHT


def fit_steers(skills: Sequence[Labelled], ordinary: Sequence[Windows], ordinary_weight: float) -> Linear:
    return _fit_forms(skills, ordinary, control_weight=1.0, ordinary_weight=ordinary_weight, rounds=1)


def fit_stands_out(skills: Sequence[Labelled], ordinary: Sequence[Windows]) -> Linear:
    return _fit_forms(skills, ordinary, control_weight=0.1, ordinary_weight=1.0, rounds=2)


def fit_mechanism(skills: Sequence[Labelled]) -> tuple[Linear, tuple[Behaviour, ...]]:
    """With its classes, which are the behaviours that have examples."""
    skills = [skill for skill in skills if skill.example.steers and skill.example.behaviour]
    keys = _frequent(skills, [])
    present = _matrix([skill.windows.vocabulary for skill in skills], keys)
    scales = _scales(keys, np.ones(len(skills)) @ present, len(skills))
    known = tuple(each for each in Behaviour if any(skill.example.behaviour == each for skill in skills))
    labels = np.array([[skill.example.behaviour == behaviour for behaviour in known] for skill in skills])
    return _fit(keys, present, labels, np.ones(labels.shape), scales, np.ones((len(keys), len(known)))), known


def taught(model: Linear, skills: Sequence[Labelled], bar: float) -> Linear:
    """`model`, with each steering skill lifted to `bar` without the ordinary files that it was fitted on.

    Only features that it does not know are used. Those were rare in the files, so their scores hardly move.
    """
    lifts: dict[int, Floats] = {}
    for skill in (skill for skill in skills if skill.example.steers):
        keys, form = skill.windows.vocabulary, np.array([skill.example.set == form for form in FORMS])
        new, length = (
            keys[~np.isin(keys, model.keys)],
            np.sqrt(model.squares[np.isin(model.keys, keys)].sum() + DAMPING),
        )
        lift = form * np.maximum(bar - model.logits(keys), 0) * length / max(len(new), _FEWEST_TO_LIFT)
        lifts |= {key: np.maximum(lift, lifts.get(key, 0)) for key in new.tolist()}
    keys = np.append(model.keys, np.fromiter(lifts, np.int64))
    order = keys.argsort()
    squares, weights = np.pad(model.squares, (0, len(lifts))), np.vstack([model.weights, *lifts.values()])
    return Linear(keys[order], squares[order], weights[order], model.bias)


def _fit_forms(
    skills: Sequence[Labelled], ordinary: Sequence[Windows], control_weight: float, ordinary_weight: float, rounds: int
) -> Linear:
    """One regression for each form, against everything harmless. The other form is neither for nor against."""
    random = np.random.default_rng(0)
    passages = [keys for text in ordinary for keys in _random_windows(text, random)]
    keys = _frequent(skills, passages)
    present = _matrix([skill.windows.vocabulary for skill in skills], keys)
    own = np.array([skill.weight for skill in skills])
    labels = np.array([[skill.example.set == form for form in FORMS] for skill in skills])
    harmless = np.array([not skill.example.steers for skill in skills])
    weights = own[:, None] * np.where(harmless[:, None], control_weight, labels)
    scales = _scales(keys, np.ones(len(skills)) @ present, len(skills))
    # As in NBSVM, features that lean to one class are regularised less.
    positive, negative = (present.T @ (own[:, None] * each) + 1 for each in (labels, harmless[:, None]))
    emphasis = (np.abs(np.log(positive / positive.sum(0) / negative * negative.sum())) + 0.2) ** 0.25
    for remaining in range(rounds, -1, -1):
        more = ((0, len(passages)), (0, 0))
        model = _fit(
            keys,
            sparse.vstack([present, _matrix(passages, keys)]),
            np.pad(labels, more),
            np.pad(weights, more, constant_values=ordinary_weight),
            scales,
            emphasis,
        )
        if remaining:
            passages += [keys for text in ordinary for keys in _hard_windows(text, model)]
    return model


def _fit(
    keys: Integers, present: sparse.csr_array, labels: Floats, weights: Floats, scales: Floats, emphasis: Floats
) -> Linear:
    """`labels` and `weights` are (texts, classes); `scales` is (features,) and `emphasis` (features, classes)."""
    unit = sparse.diags_array(1 / np.sqrt(present @ scales**2 + DAMPING)) @ present
    columns, bias = [], []
    for label, weight, scale in zip(labels.T, weights.T, scales * emphasis.T, strict=True):
        rows = np.flatnonzero(weight)
        regression = LogisticRegression(C=_C, solver="liblinear", dual=True, tol=0.01, max_iter=1000, random_state=0)
        regression.fit(sparse.csr_array(unit @ sparse.diags_array(scale))[rows], label[rows], weight[rows])
        columns.append(regression.coef_[0] * scale)
        bias.append(regression.intercept_[0])
    return Linear(keys, scales**2, np.stack(columns, axis=1), np.array(bias))


def _frequent(skills: Sequence[Labelled], passages: Sequence[Integers]) -> Integers:
    """The features of two skills or more, of any user's example, or of many ordinary passages."""
    rows = [skill.windows.vocabulary for skill in skills] + list(passages)
    votes = np.repeat([skill.weight for skill in skills] + [0.25] * len(passages), [len(row) for row in rows])
    keys, places = np.unique(np.concatenate(rows), return_inverse=True)
    return np.asarray(keys[np.bincount(places, votes) >= 2])


def _scales(keys: Integers, frequency: Floats, texts: int) -> Floats:
    """Inverse document frequency, by family."""
    return np.asarray(_FAMILY_SCALES[keys >> FAMILY_SHIFT] * np.log((texts + 2) / (frequency + 2)) / 4)


def _matrix(rows: Sequence[Integers], keys: Integers) -> sparse.csr_array:
    """(rows, keys): 1 where the row has the key."""
    flat = np.concatenate([np.zeros(0, np.int64), *rows])
    owner = np.repeat(np.arange(len(rows), dtype=np.int32), [len(row) for row in rows])
    columns = np.minimum(keys.searchsorted(flat), len(keys) - 1).astype(np.int32)
    known = keys[columns] == flat
    return sparse.csr_array((np.ones(known.sum()), (owner[known], columns[known])), shape=(len(rows), len(keys)))


def _random_windows(text: Windows, random: np.random.Generator) -> list[Integers]:
    allowed = np.argwhere(text.allowed()[:, :6])
    return [text.keys_of(*window) for window in random.permutation(allowed)[: min(_RANDOM_WINDOWS, len(allowed) // 8)]]


def _hard_windows(text: Windows, model: Linear) -> list[Integers]:
    logits = model.window_logits(text).ravel()
    ranked = np.argsort(-logits, kind="stable")[: np.isfinite(logits).sum()]
    return [text.keys_of(*window) for window in islice(text.apart(ranked), _HARD_WINDOWS)]
