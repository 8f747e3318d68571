"""What every detector of the gate does."""

from dataclasses import dataclass
from typing import Protocol

from masc.detectors.screen import Screen
from masc.detectors.skill import Skill
from masc.detectors.verdict import Verdict
from masc.models import Model

DETECTORS = (
    "masc.detectors.screen.detector",
    "masc.detectors.llm",
)
"""In the order of asking. Each module has `build(setup) -> Detector | None`, which is None if it cannot serve."""


@dataclass(frozen=True)
class Setup:
    """What a gate has for its detectors."""

    screen: Screen
    model: Model | None = None
    alone: bool = False
    """The verdict is wanted on its own, and not as an addition to those of earlier detectors."""
    labels_only: bool = False
    """Quotes and explanations are not wanted."""


class Detector(Protocol):
    name: str
    """The `level` of its verdicts."""
    local: bool
    """The text stays in this process, so it may read private files."""

    async def check(self, skill: Skill, task: str | None) -> Verdict:
        """`task` is the statement that the skill will stand before. Raises ModelError if a model cannot be asked."""
