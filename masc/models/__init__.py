"""Language models: embedded with transformers, or behind a server through LiteLLM."""

import re

from masc.errors import InputError
from masc.models.base import Message, Model, ModelError, Reply, Request

__all__ = ["Message", "Model", "ModelError", "Reply", "Request", "load_model"]


def load_model(name: str, api_base: str | None = None, concurrency: int = 8, timeout: float = 300) -> Model:
    """`hf:NAME_OR_FOLDER` runs in this process. Any other name goes to LiteLLM, at `api_base` or as `NAME@URL`.

    Nothing heavy is imported or downloaded until the first request.
    """
    if not name.removeprefix("hf:").strip():
        raise InputError("the model's name is empty")
    if name.startswith("hf:"):
        from masc.models.embedded import EmbeddedModel

        return EmbeddedModel(name)
    from masc.models.remote import RemoteModel

    name, *address = re.split(r"@(?=https?://)", name, maxsplit=1)
    if api_base and not api_base.lower().startswith(("http://", "https://")):
        raise InputError("a server's address begins with http:// or https://")
    return RemoteModel(name, address[0] if address else api_base, concurrency, timeout)
