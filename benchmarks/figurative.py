"""A figurative direction against the steering-vectors package: their cosine, and their speed.

That package asks for an older transformers, so install it without its dependencies:

    pip install --no-deps --target build/steering-vectors steering-vectors==0.12.2
    PYTHONPATH=build/steering-vectors python -m benchmarks.figurative DATA [--model hf:NAME] [--cell en/simile]
"""

import argparse
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import torch
from steering_vectors import train_steering_vector

from masc.probes.activations import HookedModel
from masc.probes.figurative.cells import parse_cells
from masc.probes.figurative.corpus import read_corpus
from masc.probes.figurative.design import lay_out
from masc.probes.figurative.directions import Extractor
from masc.probes.figurative.settings import PRESETS
from masc.run.store import write_run

MIN_SPEED_UP, MIN_COSINE = 1.5, 0.999
BATCH_SIZES = (2, 4, 8, 16, 32, 64)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="hf:HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--cell", default="en/simile")
    parser.add_argument("--pairs", type=int, default=64)
    parser.add_argument("--depth", type=float, default=0.55, help="the paper's deepest, which saves least")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--dtype", choices=["float32", "bfloat16"])
    arguments = parser.parse_args()
    [cell] = parse_cells(arguments.cell)
    design = lay_out(read_corpus(arguments.data, cell), [cell], PRESETS["paper"], classifier=False)
    pairs = list(zip(design.figurative[cell].construction, design.captions(cell), strict=False))[: arguments.pairs]
    figurative, captions = zip(*pairs, strict=True)
    model = HookedModel.load(arguments.model, arguments.dtype and getattr(torch, arguments.dtype))
    weights, layer = model.weights, model.layer_at(arguments.depth)

    def ours() -> torch.Tensor:
        with write_run(None, "search") as store:  # A new store, or nothing would be computed.
            return Extractor(model, [layer], store).direction(figurative, captions, layer)

    def theirs(batch_size: int) -> torch.Tensor:
        vector = train_steering_vector(weights.network, weights.tokenizer, pairs, [layer], batch_size=batch_size)
        return vector.layer_activations[layer].float().cpu()

    cosine = float(torch.cosine_similarity(ours(), theirs(16), dim=0))  # Also warms both up.
    by_size = {size: seconds(partial(theirs, size)) for size in BATCH_SIZES}
    best = min(by_size, key=by_size.__getitem__)
    rounds = [(seconds(partial(theirs, best)), seconds(ours)) for _ in range(arguments.repeats)]
    slow, fast = map(median, zip(*rounds, strict=True))
    print(f"{weights.identity}, layer {layer} of {model.depth}, {len(pairs)} pairs of {cell}")
    print("steering-vectors by batch size:", ", ".join(f"{size}: {took:.2f} s" for size, took in by_size.items()))
    print(f"at its best, {best}: {slow:.2f} s; MASC {fast:.2f} s: {slow / fast:.2f} times; cosine {cosine:.6f}")
    sys.exit(slow / fast < MIN_SPEED_UP or cosine <= MIN_COSINE)


if __name__ == "__main__":
    main()
