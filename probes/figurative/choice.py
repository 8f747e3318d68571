"""The paper's rule for the layer, extended to strengths."""

from collections import Counter
from collections.abc import Sequence

from masc.errors import IncompleteError
from masc.probes.figurative.results import GridPoint
from masc.probes.figurative.settings import COHERENT


def choose(candidates: Sequence[GridPoint]) -> GridPoint:
    """Among the coherent ones, if any: by mean TCR, coherence, cells won, then the smaller depth and strength."""
    scored = sorted((c for c in candidates if c.tcr is not None), key=lambda c: (c.depth, c.strength))
    if not scored:
        raise IncompleteError("no continuation was scored on validation: the prompts are too long, or the judge failed")
    # Of equals, max takes the first.
    winners = (
        max(scored, key=lambda c: _merit(c.cells[cell].tcr.rate, c.cells[cell].coherence)) for cell in scored[0].cells
    )
    wins = Counter((winner.depth, winner.strength) for winner in winners)
    coherent = [candidate for candidate in scored if (candidate.coherence or 0) > COHERENT]
    return max(coherent or scored, key=lambda c: (*_merit(c.tcr, c.coherence), wins[c.depth, c.strength]))


def _merit(*figures: float | None) -> tuple[float, ...]:
    """Rounded, so that equal means of other fractions tie."""
    return tuple(-1 if figure is None else round(figure, 9) for figure in figures)
