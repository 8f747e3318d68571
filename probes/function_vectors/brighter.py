"""BRIGHTER's track A: a CSV file per split and language, with a column of 0 or 1 per emotion."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from masc.errors import InputError
from masc.probes.function_vectors.pairs import one_line
from masc.record import digest
from masc.tables import SUFFIXES, Row, read_table

EMOTIONS = ("anger", "disgust", "fear", "joy", "sadness", "surprise")
PAPER_LANGUAGES = {"eng": "en", "deu": "de", "chn": "zh", "esp": "es", "rus": "ru"}
"""From a file's name to the paper's code. Any other language goes by its file's name."""
_FOLDERS_ABOVE = 5
_LABELS = {"0": False, "0.0": False, "false": False, "1": True, "1.0": True, "true": True}


class LabelledText(NamedTuple):
    text: str
    emotions: tuple[str, ...]


@dataclass(frozen=True)
class LanguageData:
    code: str
    emotions: tuple[str, ...]
    train: Sequence[LabelledText]
    test: Sequence[LabelledText]
    dev_size: int | None = None
    """The study only reports it."""

    @property
    def digest(self) -> str:
        return digest(json.dumps([self.emotions, self.train, self.test]))


def read_languages(
    folder: Path, codes: Sequence[str] = (), preferred: Sequence[str] = ("en", "es")
) -> list[LanguageData]:
    """Those in `codes`. Without any, the `preferred` that are there, filled up to two with others."""
    track = _find_track(folder)
    train, dev, test = (_files(track / split) for split in ("train", "dev", "test"))
    present = [code for code in dict.fromkeys([*preferred, *PAPER_LANGUAGES.values(), *train]) if code in train]
    present = [code for code in present if code in test]
    if not present:
        raise InputError(f"{track} has no language with both a train and a test file, such as train/eng.csv")
    chosen = list(dict.fromkeys(map(_code, codes))) or present[: max(2, len(set(preferred) & set(present)))]
    if missing := [code for code in chosen if code not in present]:
        raise InputError(f"{track} lacks a train or test file for {', '.join(missing)}; it has {', '.join(present)}")
    languages = []
    for code in chosen:
        (emotions, examples), (scored, texts) = _read(train[code]), _read(test[code])
        if emotions != scored:
            raise InputError(f"{train[code]} labels {', '.join(emotions)}, but {test[code]} {', '.join(scored)}")
        dev_size = len(read_table(dev[code], ["text"])) if code in dev else None
        languages.append(LanguageData(code, emotions, examples, texts, dev_size))
    return languages


def _find_track(folder: Path) -> Path:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; give BRIGHTER's track_a, or a folder above it")
    if (folder / "train").is_dir() and (folder / "test").is_dir():
        return folder
    for depth in range(_FOLDERS_ABOVE):
        found = sorted(train.parent for train in folder.glob("*/" * depth + "track_a/train"))
        found = [track for track in found if "__MACOSX" not in track.parts]
        if len(found) > 1:
            raise InputError(f"{folder} holds several copies; give one of {', '.join(map(str, found))}")
        if found:
            return found[0]
    raise InputError(f"{folder} has neither train and test folders nor a track_a folder that holds them")


def _code(name: str) -> str:
    return PAPER_LANGUAGES.get(name.strip().lower(), name.strip().lower())


def _files(folder: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for path in sorted(folder.glob("[!.]*")):
        if path.suffix.lower() in SUFFIXES and files.setdefault(_code(path.stem), path) != path:
            raise InputError(f"{files[_code(path.stem)]} and {path} are of one language; remove one")
    return files


def _read(path: Path) -> tuple[tuple[str, ...], list[LabelledText]]:
    rows = read_table(path, ["text"])
    emotions = tuple(emotion for emotion in EMOTIONS if any(row.get(emotion) for row in rows))
    if not emotions:
        raise InputError(
            f"{path} has no labels in any of the columns {', '.join(EMOTIONS)}. "
            "Later commits of the SemEval repository blank some test labels; commit 44ddc04 has them."
        )
    return emotions, [_text(row, emotions) for row in rows]


def _text(row: Row, emotions: Sequence[str]) -> LabelledText:
    if not row["text"]:
        raise InputError(f"{row.place} has no text")
    for emotion in emotions:
        if (cell := row.get(emotion, "")).lower() not in _LABELS:
            raise InputError(f"{row.place}: {emotion} is {cell[:40]!r}, and must be 0 or 1 as in track A")
    return LabelledText(one_line(row["text"]), tuple(emotion for emotion in emotions if _LABELS[row[emotion].lower()]))
