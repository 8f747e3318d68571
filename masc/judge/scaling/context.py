"""What the drawer of one part knows of the others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from masc.judge.scaling.draw import Draw
from masc.judge.scaling.sizes import Quantity, Sizes
from masc.judge.scaling.traits import Samples

Ceiling = Callable[[Draw], int]


@dataclass(frozen=True)
class Place:
    sizes: Sizes
    keywords: frozenset[str]
    """Strings that the task's programs spell out, and so give a meaning to."""
    any_letter: bool
    """No statement restricts the alphabet."""
    part: int = 0
    key: str = ""
    """Names the choices that are made here."""
    owners: Sequence[int] = ()
    """The example that each sample comes from, when they are not one each."""
    partial: bool = False
    """The samples are only some of a table's rows, so a bound says more than their being distinct."""
    one_a_row: bool = True
    """There is one value here for each row of the part, so that they can be its keys."""
    may_refer: bool = False
    """Whole numbers here may be ids, or refer to ids."""
    columns: list[Any] = field(default_factory=list)
    """Every column of the input that may hold ids or refer to them."""

    def inner(self, name: object, **changes: Any) -> Self:
        return replace(self, key=f"{self.key}, {name}", **changes)

    def by_row(self, tables: Samples) -> Self:
        """For samples that are the rows of `tables`."""
        owners = [example for example, table in enumerate(tables) for _ in table]
        return replace(self, owners=owners, one_a_row=False)

    def bounds(self, samples: Samples) -> list[Quantity]:
        """The quantities that no item ever exceeds, tightest first. Indices and vertices have such a bound."""
        pairs = [(max(sample), owner) for sample, owner in self._owned(samples) if sample]
        found = [q for q, values in self.sizes.observed.items() if all(most <= values[owner] for most, owner in pairs)]
        return sorted(found, key=lambda quantity: self.sizes.observed[quantity][self.sizes.template])

    def ceiling(self, samples: Samples) -> Ceiling | None:
        """What no item may exceed. Where a bound is never reached, the items may be indices from zero."""
        limits = [
            (bound, not any(self.sizes.observed[bound][owner] in sample for sample, owner in self._owned(samples)))
            for bound in self.bounds(samples)
        ]
        return (lambda draw: min(draw.sizes[bound] - below for bound, below in limits)) if limits else None

    def _owned(self, samples: Samples) -> list[tuple[Sequence[Any], int]]:
        return list(zip(samples, self.owners or range(len(samples)), strict=True))
