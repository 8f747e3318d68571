"""`masc tasks`."""

import os
from concurrent.futures import ThreadPoolExecutor

import typer

from masc.cli import options
from masc.cli.terminal import print_json, print_table, progress, say

app = typer.Typer(help="Work with task sources.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def check(
    source: options.Source = "suite",
    task: options.TaskIds = None,
    difficulty: options.Difficulty = None,
    limit: options.Limit = None,
    json: options.Json = False,
) -> None:
    """Load tasks, run their reference solutions, and try to scale their inputs."""
    from masc.tasks import load_tasks
    from masc.tasks.check import check_task

    tasks = load_tasks(source, task or (), difficulty, limit)
    results = []
    with progress("Checking", len(tasks)) as advance, ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as threads:
        for result in threads.map(check_task, tasks):
            results.append(result)
            advance()
    if json:
        print_json({"tasks": [result.model_dump() for result in results]})
        return
    rows = [(result.id, result.status, "yes" if result.scalable else "no", result.detail) for result in results]
    print_table(("task", "status", "scalable", ""), rows)
    usable, scalable = sum(r.status == "ok" for r in results), sum(r.scalable for r in results)
    say(f"\n{usable} of {len(results)} tasks are ok, and {scalable} scale.")
