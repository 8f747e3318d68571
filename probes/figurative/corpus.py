"""Reads labelled sentences from a folder of LANGUAGE/CATEGORY tables, or from one table."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from masc.errors import InputError
from masc.probes.figurative.cells import ALL_CELLS, CATEGORIES, LANGUAGES, Cell, language_code
from masc.record import digest
from masc.tables import SUFFIXES, Row, read_table

CAPTIONS, WIKIMATRIX = "captions", "wikimatrix"
MAX_CHARACTERS = 2_000
_KINDS = {
    spelling: kind for kind in (*CATEGORIES, CAPTIONS, WIKIMATRIX) for spelling in (kind.rstrip("s"), kind, f"{kind}s")
}
_LABELS = dict.fromkeys(("figurative", "1", "1.0", "true", "yes"), True)
_LABELS |= dict.fromkeys(("literal", "0", "0.0", "false", "no"), False)
_MARKS = ".!?…,;:。！？，；：、।॥"  # noqa: RUF001
_ENDING = re.compile(rf"(?<![\s{_MARKS}])[\s{_MARKS}]+([\"'”’»」』)）]*)[\s{_MARKS}]*$")  # noqa: RUF001


@dataclass(frozen=True)
class Corpus:
    """Texts without their final punctuation, each once, in the order of their hashes: a slice is a fair sample."""

    figurative: dict[Cell, list[str]]
    literal: dict[Cell, list[str]]
    captions: dict[str, list[str]]
    wikimatrix: dict[str, list[str]]
    notes: list[str]

    @property
    def cells(self) -> list[Cell]:
        return [cell for cell in ALL_CELLS if self.figurative.get(cell)]


def normalise(text: str) -> str:
    """Corpora differ in how often a sentence ends in a mark, and a last-token direction would learn that."""
    return _ENDING.sub(r"\1", " ".join(unicodedata.normalize("NFC", text).split()))


def read_corpus(path: Path, only_cell: Cell | None = None) -> Corpus:
    """A row's language and category come from its columns, else from its file's path, else from `only_cell`."""
    files, notes = _files(path)
    found: dict[tuple[str, str, bool], set[str]] = defaultdict(set)
    for file in files:
        language, kind = _named_by(file)
        if only_cell:
            language, kind = language or only_cell.language, kind or only_cell.category
        rows = read_table(file, ("text",))
        worded = [row for row in rows if any(map(str.isalnum, row["text"]))]
        if skipped := len(rows) - len(worded):
            notes.append(f"Skipped, as they hold no word: {skipped} of the {len(rows)} rows of {file.name}.")
        for row in worded:
            if len(row["text"]) > MAX_CHARACTERS:
                raise InputError(f"{row.place} has a text over the limit of {MAX_CHARACTERS:,} characters")
            found[_group(row, language, kind)].add(normalise(row["text"]))

    def texts(language: str, kind: str, figurative: bool = False) -> list[str]:
        own = found[language, kind, figurative] - found[language, kind, not figurative]
        if kind in CATEGORIES:
            own -= found[language, CAPTIONS, False]
        return sorted(own, key=digest)

    return Corpus(
        {cell: texts(*cell, figurative=True) for cell in ALL_CELLS},
        {cell: texts(*cell) for cell in ALL_CELLS},
        {language: texts(language, CAPTIONS) for language in LANGUAGES},
        {language: texts(language, WIKIMATRIX) for language in LANGUAGES},
        notes,
    )


def _files(path: Path) -> tuple[list[Path], list[str]]:
    if not path.is_dir():
        return [path], []
    tables = sorted(
        file
        for file in (*path.glob("*"), *path.glob("*/*"))
        if file.suffix.lower() in SUFFIXES and not file.name.startswith((".", "~$"))
    )
    # A subfolder that names no known language may hold another one.
    placed = [file for file in tables if file.parent == path or _named_by(file)[0]]
    files = [file for file in placed if _named_by(file)[1]] or placed
    if not files:
        raise InputError(f"{path} holds no tables such as en/simile.jsonl or en/captions.csv")
    unread = ", ".join(str(file.relative_to(path)) for file in tables if file not in files)
    return files, [f"Not read, since their paths name no known language and category: {unread}."] if unread else []


def _named_by(file: Path) -> tuple[str | None, str | None]:
    """In a longer name than `de_simile`, "de" or "it" may be just a word."""
    words, folder = re.findall("[a-z]+", file.stem.lower()), file.absolute().parent.name.lower()
    rest = " ".join(word for word in words if word not in _KINDS)
    return language_code(rest) or language_code(folder), next(filter(None, map(_KINDS.get, [*words, folder])), None)


def _group(row: Row, language: str | None, kind: str | None) -> tuple[str, str, bool]:
    """The row's language, its category or kind of prompt, and whether it is figurative."""
    label = row.get("label", "").lower()
    if named := row.get("language") or row.get("lang"):
        language = language_code(named)
        if not language:
            raise InputError(f"{row.place} has the language {named!r}; these exist: {', '.join(LANGUAGES)}")
    if _KINDS.get(label) == CAPTIONS:
        kind = CAPTIONS
    elif named := row.get("category"):
        kind = _KINDS.get(named.lower())
        if not kind:
            raise InputError(f"{row.place} has the category {named!r}; these exist: {', '.join(CATEGORIES)}, captions")
    if not (language and kind):
        raise InputError(
            f"{row.place} has no {'category' if language else 'language'}: add that column, "
            "name the file like en/simile.csv, or give its one cell with --cells"
        )
    if kind not in CATEGORIES:
        return language, kind, False
    if label not in _LABELS:
        raise InputError(
            f"{row.place} has {f'the label {label!r}' if label else 'no label'}; use figurative or literal"
        )
    return language, kind, _LABELS[label]
