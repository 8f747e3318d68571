"""Where sandbox work runs: in threads, or on the workers of a Dask cluster. Models and the store stay here."""

import asyncio
import logging
import re
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache
from inspect import signature
from pathlib import Path
from types import GenericAlias
from typing import Any, Concatenate, ParamSpec, TypeVar

from pydantic import TypeAdapter

from masc.errors import IncompleteError, InputError, MascError
from masc.models import ModelError
from masc.task import Task

log = logging.getLogger(__name__)
P = ParamSpec("P")
R = TypeVar("R")

CONNECT_SECONDS = 30.0
_ADDRESS = re.compile(r"((tcp|tls)://)?([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}")


class Executor:
    """For one task. Its functions must be pure, since Dask repeats those of a worker that dies."""

    def __init__(self, task: Task, client: Any = None) -> None:
        self._task, self._client, self._sent = task, client, None

    async def __call__(self, function: Callable[Concatenate[Task, P], R], *args: P.args, **kwargs: P.kwargs) -> R:
        if self._client is None:
            return await asyncio.to_thread(function, self._task, *args, **kwargs)
        takes, gives = _adapters(function)
        bound = signature(function).bind(self._task, *args, **kwargs)
        bound.apply_defaults()
        try:
            # Tests can be large, so they are sent once. Unlike scattered data, a lost result is made again.
            self._sent = self._sent or self._client.submit(str, self._task.model_dump_json(), key=_key("task"))
            arguments = takes.dump_json(bound.args[1:])
            reply = await self._client.submit(_work, function, self._sent, arguments, key=_key(function.__name__))
        except MascError:
            raise
        except Exception as error:  # A lost scheduler, or work that kills worker after worker, is an outage.
            cause = " ".join(str(error).split())[:300]
            raise ModelError(f"the cluster failed: {type(error).__name__}: {cause}") from error
        result: R = gives.validate_json(reply)
        return result


@asynccontextmanager
async def connected(address: str) -> AsyncIterator[Any]:
    """Yields Dask's client."""
    if not _ADDRESS.fullmatch(address):
        raise InputError(f"{address!r} is not a Dask scheduler's address, such as tcp://HOST:8786")
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a cluster needs Dask: in MASC's folder, run pip install '.[dask]'") from None
    try:
        client = await Client(  # type: ignore[no-untyped-call]
            address, asynchronous=True, set_as_default=False, timeout=CONNECT_SECONDS
        )
    except (OSError, RuntimeError) as error:
        raise IncompleteError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    async with client:
        log.info("Workers at %s: %s", address, len(await client.nthreads()) or "none yet; waiting for one to join")
        yield client


def _work(function: Callable[..., object], sent: str, arguments: bytes) -> bytes:
    """What a worker does."""
    task, (takes, gives) = Task.model_validate_json(sent), _adapters(function)
    if task.database and not task.defect and not Path(task.database).is_file():
        raise InputError(f"a worker cannot find {task.database}; every worker needs the databases at the same path")
    return gives.dump_json(function(task, *takes.validate_json(arguments)))


@cache
def _adapters(function: Callable[..., object]) -> tuple[TypeAdapter[Any], TypeAdapter[Any]]:
    """Arguments and results travel as JSON, so that what a worker returns is validated."""
    _, *types = (parameter.annotation for parameter in signature(function).parameters.values())
    arguments: Any = GenericAlias(tuple, tuple(types))
    return TypeAdapter(arguments), TypeAdapter(signature(function).return_annotation)


def _key(name: str) -> str:
    return f"masc_{name.strip('_')}-{uuid.uuid4().hex}"
