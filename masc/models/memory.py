"""Whether a model will fit, asked before its weights are downloaded or loaded."""

from pathlib import Path
from typing import Any

import psutil
import torch

from masc.errors import IncompleteError

_WORKING_BYTES = 1_000_000_000
# A container's limit, which the system's own figures do not show: cgroup v2, then v1.
_LIMITS = {
    Path("/sys/fs/cgroup/memory.max"): "anon",
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"): "total_rss",
}


def check_memory(skeleton: Any, dtype: torch.dtype, int8: bool) -> None:
    """`skeleton` is the network on the meta device."""
    if int8:
        linear = sum(each.weight.numel() for each in skeleton.modules() if type(each) is torch.nn.Linear)
        weights = linear + dtype.itemsize * skeleton.get_input_embeddings().weight.numel()
    else:
        weights = skeleton.num_parameters() * dtype.itemsize
    if (needed := weights + _WORKING_BYTES) > (free := free_memory()):
        raise IncompleteError(
            f"it needs about {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is free. Free some, or name a "
            "served model or a smaller one, such as hf:HuggingFaceTB/SmolLM2-360M-Instruct"
        )


def free_memory() -> int:
    free = [psutil.virtual_memory().available]
    for path, used in _LIMITS.items():
        if path.is_file() and (limit := path.read_text().strip()).isdecimal():
            counts = dict(line.split() for line in path.with_name("memory.stat").read_text().splitlines())
            free.append(int(limit) - int(counts.get(used, 0)))
    cards = range(torch.cuda.device_count())  # What does not fit on them is kept in main memory.
    return int(min(free)) + sum(torch.cuda.mem_get_info(card)[0] for card in cards)
