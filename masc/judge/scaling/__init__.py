"""Inputs of any size for a task, inferred from its tests and checked against programs known to solve it."""
