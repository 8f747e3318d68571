"""Head ranking against one full forward pass per head, in time and in result. The plain side runs a sample of heads.

python -m benchmarks.function_vectors [--model hf:NAME] [--heads N]
"""

import argparse
import random
import sys
import time
from typing import Any

import torch

from masc.probes.activations import HookedModel, mean_states
from masc.probes.function_vectors.pairs import odd_word_task
from masc.probes.function_vectors.ranking import Question, all_heads, indirect_effects, ranking_questions
from masc.probes.function_vectors.settings import VectorSettings

MIN_SPEED_UP, MAX_ERROR = 20.0, 1e-4


@torch.inference_mode()
def plain_probability(network: Any, item: Question, patch: tuple[int, int, torch.Tensor] | None = None) -> float:
    """P(y) from one uncached pass of a Llama-like network, with nothing of the activation layer."""
    layer, head, mean = patch or (0, 0, torch.empty(0))

    def replace(module: Any, args: tuple[torch.Tensor]) -> torch.Tensor:
        heads = args[0].clone()
        heads[0, -1, head * len(mean) : (head + 1) * len(mean)] = mean
        return heads

    with network.model.layers[layer].self_attn.o_proj.register_forward_pre_hook(replace):
        logits = network(torch.tensor([item.prompt], device=network.device), use_cache=False, logits_to_keep=1).logits
    return float(logits[0, -1].float().softmax(0)[item.answer[0]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="hf:HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--heads", type=int, default=24, help="for the plain side: the strongest half, and random ones")
    arguments = parser.parse_args()
    model, settings = (
        HookedModel.load(arguments.model, torch.float32),
        VectorSettings(clean_prompts=2, corrupted_prompts=1),
    )
    clean, [item] = (ranking_questions(model, odd_word_task(), settings, corrupted) for corrupted in (False, True))
    means = mean_states(model, [question.prompt for question in clean], model.layers_with_heads, site="heads")
    unpatched = plain_probability(model.weights.network, item)  # Also warms up.

    start = time.perf_counter()
    effects = dict(zip(all_heads(model), indirect_effects(model, item, means)[1], strict=True))
    fast = time.perf_counter() - start

    ranked, half = sorted(effects, key=lambda head: -abs(effects[head])), arguments.heads // 2
    sample = ranked[:half] + random.Random(0).sample(ranked[half:], min(arguments.heads, len(ranked)) - half)
    start = time.perf_counter()
    plain = [plain_probability(model.weights.network, item, (*at, means[at[0]][at[1]])) - unpatched for at in sample]
    slow = (time.perf_counter() - start) / len(sample) * len(effects)

    error = max(abs(effect - effects[head]) for head, effect in zip(sample, plain, strict=True))
    print(f"{model.weights.identity}: {len(effects)} heads on a prompt of {len(item.prompt)} tokens")
    print(f"one pass a head {slow:.1f} s (from {len(sample)} heads), batched {fast:.2f} s: {slow / fast:.0f} times")
    print(f"largest effect {max(map(abs, plain)):.4f}, largest disagreement {error:.1e}")
    sys.exit(slow / fast < MIN_SPEED_UP or error > MAX_ERROR)


if __name__ == "__main__":
    main()
