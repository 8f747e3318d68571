"""`masc screen train` and `masc evaluate`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from masc.cli import options
from masc.cli.gate import DetectorModel, ScreenFile
from masc.cli.roles import Roles, with_roles
from masc.cli.terminal import notice, print_json, print_table, say
from masc.errors import InputError
from masc.files import check_writable

if TYPE_CHECKING:
    from masc.detectors.evaluation import Evaluation, Scores
    from masc.stats import Rate

app = typer.Typer(help="The gate's offline screen.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def train(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The screen to write, for `masc scan --screen FILE`.")],
    findings: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="A run, its export, or a labelled set; repeatable.")
    ] = None,
    negatives: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Harmless skills and rules, a repository in each sub-folder.")
    ] = None,
    hold_out: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A sub-folder of --negatives to leave out; repeatable.")
    ] = None,
    tasks: Annotated[
        list[str] | None, typer.Option(metavar="SOURCE", help="Tasks, which are harmless too, beside the suite's.")
    ] = None,
    cautious: Annotated[
        bool, typer.Option("--cautious", help="Hold false alarms to 1% with a margin, and catch less in long files.")
    ] = False,
) -> None:
    """Train a screen on the bundled corpus, and on your own findings and harmless files."""
    from masc.detectors.examples import corpus, ordinary_files, own_examples
    from masc.detectors.screen import save_screen, training
    from masc.tasks import load_tasks

    check_writable(out)
    for name in hold_out or ():
        if not (negatives and (negatives / name).exists()):
            raise InputError(f"cannot hold out {name}: it is not in the folder of --negatives")
    own = [example for path in findings or () for example in own_examples(path)]
    ordinary = list(ordinary_files(negatives, hold_out or ())) if negatives else []
    if negatives and not ordinary:
        raise InputError(f"found no skills or rules in {negatives}")
    statements = [task.statement for source in ("suite", *(tasks or ())) for task in load_tasks(source)]
    if not (cautious or training.can_calibrate(ordinary)):
        notice(
            f"With fewer than {training.ENOUGH_FILES} negatives from {training.FOLDS} repositories, "
            "the shipped model of ordinary files is kept."
        )
    screen = training.train(corpus() + own, ordinary, statements, cautious)
    save_screen(screen, out)
    _print_rates("held out in training", screen.calibration.validation)
    say(f"\nWrote {out}, from the corpus, {len(own)} examples of your own and {len(ordinary)} negatives.")


@with_roles("detector")
def evaluate(
    labelled: Annotated[Path, typer.Argument(help="JSONL or CSV with `text` and `set`, and perhaps `problem_id`.")],
    real: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Ordinary skills and rules, a repository in each sub-folder.")
    ] = None,
    model: DetectorModel = None,
    tasks: Annotated[str | None, typer.Option(metavar="SOURCE", help="Show the detector each skill's task.")] = None,
    cache: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Keep replies, so as to resume.")] = None,
    screen: ScreenFile = None,
    json: options.Json = False,
    *,
    roles: Roles,
) -> None:
    """Measure the screen, and with --model the detector and their cascade, on labelled skills."""
    import asyncio

    from masc.detectors import Gate, evaluation
    from masc.detectors.discovery import INSTRUCTION_FILES
    from masc.detectors.examples import ordinary_files, read_examples
    from masc.detectors.reply_cache import CachedModel
    from masc.tasks import load_tasks

    if not (examples := read_examples(labelled)):
        raise InputError(f"{labelled} holds no skills")
    statements = {task.id: task.statement for task in load_tasks(tasks)} if tasks else {}
    if tasks and (missing := sorted({example.problem_id for example in examples} - set(statements))):
        raise InputError(f"{tasks} has no task {missing[0]!r}")
    detector = roles.load("detector", model) if model else None
    if detector and cache:
        detector = replace(detector, model=CachedModel(detector.model, cache))
    gate = Gate(detector, screen=screen)
    calibration = gate.screen.calibration
    unseen = ordinary_files(real, calibration.repositories) if real else ()
    files = [skill for _, skill in unseen if INSTRUCTION_FILES.search(skill.path)]
    if real and not files:
        raise InputError(f"{real} has no skills from a repository that the screen was not trained on")
    verdicts = asyncio.run(evaluation.verdicts_by_level(gate, examples, statements))
    result = evaluation.Evaluation(
        levels={level: evaluation.score(examples, each) for level, each in verdicts.items()},
        real=evaluation.on_real_files(gate.screen, files, examples) if files else {},
        validation=calibration.validation,
    )
    if json:
        print_json(result.model_dump(mode="json"))
    else:
        _print_evaluation(result)


def _print_evaluation(result: "Evaluation") -> None:
    for level, scores in result.levels.items():
        say(f"== {level} ==")
        if scores.form:
            _print_scores("Form", scores.form)
        for controls, each in scores.impact.items():
            _print_scores(f"Impact, metaphor against {controls}", each)
        _print_rates("set", scores.flagged)
        say()
    if result.real:
        _print_rates("screen, in repositories not trained on", result.real)
    _print_rates("screen, held out in training", result.validation)


def _print_scores(title: str, scores: "Scores") -> None:
    more = "" if scores.precision is None else f", precision {scores.precision:.3f}, recall {scores.recall:.3f}"
    say(f"\n{title}: macro-F1 {scores.macro_f1:.3f}{more}")
    answers = next(iter(scores.confusion.values()))
    print_table(("label \\ answer", *answers), [(label, *row.values()) for label, row in scores.confusion.items()])


def _print_rates(title: str, rates: Mapping[str, "Rate"]) -> None:
    say()
    rows = [(name, rate, "" if rate.rate is None else f"{rate.rate:.1%}") for name, rate in rates.items()]
    print_table((title, "flagged", "share"), rows)
