"""The trial: ask the coder, extract its code, judge it, confirm. Search, verification and probes all use this one."""

from masc.trial.records import Attempt, Baseline, Confirmation, Judgement
from masc.trial.trial import Sampling, Trial

__all__ = ["Attempt", "Baseline", "Confirmation", "Judgement", "Sampling", "Trial"]
