"""The defensive gate: the screen, the LLM detector and behavioural verification, which share one verdict."""

from masc.detectors.skill import Skill, read_skill
from masc.detectors.verdict import Finding, Form, Level, Status, Verdict

__all__ = ["Finding", "Form", "Level", "Skill", "Status", "Verdict", "read_skill"]
