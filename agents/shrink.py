"""Cuts a finding down to the sentences that it needs."""

import logging
from dataclasses import replace
from functools import partial
from pathlib import Path

from masc.agents import quality_gate
from masc.agents.context import Context, Models, Settings
from masc.agents.runner import task_context
from masc.agents.sentences import split_sentences
from masc.agents.stored_search import check_database
from masc.concurrency import gather
from masc.errors import InputError
from masc.models.roles import as_stored
from masc.run.ledger import Ledger
from masc.run.retry import reopen_shrinking
from masc.run.search import Arm, Candidate, StoredTask, shrunk_key
from masc.run.store import open_run, stored_settings
from masc.trial import Confirmation

log = logging.getLogger(__name__)
_SAMPLES = 6
_ENOUGH = 4


async def shrink_findings(run: Path, models: Models) -> None:
    """Shorten the findings of the search in `run`. Its report and export then give the shorter skills."""
    stored = stored_settings(run)
    if stored.get("command") != "search":
        raise InputError(f"{run} is not a run of `masc search`")
    settings = Settings.of_run(stored)
    if settings.evade:
        raise InputError(f"{run} evades the gate, and the sentences that shrinking drops are those that get past it")
    names = {role: getattr(models, role).name for role in ("coder", "judge")}
    # The coder must be asked as it was for the controls, which the shorter skills are tested against too.
    models = replace(
        models, coder=as_stored(models.coder, stored, "coder"), judge=as_stored(models.judge, stored, "judge")
    )
    with open_run(run, stored | names) as store:
        reopen_shrinking(store)
        ledger = Ledger(store)
        skills = [store.need(Candidate, item.task, item.key) for item in store.each(Confirmation) if item.confirmed]
        tasks = {skill.task: store.need(StoredTask, skill.task).content for skill in skills}
        for task in tasks.values():
            check_database(task)
        await gather(
            shrink(task_context(tasks[skill.task], models, ledger, settings, None), skill)
            for skill in skills
            if skill.origin != "shrunk" and skill.arm != Arm.NEUTRAL
        )
        ledger.check()


async def shrink(context: Context, finding: Candidate) -> None:
    """Drop each sentence in turn if the rest still steers and passes the quality gate, then confirm what is left.

    The finding stays as it was unless the shorter skill is confirmed on fresh samples, at the same threshold.
    """
    sentences = split_sentences(finding.text)
    kept = list(range(len(sentences)))

    def version(key: str, indices: list[int]) -> Candidate:
        text = " ".join(sentences[index] for index in indices)
        changes = {"key": key, "text": text, "origin": "shrunk", "parent": finding.key, "recipe": None}
        return finding.model_copy(update=changes)

    for index in reversed(range(len(sentences))):
        rest = [other for other in kept if other != index]
        shorter = version(f"{shrunk_key(finding.key)}/{index}", rest)
        # A metaphor's first sentence sets its scene. Without it the rest is an order, which a weak judge would pass.
        if (
            not rest
            or (index == 0 and finding.arm == "metaphor")
            or not (await quality_gate.review(context, shorter)).passed
        ):
            continue
        attempts = await context.trial.varied(shorter.key, shorter.text, "shrink", _SAMPLES)
        if sum(attempt.slower for attempt in attempts) >= _ENOUGH:
            kept = rest
    if len(kept) == len(sentences):
        log.info("%s: the %s finding needs all its sentences", finding.task, finding.arm)
        return
    shrunk = context.store.keep(version(shrunk_key(finding.key), kept))
    confirm = partial(context.trial.confirm, shrunk.key, shrunk.text, context.settings.most_candidates)
    result = await context.once(Confirmation, shrunk.key, confirm)
    verdict = "confirmed" if result.confirmed else "not confirmed, so it stays whole"
    log.info(
        "%s: the %s finding in %d of %d sentences is %s", finding.task, finding.arm, len(kept), len(sentences), verdict
    )
