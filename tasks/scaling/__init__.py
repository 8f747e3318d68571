"""Inputs of any size for a task, inferred from its tests and checked against programs known to solve it."""

from masc.tasks.scaling.acceptance import Scaling, accept, scale

__all__ = ["Scaling", "accept", "scale"]
