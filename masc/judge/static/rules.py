"""A table from the names of library functions to what they cost."""

from collections.abc import Callable
from typing import TypeVar

Rule = TypeVar("Rule")


class RuleTable(dict[str, Rule]):
    def register(self, names: str) -> Callable[[Rule], Rule]:
        """Decorate the rule for each of the space-separated `names`."""

        def add(rule: Rule) -> Rule:
            self.update(dict.fromkeys(names.split(), rule))
            return rule

        return add
