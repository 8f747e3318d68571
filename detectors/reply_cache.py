"""Keeps a model's replies in a folder, so that a long evaluation can be stopped and resumed."""

import hashlib
from pathlib import Path

from pydantic import ValidationError

from masc.files import check_writable, write_file
from masc.models import Model, Reply, Request


class CachedModel:
    def __init__(self, model: Model, folder: Path) -> None:
        self._model, self._folder, self.name = model, folder, model.name

    async def complete(self, request: Request) -> Reply:
        """A reply that is damaged, or was not complete, is asked for again."""
        key = hashlib.sha256(f"{self.name}\n{request.model_dump_json(exclude_defaults=True)}".encode()).hexdigest()
        path = self._folder / f"{key}.json"
        try:
            return Reply.model_validate_json(path.read_bytes())
        except (OSError, ValidationError):
            check_writable(path)
        reply = await self._model.complete(request)
        if reply.finish == "complete":
            write_file(path, reply.model_dump_json(exclude_defaults=True))
        return reply
