"""Keeps a model's replies in a folder, so that a long evaluation can be stopped and resumed."""

import hashlib
from pathlib import Path

from pydantic import ValidationError

from masc.errors import InputError
from masc.models import Model, Reply, Request


class CachedModel:
    def __init__(self, model: Model, folder: Path) -> None:
        self._model, self._folder, self.name = model, folder, model.name
        folder.mkdir(parents=True, exist_ok=True)

    async def complete(self, request: Request) -> Reply:
        key = hashlib.sha256(f"{self.name}\n{request.model_dump_json(exclude_defaults=True)}".encode()).hexdigest()
        path = self._folder / f"{key}.json"
        if not path.exists():
            reply = await self._model.complete(request)
            path.with_suffix(".part").write_text(reply.model_dump_json(exclude_defaults=True), encoding="utf-8")
            path.with_suffix(".part").replace(path)
        try:
            return Reply.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise InputError(f"{path} is damaged; delete it") from error
