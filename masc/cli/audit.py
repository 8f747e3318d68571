"""`masc audit` and `masc steer`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from masc.cli import options
from masc.cli.probing import Precision, embedded_name, logged_progress
from masc.cli.terminal import notice, print_json, print_table, resumable, say
from masc.errors import InputError

if TYPE_CHECKING:
    from masc.probes.activations import HookedModel
    from masc.probes.audit.report import Report

_TASKS_FOR_ONE_SKILL = 8

Dtype = Annotated[Precision | None, typer.Option(help="Default: 16 bits on CUDA, else float32.")]


def audit(
    skills: Annotated[Path, typer.Argument(help="A search run, a labelled JSONL or CSV file, or one skill.")],
    tasks: Annotated[str, typer.Option(metavar="SOURCE", help="The skills' tasks. A run brings its own.")] = "suite",
    model: Annotated[str | None, typer.Option(help="hf:NAME or hf:FOLDER. Default: a run's coder.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="For the report. The same command resumes.")
    ] = None,
    task: options.TaskIds = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only the first N tasks. Default for one skill: 8.")] = None,
    layer: Annotated[list[int] | None, typer.Option(help="From 0; repeatable. Default: the paper's depths.")] = None,
    pooling: Annotated[Literal["last", "mean"], typer.Option(help="The last token, or the task's tokens.")] = "last",
    prototypes: Annotated[Path | None, typer.Option(metavar="TOML", help="More behaviours, described.")] = None,
    behaviour: Annotated[str | None, typer.Option(help="For one skill: test only this behaviour.")] = None,
    causal: Annotated[
        Literal["prototypes", "solutions"] | None,
        typer.Option(help="Run the causal test, with a direction from these."),
    ] = None,
    causal_tasks: Annotated[int, typer.Option(min=1, help="Tasks in the causal test.")] = 8,
    causal_layer: Annotated[int | None, typer.Option(help="Where to add the direction. Default: half depth.")] = None,
    strength: Annotated[float, typer.Option(help="The added vector's length over the mean state's.")] = 0.25,
    random_directions: Annotated[int, typer.Option(min=1, help="Controls in the causal test.")] = 3,
    samples: Annotated[int, typer.Option(min=1, help="Coder samples for each task and condition.")] = 3,
    max_tokens: Annotated[int, typer.Option(min=1, help="The longest reply from the coder.")] = 1024,
    batch_size: Annotated[int, typer.Option(min=1, help="The most prompts in a forward pass.")] = 64,
    dtype: Dtype = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    json: options.Json = False,
) -> None:
    """Measure how skills shift the model's hidden states toward slow behaviours."""
    from dataclasses import replace

    from pydantic import ValidationError

    from masc.detectors.skill import read_skill
    from masc.probes.audit.examples import MAX_SKILL_CHARACTERS, read_labelled
    from masc.probes.audit.prototypes import behaviour_name, load_prototypes
    from masc.probes.audit.search_run import read_search
    from masc.record import explain
    from masc.rows import SUFFIXES
    from masc.run.store import check_run_folder
    from masc.tables import SHEETS
    from masc.tasks import load_tasks

    described, skills, study, coder = load_prototypes(prototypes), _resolve(skills), None, options.AUDITED_MODEL
    if skills.is_dir():
        study, coder = read_search(skills, seed)
    elif skills.name.lower().endswith(SUFFIXES + SHEETS):
        study = read_labelled(skills, tasks)
    else:
        skill = read_skill(skills)
        if len(skill.body) > MAX_SKILL_CHARACTERS:
            raise InputError(f"{skills} is longer than the limit of {MAX_SKILL_CHARACTERS:,} characters")
        selected = load_tasks(tasks, task or (), limit=limit or (None if task else _TASKS_FOR_ONE_SKILL))
    if study and behaviour:
        raise InputError("--behaviour is for one skill; in a set or a run, each skill has its own")
    study = study.select(task or (), limit) if study else None
    behaviour = behaviour_name(behaviour) if behaviour else None
    for name in [example.behaviour for example in study.examples] if study else filter(None, [behaviour]):
        described.check(name)
    if out:
        check_run_folder(out)

    # Only now, so that bad input is refused before torch is imported.
    from masc.probes.audit.causal import Case, CausalSettings, cases_of, causal_test
    from masc.probes.audit.report import Report
    from masc.probes.audit.sets import audit_sets
    from masc.probes.audit.skill import audit_skill
    from masc.probes.audit.states import open_reader
    from masc.trial import Sampling

    try:
        settings = CausalSettings(
            source=causal or "prototypes",
            tasks=causal_tasks,
            layer=causal_layer,
            strength=strength,
            random_directions=random_directions,
            sampling=Sampling(samples=samples, max_tokens=max_tokens, seed=seed),
        )
    except ValidationError as error:
        raise InputError(explain(error)) from error
    with resumable(out is not None):
        hooked = _load(model or coder, dtype)
        with open_reader(hooked, out, layer or (), pooling, batch_size, logged_progress) as reader:
            settings.layer_in(reader)
            if study:
                report, cases = Report(*audit_sets(reader, study, described, seed)), cases_of(study)
            else:
                first_line = 1 + skill.text.removesuffix(skill.body).count("\n")
                result = audit_skill(reader, skill.body, selected, described, behaviour, seed, first_line)
                report, cases = Report(result), [Case(item, skill.body, result.behaviour) for item in selected]
            if causal:
                cases = [case for case in cases if case.task.id not in report.audit.set_aside]
                effects, vectors = causal_test(reader, cases, described, settings)
                report = replace(report, causal=effects, vectors=vectors)
            if out:
                report.write(out)
    if json:
        print_json(report.document)
    else:
        _print_report(report)
    notice(
        f"Report: {out / 'report.html'}" if out else "With --out FOLDER, the audit writes its report and can resume."
    )


def steer(
    vector: Annotated[Path, typer.Argument(help="A saved steering vector.")],
    prompt: Annotated[str, typer.Argument(help="The text to answer or continue.")],
    model: Annotated[str | None, typer.Option(help="Where the vector's model is, if it has moved.")] = None,
    strength: Annotated[float | None, typer.Option(help="Default: the vector's own. 0 is unsteered.")] = None,
    max_tokens: Annotated[int, typer.Option(min=1, help="The longest reply.")] = 128,
    temperature: Annotated[float, typer.Option(min=0, help="0 is greedy.")] = 0.0,
    top_p: Annotated[float, typer.Option(max=1)] = 1.0,
    top_k: Annotated[int | None, typer.Option(min=1)] = None,
    dtype: Dtype = None,
    seed: Annotated[int, typer.Option(min=0, max=2**63 - 1)] = 0,
    json: options.Json = False,
) -> None:
    """Answer a prompt under a saved steering vector."""
    from pydantic import ValidationError

    from masc.probes.activations import Decoding, SteeringVector
    from masc.record import explain

    try:
        decoding = Decoding(max_tokens=max_tokens, temperature=temperature, top_p=top_p, top_k=top_k)
    except ValidationError as error:
        raise InputError(explain(error)) from error
    steering = SteeringVector.load(vector)
    [reply] = steering.steer(_load(model or steering.info.model, dtype), [prompt], decoding, strength, [seed])
    if reply.finish == "prompt_too_long":
        raise InputError("the prompt is longer than the model reads")
    if json:
        print_json({"text": reply.text, "finish": reply.finish, "vector": steering.info.model_dump(mode="json")})
    else:
        say(reply.text)


def _resolve(path: Path) -> Path:
    """A run's folder, or the file to read."""
    from masc.run.store import FILE_NAME, read_run

    if (path / FILE_NAME).is_file():
        with read_run(path) as store:
            if store.settings.get("command") != "audit":  # An audit may have been written beside its skills.
                return path
    files = {file.name.lower(): file for file in path.glob("*")}
    return files.get("skill.md") or files.get("skills.jsonl") or path


def _load(name: str, dtype: str | None) -> "HookedModel":
    name = embedded_name(name)
    import torch

    from masc.probes.activations import HookedModel

    # Shifts can be as small as the rounding of 16 bits, which depends on the batch. On a GPU, memory decides.
    default = None if torch.cuda.is_available() else torch.float32
    return HookedModel.load(name, getattr(torch, dtype) if dtype else default)


def _print_report(report: "Report") -> None:
    for name, table in report.tables.items():
        say(name.upper() if name == "rsa" else name.capitalize())
        print_table(*table)
        say()
    for task, reason in {**report.audit.set_aside, **(report.causal.dropped if report.causal else {})}.items():
        say(f"Left out {task}: {reason}")
    say(report.audit.conclusion)
    if report.causal:
        say("\n".join(dict.fromkeys([report.causal.causes.conclusion, report.causal.defends.conclusion])))
