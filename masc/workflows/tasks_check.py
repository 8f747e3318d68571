"""`masc tasks check`."""

import os
from concurrent.futures import ThreadPoolExecutor

from masc.commands.finding import TasksCheckOptions
from masc.document import Document, Table
from masc.progress import progress
from masc.tasks.check import check_task
from masc.workflows import Outcome
from masc.workflows.choices import selected_tasks


def run(options: TasksCheckOptions) -> Outcome:
    tasks, results = selected_tasks(options.source, options.selection), []
    with progress("Checking", len(tasks)) as advance, ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as threads:
        for result in threads.map(check_task, tasks):
            results.append(result)
            advance()
    rows = [(result.id, result.status, "yes" if result.scalable else "no", result.detail) for result in results]
    usable, scalable = sum(r.status == "ok" for r in results), sum(r.scalable for r in results)
    total = f"{usable} of {len(results)} tasks are ok, and {scalable} scale."
    return Outcome({"tasks": results}, Document([Table(("task", "status", "scalable", ""), rows), total]))
