"""Running several steps at once without losing the work of those that succeed, and waiting for them anywhere."""

import asyncio
import contextvars
from collections.abc import Awaitable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

T = TypeVar("T")


class Pause(Exception):
    """Not an error: the work stops here and can go on later."""


async def gather(steps: Iterable[Awaitable[T]]) -> list[T]:
    """Like asyncio.gather, but a failure is raised only once every step has ended and stored what it was paid for."""
    results = await asyncio.gather(*steps, return_exceptions=True)
    raise_first(result for result in results if isinstance(result, BaseException))
    return cast(list[T], results)


def raise_first(stops: Iterable[BaseException]) -> None:
    """A pause must not hide an error beside it."""
    for stop in sorted(stops, key=lambda stop: isinstance(stop, Pause)):
        raise stop


def wait(work: Coroutine[Any, Any, T]) -> T:
    """Like asyncio.run, but also inside a running loop, as a notebook's is."""
    if not _in_loop():
        return asyncio.run(work)
    loop = asyncio.new_event_loop()
    task = loop.create_task(work, context=contextvars.copy_context())

    def finish() -> T:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            return runner.get_loop().run_until_complete(task)

    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(finish).result()
        except KeyboardInterrupt:
            loop.call_soon_threadsafe(task.cancel)
            raise


def _in_loop() -> bool:
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return False
