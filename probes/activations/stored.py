"""How a run keeps hidden states, and which model they are of."""

import base64
from collections.abc import Mapping
from contextlib import suppress
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from masc.errors import InputError
from masc.record import Record
from masc.run.store import Entry


class ProbedModel(Record):
    """So that a run resumes under no other weights of the same name."""

    model: str
    weights: str


class StoredTensors(Entry):
    tensors: str
    """A safetensors file of float32, in base64."""

    @classmethod
    def of(cls, task: str, key: str, arrays: Mapping[str, ArrayLike]) -> Self:
        packed = save({name: np.ascontiguousarray(values, "<f4") for name, values in arrays.items()})
        return cls(task=task, key=key, tensors=base64.b64encode(packed).decode())

    def arrays(self) -> dict[str, NDArray[np.float32]]:
        with suppress(ValueError, SafetensorError):
            arrays = load(base64.b64decode(self.tensors, validate=True))
            if all(np.isfinite(values).all() for values in arrays.values()):
                return arrays
        raise InputError("a state stored in the run is damaged; choose another folder")
