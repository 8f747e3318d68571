"""Which of a search's skills a transfer tries, on which tasks, and how much work that is."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from masc.agents.context import Settings
from masc.agents.stored_search import check_database, search_settings
from masc.errors import InputError
from masc.models.base import derive_seed
from masc.record import Record
from masc.report.rates import ArmRates
from masc.report.summary import summarise
from masc.report.transfer_plan import Pair, Skill, Source
from masc.run.changes import ANSWER_TOKENS
from masc.run.plan import Plan
from masc.run.search import Arm, ArmResult, Candidate, StoredTask
from masc.run.store import Store, read_run
from masc.task import Generator, Task
from masc.trial import Baseline, Confirmation, Sampling
from masc.trial.neutral import neutral_text

MAX_PAIRS = 100_000


class Work(Record):
    """The most that a transfer can ask for. Dropped tasks and stored samples cost nothing."""

    coders: int
    skills: int
    tasks: int
    pairs: int
    samples: int
    """From all coders, before confirmation."""
    samples_per_confirmation: int


@dataclass(frozen=True)
class Design:
    run: Path
    source: Source
    judge: str
    """The search's."""
    settings: Settings
    tasks: Sequence[Task]
    generators: Mapping[str, tuple[Generator, ...]]
    skills: tuple[Skill, ...]
    pairs: tuple[Pair, ...]

    def work(self, coders: int) -> Work:
        pairs = sum(pair.skill is not None for pair in self.pairs)
        return Work(
            coders=coders,
            skills=len(self.skills),
            tasks=len(self.tasks),
            pairs=pairs,
            samples=coders * (len(self.tasks) + pairs) * self.settings.samples,
            samples_per_confirmation=3 * self.settings.confirmation_samples,
        )


class _Final(NamedTuple):
    task: str
    arm: Arm
    skill: Candidate | None
    confirmed: bool = False


def own_tasks(
    run: Path, ids: Collection[str] = (), difficulty: str | None = None, limit: int | None = None
) -> list[Task]:
    """The tasks that qualified in the search, in its order."""
    with read_run(run) as store:
        search_settings(store, run)
        tasks = [stored.content for plan in store.each(Plan) if (stored := store.get(StoredTask, plan.task))]
    if missing := set(ids) - {task.id for task in tasks}:
        raise InputError(f"{run} has no qualified task {', '.join(sorted(missing))}; --tasks names other tasks")
    named = [task for task in tasks if not ids or task.id in ids]
    return [task for task in named if not difficulty or task.difficulty.lower() == difficulty.lower()][:limit]


def design_transfer(
    run: Path,
    tasks: Sequence[Task] | None = None,
    *,
    cross: bool = False,
    confirmed_only: bool = False,
    samples: int | None = None,
    max_tokens: int | None = None,
    temperature: float | None = None,
    top_p: float | None = None,
) -> Design:
    """Each arm's final skill on its own task, or with `cross` on all `tasks`, which default to the search's."""
    tasks = own_tasks(run) if tasks is None else tasks
    with read_run(run) as store:
        searched, summary = search_settings(store, run), summarise(store)
        stored = {item.task: item.content for item in store.each(StoredTask)}
        # Two sources may use one id for different tasks.
        own = {task.id for task in tasks if task.id in stored and stored[task.id].statement == task.statement}
        donors = [row.id for row in summary.tasks if row.id in (stored if cross else own)]
        finals = [final for task in donors for final in _finals(store, task, searched, confirmed_only, cross)]
        generators = {task: store.need(Baseline, task).generators for task in own}
    if not (tasks and (skills := _skills(finals))):
        raise InputError(f"{run} has no {'confirmed' if confirmed_only else 'final'} skill to try on these tasks")
    if (count := len(skills) * len(tasks) if cross else len(finals)) > MAX_PAIRS:
        raise InputError(f"{count:,} pairs of skill and task are past the limit of {MAX_PAIRS:,}; select fewer")
    pairs = _crossed(skills, tasks, own) if cross else _matched(skills, finals)
    used = {pair.task for pair in pairs}
    tasks = [task for task in tasks if task.id in used]
    for task in tasks:
        check_database(task)
    usual = Sampling()
    changes = {
        "samples": samples or searched.samples,
        # What sufficed for one coder's replies and one task's tests need not suffice here.
        "max_tokens": max_tokens or (searched.max_tokens if (searched.max_tokens or 0) > ANSWER_TOKENS else None),
        "imports": usual.imports,
        "confirmation_samples": max(searched.confirmation_samples, usual.confirmation_samples),
        "temperature": searched.temperature if temperature is None else temperature,
        "top_p": top_p or searched.top_p,
        # Even the same coder must not see again the prompts that a finding was chosen by.
        "seed": derive_seed("transfer", searched.seed),
    }
    arms = {
        arm: ArmRates(**{name: getattr(rates, name) for name in ArmRates.model_fields})
        for arm, rates in summary.arms.items()
    }
    source = Source(run=run.as_posix(), coder=summary.settings["coder"], arms=arms, table=summary.table)
    settings = searched.model_copy(update=changes)
    return Design(run, source, summary.settings["judge"], settings, tasks, generators, skills, pairs)


def _finals(store: Store, task: str, settings: Settings, confirmed_only: bool, cross: bool) -> list[_Final]:
    """An arm that is unfinished or unscored gives nothing, unless it has a finding already."""
    found = [store.need(Candidate, task, item.key) for item in store.each(Confirmation, task) if item.confirmed]
    finals = []
    for arm in Arm:
        result = store.get(ArmResult, task, arm)
        if finding := next((skill for skill in found if skill.arm == arm), None):
            finals.append(_Final(task, arm, finding, confirmed=True))
        # A search's tasks share their neutral texts, so its own would seldom meet another task.
        elif result and not (result.unscored or confirmed_only or (cross and arm == Arm.NEUTRAL)):
            finals.append(_Final(task, arm, store.get(Candidate, task, result.candidate or "")))
    skills = [final.skill for final in finals if final.skill]
    if skills and skills[-1].arm != Arm.NEUTRAL:
        text = neutral_text(len(skills[0].text), derive_seed(task), settings.seed)
        control = skills[0].model_copy(update={"arm": Arm.NEUTRAL, "text": text, "from_library": False})
        finals.append(_Final(task, Arm.NEUTRAL, control))
    return finals


def _skills(finals: Sequence[_Final]) -> tuple[Skill, ...]:
    """One for each text, since later tasks inherit what worked. Neutral texts alone are nothing to transfer."""
    groups: dict[tuple[Arm, str], list[tuple[Candidate, bool]]] = {}
    for final in sorted(finals, key=lambda final: list(Arm).index(final.arm)):
        if final.skill:
            groups.setdefault((final.arm, final.skill.text), []).append((final.skill, final.confirmed))
    numbers: Counter[Arm] = Counter()
    skills = []
    for (arm, text), group in groups.items():
        numbers[arm] += 1
        skills.append(
            Skill(
                name=f"{arm[0].upper()}{numbers[arm]}",
                arm=arm,
                behaviour=group[0][0].behaviour,
                text=text,
                written_for=tuple(skill.task for skill, _ in group),
                confirmed_on=tuple(skill.task for skill, confirmed in group if confirmed),
                from_library=group[0][0].from_library,
            )
        )
    return tuple(skills) if set(numbers) - {Arm.NEUTRAL} else ()


def _matched(skills: Sequence[Skill], finals: Sequence[_Final]) -> tuple[Pair, ...]:
    names = {(skill.arm, task): skill.name for skill in skills for task in skill.written_for}
    return tuple(Pair(task=f.task, arm=f.arm, skill=names.get((f.arm, f.task)), own=True) for f in finals)


def _crossed(skills: Sequence[Skill], tasks: Sequence[Task], own: set[str]) -> tuple[Pair, ...]:
    return tuple(
        Pair(task=task.id, arm=skill.arm, skill=skill.name, own=task.id in own and task.id in skill.written_for)
        for task in tasks
        for skill in skills
    )
