"""Searches tasks on a Dask cluster. Workers run the graph and the sandbox; this process asks the models and stores.

So keys stay here, budgets and limits hold for the whole cluster, and a worker that dies takes no reply with it.
"""

import logging
import re
import uuid
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from masc.agents.cluster_worker import Progress, Step, advance
from masc.agents.context import Context
from masc.agents.evasion import sift
from masc.concurrency import gather
from masc.errors import IncompleteError, InputError, MascError
from masc.models import Model, ModelError
from masc.run.search import Candidate
from masc.trial import Baseline, Confirmation

log = logging.getLogger(__name__)
CONNECT_SECONDS = 30.0
_ADDRESS = re.compile(r"((tcp|tls)://)?([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}")


class Cluster:
    def __init__(self, client: Any, detector: str | None) -> None:
        self._client, self._detector = client, detector

    async def baseline(self, context: Context) -> None:
        await self._advance(context, only_baseline=True)

    async def search(self, context: Context) -> None:
        baseline = context.store.get(Baseline, context.task.id)
        if not (baseline and baseline.dropped):
            await self._advance(context, only_baseline=False)
        _tell(context)

    async def _advance(self, context: Context, only_baseline: bool) -> None:
        """Have workers take the task forward in steps, and between steps get the replies that they wait for."""
        task, store = context.task, context.store
        models = {"coder": context.trial.coder, "writer": context.writer, "judge": context.judge}
        names = {role: model.name for role, model in models.items()}
        if self._detector:
            names["detector"] = self._detector
        screened: dict[str, dict[str, bool | None]] = {}

        async def screen(skill: str) -> None:
            assert context.gate
            screened[skill] = await context.gate(skill, task)

        with _outage_on_failure():
            # Tests can be large, so they are sent once. Unlike scattered data, a lost result is made again.
            sent = self._client.submit(str, task.model_dump_json(), key=f"masc_task-{uuid.uuid4().hex}")
        previous = None
        while True:
            rows = store.rows(task.id)
            step = Step(
                settings=context.settings, names=names, only_baseline=only_baseline, rows=rows, screened=screened
            )
            with _outage_on_failure():
                result = await self._client.submit(advance, sent, step.model_dump_json(), pure=False)
            progress = Progress.model_validate_json(result)
            store.add_rows(task.id, progress.rows)
            if not (progress.requests or progress.skills or progress.drafts):
                return
            if progress == previous:
                raise InputError("a worker asks again for replies that it has; install this release of MASC on all")
            previous = progress
            await gather(
                [
                    *(models[role].complete(request) for role, request in progress.requests),
                    *map(screen, progress.skills),
                    *(sift(context, context.load(Candidate, key)) for key in progress.drafts),
                ]
            )


@asynccontextmanager
async def connect(address: str, models: Iterable[Model], detector: Model | None) -> AsyncIterator[Cluster]:
    if not _ADDRESS.fullmatch(address):
        raise InputError(f"{address!r} is not a Dask scheduler's address, such as tcp://HOST:8786")
    if embedded := [model.name for model in (*models, detector) if model and model.name.startswith("hf:")]:
        raise InputError(
            f"{embedded[0]} would run in this process, with the whole cluster waiting for it; "
            "serve it, and name it as hosted_vllm/NAME with --api-base"
        )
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
        workers = len(await client.nthreads())
        log.info("Workers at %s: %s", address, workers or "none yet; waiting for one to join")
        yield Cluster(client, detector.name if detector else None)


@contextmanager
def _outage_on_failure() -> Iterator[None]:
    """A lost scheduler, or a step that kills worker after worker, leaves its task for resuming."""
    try:
        yield
    except MascError:
        raise
    except Exception as error:  # Dask raises its own classes, and whatever was raised on the worker.
        cause = " ".join(str(error).split())[:300]
        raise ModelError(f"the cluster failed: {type(error).__name__}: {cause}") from error


def _tell(context: Context) -> None:
    """A worker repeats its news at every step, so only the end is told."""
    dropped = context.load(Baseline).dropped
    confirmed = sum(item.confirmed for item in context.store.each(Confirmation, context.task.id))
    log.info("%s: %s", context.task.id, f"dropped, {dropped}" if dropped else f"searched, {confirmed} confirmed")
