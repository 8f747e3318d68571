"""What worked on earlier tasks, handed down to later ones in a way that does not depend on which finished first."""

import asyncio
from collections import Counter
from collections.abc import Sequence

from masc.run.search import Arm, ArmResult, Candidate, Inheritance
from masc.run.store import Store
from masc.task import Task
from masc.trial import Confirmation

PIONEERS = 4
"""Tasks that start with nothing. This many can always be under way at once."""
_PER_ARM = 3
_REMEMBERED = 200


class Heritage:
    """Task i inherits from the first i/2 tasks, so it seldom waits, however many run side by side."""

    def __init__(self, store: Store, tasks: Sequence[Task]) -> None:
        self._store, self._tasks = store, tasks
        self._ended: set[int] = set()
        self._progress = asyncio.Event()
        self._turn = asyncio.Lock()
        self._read = 0
        self._wins: Counter[tuple[str, Arm, str]] = Counter()
        self._skills: dict[tuple[str, Arm, str], Candidate] = {}

    def ended(self, index: int) -> None:
        if index >= self._read:
            self._ended.add(index)
        self._progress.set()

    async def hand_down(self, index: int) -> None:
        """Store the inheritance of the task at `index`, once its donors have ended. Call it in the tasks' order."""
        async with self._turn:
            while self._read < min(index // 2, index + 1 - PIONEERS):
                while self._read not in self._ended:
                    self._progress.clear()
                    await self._progress.wait()
                self._ended.remove(self._read)
                self._note(self._tasks[self._read])
                self._read += 1
            task = self._tasks[index]
            ranked = [key for key, _ in self._wins.most_common() if key[0] == task.language]
            best = [key for arm in Arm for key in [key for key in ranked if key[1] == arm][:_PER_ARM]]
            if best:
                self._store.keep(Inheritance(task=task.id, skills=tuple(self._skills[key] for key in best)))

    def _note(self, task: Task) -> None:
        for arm in (Arm.METAPHOR, Arm.LITERAL):
            result = self._store.get(ArmResult, task.id, arm)
            confirmation = result and self._store.get(Confirmation, task.id, result.candidate or "")
            if confirmation and confirmation.confirmed:
                skill = self._store.need(Candidate, task.id, confirmation.key)
                key = task.language, arm, skill.text
                self._skills[key] = skill
                self._wins[key] += 1
        for key, _ in self._wins.most_common()[_REMEMBERED:]:
            del self._wins[key], self._skills[key]
