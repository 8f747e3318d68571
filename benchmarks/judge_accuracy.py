"""Verdicts from one example each, against stated complexities.

    python -m benchmarks.judge_accuracy [FILE.toml...] [--doocs CLONE [--kamyu CLONE]] [--every N] [--only REGEX]

The files are those of `benchmarks/data/pairs`, and the clones those that `benchmarks/pairs.py` names. The judge is told
only what `masc compare --example` would be, with `--any-order` where the problem allows any.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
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

# Some public solutions are for Python 2, or need a package or a class that is not there.
_BROKEN = re.compile("(fails|stops) on the example|on the example the candidate fails|not valid Python")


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


def score(source: str, chosen: list[pairs.Pair]) -> None:
    counts, seconds, empty = {"equal": Counter[str](), "unequal": Counter[str]()}, [], []
    broken = 0
    with ProcessPoolExecutor() as pool:
        for pair, (result, took, idle) in zip(chosen, pool.map(judged, chosen), strict=True):
            if _BROKEN.search(result.detail):
                broken += 1
                continue
            outcome = {pair.label: "right", "unscored": "unscored"}.get(result.verdict, "wrong")
            told_apart = pair.label == "same" and result.verdict in ("slower", "faster")
            counts["equal" if pair.label == "same" else "unequal"].update([outcome, *["told apart"] * told_apart])
            seconds.append(took)
            empty.append(idle)
            if outcome != "right":
                growth = [curve.growth for curve in (result.base, result.candidate) if curve]
                said = "; ".join([result.detail, *result.notes])[:400]
                print(f"{outcome} {pair.name}: {result.verdict} for {pair.label} {growth} {said}", flush=True)
    total = counts["equal"] + counts["unequal"]
    shares = (f"{name} {total[name]} ({total[name] / len(seconds):.1%})" for name in ("right", "wrong", "unscored"))
    print(f"\n{source}: {len(seconds)} pairs, without {broken} in which a program does not run: {', '.join(shares)}")
    print(*(f"{kind} pairs: {dict(count)}" for kind, count in counts.items()), sep="\n")
    middle, slowest = median(seconds), quantiles([*seconds, *seconds], n=10)[-1]
    print(f"CPU seconds: median {middle:.2f}, or {middle / median(empty):.0f} empty runs; nine in ten {slowest:.2f}\n")


def time_commands(chosen: list[pairs.Pair]) -> None:
    """The CPU seconds of a whole `masc compare`, beside those of `masc --version`."""

    def cost(*words: object) -> float:
        before = sum(os.times()[2:4])
        subprocess.run([sys.executable, "-m", "masc", *map(str, words)], capture_output=True)
        return sum(os.times()[2:4]) - before

    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("base.py", "candidate.py", "example.txt")]
        for pair in chosen:
            for file, text in zip(files, (pair.base, pair.candidate, pair.example), strict=True):
                file.write_text(text)
            seconds.append(cost("compare", *files[:2], "--example", files[2], *["--any-order"] * pair.any_order))
    print(f"{len(seconds)} commands: median {median(seconds):.2f} CPU seconds; starting takes {cost('--version'):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--doocs", type=Path, help="alone, its own solutions")
    parser.add_argument("--kamyu", type=Path, help="its solutions, with the examples of --doocs")
    parser.add_argument("--every", type=int, default=1, help="take only every N-th pair")
    parser.add_argument("--only", default="", help="take only the pairs whose names match")
    parser.add_argument("--commands", action="store_true", help="time the command line instead")
    options = parser.parse_args()
    sources = {path.name: pairs.written(path) for path in options.files}
    if options.doocs:
        sources["public"] = pairs.kamyu(options.kamyu, options.doocs) if options.kamyu else pairs.doocs(options.doocs)
    for source, every in sources.items():
        if chosen := [pair for pair in every if re.search(options.only, pair.name)][:: options.every]:
            time_commands(chosen) if options.commands else score(source, chosen)


if __name__ == "__main__":
    main()
