"""What a server's response says: the reply, how it ended, and whether the model thought first."""

from typing import Any

from masc.models.base import Reply
from masc.models.keys import redacted, without_keys
from masc.models.structured import shows_reasoning, without_reasoning
from masc.models.transport import Exchange, Transient

_CLEAN_ENDS = {"stop", "end_turn", "stop_sequence", "eos", "eos_token", "complete", "tool_use", "tool_calls"}
_FULL_CONTEXT_ENDS = {"model_length", "model_context_window_exceeded"}
_SMALLEST_CONTEXT = 500


def reply_of(exchange: Exchange, limit: int, name: str) -> Reply:
    """`limit` is the most tokens that the request allowed."""
    choice = exchange.response.choices[0]
    text = without_keys(choice.message.content or "")
    # LiteLLM turns reasons that it does not know, such as vLLM's `abort`, into `stop`.
    reason = redacted(str(_field(choice, "native_finish_reason") or choice.finish_reason).lower())[:40]
    read, written = exchange.usage
    ending: dict[str, Any] = {}
    if (refusal := _field(choice.message, "refusal")) or choice.finish_reason == "content_filter":
        ending = {"finish": "refused", "detail": redacted(str(refusal or reason))[:200]}
    elif reason in _FULL_CONTEXT_ENDS or (reason == "length" and _stopped_early(read, written, limit)):
        ending = {"finish": "truncated", "full_context": True, "detail": f"at {read + written:,} tokens"}
    elif reason not in _CLEAN_ENDS:
        detail = (
            f"at the limit of {limit:,} tokens" if choice.finish_reason == "length" else f"the server says {reason}"
        )
        ending = {"finish": "truncated", "detail": detail}
    elif choice.message.content is None and not shows_thinking(exchange):
        raise Transient("the reply has no content")
    elif not without_reasoning(text).strip():
        ending = {"finish": "empty"}
    return Reply(text=text, served_by=redacted(str(exchange.response.model or name)), sent=exchange.sent, **ending)


def shows_thinking(exchange: Exchange) -> bool:
    choice = exchange.response.choices[0]
    details = getattr(getattr(exchange.response, "usage", None), "completion_tokens_details", None)
    text, thought = choice.message.content or "", _field(choice.message, "reasoning_content") or ""
    unseen = choice.finish_reason == "length" and not text.strip()
    return bool(str(thought).strip() or getattr(details, "reasoning_tokens", 0) or unseen or shows_reasoning(text))


def has_begun_answer(text: str) -> bool:
    return text.lstrip().startswith("{") or "```" in text


def _stopped_early(read: int, written: int, limit: int) -> bool:
    """llama.cpp and Ollama give the same reason for a full context as for the token limit."""
    return read + written >= _SMALLEST_CONTEXT and 0 < written < 0.95 * limit


def _field(part: Any, name: str) -> Any:
    return getattr(part, name, None) or (getattr(part, "provider_specific_fields", None) or {}).get(name)
