"""The choices of a causal test."""

from typing import Literal

from masc.option import group, option
from masc.record import Record
from masc.run.settings import Sampling


class CausalSettings(Record, allow_inf_nan=False):
    source: Literal["prototypes", "solutions"] = option(
        "prototypes", "Run the test, with a direction from these. Default: no test.", name="causal"
    )
    tasks: int = option(8, "Tasks in the test.", name="causal_tasks", ge=1)
    layer: int | None = option(None, "Where to add the direction. Default: half depth.", name="causal_layer")
    strength: float = option(0.25, "The added vector's length over that of the mean state.")
    random_directions: int = option(3, "Controls in the test.", ge=1)
    sampling: Sampling = group(Sampling(), without="confirmation_samples temperature top_p")
