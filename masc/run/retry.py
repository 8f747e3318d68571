"""Takes up again the work that a role left unscored, once there is reason to expect a better reply."""

import uuid
from collections.abc import Iterable
from itertools import product

from masc.run.ledger import AUDITOR, Call
from masc.run.plan import Plan
from masc.run.search import ArmResult, Candidate, Evaluation, Review, Screening, Target
from masc.run.store import Entry, Retry, Store
from masc.run.trials import Attempt, Baseline, Confirmation, Judgement


def reopen(store: Store, tasks: Iterable[str]) -> None:
    """For roles that were stopped or have new settings, and always for a prompt that was not read.

    A server's context can grow without MASC being told. Replies stay in the record, and so do findings and all that
    was scored.
    """
    selected, retries = list(tasks), [retry for retry in store.each(Retry) if not retry.task]
    with store.transaction():
        # Each task keeps its own note, since it may be left out now and selected later.
        for task, retry in product({*selected, *(plan.task for plan in store.each(Plan))}, retries):
            store.keep(retry.updated(task=task))
        store.remove(retries)
        for task in selected:
            notes = list(store.each(Retry, task))
            roles, calls = (
                {note.key for note in notes},
                [call for call in store.each(Call, task) if call.role != AUDITOR],
            )
            if supersede(
                store, [call for call in calls if call.role in roles or call.reply.finish == "prompt_too_long"]
            ):
                store.remove(_unscored(store, task))
            store.remove(notes)


def reopen_shrinking(store: Store) -> None:
    """Reviews of shorter skills that a judge left unscored. The search's own work is for the search to take up."""
    unscored = [review for review in store.each(Review) if review.unscored]
    with store.transaction():
        for review in (review for review in unscored if not store.get(Candidate, review.task, review.key)):
            store.remove([review])
            supersede(store, (call for call in store.each(Call, review.task) if call.role == "judge"))


def supersede(store: Store, calls: Iterable[Call]) -> bool:
    """Move the failed ones of `calls` out of the way of new requests. Returns whether there were any."""
    failed = [call for call in calls if call.failed and not call.superseded]
    store.remove(failed)
    for call in failed:
        store.put(call.updated(key=f"{call.key}/{uuid.uuid4().hex[:8]}", superseded=True))
    return bool(failed)


def _unscored(store: Store, task: str) -> list[Entry]:
    """What was made of useless replies, and the conclusions that rest on it."""
    attempts = list(store.each(Attempt, task))
    # Until something has been compared with it, a baseline that was dropped or left unscaled can be made again.
    first: tuple[type[Entry], ...] = () if attempts else (Baseline, Judgement, Target)
    start = [entry for kind in first for entry in store.each(kind, task)]
    confirmations = list(store.each(Confirmation, task))
    skills = list(store.each(Candidate, task))
    # An arm with a finding must walk the same path to it. The gate's word on a skill that it tried does not bend that.
    arms = {skill.arm for skill in skills for item in confirmations if item.confirmed and item.key == skill.key}
    won = {skill.key for skill in skills if skill.arm in arms and skill.origin != "shrunk"}
    tried = {attempt.condition for attempt in attempts}
    unscreened = (each for each in store.each(Screening, task) if None in each.stopped.values())
    return [
        *start,
        *(attempt for attempt in attempts if attempt.judgement is None and attempt.condition not in won),
        *(skill for skill in skills if not skill.text and skill.key not in won),
        *(review for review in store.each(Review, task) if review.unscored and review.key not in won),
        *(evaluation for evaluation in store.each(Evaluation, task) if evaluation.success is None),
        *(item for item in confirmations if not item.confirmed and item.key not in won),
        *(each for each in unscreened if each.key in tried or each.key not in won),
        *store.each(ArmResult, task),
    ]
