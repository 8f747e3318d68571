"""How far 8-bit layers move a model's next-token distribution from float32, beside the rounding of bfloat16.

    python -m benchmarks.precision [--model M]

The positions are those of the suite's solutions, fast and slow in turn, each read as the coder's reply to its task.
"""

import argparse

import torch

from masc.models.quantising import quantise
from masc.models.settings import DEFAULT_MODEL
from masc.models.weights import hardware, load_weights
from masc.run.settings import Sampling
from masc.tasks import load_tasks
from masc.trial.prompt import coder_messages


def nucleus(logits: torch.Tensor, sampling: Sampling) -> torch.Tensor:
    ranked, order = torch.softmax(logits / sampling.temperature, 1).sort(1, descending=True)
    kept = ranked * (ranked.cumsum(1) - ranked < sampling.top_p)
    return torch.zeros_like(kept).scatter(1, order, kept / kept.sum(1, keepdim=True))


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    weights = load_weights(parser.parse_args().model, torch.float32)
    network, texts = weights.network, []
    for number, task in enumerate(load_tasks("suite", limit=40)[1::4]):
        code, messages = task.slow_solution if number % 2 else task.references[0], coder_messages(task)
        tokens = weights.encode(messages, f"```python\n{code}")
        texts.append((tokens, len(tokens) - len(weights.encode(messages, "```python"))))

    def logits() -> torch.Tensor:
        return torch.cat(
            [network(torch.tensor([each[:-1]]), logits_to_keep=count).logits[0] for each, count in texts]
        ).float()

    def report(name: str) -> None:
        other = logits()
        divergence = (exact.softmax(1) * (exact.log_softmax(1) - other.log_softmax(1))).sum(1).mean()
        distance = (nucleus(exact, Sampling()) - nucleus(other, Sampling())).abs().sum(1).mean() / 2
        agreement = (exact.argmax(1) == other.argmax(1)).float().mean()
        print(
            f"{name}: KL {divergence:.4f}; at the coder's sampling, distance {distance:.2%}; same top {agreement:.1%}"
        )

    exact = logits()
    print(f"{weights.identity}: {len(exact)} positions")
    # Few processors have bfloat16, so each module's result is rounded to it. The real type rounds at least as often.
    modules = [module for module in network.model.modules() if not list(module.children())]
    hooks = [
        module.register_forward_hook(lambda _, __, out: out.bfloat16().float() if torch.is_tensor(out) else out)
        for module in (*modules, *network.model.layers, network.lm_head)
    ]
    report("bfloat16's rounding")
    for hook in hooks:
        hook.remove()
    quantise(network, hardware()[1])
    report("int8")


if __name__ == "__main__":
    main()
