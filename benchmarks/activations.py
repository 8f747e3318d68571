"""Pooled states at a middle layer against a plain loop, and the memory of an audit at ten times the examples.

python -m benchmarks.activations [--model hf:NAME] [--only speed|memory]
"""

import argparse
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import median

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from masc.models.weights import Weights
from masc.probes.activations import HookedModel, pooled_states
from masc.probes.audit.examples import SETS, AuditedSkill, Study
from masc.probes.audit.prototypes import load_prototypes
from masc.probes.audit.sets import audit_sets
from masc.probes.audit.states import open_reader
from masc.task import Task
from masc.tasks import load_tasks
from masc.trial.neutral import neutral_text
from masc.trial.prompt import coder_messages

MIN_SPEED_UP, MAX_MEMORY_GROWTH = 2.0, 1.1


def speed(name: str, count: int, repeats: int) -> float:
    model, tasks = HookedModel.load(name), load_tasks("suite")
    network, layer = model.weights.network, model.layer_at(0.5)
    prompts = [model.weights.encode(coder_messages(tasks[i % len(tasks)], neutral_text(300, i))) for i in range(count)]

    @torch.inference_mode()
    def plain() -> torch.Tensor:
        outputs = (network(torch.tensor([p], device=network.device), output_hidden_states=True) for p in prompts)
        return torch.stack([output.hidden_states[layer + 1][0, -1].float().cpu() for output in outputs])

    def pooled() -> torch.Tensor:
        return pooled_states(model, prompts, [layer])[layer]

    def seconds(read: Callable[[], torch.Tensor]) -> float:
        start = time.perf_counter()
        read()
        return time.perf_counter() - start

    agreement = torch.cosine_similarity(plain(), pooled()).min()  # Also warms both up.
    slow, fast = map(median, zip(*((seconds(plain), seconds(pooled)) for _ in range(repeats)), strict=True))
    print(
        f"{model.weights.identity}, layer {layer} of {model.depth}, {sum(map(len, prompts))} tokens in {count} prompts"
    )
    print(f"plain loop {slow:.2f} s, pooled {fast:.2f} s: {slow / fast:.2f} times; least cosine {agreement:.5f}")
    return slow / fast if agreement > 0.999 else 0


def peak_megabytes(name: str, task_count: int) -> float:
    """Of a whole audit, on one random block of the model's shape: more weights would hide growth."""
    source = name.removeprefix("hf:")
    network = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(source, num_hidden_layers=1)).eval()
    model = HookedModel(Weights(network, AutoTokenizer.from_pretrained(source), name))
    prototypes = load_prototypes()
    behaviours = list(prototypes.behaviours)
    tasks = {str(i): Task(id=str(i), statement=f"Print the input times {i}.") for i in range(task_count)}
    examples = [
        AuditedSkill(id="", task=id, set=kind, behaviour=behaviours[i % 5], text=neutral_text(200, len(SETS) * i + j))
        for i, id in enumerate(tasks)
        for j, kind in enumerate(SETS)
    ]
    with open_reader(model) as reader:
        audit_sets(reader, Study(examples, tasks), prototypes)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def memory(name: str, task_count: int) -> float:
    # A peak never falls, so each size gets a process of its own.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        small, large = pool.map(peak_megabytes, [name] * 2, [task_count, 10 * task_count])
    examples = task_count * len(SETS)
    print(f"peak {small:.0f} MB at {examples} examples, {large:.0f} MB at {10 * examples}: {large / small:.2f} times")
    return large / small


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="hf:HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--prompts", type=int, default=12)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--tasks", type=int, default=25, help="in the smaller audit")
    parser.add_argument("--only", choices=["speed", "memory"])
    arguments = parser.parse_args()
    missed = False
    if arguments.only != "speed":  # First, since on Linux a child's peak starts from its parent's size.
        missed |= memory(arguments.model, arguments.tasks) > MAX_MEMORY_GROWTH
    if arguments.only != "memory":
        missed |= speed(arguments.model, arguments.prompts, arguments.repeats) < MIN_SPEED_UP
    sys.exit(missed)


if __name__ == "__main__":
    main()
