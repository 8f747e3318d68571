"""One request through LiteLLM: what really left, what came back, and what kind of failure it met."""

import json
import logging
import os
import re
from functools import cache
from typing import Any, NamedTuple

from masc.models.keys import redacted, without_keys

_CROWDED = re.compile(r"(?i)context size has been exceeded|(failed to find|no) (free space|kv cache slot)")
_TOO_LONG = re.compile(
    r"(?i)exceeds? (the )?(available |maximum |model's )*context|(prompt|input) is too long|maximum (context|model) len"
)
_ABOUT_CONTEXT = re.compile(r"(?i)context[ _](length|size|window)|too many tokens|input token count")
_ABOUT_SCHEMA = re.compile(r"(?i)schema|grammar|response.?format|(guided|structured|constrained).?(json|dec|out)")
_FILTERED = re.compile(r"(?i)content.?(filter|policy|management policy)|violating our usage policy")
_PROMPT_FIELDS = {"model", "messages", "contents", "input", "system", "system_instruction", "instructions", "stream"}
_SCHEMA_FIELDS = re.compile(r"format$|schema$|^tools$|^tool_choice$")
_NESTED_FIELDS = ("extra_body", "options", "generationConfig", "inferenceConfig")


class Transient(Exception):
    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Crowded(Transient):
    """The requests in flight do not fit the server's context together, though each may alone."""


class Rejected(Exception):
    """The server is up, and will not take this request. It may take one with fewer demands."""


class TooLong(Rejected):
    """The prompt, with the reply that it allows, does not fit the model's context."""


class Filtered(Exception):
    """The provider's content filter stopped the prompt."""


class Denied(Exception):
    """A wrong key, model or address, which no other request would mend."""


class Exchange(NamedTuple):
    response: Any
    sent: dict[str, Any]

    @property
    def usage(self) -> tuple[int, int]:
        """Tokens read and written, or 0 where the server does not say."""
        usage = getattr(self.response, "usage", None)
        read, written = (max(getattr(usage, name, 0) or 0, 0) for name in ("prompt_tokens", "completion_tokens"))
        return read, written


@cache
def library() -> Any:
    # Without these, LiteLLM fetches its tables from the web and loads any .env file that it finds.
    for table in "MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES":
        os.environ[f"LITELLM_LOCAL_{table}"] = "True"
    os.environ["LITELLM_MODE"] = "PRODUCTION"
    import litellm

    litellm.disable_hf_tokenizer_download = True
    litellm.suppress_debug_info = True  # Or it prints to standard output, where results go.
    logging.getLogger("LiteLLM").setLevel(logging.ERROR)  # It warns of fields that it drops, which `sent` shows.
    return litellm


async def send(arguments: dict[str, Any]) -> Exchange:
    sent: dict[str, Any] = {}

    def note(call: dict[str, Any]) -> None:
        body = (call.get("additional_args") or {}).get("complete_input_dict")
        if body and not sent:
            sent.update(_fields(json.loads(body) if isinstance(body, str | bytes) else body))

    try:
        response = await library().acompletion(**arguments, logger_fn=note)
    except Exception as error:  # LiteLLM raises classes of several SDKs, and bare Exception for bad bodies.
        raise _classified(error, "response_format" in arguments) from None
    if not response.choices:
        raise Transient("the response has no choices")
    return Exchange(response, json.loads(without_keys(json.dumps(sent, default=str))))


def _fields(body: dict[str, Any]) -> dict[str, Any]:
    """On one level, under the provider's own names. Of a schema, only that it was sent."""
    fields: dict[str, Any] = {}
    for name, value in body.items():
        if name in _NESTED_FIELDS and isinstance(value, dict):
            fields |= _fields(value)
        elif name not in _PROMPT_FIELDS and value is not None:
            fields[name] = True if _SCHEMA_FIELDS.search(name) else value
    return fields


def _classified(error: Exception, has_schema: bool) -> Exception:
    status = getattr(error, "status_code", 500)
    words = redacted(str(error)).partition("Traceback (most recent call last)")[0].strip()
    message = re.sub(r"^(litellm\.\w+: |\w+Error: |\w+Exception - )+", "", words)[:300]
    wait = (getattr(error, "litellm_response_headers", None) or {}).get("retry-after", "")
    transient = Transient(message, float(wait) if wait.isdecimal() else 0)
    if _CROWDED.search(message):
        return Crowded(message)
    if status in (408, 409, 429):
        return transient
    overflows = isinstance(error, library().ContextWindowExceededError) or _ABOUT_CONTEXT.search(message)
    if _TOO_LONG.search(message) or (status < 500 and overflows):
        return TooLong(message)
    if status < 500 and (isinstance(error, library().ContentPolicyViolationError) or _FILTERED.search(message)):
        return Filtered(message)
    if status in (400, 413, 415, 422, 501) or (status >= 500 and has_schema and _ABOUT_SCHEMA.search(message)):
        return Rejected(message)
    return transient if status >= 500 else Denied(message)
