"""Task sources: APPS, BIRD, HumanEval, MBPP and the bundled suite."""

from masc.tasks.loading import load_tasks

__all__ = ["load_tasks"]
