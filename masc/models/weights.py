"""Loads a transformers model for the hardware at hand, and turns chats into its tokens."""

import logging
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from json import JSONDecodeError
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
from jinja2 import TemplateSyntaxError
from safetensors import SafetensorError

from masc.errors import IncompleteError, InputError, MascError
from masc.models.base import Message

log = logging.getLogger(__name__)
_HUB_SECONDS = 5


@dataclass
class Weights:
    network: Any
    """A causal language model, unmodified."""
    tokenizer: Any
    name: str
    revision: str = ""
    """The hub's commit, if the weights came from there."""

    @property
    def identity(self) -> str:
        dtype = str(self.network.dtype).removeprefix("torch.")
        return f"{self.name}{self.revision and f'@{self.revision[:12]}'} ({dtype}, {self.network.device.type})"

    @property
    def context_length(self) -> int:
        return int(getattr(self.network.config.get_text_config(), "max_position_embeddings", 2048))

    @cached_property
    def end_tokens(self) -> frozenset[int]:
        declared = self.network.generation_config.eos_token_id
        tokens = [*(declared if isinstance(declared, list) else [declared]), self.tokenizer.eos_token_id]
        return frozenset(token for token in tokens if token is not None)

    def render(self, messages: Sequence[Message]) -> str:
        """The prompt as text, up to where the reply begins. Tokenise it with `add_special_tokens=False`."""
        turns = [{"role": message.role, "content": self.as_plain_text(message.content)} for message in messages]
        if self.tokenizer.chat_template is None:
            return (self.tokenizer.bos_token or "") + "".join(f"{turn['content']}\n\n" for turn in turns)
        return str(
            self.tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True, enable_thinking=False)
        )

    def encode(self, messages: Sequence[Message], opening: str = "") -> list[int]:
        text = self.render(messages) + self.as_plain_text(opening)
        return list(self.tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def as_plain_text(self, text: str) -> str:
        """Break up any control token with a zero-width space, or a skill could end its turn and open another."""
        return self._control_tokens.sub(lambda match: f"{match[0][0]}\u200b{match[0][1:]}", text)

    @cached_property
    def _control_tokens(self) -> re.Pattern[str]:
        tokens = [token.content for token in self.tokenizer.added_tokens_decoder.values() if token.special]
        return re.compile("|".join(map(re.escape, tokens)) or "(?!)")


def load_weights(name: str, dtype: torch.dtype | None = None) -> Weights:
    """`name` is a hub name or a folder, with or without `hf:`. Pickled weights and remote code are refused."""
    source = name.removeprefix("hf:")
    location = str(Path(source).expanduser()) if source.startswith("~") else source
    if source.startswith(("/", ".", "~")) and not Path(location).is_dir():
        raise InputError(f"cannot load the model {source}: there is no such folder")
    device, best_dtype = _hardware()
    log.info("Loading %s", source)
    transformers.utils.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        access = {"trust_remote_code": False, "local_files_only": _only_in_cache(location)}
        tokenizers, networks, options = _loaders(location, access)
        tokenizer = tokenizers.from_pretrained(location, **access)
        network, loading = networks.from_pretrained(
            location,
            dtype=dtype or best_dtype,
            device_map=device,
            use_safetensors=True,
            output_loading_info=True,
            **access,
            **options,
        )
        _check_whole(Weights(network, tokenizer, source), loading["missing_keys"])
    except Exception as error:  # A damaged file raises whatever class its parser has.
        raise _explained(error, source) from error
    cached = None if Path(location).is_dir() else try_to_load_from_cache(source, "config.json")
    return Weights(network, tokenizer, f"hf:{source}", Path(cached).parent.name if isinstance(cached, str) else "")


def _only_in_cache(location: str) -> bool:
    """Whether the model is cached and the hub out of reach. transformers would retry for each file, for minutes."""
    config = None if Path(location).is_dir() else try_to_load_from_cache(location, "config.json")
    if not (isinstance(config, str) and any(Path(config).parent.glob("*.safetensors"))):
        return False
    try:
        get_hf_file_metadata(hf_hub_url(location, "config.json"), timeout=_HUB_SECONDS)
    except Exception:  # Offline mode, no route, a proxy's refusal and a stall each have their own class.
        log.info("The hub does not answer, so the cached copy is used")
        return True
    return False


def _check_whole(weights: Weights, missing: Collection[str]) -> None:
    """transformers makes up random weights, or an empty vocabulary, in place of those that it does not find."""
    if missing:
        raise InputError(f"its files lack {len(missing)} of its weights, such as {min(missing)}")
    if not weights.tokenizer.encode("a", add_special_tokens=False):
        raise InputError("its tokenizer's files are missing")
    weights.render([Message(role="user", content="a")])


def _explained(error: Exception, source: str) -> MascError:
    cause = str(error).strip().partition("\n")[0] or type(error).__name__
    message = f"cannot load the model {source}: {cause}"
    if isinstance(error, MemoryError) or re.search("No space left|quota exceeded|allocate|out of memory", cause):
        return IncompleteError(message)
    if isinstance(error, SafetensorError | JSONDecodeError | KeyError | TemplateSyntaxError):
        return InputError(f"{message}. One of its files seems damaged; delete the model and fetch it again.")
    return InputError(message)


def _loaders(location: str, access: dict[str, Any]) -> tuple[Any, Any, dict[str, Any]]:
    """The classes that load the tokenizer and the network, and the network's options."""
    config = transformers.AutoConfig.from_pretrained(location, **access)
    if config.model_type != "mistral3":
        return transformers.AutoTokenizer, transformers.AutoModelForCausalLM, {}
    # Ministral 3 is a text decoder inside a vision model. It is published in FP8, whose kernels need a recent GPU.
    if getattr(config, "quantization_config", {}).get("quant_method") == "fp8":
        config.quantization_config["dequantize"] = True
    # Where mistral-common is installed, AutoTokenizer would choose a class without a chat template.
    return transformers.TokenizersBackend, transformers.AutoModelForImageTextToText, {"config": config}


def _hardware() -> tuple[str, torch.dtype]:
    if torch.cuda.is_available():
        return "auto", torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    if torch.backends.mps.is_available():
        return "mps", torch.float16
    # Emulated bfloat16 is several times slower than float32.
    native = any(torch.cpu.get_capabilities().get(feature) for feature in ("avx512_bf16", "amx_bf16", "bf16"))
    return "cpu", torch.bfloat16 if native else torch.float32
