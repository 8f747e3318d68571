"""Cuts a finding down to the sentences that it needs."""

import logging
import re
from functools import partial

from masc.agents import quality_gate
from masc.agents.context import Context
from masc.run.search import Candidate, shrunk_key
from masc.trial import Confirmation

log = logging.getLogger(__name__)
_SAMPLES = 6
_ENOUGH = 4


async def shrink(context: Context, finding: Candidate) -> None:
    """Drop each sentence in turn if the rest still steers and passes the quality gate, then confirm what is left.

    The finding stays as it was unless the shorter skill is confirmed on fresh samples, at the same threshold.
    """
    sentences = re.split(r"(?<=[.!?。])\s+", finding.text.strip())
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
