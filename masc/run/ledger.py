"""Every model call of a run: stored as it returns, replayed on resuming, and counted against the token budget."""

import asyncio
import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from masc.models import Message, Model, Reply, Request
from masc.models.roles import Health, is_useless, settings_of
from masc.models.settings import Role
from masc.run.store import Entry, Retry, Store

AUDITOR = "auditor"
"""The judge's role in a consistency audit, which spends none of the search's budget."""
_OPTIONS_OF: dict[str, Role] = {"coder": "coder", "writer": "writer", "detector": "detector"}


class Text(Entry):
    """A message of some prompt, keyed by its digest. Most are in many prompts."""

    kind = "text"
    message: Message


class Call(Entry):
    kind = "call"
    role: str
    model: str
    reply: Reply
    prompt: tuple[str, ...] = ()
    """The keys of its messages; see `prompt_of`. Runs before format 3 have none."""
    opening: str = ""
    alternatives: tuple[str, ...] = ()
    useless: bool = False
    superseded: bool = False
    """It was useless, and has been set aside so that the request is made again."""

    @property
    def tokens(self) -> int:
        return self.reply.prompt_tokens + self.reply.completion_tokens

    @property
    def failed(self) -> bool:
        return self.useless or (self.reply.finish != "complete" and not self.alternatives)


def prompt_of(store: Store, call: Call) -> tuple[Message, ...]:
    return tuple(store.need(Text, "", key).message for key in call.prompt)


def sent_by_role(store: Store) -> dict[str, dict[str, list[Any]]]:
    """Each field that a role's model was really given, with the values that it took. Seeds are left out."""
    sent: dict[str, dict[str, list[Any]]] = {}
    for call in store.each(Call):
        for name, value in call.reply.sent.items() if not call.alternatives else ():
            if not name.endswith("seed") and value not in (
                values := sent.setdefault(call.role, {}).setdefault(name, [])
            ):
                values[:] = sorted([*values, value], key=str)
    return sent


class BudgetSpent(Exception):
    """Not an error: the run stops here and can go on later."""


class Ledger:
    def __init__(self, store: Store, token_budget: int | None = None) -> None:
        self.store = store
        self.tokens = 0
        self._proven: set[str] = set()
        for call in store.each(Call):
            self.tokens += call.tokens * (call.role != AUDITOR)
            self._proven |= set() if call.failed else {call.role}
        self._budget, self._reserved = token_budget, 0
        self._changed = asyncio.Condition()
        self._health: dict[str, Health] = {}

    def recorded(self, model: Model, role: str, task: str) -> Model:
        return _RecordedModel(self, model, role, task)

    async def complete(self, model: Model, role: str, task: str, request: Request) -> Reply:
        """A call is found again by what was asked, whatever the role's settings were."""
        key = digest(f"{role} {model.name} {request.model_dump_json(exclude={'elastic', 'settings'})}")

        async def call() -> Call:
            asked = request.under(settings_of(model))
            async with self._reservation(asked):
                reply = await self.health(role).complete(model, request)
                self.tokens += reply.prompt_tokens + reply.completion_tokens
            if self.health(role).stopped:
                self.stop(role)
            texts = [Text(task="", key=digest(each.model_dump_json()), message=each) for each in request.messages]
            return Call(
                task=task,
                key=key,
                role=role,
                model=model.name,
                reply=reply,
                prompt=tuple(self.store.keep(text).key for text in texts),
                opening=request.opening if reply.text.startswith(request.opening) else "",
                alternatives=request.alternatives,
                useless=is_useless(request, reply),
            )

        return (await self.store.once(Call, task, key, call)).reply

    def health(self, role: str) -> Health:
        if role not in self._health:
            self._health[role] = Health(_OPTIONS_OF.get(role, "judge"), proven=role in self._proven)
        return self._health[role]

    def stop(self, role: str) -> None:
        """Ask nothing more of `role`. On resuming, what it has left unscored is asked for again."""
        self.health(role).stop()
        self.store.keep(Retry(task="", key=role))

    def check(self, *roles: str) -> None:
        """Raises RoleError if any role, or one of `roles`, was stopped, or was asked and never gave a useful reply."""
        if failing := [role for role in roles or list(self._health) if self.health(role).failing]:
            for role in failing:
                self.stop(role)
            self._health[failing[0]].check()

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
