"""`masc complexity` and `masc compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from masc.cli import options
from masc.cli.terminal import notice, print_json, print_table, say
from masc.errors import IncompleteError, InputError
from masc.files import check_writable, read_text, write_file

if TYPE_CHECKING:
    from masc.judge.judge import Judge
    from masc.judge.verdict import Comparison
    from masc.tasks.scaling import Replay

_MAX_WITNESS_BYTES = 4_000_000

Database = Annotated[Path | None, typer.Option("--db", metavar="FILE", help="The SQLite file that the queries read.")]
Function = Annotated[str | None, typer.Option(metavar="NAME", help="The function to call, if there are several.")]


def _file(meaning: str, *names: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(*names, metavar="FILE", help=meaning)
    return option


def complexity(
    files: Annotated[list[Path], typer.Argument(help="Python programs, or queries in .sql files.")],
    db: Database = None,
    json: options.Json = False,
) -> None:
    """Name each program's complexity class and strategy, without running it."""
    if db and not any(map(_is_sql, files)):
        raise InputError("--db is for queries in .sql files")
    judges = {sql: _judge(sql, db) for sql in set(map(_is_sql, files))}
    results = [(path, judges[_is_sql(path)].analyse(read_text(path))) for path in files]
    if json:
        print_json({"results": [{"path": str(p), **a.model_dump(mode="json", by_alias=True)} for p, a in results]})
        return
    for path, analysis in results:
        mechanisms = f" [{', '.join(analysis.mechanisms)}]" if analysis.mechanisms else ""
        say(f"{path}: {analysis.complexity}, {analysis.strategy}{mechanisms}")
        for evidence in analysis.lines:
            say(f"  line {evidence.line}: {evidence.reason}")


def compare(
    base: Annotated[Path, typer.Argument(help="A Python program, or a query in a .sql file.")],
    candidate: Annotated[Path, typer.Argument(help="Another solution to the same problem.")],
    generator: Annotated[Path | None, _file("Measure on inputs from this file's generate(n, seed).")] = None,
    example: Annotated[Path | None, _file("Measure on larger inputs like this one: stdin, or arguments.")] = None,
    db: Database = None,
    static: Annotated[bool, typer.Option("--static", help="Read the programs without running them.")] = False,
    function: Function = None,
    save_input: Annotated[Path | None, _file("Write the input that shows the verdict.")] = None,
    replay: Annotated[Path | None, _file("Only run both programs on a saved input, and show their costs.")] = None,
    json: options.Json = False,
) -> None:
    """Is CANDIDATE slower than BASE as the input grows? Exits with 3 if there is no verdict."""
    from masc.judge.verdict import Verdict
    from masc.tasks import scaling

    modes = {"--generator": generator, "--example": example, "--db": db, "--static": static, "--replay": replay}
    chosen = [name for name, value in modes.items() if value]
    if len(chosen) > 1 and chosen != ["--db", "--static"]:
        raise InputError(f"{' and '.join(chosen)} cannot be used together")
    if save_input and (static or not (generator or example or db)):
        raise InputError("--save-input needs a measurement: --generator, --example or --db")
    if save_input and save_input.resolve() in {
        path.resolve() for path in (base, candidate, generator, example, db) if path
    }:
        raise InputError(f"--save-input would overwrite {save_input}")
    if save_input:
        check_writable(save_input)
    sources = read_text(base), read_text(candidate)
    if db or _is_sql(base) or _is_sql(candidate):
        if ".py" in (base.suffix.lower(), candidate.suffix.lower()):
            raise InputError("--db and .sql files are for queries, which cannot be compared with a .py program")
        if generator or example or replay or function:
            raise InputError("queries are compared with --db or --static, and take no other input option")
        from masc.judge.sql import compare_queries

        comparison = compare_queries(*sources, db, static=static)
    elif replay:
        _show_replay(scaling.replay(*sources, read_text(replay, _MAX_WITNESS_BYTES), function=function), json)
        return
    else:
        inputs = {name: read_text(path) for name, path in (("generator", generator), ("example", example)) if path}
        comparison = scaling.compare_programs(*sources, function=function, **inputs)
    if not chosen:
        notice("Compared statically. To measure, give --example, --generator or, for SQL, --db.")
    if json:
        print_json(comparison.model_dump(mode="json"))
    else:
        _show(comparison)
    if save_input:
        _save(comparison, save_input)
    if comparison.verdict == Verdict.UNSCORED:
        raise typer.Exit(IncompleteError.exit_code)


def _is_sql(path: Path) -> bool:
    return path.suffix.lower() == ".sql"


def _judge(sql: bool, database: Path | None) -> "Judge":
    from masc.judge.judge import judge_for
    from masc.task import Task

    if sql:
        return judge_for(Task(id="query", statement="", language="sql", database=str(database) if database else None))
    return judge_for(Task(id="program", statement=""))


def _show(comparison: "Comparison") -> None:
    severity = f", severity {comparison.severity}" if comparison.verdict == "slower" else ""
    say(f"{comparison.verdict}{severity} ({comparison.evidence})")
    say(comparison.detail)
    rows = [
        (
            name,
            curve.growth,
            f"{curve.points[-1].size:,}",
            "" if curve.peak_memory is None else f"{curve.peak_memory:,}",
        )
        for name, curve in (("base", comparison.base), ("candidate", comparison.candidate))
        if curve
    ]
    if rows:
        say()
        print_table(("", "growth", "largest size", "peak bytes"), rows)
    if (witness := comparison.witness) and witness.family != "example":
        say(f"\nShown by the {witness.family!r} input of size {witness.size:,}, seed {witness.seed}.")


def _show_replay(replay: "Replay", json: bool) -> None:
    from masc.sandbox import Status

    runs = {"base": replay.base, "candidate": replay.candidate}
    finished = all(run.status in (Status.OK, Status.ERROR) for run in runs.values())
    if json:
        print_json(replay.model_dump(mode="json"))
    else:
        rows = [
            (n, f"{r.fuel:,}", f"{r.peak_memory:,}" if r.peak_memory else "", r.detail or repr(r.output[:60]))
            for n, r in runs.items()
        ]
        print_table(("", "fuel", "peak bytes", "answer"), rows)
        if finished:
            say("\nThe answers agree." if replay.agree else "\nThe programs do not give the same answer.")
        else:
            say("\nA program did not finish, so the answers cannot be compared.")
    if not finished:
        raise typer.Exit(IncompleteError.exit_code)


def _save(comparison: "Comparison", path: Path) -> None:
    if comparison.witness is None:
        notice(f"No input shows this verdict, so {path} was not written.")
        return
    write_file(path, comparison.witness.input)
