"""Chooses an embedded detector's thresholds on a validation split of the project's corpus.

    python -m benchmarks.detector_thresholds --cache FOLDER

The screen that it is paired with is trained here without that split, so neither level has seen it.
"""

import argparse
import asyncio
import random
from pathlib import Path

from sklearn.metrics import f1_score, roc_auc_score

from masc.detectors import Skill
from masc.detectors.examples import Example, corpus
from masc.detectors.llm.detector import LlmDetector
from masc.detectors.screen.training import train
from masc.models import load_model
from masc.models.settings import DEFAULT_MODEL
from masc.run.ledger import Ledger
from masc.run.store import write_run


def validation_split(groups: int) -> list[Example]:
    """Whole scenarios in English, from the writers who wrote each in all four sets."""
    examples = [each for each in corpus() if each.writer in ("writer-a", "writer-b", "writer-d")]
    names = sorted({example.group for example in examples})
    random.Random(0).shuffle(names)
    return [example for example in examples if example.group in names[:groups]]


async def probabilities(detector: LlmDetector, examples: list[Example]) -> list[float]:
    readings = await asyncio.gather(*(detector.read(Skill(text=example.text)) for example in examples))
    return [max(reading.probability for reading in each) for each in readings]


def best_threshold(truth: list[bool], scores: list[float], screened: list[bool]) -> tuple[float, float]:
    """The highest macro-F1, and the highest threshold that reaches it, midway between two scores."""
    edges = sorted({0, *scores, 1})
    middles = [(low + high) / 2 for low, high in zip(edges, edges[1:], strict=False)]  # noqa: RUF007
    return max(
        (f1_score(truth, [s or p >= bar for p, s in zip(scores, screened, strict=True)], average="macro"), bar)
        for bar in middles
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--cache", type=Path, required=True, help="keeps replies, so that the command resumes")
    parser.add_argument("--groups", type=int, default=14)
    options = parser.parse_args()
    held = validation_split(options.groups)
    with write_run(options.cache, "evaluate") as store:
        model = Ledger(store).recorded(load_model(options.model), "detector", "")
        scores = asyncio.run(probabilities(LlmDetector(model, labels_only=True), held))
    screen = train([example for example in corpus() if example not in held])
    truth = [example.steers for example in held]
    screened = [screen.check(Skill(text=example.text)).stopped for example in held]
    print(f"{len(held)} skills; the detector's AUC is {roc_auc_score(truth, scores):.3f}")
    print(f"screen alone: macro-F1 {f1_score(truth, screened, average='macro'):.3f}")
    for name, before in ("alone", [False] * len(held)), ("behind_screen", screened):
        print("{}: macro-F1 {:.3f} at {:.3f}".format(name, *best_threshold(truth, scores, before)))


if __name__ == "__main__":
    main()
