"""How much each study does: a small preset for two cores, and the paper's."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from masc.record import Record

Preset = Literal["small", "paper"]
MODELS: dict[Preset, str] = {"small": "hf:HuggingFaceTB/SmolLM2-360M-Instruct", "paper": "hf:Qwen/Qwen3-8B"}
LANGUAGES: dict[Preset, tuple[str, ...]] = {"small": ("en", "es"), "paper": ("en", "de", "zh", "es", "ru")}


class Settings(Record):
    seed: NonNegativeInt = 42
    heads: PositiveInt | None = None
    """k. None is the paper's k for its two models, and 10 for others."""
    ranking_demonstrations: PositiveInt = 10
    clean_prompts: PositiveInt = 25
    corrupted_prompts: PositiveInt = 25
    limit: PositiveInt | None = None
    """Test items, from the front of a seeded shuffle. A run can be resumed with another limit."""


class TaskSettings(Settings):
    validation: PositiveInt | None = None
    """Pairs on which the layers are chosen."""
    controls: PositiveInt = 5
    """Draws of random heads."""


class EmotionSettings(Settings):
    seeds: PositiveInt = 5
    vector_prompts: PositiveInt = 100
    demonstrations: tuple[PositiveInt, ...] = Field(default=(5, 6, 7, 8, 9), min_length=1)
    """The first count is the study's own, and the others are its ablation."""
    head_counts: tuple[PositiveInt, ...] = tuple(range(1, 21))
    few_shot_head_counts: tuple[PositiveInt, ...] = tuple(range(5, 21))
    few_shot_limit: PositiveInt | None = None
    """None is the same as `limit`."""
    released_prompts: bool = False
    """Few-shot prompts as the released code writes them, where it differs from the paper."""


TASK: dict[Preset, TaskSettings] = {
    "small": TaskSettings(corrupted_prompts=10, validation=40, controls=3, limit=200),
    "paper": TaskSettings(clean_prompts=100),
}
EMOTION: dict[Preset, EmotionSettings] = {
    "small": EmotionSettings(
        clean_prompts=10,
        corrupted_prompts=8,
        vector_prompts=6,
        head_counts=(1, 2, 5, 10, 20),
        few_shot_head_counts=(5, 10, 20),
        limit=40,
        few_shot_limit=20,
    ),
    "paper": EmotionSettings(),
}
