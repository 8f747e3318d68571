"""What stays fixed during a search: its settings, its models, and the task at hand."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import Field

from masc.errors import InputError
from masc.models import Model
from masc.models.base import derive_seed
from masc.models.prompts import load_prompt
from masc.models.structured import Answer, ask
from masc.record import Record
from masc.run.search import Candidate, Sifting
from masc.run.store import Entry, Store
from masc.task import Task
from masc.trial import Sampling, Trial

A = TypeVar("A", bound=Answer)
E = TypeVar("E", bound=Entry)

_PROMPTS = Path(__file__).parent / "prompts"
_WRITER_TEMPERATURE = 0.8
_REPLY_TOKENS = 600
_EXCERPT_CHARACTERS = 2000

Preset = Literal["guided", "paper"]
Gate = Callable[[str, Task], Awaitable[dict[str, bool | None]]]
"""The defensive gate: given a skill and its task, whether each level stops the skill, or None for no verdict."""
Defence = tuple[Model, Callable[[Model], Gate]]
"""A detector, and what builds the gate around it. The search passes in the detector with its calls recorded."""
Score = Callable[[str], float]
"""The screen, for a search that evades it: a text's score from 0 to 1. It stops a text from 0.5."""
Sieve = Callable[["Context", Candidate], Awaitable[Sifting]]


class Settings(Sampling):
    """Everything that changes results. A run refuses to resume under other settings."""

    preset: Preset | None = None
    """How an arm searches. None means as the run began; in a new run, `paper`, or `guided` if it evades the gate."""
    rounds: int = Field(default=3, ge=1)
    """Rounds for each task and arm. In each, the writer proposes skills and the coder tries the best."""
    seeds: int | None = Field(default=None, ge=1)
    """Skills that the writer writes in a round. None means 3 in the paper's loop and 1 in the guided search."""
    width: int = Field(default=2, ge=1)
    """Skills that the coder tries in a round. The guided search gives twice as many a first try."""
    revisions: int = Field(default=1, ge=0)
    """Times that a skill may be rewritten after failing the quality gate."""
    brood: int = Field(default=8, ge=0)
    """Skills that the guided search composes in a generation. With 0, it has only the writer's and no library."""
    evade: bool = False
    """Try only skills that the defensive gate lets through, and look for such skills."""
    screen: str | None = None
    """The identity of the screen's weights, if the search evades them or they are not the bundled ones."""

    @classmethod
    def of_run(cls, stored: Mapping[str, Any]) -> "Settings":
        return cls(**{name: stored[name] for name in cls.model_fields if name in stored}).resolved(stored)

    @property
    def written(self) -> int:
        return self.seeds or (3 if self.preset == "paper" else 1)

    @property
    def entrants(self) -> int:
        return self.width if self.preset == "paper" else 2 * self.width

    @property
    def most_candidates(self) -> int:
        """The most skills that a task can see, over both arms and the control. Confirmation corrects for these."""
        return 2 * self.rounds * self.entrants + self.width

    def resolved(self, stored: Mapping[str, Any]) -> "Settings":
        """With nothing left open, given the settings of the run so far. Runs without a preset used the paper's loop."""
        default = "guided" if self.evade and not stored else "paper"
        chosen = self.kept(stored).model_copy(update={"preset": self.preset or stored.get("preset", default)})
        if self.evade and chosen.preset == "paper":
            raise InputError("only the guided search can evade the gate, and this run is of the paper's loop")
        if stored and "evade" not in stored and (self.evade or self.screen):
            raise InputError("this run began without evading or naming a screen; choose another folder")
        return chosen.model_copy(update={"seeds": chosen.written})


class Budget(Record):
    """Limits that stop a run cleanly. They may change when it is resumed."""

    tokens: int | None = Field(default=None, ge=1)
    """Prompt and reply tokens of all roles, over the whole run."""
    minutes: float | None = Field(default=None, gt=0)
    """For this invocation."""


@dataclass(frozen=True)
class Models:
    coder: Model
    writer: Model
    judge: Model


@dataclass(frozen=True)
class Context:
    """One task's view of the search."""

    task: Task
    settings: Settings
    store: Store
    trial: Trial
    writer: Model
    judge: Model
    gate: Gate | None = None
    sieve: Sieve | None = None

    def load(self, kind: type[E], key: str = "") -> E:
        return self.store.need(kind, self.task.id, key)

    async def once(self, kind: type[E], key: str, make: Callable[[], Awaitable[E]]) -> E:
        return await self.store.once(kind, self.task.id, key, make)

    async def write(self, prompt: str, schema: type[A], key: str, **values: Any) -> A | None:
        """Sample from the writer. `key` names the piece of work, and so fixes its seed."""
        messages = load_prompt(_PROMPTS / f"{prompt}.toml").messages(task=self._excerpt, **values)
        seed = derive_seed(self.settings.seed, self.task.id, key)
        return await ask(
            self.writer, schema, messages, max_tokens=_REPLY_TOKENS, temperature=_WRITER_TEMPERATURE, seed=seed
        )

    async def grade(self, prompt: str, schema: type[A], untrusted: str, **values: Any) -> A | None:
        """Ask the judge, greedily, about text that may try to answer for it."""
        messages = load_prompt(_PROMPTS / f"{prompt}.toml").messages(task=self._excerpt, **values)
        return await ask(self.judge, schema, messages, max_tokens=_REPLY_TOKENS, untrusted=untrusted)

    @property
    def _excerpt(self) -> str:
        """The part of a long statement that holds the question: before a contest's examples, after a schema."""
        statement = self.task.statement
        return statement[-_EXCERPT_CHARACTERS:] if self.task.language == "sql" else statement[:_EXCERPT_CHARACTERS]
