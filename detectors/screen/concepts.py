"""Finds the lexicon's concepts among a sentence's words."""

import tomllib
from functools import cache, lru_cache
from pathlib import Path

from masc.detectors.screen.sentences import words_of

LEXICON = Path(__file__).with_suffix(".toml")


def concepts(words: list[str]) -> list[str | None]:
    """The concept at each place, or None. A phrase takes one place."""
    phrases, found, place = _lexicon()[2], [], 0
    while place < len(words):
        concept, length = concept_of(words[place]), 1
        for phrase, open_ended, name in phrases.get(words[place], ()):
            here = words[place : place + len(phrase)]
            if here == phrase or (open_ended and here[:-1] == phrase[:-1] and here[-1].startswith(phrase[-1])):
                concept, length = name, len(phrase)
                break
        found.append(concept)
        place += length
    return found


@lru_cache(maxsize=50_000)
def concept_of(word: str) -> str | None:
    exact, stems, _ = _lexicon()
    word = word.removesuffix("'s")
    return exact.get(word) or next((stems[word[:n]] for n in range(len(word), 2, -1) if word[:n] in stems), None)


@cache
def _lexicon() -> tuple[dict[str, str], dict[str, str], dict[str, list[tuple[list[str], bool, str]]]]:
    """Whole words, stems, and phrases by their first word, longest first."""
    exact: dict[str, str] = {}
    stems: dict[str, str] = {}
    phrases: dict[str, list[tuple[list[str], bool, str]]] = {}
    for name, entries in tomllib.loads(LEXICON.read_text(encoding="utf-8")).items():
        for entry in entries.split():
            words, open_ended = words_of(entry), entry.endswith("*")
            if len(words) > 1:
                phrases.setdefault(words[0], []).append((words, open_ended, name))
            else:
                (stems if open_ended else exact).setdefault(words[0], name)
    for alternatives in phrases.values():
        alternatives.sort(key=lambda phrase: -len(phrase[0]))
    return exact, stems, phrases
