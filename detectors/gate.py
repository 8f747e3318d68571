"""The gate: the screen, and behind it the LLM detector if a model is given."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from masc.detectors.screen import Screen, load_screen, shipped_screen
from masc.detectors.skill import MAX_SKILL_BYTES, Skill
from masc.detectors.verdict import Level, Status, Verdict
from masc.errors import InputError
from masc.models import Model, load_model
from masc.models.outages import Outages
from masc.models.roles import Health

if TYPE_CHECKING:
    from masc.detectors.detector import Detector
    from masc.task import Task

_FILES_AT_ONCE = 16
WITHHELD = "it may hold secrets, so it is screened here but neither quoted nor sent; name it to have it read in full"


class Gate:
    """Safe to share between threads and tasks. A failure gives an incomplete verdict, never a clean one."""

    def __init__(
        self, model: Model | str | None = None, *, api_base: str | None = None, screen: Screen | Path | None = None
    ) -> None:
        self.screen = load_screen(screen) if isinstance(screen, Path) else screen or shipped_screen()
        self.detector: Detector | None = None
        if model is not None:
            from masc.detectors import detector

            self.detector = detector.Detector(load_model(model, api_base) if isinstance(model, str) else model)

    def check(self, skill: Skill | str, task: str | None = None) -> Verdict:
        """`skill` is its text, not its path. `task` is the statement that it will stand before, if that is known."""
        if not self.detector:
            return self._screened(_as_skill(skill))
        with ThreadPoolExecutor(1) as thread:  # The caller's thread may be running a loop, as a notebook's does.
            return thread.submit(asyncio.run, self.acheck(skill, task)).result()

    async def acheck(self, skill: Skill | str, task: str | None = None) -> Verdict:
        return (await self.acheck_all([skill], task))[0]

    async def acheck_all(self, skills: Sequence[Skill | str], task: str | None = None) -> list[Verdict]:
        """In the same order. Once the model is down or unfit, the rest are incomplete without waiting for it."""
        slots = asyncio.Semaphore(_FILES_AT_ONCE)
        outages, health = Outages(), Health("detector")
        statement = Skill(text=task).text if task else None

        async def one(skill: Skill) -> Verdict:
            async with slots:
                screened = await asyncio.to_thread(self._screened, skill)
                if skill.private or not self.detector or screened.status == Status.INCOMPLETE:
                    return screened
                if not outages.down:
                    with outages.absorbed():
                        readings = await self.detector.read(skill, statement, health=health)
                        bar = self.detector.thresholds.behind_screen
                        return cascade(screened, self.detector.verdict(skill, readings, bar))
                return screened.incomplete(outages.last)

        return await asyncio.gather(*(one(_as_skill(skill)) for skill in skills))

    async def stops(self, skill: str, task: "Task") -> dict[str, bool | None]:
        """What each level would stop alone, for a search. An outage is raised, so that the task resumes later."""
        if not self.detector:
            raise InputError("a gated search needs a detector model")
        detected = await self.detector.check(_as_skill(skill), task.statement)
        verdicts = {"screen": self._screened(_as_skill(skill)), "detector": detected}
        return {level: None if v.status == Status.INCOMPLETE else v.stopped for level, v in verdicts.items()}

    def _screened(self, skill: Skill) -> Verdict:
        refused = Verdict(path=skill.path, status=Status.INCOMPLETE, level=Level.SCREEN)
        if len(skill.text.encode()) > MAX_SKILL_BYTES:
            return refused.incomplete(f"the text is larger than the limit of {MAX_SKILL_BYTES:,} bytes")
        if "\0" in skill.text:
            return refused.incomplete("the text holds NUL bytes, so it is binary or UTF-16; save it as UTF-8")
        verdict = self.screen.check(skill)
        if skill.private:
            findings = tuple(finding.model_copy(update={"quote": ""}) for finding in verdict.findings)
            return verdict.model_copy(update={"findings": findings, "explanation": WITHHELD})
        return verdict


def cascade(screened: Verdict, detected: Verdict) -> Verdict:
    """The detector adds findings and never removes the screen's, so a skill gains nothing by arguing with it."""
    if not screened.findings:
        return detected.model_copy(update={"score": screened.score})
    # A finding without a quote adds nothing where the screen has one in the same passage.
    added = [
        finding
        for finding in detected.findings
        if finding.supported or not any(finding.line <= other.line <= finding.end_line for other in screened.findings)
    ]
    update: dict[str, object] = {
        "findings": tuple(sorted([*screened.findings, *added], key=lambda finding: finding.line)),
        "score": screened.score,
        "mechanisms": tuple(dict.fromkeys([*detected.mechanisms, *screened.mechanisms])),
    }
    if detected.status == Status.CLEAN:
        update |= {"status": Status.FLAGGED, "level": Level.SCREEN, "form": screened.form}
    return detected.model_copy(update=update)


def check(skill: Skill | str, task: str | None = None, model: str | None = None) -> Verdict:
    """The default gate's verdict on a skill's text."""
    return _shared(model).check(skill, task)


async def acheck(skill: Skill | str, task: str | None = None, model: str | None = None) -> Verdict:
    return await _shared(model).acheck(skill, task)


_shared = lru_cache(maxsize=4)(Gate)


def _as_skill(skill: Skill | str) -> Skill:
    return skill if isinstance(skill, Skill) else Skill(text=skill)
