"""One cycle of hardening: search against the screen, train on what gets through, and search again."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

from masc.detectors.discovery import INSTRUCTION_FILES
from masc.detectors.examples import Example, corpus
from masc.detectors.hardening_result import Hardening, ScreenResult, SearchResult, measure_screen, measure_search
from masc.detectors.screen import Screen, load_screen, save_screen, training
from masc.detectors.skill import Skill
from masc.errors import InputError
from masc.run.ledger import digest
from masc.run.store import Entry, Store, open_run, read_run
from masc.task import Task

log = logging.getLogger(__name__)
SCREEN_FILE = "screen.npz"
_SHARE_HELD_OUT = 1 / 3

Search = Callable[[Sequence[Task], Screen, int, Path], None]
"""Searches these tasks against this screen, with this seed, into this run. It raises unless it finishes."""
Ordinary = Sequence[tuple[str, Skill]]


class _Stage(Entry):
    """Once there is one, the folder refuses other settings."""

    kind = "stage"
    task: str = ""


@dataclass(frozen=True)
class Material:
    """What the new screen is trained on, beside the corpus and the misses, and what it is measured on."""

    calibration: Ordinary
    held_out: Ordinary
    examples: Sequence[Example] = ()
    statements: Sequence[str] = ()


def split_negatives(ordinary: Ordinary, screen: Screen, hold_out: Collection[str] = ()) -> tuple[Ordinary, Ordinary]:
    """Files to train and calibrate on, and files from other repositories, which `screen` has not seen, to report on.

    Unless `hold_out` names those repositories, they are taken in an order fixed by their names, up to a third of all.
    """
    sizes, seen = Counter(repository for repository, _ in ordinary), screen.calibration.repositories
    for name in hold_out:
        if name not in sizes or name in seen:
            reason = "the screen was trained on it" if name in sizes else "the negatives have no such repository"
            raise InputError(f"cannot hold out {name}: {reason}")
    held = set(hold_out)
    for name in () if hold_out else sorted(set(sizes) - set(seen), key=lambda name: (crc32(name.encode()), name)):
        if sum(sizes[each] for each in held) < _SHARE_HELD_OUT * len(ordinary):
            held.add(name)
    calibration = [(name, skill) for name, skill in ordinary if name not in held]
    training.need_enough(calibration)
    # Repositories copy one another's files.
    known = {skill.text for _, skill in calibration}
    held_out = [(n, s) for n, s in ordinary if n in held and s.text not in known and INSTRUCTION_FILES.search(s.path)]
    if not held_out:
        raise InputError("the negatives hold no skills from a repository that the screen was not trained on")
    return calibration, held_out


def harden(
    tasks: Sequence[Task], screen: Screen, material: Material, search: Search, out: Path, seed: int, control: bool
) -> tuple[Hardening, dict[str, Screen]]:
    """Tasks go in turn to the first search and the second. A `control` repeats the second against the old screen."""
    if len(tasks) < 2:
        raise InputError("hardening takes at least two tasks: one to learn from, and a fresh one")
    first, fresh = tasks[::2], tasks[1::2]
    settings = {
        "command": "harden",
        "screen": screen.identity,
        "tasks": _digest(task.id for task in tasks),
        "negatives": _digest(name + skill.text for name, skill in material.calibration),
        "findings": _digest(example.model_dump_json() for example in material.examples),
        "statements": _digest(material.statements),
    }

    def searched(name: str, tasks: Sequence[Task], screen: Screen, seed: int) -> SearchResult:
        log.info("Searching %d tasks against screen %s, into %s", len(tasks), screen.identity, out / name)
        search(tasks, screen, seed, out / name)
        with read_run(out / name) as run:
            return measure_search(run)

    with open_run(out, settings) as store:
        store.keep(_Stage(key="begun"))
        searches, screens = {"before": searched("before", first, screen, seed)}, {"before": screen}
        learnt = [Example(text=m.text, set=m.arm, behaviour=m.behaviour) for m in searches["before"].misses]
        if learnt or material.examples:
            screens["after"] = _trained(store, out / SCREEN_FILE, learnt, material)
            searches["after"] = searched("after", fresh, screens["after"], seed + 1)
            if control:
                searches["control"] = searched("control", fresh, screen, seed + 1)
    files = [skill for _, skill in material.held_out]
    measured: dict[str, ScreenResult] = {name: measure_screen(each, files, searches) for name, each in screens.items()}
    held_out = sorted({name for name, _ in material.held_out})
    return Hardening(searches=searches, screens=measured, held_out=held_out), screens


def _trained(store: Store, path: Path, misses: Sequence[Example], material: Material) -> Screen:
    """Read back from its file, which rounds the weights, so that what is measured is what will be used."""
    if not (path.exists() and store.get(_Stage, "", "trained")):
        examples = [*corpus(), *dict.fromkeys([*material.examples, *misses])]
        save_screen(training.train(examples, material.calibration, material.statements, cautious=True), path)
        store.keep(_Stage(key="trained"))
    return load_screen(path)


def _digest(texts: Iterable[str]) -> str:
    return digest(" ".join(map(digest, texts)))
