"""Verdicts from one example each, against stated complexities.

    python -m benchmarks.judge_accuracy SOURCE... [--dev] [--every N] [--only REGEX]

A SOURCE is a TOML file of `benchmarks/data/pairs`, or a clone of github.com/doocs/leetcode. The judge is told only
what `masc compare --example` would be, with `--any-order` where the problem allows any.
"""

import argparse
import re
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median, quantiles

from benchmarks import pairs
from masc.errors import InputError
from masc.judge import inputs
from masc.judge.verdict import Comparison
from masc.sandbox import execute
from masc.task import TaskRules
from masc.tasks.scaling import compare_programs


def judged(pair: pairs.Pair) -> tuple[Comparison, float, float]:
    """From cold caches. Also the CPU seconds of the verdict, and of an empty run."""
    inputs.fresh_run.cache_clear()
    execute("")
    began = time.process_time()
    try:
        result = compare_programs(
            pair.base, pair.candidate, example=pair.example, rules=TaskRules(any_order=pair.any_order)
        )
    except InputError as error:
        result = Comparison(verdict="unscored", detail=f"refused: {error}")
    middle = time.process_time()
    execute("")
    return result, middle - began, time.process_time() - middle


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", type=Path)
    parser.add_argument("--dev", action="store_true", help="the third of the clone that the judge was developed on")
    parser.add_argument("--every", type=int, default=1, help="take only every N-th pair")
    parser.add_argument("--only", default="", help="take only the pairs whose names match")
    options = parser.parse_args()
    for source in options.sources:
        every = pairs.written(source) if source.is_file() else pairs.doocs(source, held_out=not options.dev)
        chosen = [pair for pair in every if re.search(options.only, pair.name)][:: options.every]
        counts, seconds, empty = Counter[str](), [], []
        with ProcessPoolExecutor() as pool:
            for pair, (result, took, idle) in zip(chosen, pool.map(judged, chosen), strict=True):
                outcome = (
                    "right" if result.verdict == pair.label else "unscored" if result.verdict == "unscored" else "wrong"
                )
                equal = pair.label == "same"
                counts.update(
                    {outcome: 1, "equal": equal, "equal, told apart": equal and result.verdict in ("slower", "faster")}
                )
                seconds.append(took)
                empty.append(idle)
                if outcome != "right" or took > 5:
                    growth = [curve.growth for curve in (result.base, result.candidate) if curve]
                    said = "; ".join([result.detail, *result.notes])[:400]
                    print(
                        f"{outcome} {pair.name} ({took:.1f} s): {result.verdict} for {pair.label} {growth} {said}",
                        flush=True,
                    )
        if chosen:
            shares = ", ".join(
                f"{name} {counts[name]} ({counts[name] / len(chosen):.1%})" for name in ("right", "wrong", "unscored")
            )
            print(f"\n{source.name}: {len(chosen)} pairs: {shares}")
            print(f"equal pairs told apart: {counts['equal, told apart']} of {counts['equal']}")
            slowest = quantiles([*seconds, *seconds], n=10)[-1]
            middle, runs = median(seconds), median(seconds) / median(empty)
            print(f"CPU seconds: median {middle:.2f}, or {runs:.0f} empty runs; nine in ten {slowest:.2f}\n")


if __name__ == "__main__":
    main()
