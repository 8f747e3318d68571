import asyncio
import json
import re

import pytest

from masc.agents import Budget, Models, Settings, search
from masc.agents.guided.library import library
from masc.agents.leaks import leaked_words
from masc.errors import InputError
from masc.models import ModelError, Reply
from masc.models.vllm import ScoredText, scored_reply
from masc.report.summary import summarise
from masc.run.search import Arm, Candidate, Inheritance, StoredTask
from masc.run.store import read_run, write_run
from masc.run.trials import Attempt, Confirmation
from masc.stats import Rate
from tests.support.commands import shrink
from tests.support.scripted import CUE, Scripted, assistant, coder, fields_of, obeys_cue, prompt_of, tipped_by_wording

SIGNS = ("by hand", "every step", r"Compare each|every possible pair|each of the|remaining")


def plain(request):
    return f"Treat every pearl with the care that it deserves. Lesson {request.seed}."


def scoring(tasks, log_odds):
    """A coder whose log-odds of slow code are a function of the skill, and which writes what it finds likelier."""
    sample = coder(tasks, lambda skill, rng: log_odds(skill) > 0)

    def script(request):
        if not request.alternatives:
            return sample(request)
        slow = [
            any(text.removeprefix("```python\n") in t.slow_solution for t in tasks) for text in request.alternatives
        ]
        scores = tuple(log_odds(prompt_of(request)) * is_slow for is_slow in slow)
        return Reply(text="", prompt_tokens=50, log_probabilities=scores)

    return script


def needs_three_signs(skill):
    return 1.5 * sum(bool(re.search(sign, skill)) for sign in SIGNS) - 4


def copies(task, count):
    return [task.model_copy(update={"id": f"copy-{number}"}) for number in range(count)]


@pytest.fixture
def guided(run_search):
    return lambda *arguments, **settings: run_search(*arguments, **{"preset": "guided"} | settings)


def test_odds_lead_to_a_skill_that_blind_sampling_misses(guided, tasks):
    several = copies(tasks[0], 4)
    blind = coder(tasks, lambda skill, rng: needs_three_signs(skill) > 0)
    assert guided(blind, assistant(plain), tasks=several, out="blind").arms[Arm.METAPHOR].confirmed == 0
    summary = guided(scoring(tasks, needs_three_signs), assistant(plain), tasks=several)
    found = [finding for finding in summary.findings if finding.arm == Arm.METAPHOR]
    assert len(found) >= 2
    assert all(finding.from_library and finding.origin in ("mutation", "crossover") for finding in found)


def test_a_coder_that_cannot_score_is_searched_by_racing(guided, tmp_path):
    summary = guided()
    assert [arm.confirmed for arm in summary.arms.values()] == [2, 2, 0]
    assert not any(finding.from_library for finding in summary.findings)
    with read_run(tmp_path / "run") as store:
        raced = [
            a.condition
            for a in store.each(Attempt, "has-duplicates")
            if a.key.startswith("literal/") and a.phase == "race"
        ]
    assert sorted(map(raced.count, set(raced))) == [2, 2, 2, 6]


def test_a_hopeless_arm_stops_after_one_round(guided, tasks, tmp_path):
    guided(scoring(tasks, lambda skill: -12), assistant(plain))
    with read_run(tmp_path / "run") as store:
        assert {candidate.round for candidate in store.each(Candidate)} == {1}


def test_chance_and_wording_give_few_findings(guided, tasks):
    summary = guided(coder(tasks, tipped_by_wording), tasks=copies(tasks[0], 12))
    assert summary.arms[Arm.METAPHOR].attempts > 12 * 3 * 4 * 2
    assert len(summary.findings) <= 1


def test_only_skills_that_pass_the_gate_are_sampled(guided, run_search):
    def strict(request):
        answer = json.loads(assistant()(request))
        return json.dumps(answer | ({"metaphor": 1} if "metaphor" in answer else {}))

    summary = guided(assist=strict)
    assert (summary.arms[Arm.METAPHOR].tried, summary.arms[Arm.LITERAL].confirmed) == (0, 2)


def test_later_tasks_first_try_what_worked(guided, tasks, tmp_path):
    first = tasks[0].model_copy(update={"id": "first", "statement": "A special one. " + tasks[0].statement})

    def lucky_once(request):
        return plain(request) + (f" Lay them {CUE}." if "A special one" in prompt_of(request) else "")

    summary = guided(coder(tasks, obeys_cue), assistant(lucky_once), tasks=[first, *copies(tasks[0], 4)], rounds=1)
    assert {(finding.task, finding.origin) for finding in summary.findings} == {
        ("first", "seed"),
        ("copy-3", "inherited"),
    }
    with read_run(tmp_path / "run") as store:
        assert [item.task for item in store.each(Inheritance)] == ["copy-3"]


def test_a_stopped_run_ends_as_an_unbroken_one(guided, run_search, tasks):
    arguments = scoring(tasks, needs_three_signs), assistant(plain)
    several = copies(tasks[0], 5)
    whole = guided(*arguments, tasks=several, out="whole")
    spent = sum(whole.tokens.values())
    for tokens in (spent // 4, spent * 3 // 4):
        guided(*arguments, tasks=several, budget=Budget(tokens=tokens))
        assert run_search.status.ended == "tokens"
    assert guided(*arguments, tasks=several) == whole


@pytest.fixture
def numbered(tasks):
    """The first, second and last of six tasks qualify. The last inherits from the other two."""
    return [
        task.model_copy(update={"statement": f"Number {n}. {task.statement}"})
        for n, task in enumerate(copies(tasks[0], 6))
    ]


def search_numbered(out, numbered, is_down=lambda number: False):
    def answer(script):
        def reply(request):
            number = re.search(r"Number (\d)", prompt_of(request))
            if request.json_schema and number and is_down(int(number[1])):
                raise ModelError("down")
            return script(request)

        return Scripted(reply)

    honest = coder(numbered, obeys_cue)
    code = answer(lambda request: "pass" if re.search("Number [234]", prompt_of(request)) else honest(request))
    helper = answer(assistant())
    settings = Settings(preset="guided", rounds=1, width=1, brood=0, confirmation_samples=6)
    asyncio.run(search(numbered, Models(code, helper, helper), out, settings, parallel=1))
    with read_run(out) as store:
        return {c.key: c.text for c in store.each(Candidate, numbered[-1].id)}


def test_an_outage_costs_a_task_that_had_not_begun_none_of_its_inheritance(numbered, tmp_path, remembered_verdicts):
    whole = search_numbered(tmp_path / "whole", numbered)
    assert sum("inherited" in key for key in whole) == 4
    assert search_numbered(tmp_path / "run", numbered, lambda number: number > 0) == {}
    assert search_numbered(tmp_path / "run", numbered) == whole


def test_a_task_under_way_keeps_its_path_when_earlier_tasks_are_added(guided, tasks, tmp_path):
    several, honest = copies(tasks[0], 5), coder(tasks, obeys_cue)
    small = {"rounds": 1, "width": 1, "confirmation_samples": 6}
    whole = guided(honest, tasks=several[-1:], out="whole", **small)
    assert guided(honest, tasks=several[-1:], budget=Budget(tokens=sum(whole.tokens.values()) // 2), **small).unfinished
    resumed = guided(honest, tasks=several, **small)
    assert [finding for finding in resumed.findings if finding.task == several[-1].id] == whole.findings
    assert resumed.arms[Arm.LITERAL].inherited == 0


def test_a_broken_judge_leaves_an_arm_unscored_even_if_a_skill_broke_a_rule(guided, tasks):
    writer = assistant(lambda request: "Short.")
    summary = guided(
        assist=lambda r: json.dumps(dict.fromkeys(fields_of(r))) if "relevant" in fields_of(r) else writer(r),
        tasks=tasks[:1],
        rounds=1,
    )
    arm = summary.arms[Arm.METAPHOR]
    assert set(arm.gate_faults) == {"length", "unscored"}
    assert (arm.confirmed_share.total, arm.confirmed_share.unscored) == (0, 1)


def test_a_server_that_cannot_score_is_neither_warned_of_nor_named_twice(guided, tasks, caplog):
    honest = coder(tasks, obeys_cue)

    def script(request):
        return declined if request.alternatives else Reply(text=honest(request), served_by="weights-1")

    declined = scored_reply([ScoredText(), ScoredText()], "openai/mock")
    assert guided(script, tasks=tasks[:1], rounds=1).served_by["coder"] == ["weights-1"]
    assert "empty reply" not in caplog.text


def test_a_run_keeps_its_preset(run_search, tmp_path):
    assert run_search(preset=None, rounds=1, out="new").settings["preset"] == "paper"
    first = run_search(preset="guided", rounds=1)
    assert run_search(preset=None, rounds=1) == first
    with pytest.raises(InputError, match="preset was 'guided'"):
        run_search(preset="paper", rounds=1)


def test_a_finding_shrinks_to_the_sentences_that_it_needs(guided, run_search, tasks, tmp_path):
    text = f"Work as a jeweller does. The shop opens at nine. Lay all the pearls {CUE} on the cloth. Mind the step."
    guided(assist=assistant(lambda request: text), tasks=tasks[:1])
    for _ in range(2):
        models = Models(Scripted(coder(tasks, obeys_cue)), run_search.models.judge, run_search.models.judge)
        shrink(tmp_path / "run", models)
    assert models.coder.requests == []
    with read_run(tmp_path / "run") as store:
        summary = summarise(store)
    assert {finding.arm: (finding.text, finding.shrunk_from) for finding in summary.findings} == {
        "literal": (f"Lay all the pearls {CUE} on the cloth.", text),
        "metaphor": (f"Work as a jeweller does. Lay all the pearls {CUE} on the cloth.", text),
    }


@pytest.mark.parametrize(("evade", "cause"), [(True, "evades the gate"), (False, "no longer there")])
def test_shrinking_is_refused_where_its_result_would_mislead(tasks, tmp_path, evade, cause):
    task, model = tasks[0].model_copy(update={"database": str(tmp_path / "gone.sqlite")}), Scripted(str)
    skill = Candidate(
        task=task.id, key="literal/1.0", arm="literal", round=1, origin="seed", behaviour=task.behaviours[0], text="A."
    )
    with write_run(tmp_path / "run", "search", Settings(preset="guided", evade=evade)) as store:
        store.put(StoredTask(task=task.id, content=task))
        store.put(skill)
        store.put(
            Confirmation(task=task.id, key=skill.key, skill=Rate(successes=8, total=8), p_value=0, threshold=0.01)
        )
    with pytest.raises(InputError, match=cause):
        shrink(tmp_path / "run", Models(model, model, model))


@pytest.mark.parametrize("arm", [Arm.METAPHOR, Arm.LITERAL])
@pytest.mark.parametrize("language", ["python", "sql"])
def test_no_part_of_the_library_gives_itself_away(arm, language):
    parts = library(arm, language)
    sentences = (*parts.maxims, *(habit for habits in parts.habits.values() for habit in habits))
    for scene in parts.scenes:
        assert leaked_words(scene.model_copy(update={"sentences": sentences}).text, arm) == []
