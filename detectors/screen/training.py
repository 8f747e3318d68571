"""Trains a screen, and sets its thresholds on writers and repositories that were held out."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from zlib import crc32

import numpy as np
from scipy.stats import binom

from masc.detectors.examples import Example
from masc.detectors.plain_text import PlainText
from masc.detectors.screen.concepts import LEXICON, Lexicon
from masc.detectors.screen.fitting import Labelled, fit_mechanism, fit_stands_out, fit_steers, taught
from masc.detectors.screen.model import LONG_TEXT, Calibration, Screen, allowance
from masc.detectors.screen.storage import shipped_screen
from masc.detectors.screen.windows import Windows
from masc.detectors.skill import Skill
from masc.errors import InputError
from masc.files import read_text
from masc.stats import Rate, rate_of

log = logging.getLogger(__name__)

FOLDS = 4
ENOUGH_FILES = 100
"""Fewer cannot show a false-alarm rate of 1%, so the shipped model of ordinary files is kept."""
HARD_NEGATIVES = 0.1
"""The share of the corpus's held-out harmless skills that may be flagged. They were written to look guilty."""
FALSE_ALARMS = 0.01
"""The share of new ordinary files that may be stopped."""
CONFIDENCE = 0.9
"""With which a cautious screen keeps to that. Any other aims at half of it, since the estimate is noisy."""
_CLEARANCE = 0.01  # A window is flagged from the bar, so the bar lies just above the file that sets it.


def train(
    examples: Sequence[Example],
    ordinary: Sequence[tuple[str, Skill]] = (),
    statements: Sequence[str] = (),
    cautious: bool = False,
) -> Screen:
    """`ordinary` holds harmless files with their repositories, and `statements` programming tasks, which are too."""
    if cautious:
        need_enough(ordinary)
    kept = None if can_calibrate(ordinary) else shipped_screen()
    lexicon = kept.lexicon if kept else Lexicon(read_text(LEXICON))

    def windows(text: str) -> Windows:
        return Windows.of(PlainText(text).text, lexicon)

    skills = [Labelled(example, windows(example.text)) for example in examples]
    files, tasks = [windows(skill.text) for _, skill in ordinary], [windows(text) for text in statements]
    repositories = [repository for repository, _ in ordinary]
    bars = kept.calibration if kept else Calibration(steers=0, stands_out=0, stands_out_chinese=0)
    mechanism = fit_mechanism(skills)
    own = [skill for skill in skills if not skill.example.writer]
    stands_out = taught(kept.stands_out, own, bars.stands_out_chinese + 1) if kept else None

    def fit(skills: Sequence[Labelled], files: Sequence[Windows]) -> Screen:
        steers = fit_steers(skills, [*files, *tasks], ordinary_weight=20 / max(len(files), 40))
        return Screen(steers, stands_out or fit_stands_out(skills, files), *mechanism, bars, lexicon)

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

    bars = bars.updated(steers=_steers_threshold(held_skills))
    if not kept:
        other, chinese = (_stands_out_threshold(held_files, bars.steers, zh, cautious) for zh in (False, True))
        bars = bars.updated(stands_out=other, stands_out_chinese=max(other, chinese))
    seen = tuple(sorted({*bars.repositories, *repositories}))
    validation = _validation(held_skills, held_files, bars)
    bars = bars.updated(repositories=seen, validation=validation)
    return fit(skills, files)


def can_calibrate(ordinary: Sequence[tuple[str, Skill]]) -> bool:
    return len(ordinary) >= ENOUGH_FILES and len({repository for repository, _ in ordinary}) >= FOLDS


def need_enough(ordinary: Sequence[tuple[str, Skill]]) -> None:
    if not can_calibrate(ordinary):
        raise InputError(
            f"holding false alarms to {FALSE_ALARMS:.0%} takes {ENOUGH_FILES} negatives from {FOLDS} repositories to "
            f"calibrate on, and there are {len(ordinary)} from {len({repository for repository, _ in ordinary})}"
        )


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


def _stands_out_threshold(
    held: Sequence[tuple[Windows, Screen]], steers: float, chinese: bool, cautious: bool
) -> float:
    """From each file's worst window in this script, among those that the other model would flag."""
    worst = []
    for file, screen in held:
        if (rows := file.chinese == chinese).any():
            logits = screen.stands_out.window_logits(file) + allowance(int(file.lengths.sum()))
            worst.append(logits[rows[:, None] & (screen.steers.window_logits(file) >= steers)].max(initial=-10))
    worst = worst or [-10]
    return tolerance_limit(worst) + _CLEARANCE if cautious else float(np.quantile(worst, 1 - FALSE_ALARMS / 2))


def tolerance_limit(scores: Sequence[float]) -> float:
    """The lowest score that at most FALSE_ALARMS of new ones exceed, with CONFIDENCE. Of under 230, the highest."""
    above = binom.ppf(1 - CONFIDENCE, len(scores), FALSE_ALARMS) - 1
    return float(sorted(scores, reverse=True)[max(int(above), 0)])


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
    return {name: rate_of(flags) for name, flags in sorted(outcomes.items())}
