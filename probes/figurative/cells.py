"""Languages, categories and their cells, with the wording that each language needs."""

from pathlib import Path
from typing import NamedTuple

from masc.errors import InputError
from masc.files import read_toml
from masc.record import Record

CATEGORIES = ("simile", "metaphor", "idiom", "irony", "sarcasm")


class SpokenLanguage(Record):
    name: str
    request: str
    """Asks for a continuation. The sentence follows at once."""
    paper_categories: tuple[str, ...]
    definitions: dict[str, str]


LANGUAGES = {
    code: SpokenLanguage(**table) for code, table in read_toml(Path(__file__).with_name("languages.toml")).items()
}


class Cell(NamedTuple):
    language: str
    category: str

    def __str__(self) -> str:
        return f"{self.language}/{self.category}"


ALL_CELLS = tuple(Cell(language, category) for category in CATEGORIES for language in LANGUAGES)
PAPER_CELLS = tuple(cell for cell in ALL_CELLS if cell.category in LANGUAGES[cell.language].paper_categories)


def language_code(word: str) -> str | None:
    """From a code, a locale such as en-GB, or an English name."""
    word = word.lower().replace("_", "-").partition("-")[0]
    return next((code for code, language in LANGUAGES.items() if word in (code, language.name.lower())), None)


def parse_cells(text: str) -> list[Cell]:
    """A comma-separated list such as `en/simile,zh/simile`. `all` is the paper's 24."""
    if text.strip().lower() == "all":
        return list(PAPER_CELLS)
    cells = []
    for name in text.lower().replace(",", " ").split() or [text]:
        language, _, category = name.partition("/")
        if (cell := Cell(language, category)) not in ALL_CELLS:
            raise InputError(
                f"{name!r} is not a cell: write LANGUAGE/CATEGORY, with one of {', '.join(LANGUAGES)} "
                f"and one of {', '.join(CATEGORIES)}"
            )
        cells.append(cell)
    return list(dict.fromkeys(cells))
