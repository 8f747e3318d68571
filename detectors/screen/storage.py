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
from masc.detectors.screen.concepts import LEXICON
from masc.detectors.screen.linear import Linear
from masc.detectors.screen.model import FORMS, Calibration, Screen
from masc.errors import InputError
from masc.files import write_file
from masc.formats import check_format

FORMAT = 1
"""Raise this whenever the features or the scoring change."""
SHIPPED = Path(__file__).with_name("screen.npz")
_CLASSES = {"steers": len(FORMS), "stands_out": len(FORMS), "mechanism": len(Behaviour)}
_TYPES = {"keys": np.uint32, "squares": np.float16, "weights": np.float16, "bias": np.float32}


def save_screen(screen: Screen, path: Path) -> None:
    arrays: dict[str, Any] = {
        f"{part}.{name}": getattr(getattr(screen, part), name).astype(kind)
        for part in _CLASSES
        for name, kind in _TYPES.items()
    }
    file = io.BytesIO()
    np.savez_compressed(file, format=_format(), calibration=screen.calibration.model_dump_json(), **arrays)
    write_file(path, file.getvalue())


def load_screen(path: Path) -> Screen:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            check_format(path, "screen", int(arrays["format"][0]), FORMAT)
            if arrays["format"].tolist() != _format():
                raise InputError(f"{path} is from another release of MASC; make it again with `masc screen train`")
            parts = {part: _linear(arrays, part) for part in _CLASSES}
            return Screen(**parts, calibration=Calibration.model_validate_json(str(arrays["calibration"])))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (LookupError, TypeError, ValueError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged, or is not a screen") from error


@cache
def shipped_screen() -> Screen:
    return load_screen(SHIPPED)


def _format() -> list[int]:
    """Weights mean nothing under another lexicon."""
    return [FORMAT, zlib.crc32(LEXICON.read_text(encoding="utf-8").encode())]


def _linear(arrays: Any, part: str) -> Linear:
    keys, squares, weights, bias = (arrays[f"{part}.{field.name}"].astype(float) for field in fields(Linear))
    fits = squares.shape == keys.shape and weights.shape == (*keys.shape, _CLASSES[part]) == (keys.size, *bias.shape)
    # A weight that is not a number would compare as clean.
    if not (fits and keys.size and (squares >= 0).all() and np.isfinite(weights.sum() + bias.sum() + squares.sum())):
        raise ValueError(part)
    return Linear(keys.astype(np.int64), squares, weights, bias)
