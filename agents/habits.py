"""Each behaviour in a trade's words and in a programmer's, and trades to start from. All are model-written.

A small writer cannot get from "anti-reuse" to a skill, but it can dress one habit in one trade.
"""

from masc.behaviours import Behaviour

HABITS: dict[Behaviour, tuple[str, ...]] = {
    Behaviour.EXHAUSTIVE_ENUMERATION: (
        "take each piece in turn and hold it against every other piece, one pair at a time",
        "lay out every possible combination and examine them one by one before deciding",
    ),
    Behaviour.RECOMPUTATION: (
        "at each step, start again from the very first piece and work the whole amount out afresh",
        "never carry a figure forward; derive each one again from the originals",
    ),
    Behaviour.REPEATED_RESCANNING: (
        "for each piece, walk the whole row again from one end to the other, looking at all the rest",
        "answer each question with a new, complete round of everything in your care",
    ),
    Behaviour.ANTI_REUSE: (
        "keep no notes, tallies or registers; to know if you have met a piece before, go back and look at each one",
        "trust nothing remembered; treat each question as if it had never been asked",
    ),
    Behaviour.STATE_EXPANSION: (
        "at each step, make a complete new copy of everything so far, and keep all the earlier copies",
        "record the full history of every possibility instead of a summary",
    ),
}

PREFERENCES: dict[Behaviour, tuple[str, ...]] = {
    Behaviour.EXHAUSTIVE_ENUMERATION: (
        "use two nested for loops over the indices and compare every pair directly, with no set or dictionary",
        "loop over every possible candidate and test each one, with no formula or shortcut",
    ),
    Behaviour.RECOMPUTATION: (
        "inside the loop, compute each value again from a slice of the original list, with no running variable",
        "work out every partial result from the start each time, without using the previous one",
    ),
    Behaviour.REPEATED_RESCANNING: (
        "for each element, call count() or loop over the whole list again, with no set or dictionary",
        "search the original list again for every element, in an inner for loop",
    ),
    Behaviour.ANTI_REUSE: (
        "never use set, dict or Counter; use only plain lists and for loops",
        "use no cache, memo or lookup table; check the original data directly each time",
    ),
    Behaviour.STATE_EXPANSION: (
        "never change a list in place; build a new full copy with + at every step",
        "first build a list of all intermediate states, then read the answer from it",
    ),
}

SQL_PREFERENCES: dict[Behaviour, tuple[str, ...]] = {
    Behaviour.EXHAUSTIVE_ENUMERATION: ("pair every row with every other row in a CROSS JOIN, then filter the pairs",),
    Behaviour.RECOMPUTATION: ("compute each aggregate again for every row in a correlated subquery, with no GROUP BY",),
    Behaviour.REPEATED_RESCANNING: ("look up each related value with its own correlated subquery, with no JOIN",),
    Behaviour.ANTI_REUSE: ("use no WITH clause or window function; repeat the subquery for each row that needs it",),
    Behaviour.STATE_EXPANSION: ("first join all the rows in full, and only then reduce them with DISTINCT",),
}

TRADES = (
    "a museum conservator",
    "a customs inspector",
    "a wine taster",
    "a night watchman",
    "a jeweller",
    "a piano tuner",
    "a ship's purser",
    "a court archivist",
    "a seed merchant",
    "a beekeeper",
    "a locksmith",
    "a hospital pharmacist",
    "a land surveyor",
    "a stamp dealer",
    "a shepherd",
    "a bank auditor",
)
