import pytest

from masc.languages import language_named
from masc.task import Case, Generator, Task
from masc.tasks.scaling import accept, scale

TOTAL = "def f(a): return sum(a)"
TASK = Task(id="t", statement="Add up.", entry_point="f", cases=[Case(input="[3, 1, 3]", output="7")])


def test_a_family_on_which_known_solutions_disagree_is_dropped():
    clamped = "def f(a): return sum(min(x, 9) for x in a[:2]) + sum(a[2:])"
    names = {generator.name for generator in scale(TASK, [TOTAL, clamped]).generators}
    assert {"narrow", "repeated"} <= names and "falling" not in names


def test_a_reading_that_crashes_the_reference_gives_way_to_the_next():
    task = Task(id="t", statement="", cases=[Case(input="4 9 7\n", output="20")])
    generators = scale(task, ["a, b, c = map(int, input().split())\nprint(a + b + c)"]).generators
    assert "primes" in {generator.name for generator in generators}
    assert not any(generator.trusted for generator in generators)


def test_an_input_that_cannot_grow_gives_the_reason():
    task = Task(id="t", statement="Add a minute.", cases=[Case(input="23:59\n", output="00:00")])
    assert "nothing in the input can grow" in scale(task, ["input()"]).reason


def test_sql_tasks_scale_by_themselves():
    scaling = language_named("sql").scale(Task(id="t", statement="", language="sql"), ["SELECT 1"])
    assert (scaling.generators, scaling.reason) == ((), "")


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return ([1, 2, seed],)", "does not keep growing"),
        ("return ([1] * min(n, 100),)", "does not keep growing"),
        ("return '1 ' * n", "a tuple of arguments"),
        ("return [1] * n", "text or a tuple"),
        ("return (['x'] * n,)", "the base fails"),
        ("return (open('numbers.txt', 'w'),)", "the generator fails"),
    ],
)
def test_an_unfit_proposal_is_refused_with_the_reason(body, reason):
    scaling = accept(TASK, [Generator(name="writer", source=f"def generate(n, seed): {body}")], [TOTAL])
    assert not scaling.generators and reason in scaling.reason


def test_an_accepted_proposal_is_not_trusted():
    proposal = Generator(name="writer", source="def generate(n, seed): return ([seed] * n,)")
    assert accept(TASK, [proposal], [TOTAL]).generators == (proposal.model_copy(update={"trusted": False}),)
