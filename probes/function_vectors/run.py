"""A model and a run's store: mean head outputs and steered replies, each computed once."""

import base64
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path

import safetensors.torch
import torch

from masc.errors import IncompleteError
from masc.probes.activations import HookedModel, Injection, Tokens, branches_of, greedy_branches
from masc.probes.activations.pooling import States
from masc.probes.activations.positions import Frame
from masc.probes.progress import Progress, no_progress
from masc.run.store import Entry, Store, open_run

Replies = tuple[tuple[int, ...], ...]
"""The tokens of one prompt's reply under each injection."""


class StoredMeans(Entry):
    kind = "head_means"
    tensors: str
    """A safetensors file in base64, with (heads, head width) under the name "group/layer"."""


class StoredReplies(Entry):
    kind = "steered_replies"
    replies: Replies


class Run:
    def __init__(self, model: HookedModel, store: Store, progress: Progress = no_progress) -> None:
        self.model, self.store, self.progress = model, store, progress
        self._branches = branches_of(model)
        self.decode: Callable[[tuple[int, ...]], str] = cache(
            partial(model.weights.tokenizer.decode, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        )

    def fits(self, prompt: Tokens) -> bool:
        return len(prompt) < self.model.weights.context_length

    def means(self, name: str, groups: Mapping[int, Sequence[Tokens]]) -> dict[int, States]:
        """Each head's output at the last token, averaged over each group of prompts."""
        stored = self.store.get(StoredMeans, name)
        if stored is None:
            packed = safetensors.torch.save(self._read_means(name, groups))
            stored = self.store.put(StoredMeans(task=name, tensors=base64.b64encode(packed).decode()))
        tensors = safetensors.torch.load(base64.b64decode(stored.tensors))
        layers = self.model.layers_with_heads
        return {group: {layer: tensors[f"{group}/{layer}"] for layer in layers} for group in groups}

    def replies(
        self,
        name: str,
        prompts: Sequence[Tokens],
        injections: Sequence[Injection],
        goes_on: Callable[[int, list[int]], bool],
    ) -> list[Replies | None]:
        """None for a prompt that is too long. Under one name, a resumed run must pass prompts in the same order."""
        fitting = [index for index, prompt in enumerate(prompts) if self.fits(prompt)]
        found = {int(entry.key): entry.replies for entry in self.store.each(StoredReplies, name)}
        if missing := [index for index in fitting if index not in found]:
            with self.progress(name, len(fitting), len(fitting) - len(missing)) as advance:
                for place, tokens in greedy_branches(
                    self._branches,
                    [prompts[index] for index in missing],
                    injections,
                    lambda place, reply: goes_on(missing[place], reply),
                ):
                    entry = StoredReplies(task=name, key=str(missing[place]), replies=tuple(map(tuple, tokens)))
                    found[missing[place]] = self.store.put(entry).replies
                    advance()
        return [found.get(index) for index in range(len(prompts))]

    def _read_means(self, name: str, groups: Mapping[int, Sequence[Tokens]]) -> dict[str, torch.Tensor]:
        # Sorted, a prompt follows one that it extends, and only its new tokens are run.
        items = sorted((list(prompt), group) for group, prompts in groups.items() for prompt in prompts)
        prompts = [prompt for prompt, _ in items]
        means: dict[str, torch.Tensor] = {}
        with self.progress(name, len(items), 0) as advance:
            for batch in self._branches.groups(prompts, 1):
                outputs = self._head_outputs([prompts[index] for index in batch])
                for row, index in enumerate(batch):
                    group = items[index][1]
                    for layer, states in outputs.items():
                        key = f"{group}/{layer}"
                        means[key] = states[row] / len(groups[group]) + means.get(key, 0)
                    advance()
        if not all(mean.isfinite().all() for mean in means.values()):
            raise IncompleteError(f"{self.model.weights.identity} produced states that are not numbers; try float32")
        return means

    def _head_outputs(self, prompts: Sequence[Tokens]) -> States:
        outputs: States = {}

        def keep(layer: int, states: torch.Tensor, frame: Frame) -> torch.Tensor:
            outputs[layer] = states.float().cpu().reshape(len(prompts), *self.model.head_shape(layer))
            return states

        self._branches.load(prompts)
        with ExitStack() as hooks:
            for layer in self.model.layers_with_heads:
                hooks.enter_context(self.model.hook(layer, "heads", partial(keep, layer)))
            self._branches.start(range(len(prompts)))
        return outputs


@contextmanager
def open_study(
    model: HookedModel, out: Path | None, settings: Mapping[str, object], progress: Progress = no_progress
) -> Iterator[Run]:
    """Start or resume in `out`, or work in memory."""
    with open_run(out, {**settings, **model.run_settings()}) as store:
        yield Run(model, store, progress)
