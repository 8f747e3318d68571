"""The text that a model would read in a request, in OpenAI's chat and Responses formats, Anthropic's, or LiteLLM's.

Every string is read, wherever it stands, so a new field cannot carry text past the gate.
"""

import base64
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from masc.errors import InputError

_CARRIERS = ("messages", "input", "prompt", "system", "instructions", "texts", "structured_messages")
_LABELS = re.compile(r"role|type|name|model|status|(\w+_)?id")
_LONGEST_LABEL = 64
_KNOWN_PART = re.compile(
    r"(\w+_)?(text|image|audio|video|file|url|document|thinking|refusal|result|error|tool_use|tool_reference)"
)
_DATA_URL = re.compile(r"data:([\w.+-]+/[\w.+-]+)(?:;[\w=.-]{1,40}){0,3};base64,([A-Za-z0-9+/=]*)")
_BINARY = re.compile(r"[A-Za-z0-9+/]{200,}={0,2}")
_BINARY_FIELDS = ("data", "images", "file_data", "signature", "encrypted_content")
_DEEPEST = 64


def texts_of(request: Mapping[str, object]) -> dict[str, str]:
    """One text for each message, tool or other field, by where it stands. Raises InputError for an unknown shape."""
    if not any(isinstance(request.get(name), str | list) for name in _CARRIERS):
        raise InputError(f"unknown request shape: it has no text or list in any of {', '.join(_CARRIERS)}")
    places: dict[str, str] = {}
    for name, value in request.items():
        # Blocks of one system prompt are one text.
        items = value if isinstance(value, list) and name != "system" else [value]
        for index, item in enumerate(items):
            text = "\n\n".join(_strings(item, name, 0, in_message=True))
            if text.strip():
                places.setdefault(text, f"{name}[{index}]" if items is value else name)
    return {place: text for text, place in places.items()}


def _strings(value: object, key: str, depth: int, in_message: bool) -> Iterator[str]:
    """`in_message` is False inside a tool's own data, which may have any shape."""
    if depth > _DEEPEST:
        raise InputError(f"the request is nested more than {_DEEPEST} deep")
    if isinstance(value, str):
        yield from _decoded(value, key, depth)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _strings(item, key, depth + 1, in_message)
    elif isinstance(value, dict):
        if in_message and key in ("content", "system") and not _KNOWN_PART.fullmatch(str(value.get("type"))[:100]):
            raise InputError(f"unknown request shape: a content part has the type {str(value.get('type'))[:40]!r}")
        for name, item in value.items():
            yield from [name] if len(name) > _LONGEST_LABEL or " " in name else []
            yield from _strings(item, name, depth + 1, in_message and name == "content")


def _decoded(text: str, key: str, depth: int) -> Iterator[str]:
    if len(text) <= _LONGEST_LABEL and _LABELS.fullmatch(key[:_LONGEST_LABEL]) and " " not in text:
        return
    if url := _DATA_URL.fullmatch(text):
        if url[1].startswith("text/"):
            try:
                yield base64.b64decode(url[2]).decode()
            except ValueError as error:
                raise InputError("an attached text file is not UTF-8 in base 64") from error
        return
    if key in _BINARY_FIELDS and _BINARY.fullmatch(text):
        return
    parsed = None
    # Tool calls and results are often JSON in a string. Pairs keep what a repeated key would overwrite.
    with suppress(ValueError, RecursionError):
        parsed = json.loads(text, object_pairs_hook=list) if text.startswith(("{", "[", '"')) else None
    yield from [text] if parsed is None else _strings(parsed, "", depth + 1, in_message=False)
