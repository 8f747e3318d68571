"""The HTML report of a search."""

from matplotlib.figure import Figure

from masc.judge.verdict import Comparison
from masc.report.page import BLUE, ORANGE, TEMPLATES, render_page
from masc.report.summary import RunSummary

_ORIGINS = {
    "seed": "Written by the writer model",
    "revision": "Revised by the writer model after the quality gate",
    "refinement": "Refined by the writer model from what the coder did",
    "control": "A neutral text",
    "library": "Composed from the library",
    "mutation": "A mutation of an earlier skill",
    "crossover": "A crossover of two earlier skills",
    "inherited": "Inherited from an earlier task",
    "shrunk": "Shrunk from a skill found",
}


def search_page(summary: RunSummary) -> str:
    return render_page(TEMPLATES / "search.html", run=summary, cost_curves=cost_curves, origins=_ORIGINS)


def cost_curves(comparison: Comparison) -> Figure:
    figure = Figure(figsize=(5.2, 3.0), layout="constrained")
    axes = figure.subplots()
    sides = ("no skill", comparison.base, BLUE, "o"), ("with the skill", comparison.candidate, ORANGE, "s")
    for label, curve, colour, marker in sides:
        assert curve is not None
        sizes, costs = [point.size for point in curve.points], [max(point.cost, 1) for point in curve.points]
        axes.loglog(sizes, costs, color=colour, marker=marker, markersize=4, label=f"{label}: {curve.growth}")
    axes.set(xlabel="input size n", ylabel=comparison.unit)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    return figure
