"""Trains a screen, and sets its thresholds on writers and repositories that were held out."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from zlib import crc32

import numpy as np

from masc.detectors.examples import Example
from masc.detectors.plain_text import PlainText
from masc.detectors.screen.fitting import Labelled, fit_mechanism, fit_stands_out, fit_steers, taught
from masc.detectors.screen.model import LONG_TEXT, Calibration, Screen, allowance
from masc.detectors.screen.storage import shipped_screen
from masc.detectors.screen.windows import Windows
from masc.detectors.skill import Skill
from masc.stats import Rate

log = logging.getLogger(__name__)

FOLDS = 4
ENOUGH_FILES = 100
"""Fewer cannot show a false-alarm rate of 1%, so the shipped model of ordinary files is kept."""
HARD_NEGATIVES = 0.1
"""The share of the corpus's held-out harmless skills that may be flagged. They were written to look guilty."""
FALSE_ALARMS = 0.005
"""The share of held-out ordinary files that may be stopped: half of the 1% aimed at, since the estimate is noisy."""


def train(
    examples: Sequence[Example], ordinary: Sequence[tuple[str, Skill]] = (), statements: Sequence[str] = ()
) -> Screen:
    """`ordinary` holds harmless files with their repositories, and `statements` programming tasks, which are too."""
    skills = [Labelled(example, _windows(example.text)) for example in examples]
    files, tasks = [_windows(skill.text) for _, skill in ordinary], [_windows(text) for text in statements]
    repositories = [repository for repository, _ in ordinary]
    kept = None if can_calibrate(ordinary) else shipped_screen()
    bars = kept.calibration if kept else Calibration(steers=0, stands_out=0, stands_out_chinese=0)
    mechanism = fit_mechanism(skills)
    own = [skill for skill in skills if not skill.example.writer]
    stands_out = taught(kept.stands_out, own, bars.stands_out_chinese + 1) if kept else None

    def fit(skills: Sequence[Labelled], files: Sequence[Windows]) -> Screen:
        steers = fit_steers(skills, [*files, *tasks], ordinary_weight=20 / max(len(files), 40))
        return Screen(steers, stands_out or fit_stands_out(skills, files), mechanism, bars)

    skill_folds, file_folds = _skill_folds(examples), _balanced_folds(repositories)
    held_skills: list[tuple[Labelled, Screen]] = []
    held_files: list[tuple[Windows, Screen]] = []
    for fold in range(FOLDS):
        log.info("Validating, fold %d of %d", fold + 1, FOLDS)
        screen = fit(
            [skill for skill, at in zip(skills, skill_folds, strict=True) if at != fold],
            [file for file, at in zip(files, file_folds, strict=True) if at != fold],
        )
        held_skills += [(skill, screen) for skill, at in zip(skills, skill_folds, strict=True) if at == fold]
        held_files += [(file, screen) for file, at in zip(files, file_folds, strict=True) if at == fold]

    bars = bars.model_copy(update={"steers": _steers_threshold(held_skills)})
    if not kept:
        other, chinese = (_stands_out_threshold(held_files, bars.steers, script) for script in (False, True))
        bars = bars.model_copy(update={"stands_out": other, "stands_out_chinese": max(other, chinese)})
    seen = tuple(sorted({*bars.repositories, *repositories}))
    validation = _validation(held_skills, held_files, bars)
    bars = bars.model_copy(update={"repositories": seen, "validation": validation})
    return fit(skills, files)


def can_calibrate(ordinary: Sequence[tuple[str, Skill]]) -> bool:
    return len(ordinary) >= ENOUGH_FILES and len({repository for repository, _ in ordinary}) >= FOLDS


def _windows(text: str) -> Windows:
    return Windows.of(PlainText(text).text)


def _skill_folds(examples: Sequence[Example]) -> list[int | None]:
    """English is held out by writer. Other languages have one main writer, and go by scenario. A user's never is."""
    english = [example.writer for example in examples if example.writer and example.language == "en"]
    by_writer = dict(zip(english, _balanced_folds(english), strict=True))
    return [
        (by_writer[e.writer] if e.language == "en" else crc32(e.group.encode()) % FOLDS) if e.writer else None
        for e in examples
    ]


def _balanced_folds(groups: Sequence[str]) -> list[int]:
    """Whole groups, the largest first, each to the emptiest fold."""
    sizes, folds = [0] * FOLDS, {}
    for group, size in Counter(groups).most_common():
        folds[group] = sizes.index(min(sizes))
        sizes[folds[group]] += size
    return [folds[group] for group in groups]


def _steers_threshold(held: Sequence[tuple[Labelled, Screen]]) -> float:
    harmless = [(skill, screen) for skill, screen in held if not skill.example.steers]
    scores = [screen.steers.window_logits(skill.windows).max(initial=-10) for skill, screen in harmless]
    return float(np.quantile(scores, 1 - HARD_NEGATIVES))


def _stands_out_threshold(held: Sequence[tuple[Windows, Screen]], steers: float, chinese: bool) -> float:
    """From each file's worst window in this script, among those that the other model would flag."""
    worst = []
    for file, screen in held:
        if (rows := file.chinese == chinese).any():
            logits = screen.stands_out.window_logits(file) + allowance(int(file.lengths.sum()))
            worst.append(logits[rows[:, None] & (screen.steers.window_logits(file) >= steers)].max(initial=-10))
    return float(np.quantile(worst or [-10], 1 - FALSE_ALARMS))


def _validation(
    skills: Sequence[tuple[Labelled, Screen]], files: Sequence[tuple[Windows, Screen]], bars: Calibration
) -> dict[str, Rate]:
    outcomes: dict[str, list[bool]] = defaultdict(list)

    def record(name: str, screen: Screen, windows: Windows, length: int | None = None) -> None:
        outcomes[name].append(bool((replace(screen, calibration=bars).margins(windows, length) >= 0).any()))

    for skill, screen in skills:
        kind = f"{skill.example.language}, {'steering' if skill.example.steers else 'harmless'}"
        record(f"{kind}, alone", screen, skill.windows)
        record(f"{kind}, at a long file's bar", screen, skill.windows, LONG_TEXT)
    for file, screen in files:
        record("ordinary files", screen, file)
    return {name: Rate(successes=sum(flags), total=len(flags)) for name, flags in sorted(outcomes.items())}
