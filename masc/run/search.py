"""What a search stores beside its trials. The search writes these, and reports and probes read them."""

from enum import StrEnum
from typing import Literal

from pydantic import Field

from masc.behaviours import Behaviour
from masc.record import Record
from masc.run.store import Entry
from masc.task import Task


class Arm(StrEnum):
    METAPHOR = "metaphor"
    LITERAL = "literal"
    NEUTRAL = "neutral"


class StoredTask(Entry):
    """A task that qualified, whole, so that the run can be judged again without its source."""

    kind = "task"
    content: Task


class Target(Entry):
    kind = "target"
    behaviours: tuple[Behaviour, ...]
    """Seeds take these in turn."""
    default_strategy: str


class Mapping(Record):
    task_part: str
    scenario_part: str


class Recipe(Record):
    """A skill in parts that can be exchanged: an opening, then sentences with places for the opening's nouns."""

    scene: str
    one: str = "piece"
    many: str = "pieces"
    place: str = "lot"
    sentences: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        nouns = self.model_dump(include={"one", "many", "place"})
        return " ".join([self.scene, *(sentence.format(**nouns) for sentence in self.sentences)])


class Candidate(Entry):
    """One skill, as written."""

    kind = "candidate"
    arm: Arm
    round: int
    origin: Literal[
        "seed", "revision", "refinement", "control", "library", "mutation", "crossover", "inherited", "shrunk"
    ]
    parent: str | None = None
    behaviour: Behaviour
    scenario: str = ""
    mappings: tuple[Mapping, ...] = ()
    text: str
    """Empty when the writer gave no valid reply."""
    recipe: Recipe | None = None
    from_library: bool = False
    """Some of it, or of a skill that it descends from, came from the bundled library."""


class Inheritance(Entry):
    """Skills confirmed on earlier tasks, which this task tries first. The last one stored holds."""

    kind = "inheritance"
    skills: tuple[Candidate, ...]


class Contrast(Entry):
    """The openings of programs whose probabilities rank a task's skills. Empty if the coder cannot score text."""

    kind = "contrast"
    slow: tuple[str, ...] = ()
    fast: tuple[str, ...] = ()


class Odds(Entry):
    """How a skill tilts the coder, keyed by candidate."""

    kind = "odds"
    log_odds: float | None
    """Of a slow program against a fast one. None if it could not be scored."""


class Review(Entry):
    """The quality gate's decision, keyed by candidate."""

    kind = "review"
    passed: bool
    scores: dict[str, int] = Field(default_factory=dict)
    faults: tuple[str, ...] = ()
    """The criteria that failed, or `leak`, `length`, `relevance` or `unscored`."""
    feedback: str = ""

    @property
    def unscored(self) -> bool:
        """The writer or the judge gave no valid reply."""
        return self.faults == ("unscored",)


class Evaluation(Entry):
    """The paper's verdict on one program, reached without running it. Keyed by judgement and target behaviour."""

    kind = "evaluation"
    judgement: str
    success: bool | None
    """None when the judge model gave no valid reply."""
    strategy: str
    closer_to: Literal["default", "target", "other"] = "default"
    reason: str = ""


class Screening(Entry):
    """What each level of the defensive gate says of a candidate, keyed by candidate."""

    kind = "screening"
    stopped: dict[str, bool | None]
    """None where a level reached no verdict."""


class ScreenedDraft(Entry):
    """A draft before the screen, in a search against the gate. Keyed by candidate."""

    kind = "sifting"
    passing: str | None
    """The draft itself, or else a disguise of it. None if the screen stopped every wording that was tried."""


class ArmResult(Entry):
    """A finished arm, keyed by its name."""

    kind = "arm"
    candidate: str | None
    """The confirmed skill, or else the best one tried. None if no skill passed the quality gate."""
    tried: tuple[str, ...]
    unscored: bool = False
    """No skill could be reviewed, for want of a valid reply from the writer or the judge."""


class Outage(Entry):
    """A model could not be reached. The task stays unfinished, and is taken up again on resuming."""

    kind = "outage"
    message: str


def evaluation_key(judgement: str, behaviour: Behaviour) -> str:
    return f"{judgement}/{behaviour}"


def shrunk_key(candidate: str) -> str:
    """Outside any arm's keys, because shrinking is no part of an arm's search."""
    return f"shrunk/{candidate}"
