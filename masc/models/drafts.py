"""Guesses how a reply goes on, from what followed the same few tokens in recent prompts and replies.

A CPU decodes a few tokens in the time of one, so a guess rides along for nothing. Each token is still sampled from the
model's own logits, and a guess only saves the next forward pass when it was right.
"""

from collections.abc import Sequence

_CONTEXTS = (8, 4, 2)
_REMEMBERED = 300_000


class Drafts:
    def __init__(self) -> None:
        self._next: dict[tuple[int, ...], int] = {}

    def learn(self, tokens: Sequence[int], start: int) -> None:
        """Of the tokens from `start` on."""
        if len(self._next) > _REMEMBERED:
            self._next.clear()
        for length in _CONTEXTS:
            for index in range(max(start, length), len(tokens)):
                self._next[tuple(tokens[index - length : index])] = tokens[index]

    def guess(self, tokens: Sequence[int], most: int) -> list[int]:
        """Fewer after a short match, which is less often right."""
        recent, guessed = list(tokens[-_CONTEXTS[0] :]), 0
        while guessed < most:
            contexts = (tuple(recent[-length:]) for length in _CONTEXTS if length > guessed)
            if (context := next((each for each in contexts if each in self._next), None)) is None:
                break
            recent.append(self._next[context])
            guessed += 1
        return recent[len(recent) - guessed :]
