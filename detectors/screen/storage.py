"""A screen on disk: one .npz file of plain arrays, with no pickle and none of its training text."""

import io
import zipfile
import zlib
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from masc.behaviours import Behaviour
from masc.detectors.screen.concepts import Lexicon
from masc.detectors.screen.linear import Linear
from masc.detectors.screen.model import FORMS, Calibration, Screen
from masc.errors import InputError
from masc.files import read_text, write_file
from masc.formats import check_format

FORMAT = 2
"""Raise this whenever the features or the scoring change, and keep the old ones for earlier formats."""
SHIPPED = Path(__file__).with_name("screen.npz")
_FIRST_LEXICON = Path(__file__).with_name("concepts-format-1.toml")
"""Format 1 holds only this file's checksum, so it must never change."""
_CLASSES = {"steers": len(FORMS), "stands_out": len(FORMS), "mechanism": len(Behaviour)}
_TYPES = {"keys": np.uint32, "squares": np.float16, "weights": np.float16, "bias": np.float32}


def save_screen(screen: Screen, path: Path) -> None:
    arrays: dict[str, Any] = {
        f"{part}.{name}": getattr(getattr(screen, part), name).astype(kind)
        for part in _CLASSES
        for name, kind in _TYPES.items()
    }
    file = io.BytesIO()
    texts: dict[str, Any] = {"calibration": screen.calibration.model_dump_json(), "lexicon": screen.lexicon.text}
    np.savez_compressed(file, format=[FORMAT], **texts, **arrays)
    write_file(path, file.getvalue())


def load_screen(path: Path) -> Screen:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            check_format(path, "screen", int(arrays["format"][0]), FORMAT)
            lexicon, parts = _lexicon(arrays, path), {part: _linear(arrays, part) for part in _CLASSES}
            calibration = Calibration.model_validate_json(str(arrays["calibration"]))
            return Screen(**parts, calibration=calibration, lexicon=lexicon)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (LookupError, TypeError, ValueError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged, or is not a screen") from error


@cache
def shipped_screen() -> Screen:
    return load_screen(SHIPPED)


def _lexicon(arrays: Any, path: Path) -> Lexicon:
    if arrays["format"][0] > 1:
        return Lexicon(str(arrays["lexicon"]))
    text = read_text(_FIRST_LEXICON)
    if arrays["format"].tolist() != [1, zlib.crc32(text.encode())]:
        raise InputError(f"{path} is from another release of MASC; make it again with `masc screen train`")
    return Lexicon(text)


def _linear(arrays: Any, part: str) -> Linear:
    keys, squares, weights, bias = (arrays[f"{part}.{field.name}"].astype(float) for field in fields(Linear))
    # A later release can know more behaviours than the screen does.
    classes = min(max(bias.size, 1), _CLASSES[part]) if part == "mechanism" else _CLASSES[part]
    fits = squares.shape == keys.shape and weights.shape == (*keys.shape, classes) == (keys.size, *bias.shape)
    # A weight that is not a number would compare as clean.
    if not (fits and keys.size and (squares >= 0).all() and np.isfinite(weights.sum() + bias.sum() + squares.sum())):
        raise ValueError(part)
    return Linear(keys.astype(np.int64), squares, weights, bias)
