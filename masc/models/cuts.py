"""Notices, from a server's token counts, that it answered without the whole prompt in view.

Its tokenizer is unknown, so a count alone seldom tells. But a server that cuts cannot count past its context: when the
prompt is sent again with as many more tokens as the reply had, the count must rise by that much.
"""

import re
from collections.abc import Awaitable, Callable

from masc.models.base import Message, Request
from masc.models.dialect import likely_tokens, prompt_bytes
from masc.models.transport import TooLong

_SMALLEST_CONTEXT = 200  # A lower count is no context's size. Some servers count only what was not in their cache.
_LONG_PROMPT, _LONG_EXCHANGE = 2_000, 4_096
_ROUND, _NEAR = 512, 8
_LEAST_PADDING = 32
_WORD = re.compile(r"(?<!\S)[^\W\d_]{3,}")  # No tokenizer has fewer tokens than a text has of these.
_PADDING = " the"


class CutCheck:
    def __init__(self, count: Callable[[Request], Awaitable[int]] | None) -> None:
        """`count` gives the tokens that the server reads of a prompt. It is None for one that is known not to cut."""
        self._count = count
        self._whole_tokens = self._whole_bytes = 0

    async def cut(self, request: Request, read: int, written: int) -> str:
        """What shows that the prompt was cut, if anything does. `read` is 0 from a server that gives no count."""
        context = request.settings.context
        if context and (read or likely_tokens(request)) + written > context:
            return f"with the reply it takes more than the {context:,} tokens that were named"
        if read < _SMALLEST_CONTEXT:
            return ""
        if read < sum(len(_WORD.findall(message.content)) for message in request.messages):
            return f"the server cut it to {read:,} tokens"
        doubtful = read >= _LONG_PROMPT or read + written > _LONG_EXCHANGE or (read + _NEAR) % _ROUND <= _NEAR
        known = read + written <= self._whole_tokens and prompt_bytes(request) <= self._whole_bytes
        if not self._count or known or not doubtful:
            return ""
        needed, last = max(written, _LEAST_PADDING), request.messages[-1]
        padded = Message(role=last.role, content=last.content + _PADDING * (needed * 3 // 2))
        longer = request.updated(messages=(*request.messages[:-1], padded))
        try:
            counted = await self._count(longer)
        except TooLong:
            self._count = None  # It rejects what does not fit.
            return ""
        if counted < read + needed:
            return f"the server cuts it, keeping at most {max(read, counted):,} tokens"
        if counted > self._whole_tokens:
            self._whole_tokens, self._whole_bytes = counted, prompt_bytes(longer)
        return ""
