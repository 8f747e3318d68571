"""How many requests are in flight to a model, how they are spaced, and how long each is waited for."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TypeVar

from masc.models.transport import Crowded

T = TypeVar("T")

_LONGEST_GAP = 0.05
_REPLIES_TO_WIDEN = 64
_replies: Counter[str] = Counter()
"""By server, since models on one server share its queue."""


class Pacer:
    """Spaces out a burst of requests. Replies that come back together hold their slots while all are processed."""

    def __init__(self, concurrency: int) -> None:
        self._concurrency = concurrency
        self._quickest: float | None = None
        self._next = 0.0

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        # Half the gap that full slots would keep even at the quickest reply, so that it is never the limit.
        gap = min((self._quickest or 0) / (2 * self._concurrency), _LONGEST_GAP)
        now = time.monotonic()
        start = max(now, self._next)
        self._next = start + gap
        await asyncio.sleep(start - now)
        yield
        took = time.monotonic() - start
        self._quickest = min(self._quickest or took, took)


class Slots:
    """Bounds the requests in flight. A server that is crowded gets fewer, and slowly more again."""

    def __init__(self, most: int) -> None:
        self._free = asyncio.Semaphore(most)
        self._most = self._open = most
        self._calm = 0

    async def run(self, work: Callable[[], Awaitable[T]]) -> T:
        """Work that finds the server crowded closes its slot and waits for another, unless that was the last."""
        while True:
            await self._free.acquire()
            freed = 1
            try:
                result = await work()
            except Crowded:
                if self._open == 1:
                    raise
                self._open, self._calm, freed = self._open - 1, 0, 0
            else:
                self._calm += 1
                if self._calm >= _REPLIES_TO_WIDEN and self._open < self._most:
                    self._open, self._calm, freed = self._open + 1, 0, 2
                return result
            finally:
                for _ in range(freed):
                    self._free.release()


async def patiently(work: Awaitable[T], server: str, seconds: float, turns: int) -> T:
    """Raises TimeoutError after `seconds` in which the server answered nobody, or after `turns` such spans in all.

    Ollama and llama.cpp queue requests, and time in their queue is no sign of a fault.
    """
    task = asyncio.ensure_future(work)
    try:
        for _ in range(turns):
            before = _replies[server]
            if (await asyncio.wait([task], timeout=seconds))[0]:
                result = task.result()
                _replies[server] += 1
                return result
            if _replies[server] == before:
                break
        raise TimeoutError
    finally:
        task.cancel()
