"""Running several steps at once without losing the work of those that succeed."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import TypeVar

T = TypeVar("T")


async def gather(steps: Iterable[Awaitable[T]]) -> list[T]:
    """Like asyncio.gather, but a failure is raised only once every step has ended and stored what it was paid for."""
    results: list[T] = []
    for result in await asyncio.gather(*steps, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
        results.append(result)
    return results
