"""The skill search: generator, quality gate, refiner and evaluator, wired as a LangGraph state machine."""

from masc.agents.context import Budget, Models, Settings
from masc.agents.runner import SearchStatus, search
from masc.agents.shrink import shrink_findings

__all__ = ["Budget", "Models", "SearchStatus", "Settings", "search", "shrink_findings"]
