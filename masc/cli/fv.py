"""`masc fv task` and `masc fv emotion`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from masc.cli import options
from masc.cli.probing import Precision, Preset, StudyFolder, StudyModel, embedded_name, logged_progress, point_to_study
from masc.cli.terminal import notice, print_json, print_table, resumable, say
from masc.record import Record

if TYPE_CHECKING:
    from masc.probes.activations import HookedModel

app = typer.Typer(help="Function vectors: a task carried by a few attention heads.", no_args_is_help=True)
R = TypeVar("R", bound=Record)

Heads = Annotated[
    int | None, typer.Option(min=1, max=1_000, help="k. Default: 20 for Qwen3-8B, 5 for Llama-3.1-8B, else 10.")
]
RankingPrompts = Annotated[int | None, typer.Option(min=1, max=10_000, help="Corrupted prompts to rank the heads on.")]
Dtype = Annotated[
    Precision | None,
    typer.Option(help="Default: the fastest here. A CPU ranks heads in float32 anyway."),
]
Seed = Annotated[int | None, typer.Option(min=0, help="Default: 42.")]


@app.command()
def task(
    file: Annotated[Path, typer.Argument(help="A JSON list of input and output pairs, or a table with those columns.")],
    model: StudyModel = None,
    preset: Preset = "small",
    out: StudyFolder = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Test pairs.")] = None,
    heads: Heads = None,
    ranking_prompts: RankingPrompts = None,
    controls: Annotated[int | None, typer.Option(min=1, max=100, help="Draws of random heads.")] = None,
    dtype: Dtype = None,
    seed: Seed = None,
    json: options.Json = False,
) -> None:
    """Build the function vector of a word-pair task, and test it zero-shot against random heads."""
    from masc.probes.function_vectors.pairs import read_task
    from masc.probes.function_vectors.settings import MODELS, TASK

    pairs = read_task(file)
    settings = _with(
        TASK[preset], limit=limit, heads=heads, corrupted_prompts=ranking_prompts, controls=controls, seed=seed
    )
    with resumable(out is not None):
        hooked = _load(model or MODELS[preset], dtype, out)
        # Only now, so that bad input is refused before torch is imported.
        from masc.probes.function_vectors.report import write_task
        from masc.probes.function_vectors.tables import task_tables
        from masc.probes.function_vectors.task import run_task

        result, vector = run_task(hooked, pairs, settings, out, logged_progress)
        if out:
            write_task(out, result, vector)
    if json:
        print_json(result.model_dump(mode="json"))
    else:
        tables = task_tables(result)
        for name in "heads", "accuracy", "gains":
            print_table(*tables[name])
            say()
        say(result.conclusion + (f" {result.unscored} pairs were too long to score." if result.unscored else ""))
    point_to_study(out)


@app.command()
def emotion(
    data: Annotated[Path, typer.Argument(help="BRIGHTER's track_a folder, or one above it.")],
    model: StudyModel = None,
    preset: Preset = "small",
    out: StudyFolder = None,
    languages: Annotated[str, typer.Option(metavar="en,es,...", help="Default: two, or the paper's five.")] = "",
    limit: Annotated[int | None, typer.Option(min=1, help="Test texts in each language.")] = None,
    few_shot_limit: Annotated[int | None, typer.Option(min=1, help="The same for few-shot. Default: --limit.")] = None,
    ranking_task: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The paper's is concept_v_object_5.json. Default: a bundled likeness."),
    ] = None,
    heads: Heads = None,
    ranking_prompts: RankingPrompts = None,
    vector_prompts: Annotated[int | None, typer.Option(min=1, max=10_000, help="Prompts behind each vector.")] = None,
    seeds: Annotated[int | None, typer.Option(min=1, max=100, help="Vectors in each language. Default: 5.")] = None,
    demonstrations: Annotated[
        list[int] | None, typer.Option(min=1, help="In a prompt; repeat for the ablation. Default: 5, then 6 to 9.")
    ] = None,
    released_prompts: Annotated[
        bool, typer.Option("--released-prompts", help="Few-shot prompts as in the authors' code, not their paper.")
    ] = False,
    dtype: Dtype = None,
    seed: Seed = None,
    json: options.Json = False,
) -> None:
    """Build a vector for emotion detection in each language, and test it on every language."""
    from masc.probes.function_vectors.brighter import read_languages
    from masc.probes.function_vectors.pairs import odd_word_task, read_task
    from masc.probes.function_vectors.settings import EMOTION, LANGUAGES, MODELS

    codes = languages.replace(",", " ").split()
    found = read_languages(data, codes, LANGUAGES[preset])
    if not codes and (missing := [code for code in LANGUAGES[preset] if code not in {item.code for item in found}]):
        notice(f"Left out, as {data} lacks them: {', '.join(missing)}")
    pairs = read_task(ranking_task) if ranking_task else odd_word_task()
    if not ranking_task:
        notice(f"Heads are ranked on {pairs.name}; for the paper's, pass --ranking-task concept_v_object_5.json")
    settings = _with(
        EMOTION[preset],
        limit=limit,
        few_shot_limit=few_shot_limit or limit,
        heads=heads,
        corrupted_prompts=ranking_prompts,
        vector_prompts=vector_prompts,
        seeds=seeds,
        demonstrations=tuple(demonstrations) if demonstrations else None,
        released_prompts=released_prompts,
        seed=seed,
    )
    with resumable(out is not None):
        hooked = _load(model or MODELS[preset], dtype, out)
        from masc.probes.function_vectors.analysis import NAMES
        from masc.probes.function_vectors.emotion import run_emotion
        from masc.probes.function_vectors.report import write_emotion
        from masc.probes.function_vectors.tables import emotion_tables

        result, vectors = run_emotion(hooked, found, pairs, settings, out, logged_progress)
        if out:
            write_emotion(out, result, vectors)
    if json:
        print_json(result.model_dump(mode="json"))
    else:
        tables = emotion_tables(result)
        titles = {f"{prompting}_summary": f"{name}, macro-F1" for prompting, name in NAMES.items()}
        for name, title in (titles | {"cosines": "Alignment", "errors": "Few-shot errors", "sizes": "Data"}).items():
            say(title)
            print_table(*tables[name])
            say()
        say("\n".join(result.conclusions))
    point_to_study(out)


def _with(preset: R, **given: object) -> R:
    return preset.model_copy(update={name: value for name, value in given.items() if value is not None})


def _load(name: str, dtype: str | None, out: Path | None) -> "HookedModel":
    from masc.run.store import check_run_folder

    if out:
        check_run_folder(out)
    name = embedded_name(name)
    import torch

    from masc.probes.activations import HookedModel

    return HookedModel.load(name, getattr(torch, dtype) if dtype else None)
