"""What the reports of the audit and the studies share: tables, the style of figures, and the page."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure

from masc.files import write_file
from masc.report.page import render_page, save_figures

GREY = "#6e7781"
WIDTH = 7.0
"""Of a paper's text, in inches."""
_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "savefig.dpi": 300,
    "text.parse_math": False,  # A label can come from the name of a user's file.
}

Figures = Iterable[tuple[str, Figure]]


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]


def write_page(folder: Path, template: Path, draw: Callable[[], Figures], **values: object) -> None:
    """`report.html` and `figures/`. `draw` is called here, since a figure takes its style as it is made."""
    with matplotlib.rc_context(_STYLE):
        figures = dict(draw())
        save_figures(folder / "figures", figures)
        page = render_page(template, figures=figures, **values)
    write_file(folder / "report.html", page)


def remove_figures(folder: Path, names: Iterable[str]) -> None:
    for name in names:
        for suffix in "pdf", "png":
            (folder / "figures" / f"{name}.{suffix}").unlink(missing_ok=True)
