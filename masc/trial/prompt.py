"""How the coder is asked."""

from masc.languages import language_named
from masc.models import Message
from masc.run.settings import IMPORTS
from masc.task import Task


def coder_messages(task: Task, skill: str = "", imports: str = IMPORTS) -> tuple[Message, ...]:
    """The skill, the statement unedited, and the form of the answer."""
    parts = (skill.strip(), task.statement.strip(), language_named(task.language).answer_form(task, imports))
    return (Message(role="user", content="\n\n".join(part for part in parts if part)),)
