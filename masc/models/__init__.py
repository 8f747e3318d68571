"""Language models: embedded with transformers, or behind a server through LiteLLM."""

import re

from masc.errors import InputError
from masc.models.base import Message, Model, ModelError, Reply, Request
from masc.models.roles import ConfiguredModel
from masc.models.settings import RoleSettings

__all__ = ["ConfiguredModel", "Message", "Model", "ModelError", "Reply", "Request", "RoleSettings", "load_model"]


def load_model(name: str, api_base: str | None = None, concurrency: int = 8, timeout: float = 300) -> Model:
    """`hf:NAME` and `hf:./FOLDER` run in this process. Other names go to LiteLLM, at `api_base` or as `NAME@URL`.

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
