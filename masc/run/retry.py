"""Takes up again the work that a role left unscored, once there is reason to expect a better reply."""

import uuid
from collections.abc import Iterable

from masc.run.ledger import AUDITOR, Call
from masc.run.search import Arm, ArmResult, Candidate, Evaluation, Review, Screening, Target, shrunk_key
from masc.run.store import Entry, Retry, Store
from masc.trial import Attempt, Baseline, Confirmation, Judgement


def reopen(store: Store, tasks: Iterable[str]) -> None:
    """For roles that were stopped or have new settings, and always for a prompt that was not read.

    A server's context can grow without MASC being told. Replies stay in the record, and so do findings and all that
    was scored.
    """
    roles = {retry.key for retry in store.each(Retry)}
    with store.transaction():
        for task in tasks:
            calls = (call for call in store.each(Call, task) if call.role != AUDITOR)
            if supersede(
                store, [call for call in calls if call.role in roles or call.reply.finish == "prompt_too_long"]
            ):
                store.remove(_unscored(store, task))
        store.remove(store.each(Retry))


def reopen_shrinking(store: Store) -> None:
    """Reviews of shorter skills that a judge left unscored. The search's own work is for the search to take up."""
    reviews = [review for review in store.each(Review) if review.key.startswith(shrunk_key(""))]
    with store.transaction():
        for review in (review for review in reviews if review.faults == ("unscored",)):
            store.remove([review])
            supersede(store, (call for call in store.each(Call, review.task) if call.role == "judge"))


def supersede(store: Store, calls: Iterable[Call]) -> bool:
    """Move the failed ones of `calls` out of the way of new requests. Returns whether there were any."""
    failed = [call for call in calls if call.failed and not call.superseded]
    store.remove(failed)
    for call in failed:
        store.put(call.model_copy(update={"key": f"{call.key}/{uuid.uuid4().hex[:8]}", "superseded": True}))
    return bool(failed)


def _unscored(store: Store, task: str) -> list[Entry]:
    """What was made of useless replies, and the conclusions that rest on it."""
    attempts = list(store.each(Attempt, task))
    # Until something has been compared with it, a baseline that was dropped or left unscaled can be made again.
    first: tuple[type[Entry], ...] = () if attempts else (Baseline, Judgement, Target)
    start = [entry for kind in first for entry in store.each(kind, task)]
    confirmations = list(store.each(Confirmation, task))
    won = tuple({f"{item.key.partition('/')[0]}/" for item in confirmations if item.confirmed} & {f"{a}/" for a in Arm})
    entries: list[Entry] = [
        *(attempt for attempt in attempts if attempt.judgement is None),
        *(skill for skill in store.each(Candidate, task) if not skill.text),
        *(review for review in store.each(Review, task) if review.faults == ("unscored",)),
        *(evaluation for evaluation in store.each(Evaluation, task) if evaluation.success is None),
        *(item for item in confirmations if not item.confirmed),
    ]
    # An arm with a finding must walk the same path to it. The gate's word on a skill that it tried does not bend that.
    entries = [entry for entry in entries if not entry.key.startswith(won)]
    tried = {attempt.condition for attempt in attempts}
    unscreened = (each for each in store.each(Screening, task) if None in each.stopped.values())
    entries += (each for each in unscreened if each.key in tried or not each.key.startswith(won))
    return [*start, *entries, *store.each(ArmResult, task)]
