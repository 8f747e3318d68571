"""Inputs of any size for a task, inferred from its tests and checked against programs known to solve it."""

from masc.tasks.scaling.acceptance import Scaling, accept, scale
from masc.tasks.scaling.comparing import Replay, compare_programs, replay

__all__ = ["Replay", "Scaling", "accept", "compare_programs", "replay", "scale"]
