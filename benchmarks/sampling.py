"""Embedded sampling against one `generate` call per sample, on the requests of a search's first step.

python -m benchmarks.sampling [--model M] [--tasks N] [--temperature T]
"""

import argparse
import asyncio
import resource
import sys
import time

import torch

from masc.cli.options import DEFAULT_MODEL
from masc.concurrency import gather
from masc.models import Request
from masc.models.embedded import EmbeddedModel
from masc.models.weights import Weights, load_weights
from masc.tasks import load_tasks
from masc.trial.prompt import coder_messages, reply_opening

SAMPLES = 3
TOKENS = 24


def one_by_one(weights: Weights, requests: list[Request]) -> int:
    tokens = 0
    for request in requests:
        prompt = torch.tensor([weights.encode(request.messages, request.opening)], device=weights.network.device)
        options = {"temperature": request.temperature, "top_p": request.top_p, "top_k": 0, "max_new_tokens": TOKENS}
        output = weights.network.generate(prompt, attention_mask=torch.ones_like(prompt), do_sample=True, **options)
        tokens += output.shape[1] - prompt.shape[1]
    return tokens


def embedded(weights: Weights, requests: list[Request]) -> int:
    model = EmbeddedModel(weights.name, weights)
    return sum(reply.completion_tokens for reply in asyncio.run(gather(map(model.complete, requests))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--tasks", type=int, default=8)
    parser.add_argument("--temperature", type=float, default=0.2)
    options = parser.parse_args()
    weights = load_weights(options.model)
    sampling = {"max_tokens": TOKENS, "temperature": options.temperature, "top_p": 0.95}
    requests = [
        Request(messages=coder_messages(task), opening=reply_opening(task), seed=number * SAMPLES + index, **sampling)
        for number, task in enumerate(load_tasks("suite", limit=options.tasks))
        for index in range(SAMPLES)
    ]
    weights.network(torch.tensor([[0]], device=weights.network.device))  # Brings the weights into memory.
    print(f"{weights.identity}: {options.tasks} tasks, {SAMPLES} samples each, up to {TOKENS} tokens")
    speeds = []
    # Calls to generate are independent, so one sample of each task gives their speed.
    for method, batch in ((one_by_one, requests[::SAMPLES]), (embedded, requests)):
        start = time.perf_counter()
        speeds.append(method(weights, batch) / (time.perf_counter() - start))
        print(f"{method.__name__}: {speeds[-1]:.1f} reply tokens a second, prefill included")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"ratio {speeds[1] / speeds[0]:.1f}; peak memory {peak / 1e9:.1f} GB")


if __name__ == "__main__":
    main()
