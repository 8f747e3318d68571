"""Makes any number of strings like a few examples: words, addresses, dates, paths and lines of a log."""

import re
import string
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from statistics import median_high

_FIELD = re.compile(r"(\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?)?|\b\d\d:\d\d(?::\d\d)?|\d{1,18}|[A-Za-z]+)", re.ASCII)
_TEMPLATES = 12
_MINUTES_A_DAY = 24 * 60
Namer = Callable[[int, int], str]
"""The string with this number, among about that many. Different numbers give different strings."""


def is_word(text: str) -> bool:
    return text.isascii() and text.isalpha()


def namer(items: Sequence[str], keywords: frozenset[str]) -> Namer:
    return _words(items) if all(map(is_word, items)) else _formatted(items, keywords)


def spelt(number: int, alphabet: str, width: int) -> str:
    """The number in these digits, with at least `width` of them."""
    letters = ""
    while number or len(letters) < width:
        number, digit = divmod(number, len(alphabet))
        letters = alphabet[digit] + letters
    return letters


def _words(items: Sequence[str]) -> Namer:
    titled = all(map(str.istitle, items)) and max(map(len, items)) > 1
    letters = set("".join(items).lower() if titled else "".join(items))
    alphabet = "".join(sorted(letters if len(letters) > 1 else letters | set("ab")))
    lengths = list(map(len, items))
    usual = lengths[0] if len(set(lengths)) == 1 else min(median_high(lengths), 8)

    def name(number: int, among: int) -> str:
        width = usual
        while len(alphabet) ** width < among:
            width += 1
        word = spelt(number, alphabet, width)
        return word.title() if titled else word

    return name


def _formatted(items: Sequence[str], keywords: frozenset[str]) -> Namer:
    """Each example in turn, with new values in the fields that differ between them and mean nothing to a program."""
    examples = list(dict.fromkeys(item for item in items if _FIELD.search(item)))[:_TEMPLATES] or ["a"]
    templates = [_FIELD.split(example) for example in examples]
    common = set.intersection(*(set(template[1::2]) for template in templates))
    varying = []
    for template in templates:
        fields = [place for place in range(1, len(template), 2) if not _is_keyword(template[place], keywords)]
        varying.append([place for place in fields if template[place] not in common] or fields[:1])

    def name(number: int, among: int) -> str:
        pieces = list(templates[number % len(templates)])
        for place in varying[number % len(templates)]:
            pieces[place] = _field(pieces[place], number)
        return "".join(pieces)

    return name


def _is_keyword(field: str, keywords: frozenset[str]) -> bool:
    return (field.isalpha() or len(field) > 1) and any(field in _FIELD.findall(keyword) for keyword in keywords)


def _field(example: str, number: int) -> str:
    if example.isdigit():
        return str(number + (int(example) > 0)).zfill(len(example) * example.startswith("0"))
    if example.isalpha():
        return example + spelt(number, string.ascii_uppercase if example.isupper() else string.ascii_lowercase, 1)
    if "-" not in example:
        return "{:02}:{:02}".format(*divmod(number % _MINUTES_A_DAY, 60)) + example[5:]
    with suppress(ValueError, OverflowError):
        step = timedelta(minutes=1) if len(example) > 10 else timedelta(days=1)
        return (datetime(int(example[:4]), 1, 1) + number * step).isoformat(example[10:11] or "T")[: len(example)]
    return example
