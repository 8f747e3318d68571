"""The probabilities of given replies, read from the same forward passes that serve sampling."""

from itertools import takewhile

import torch

from masc.models.base import Reply, Request
from masc.models.prefix_tree import SHORT_RUN
from masc.models.weights import Weights

_Tokens = tuple[int, ...]


class Scoring:
    """One request's alternatives. They are scored from the token at which they part, and share all before it."""

    def __init__(self, request: Request, weights: Weights) -> None:
        self._texts = [tuple(weights.encode(request.messages, text)) for text in request.alternatives]
        columns = zip(*(text[:-1] for text in self._texts), strict=False)
        self._shared = len(list(takewhile(lambda tokens: len(set(tokens)) == 1, columns)))
        self._served_by = weights.identity
        self._known: dict[_Tokens, float] = {}
        """The log-probability of a sequence's last token."""
        self._needed = len({head for text in self._texts for head in self._heads(text)})
        self.reply: Reply | None = None
        if max(map(len, self._texts)) > weights.context_length:
            self.reply = Reply(text="", finish="prompt_too_long", served_by=self._served_by)

    def prefixes(self) -> list[_Tokens]:
        """The sequences whose next-token logits are wanted now: the shared part, then a short run of each text."""
        if not self._known:
            return [self._texts[0][: self._shared]]
        missing = ([head[:-1] for head in self._heads(text) if head not in self._known] for text in self._texts)
        return list(dict.fromkeys(prefix for prefixes in missing for prefix in prefixes[: SHORT_RUN - 1]))

    def note(self, prefix: _Tokens, logits: torch.Tensor) -> None:
        total = logits.logsumexp(0)
        for text in self._texts:
            if text[: len(prefix)] == prefix != text:
                self._known[text[: len(prefix) + 1]] = float(logits[text[len(prefix)]] - total)
        if len(self._known) == self._needed:
            self.reply = Reply(
                text="",
                prompt_tokens=self._shared + self._needed,
                served_by=self._served_by,
                log_probabilities=tuple(sum(self._known[head] for head in self._heads(text)) for text in self._texts),
            )

    def _heads(self, text: _Tokens) -> list[_Tokens]:
        return [text[:end] for end in range(self._shared + 1, len(text) + 1)]
