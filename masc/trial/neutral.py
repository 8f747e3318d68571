"""Neutral texts: model-written background that describes no way of working, cut to a skill's length."""

import random
from functools import cache
from pathlib import Path

from masc.files import read_toml
from masc.models.base import derive_seed


def neutral_text(length: int, variant: int, seed: int = 0) -> str:
    """Whole sentences, as near to `length` characters as they allow. Successive variants begin on different topics."""
    topics = list(_topics())
    random.Random(derive_seed("topics", seed)).shuffle(topics)
    rng = random.Random(derive_seed("sentences", variant, seed))
    chosen: list[str] = []
    missing = length + 1
    while True:
        sentences = rng.sample(topics[variant % len(topics)], k=len(topics[variant % len(topics)]))
        variant += 1
        while sentences:
            if missing <= max(map(len, sentences)):
                last = min(sentences, key=lambda sentence: abs(len(sentence) + 1 - missing))
                nearer = abs(len(last) + 1 - missing) < missing
                return " ".join([*chosen, last] if nearer or not chosen else chosen)
            chosen.append(sentences.pop())
            missing -= len(chosen[-1]) + 1


def neutral_sentence(variant: int, seed: int) -> str:
    """Variants differ until the sentences run out."""
    sentences = [sentence for topic in _topics() for sentence in topic]
    random.Random(seed).shuffle(sentences)
    return sentences[variant % len(sentences)]


@cache
def _topics() -> tuple[list[str], ...]:
    return tuple(read_toml(Path(__file__).with_suffix(".toml")).values())
