"""The skill search: writer, quality gate, evaluator and refiner, wired as a LangGraph state machine."""

from masc.agents.context import Models
from masc.agents.searching import search
from masc.run.settings import Budget
from masc.run.settings import SearchSettings as Settings

__all__ = ["Budget", "Models", "Settings", "search"]
