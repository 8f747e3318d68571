"""What all of MASC's HTML reports share: one file, no scripts, nothing fetched, and every value escaped."""

import base64
import io
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from matplotlib.figure import Figure

from masc.files import write_file

TEMPLATES = Path(__file__).parent / "templates"
BLUE, ORANGE = "#0072b2", "#d55e00"  # Told apart with any colour vision.


def render_page(template: Path, **values: Any) -> str:
    """`template` may extend "page.html"."""
    return _environment(template.parent).get_template(template.name).render(values)


def save_figures(folder: Path, figures: Mapping[str, Figure]) -> None:
    for name, figure in figures.items():
        write_file(folder / f"{name}.pdf", _drawn(figure, "pdf", CreationDate=None))
        figure.set_layout_engine("none")  # Laying out is most of the cost, and is done.
        write_file(folder / f"{name}.png", _drawn(figure, "png"))


@cache
def _environment(folder: Path) -> Environment:
    environment = Environment(
        loader=FileSystemLoader([folder, TEMPLATES]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": percent, "image": _data_uri, "thousands": "{:,}".format}
    return environment


def percent(fraction: float | None) -> str:
    return "n/a" if fraction is None else f"{fraction:.0%}"


def _data_uri(figure: Figure) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(_drawn(figure, "svg", Date=None, Creator=None)).decode()


def _drawn(figure: Figure, format: str, **metadata: None) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=format, metadata=metadata)
    return buffer.getvalue()
