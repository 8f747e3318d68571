"""Every model call of a run: stored as it returns, replayed on resuming, and counted against the token budget."""

import asyncio
import hashlib
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from masc.models import Model, Reply, Request
from masc.run.store import Entry, Store

log = logging.getLogger(__name__)
_UNSCORED = {
    "prompt_too_long": "A prompt is longer than the context of the %s, %s. Such requests are unscored.",
    "empty": "The %s, %s, gave an empty reply. Such replies are unscored.",
}


class Call(Entry):
    kind = "call"
    role: str
    model: str
    reply: Reply

    @property
    def tokens(self) -> int:
        return self.reply.prompt_tokens + self.reply.completion_tokens


class BudgetSpent(Exception):
    """Not an error: the run stops here and can go on later."""


class Ledger:
    def __init__(self, store: Store, token_budget: int | None = None) -> None:
        self.store = store
        self.tokens = sum(call.tokens for call in store.each(Call))
        self._budget, self._reserved = token_budget, 0
        self._changed = asyncio.Condition()
        self._warned: set[tuple[str, str]] = set()

    def recorded(self, model: Model, role: str, task: str) -> Model:
        return _RecordedModel(self, model, role, task)

    async def complete(self, model: Model, role: str, task: str, request: Request) -> Reply:
        key = digest(f"{role} {model.name} {request.model_dump_json()}")

        async def call() -> Call:
            async with self._reservation(request):
                made = Call(task=task, key=key, role=role, model=model.name, reply=await model.complete(request))
                self.tokens += made.tokens
            return made

        reply = (await self.store.once(Call, task, key, call)).reply
        # A back end that cannot score text leaves no sample unscored.
        if reply.finish in _UNSCORED and not request.alternatives and (role, reply.finish) not in self._warned:
            self._warned.add((role, reply.finish))
            log.warning(_UNSCORED[reply.finish], role, model.name)
        return reply

    @asynccontextmanager
    async def _reservation(self, request: Request) -> AsyncIterator[None]:
        """Hold back a request that those under way may leave no room for, so that about one overshoots."""
        if self._budget is None:
            yield
            return
        budget = self._budget
        prompts = len(request.alternatives) or 1  # A server reads the prompt again for each text that it scores.
        estimate = request.max_tokens + prompts * sum(len(message.content) for message in request.messages) // 2
        async with self._changed:
            await self._changed.wait_for(lambda: not self._reserved or self.tokens + self._reserved < budget)
            if self.tokens >= budget:
                raise BudgetSpent
            self._reserved += estimate
        try:
            yield
        finally:
            self._reserved -= estimate
            async with self._changed:
                self._changed.notify_all()


@dataclass(frozen=True)
class _RecordedModel:
    ledger: Ledger
    model: Model
    role: str
    task: str

    @property
    def name(self) -> str:
        return self.model.name

    async def complete(self, request: Request) -> Reply:
        return await self.ledger.complete(self.model, self.role, self.task, request)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]
