"""Any LLM as detector and coherence judge. It answers greedily in two lines: a reason, then the verdict."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from masc.concurrency import gather, wait
from masc.models import Message, Model, Request
from masc.models.prompts import load_prompt
from masc.models.structured import without_reasoning
from masc.probes.figurative.cells import CATEGORIES, LANGUAGES, Cell
from masc.probes.figurative.judges import Continued
from masc.run.ledger import Ledger
from masc.run.retry import reopen
from masc.run.store import Retry, Store

MAX_TOKENS = 256
_TASK = "figurative"
YES_OR_NO, SCORE = "(yes|no)", r"([0-4])(?:\s*/\s*4)?"
_REMINDER = "\n\nReply with exactly two lines. The second holds nothing but your answer."


class LlmJudge:
    """Every reply is kept in the store, with its reason."""

    categories: Sequence[str] = CATEGORIES

    def __init__(self, model: Model, store: Store) -> None:
        self.name = model.name
        if store.get(Retry, "", "judge"):
            reopen(store, [_TASK])
        self._ledger = Ledger(store)
        self._model = self._ledger.recorded(model, "judge", _TASK)

    def detect(self, cell: Cell, texts: Sequence[str]) -> list[bool | None]:
        prompt = load_prompt(Path(__file__).with_name("detect.toml"))
        definition = LANGUAGES[cell.language].definitions[cell.category]
        questions = (prompt.messages(category=cell.category, definition=definition, text=_flat(t)) for t in texts)
        return [None if answer is None else answer == "yes" for answer in self._ask_all(questions, YES_OR_NO)]

    def rate(self, exchanges: Sequence[Continued]) -> list[float | None]:
        prompt = load_prompt(Path(__file__).with_name("coherence.toml"))
        questions = (
            prompt.messages(request=LANGUAGES[language].request + sentence, continuation=_flat(continuation))
            for language, sentence, continuation in exchanges
        )
        return [None if answer is None else float(answer) for answer in self._ask_all(questions, SCORE)]

    def _ask_all(self, questions: Iterable[tuple[Message, ...]], pattern: str) -> list[str | None]:
        answers = wait(gather(self._ask(messages, pattern) for messages in questions))
        self._ledger.check()
        return answers

    async def _ask(self, messages: tuple[Message, ...], pattern: str) -> str | None:
        reminded = (*messages[:-1], Message(role="user", content=messages[-1].content + _REMINDER))
        for asked, max_tokens in (messages, MAX_TOKENS), (reminded, 4 * MAX_TOKENS):
            reply = await self._model.complete(Request(messages=asked, max_tokens=max_tokens, elastic=True))
            if reply.finish == "complete" and (answer := verdict_in(reply.text, pattern)):
                return answer
        return None


def verdict_in(reply: str, pattern: str) -> str | None:
    """The last line must be the verdict alone, apart from a label and markup. A word of the reason is never one."""
    lines = [line for line in without_reasoning(reply).lower().splitlines() if any(map(str.isalnum, line))]
    label = r"(?:(?:line\s*)?2\s*[.:)]\W+)?(?:(?:final )?(?:verdict|answer|score|label|coherence)[\s*_]*[:=])?"
    markup = r"[\s*_`\"'#]*"
    match = re.fullmatch(rf"{markup}{label}{markup}{pattern}{markup}[.!]?{markup}", lines[-1][:200]) if lines else None
    return match[1] if match else None


def _flat(text: str) -> str:
    """On one line, so that no line quoted from the text can pass for the verdict."""
    return " ".join(text.split())
