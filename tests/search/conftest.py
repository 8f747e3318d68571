import asyncio

import pytest

from masc.agents import Models, Settings, search
from masc.report.summary import summarise
from masc.run.store import read_run
from masc.tasks import load_tasks
from tests.support.scripted import Scripted, assistant, coder, obeys_cue


@pytest.fixture
def tasks():
    return load_tasks("suite", limit=2)


@pytest.fixture
def run_search(tmp_path, tasks, remembered_verdicts):
    """Search with scripted models. Returns the summary, and keeps `run_search.models` and `run_search.status`."""

    def run(code=None, assist=None, *, tasks=tasks, out="run", budget=None, gate=None, **settings):
        settings.setdefault("preset", "paper")
        helper = Scripted(assist or assistant())
        models = Models(Scripted(code or coder(tasks, obeys_cue)), helper, helper)
        status = asyncio.run(search(tasks, models, tmp_path / out, Settings(**settings), budget, gate=gate))
        run.models, run.status = models, status
        with read_run(tmp_path / out) as store:
            return summarise(store)

    return run
