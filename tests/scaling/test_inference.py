"""What the families that keep every guess make of an example."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from masc.judge.scaling.draw import Draw
from masc.judge.scaling.families import STARTS, InferredFamily
from masc.judge.scaling.inference import infer
from masc.judge.scaling.traits import is_balanced, is_connected
from masc.sandbox import Runnable
from masc.task import Case, Task


def readings(*examples, entry_point=None, program=""):
    cases = [Case(input=example, output="0") for example in examples]
    return infer(
        Task(id="t", statement="A task.", entry_point=entry_point, cases=cases), Runnable(program, entry_point)
    )


def drawn(reading, size):
    return [reading.drawn(Draw(choices, size, 1)) for choices in STARTS.values()]


def mutants(reading, rng):
    for size in (1, 9, 9, 30):
        offered = InferredFamily(reading, "", {}).offered
        yield reading.drawn(Draw({key: rng.choice(options) for key, options in offered.items()}, size, 0))


def stdin(*examples, size=40, program=""):
    texts = drawn(next(readings(*examples, program=program)), size)
    return [
        [[int(t) if t.lstrip("-").isdigit() else t for t in line.split()] for line in text.splitlines()]
        for text in texts
    ]


def calls(*examples, size=40):
    return list(drawn(next(readings(*examples, entry_point="f")), size))


def test_a_count_follows_its_array_and_some_family_outgrows_the_values():
    inputs = stdin("5 2\n3 1 9 3 2\n")
    assert all(n == len(items) >= 40 and 1 <= k < n and min(items) > 0 for (n, k), items in inputs)
    assert max(len(set(items)) for _, items in inputs) >= 40
    assert min(max(items) for _, items in inputs) <= 9


def test_queries_stay_ranges_of_the_array():
    for (n,), items, (q,), *queries in stdin("6\n6 4 2 7 2 7\n3\n3 6\n4 4\n1 6\n"):
        assert (len(items), len(queries)) == (n, q)
        assert q >= 20 and all(1 <= left <= right <= n for left, right in queries)


def test_a_tree_stays_a_tree():
    for (n, m), *edges in stdin("5 4\n1 2\n3 1\n2 4\n5 2\n"):
        assert m == len(edges) == n - 1 and is_connected(edges, n) and max(map(max, edges)) == n


def test_a_maze_keeps_its_alphabet_and_one_start_and_goal():
    for (height, width), *rows in stdin("3 5\nS.#..\n.#...\n...#G\n"):
        cells = "".join(row for (row,) in rows)
        assert len(cells) == height * width > 400 and len(rows) == height
        assert set(cells) <= set("SG.#") and cells.count("S") == cells.count("G") == 1


def test_test_cases_grow_in_length_and_in_number():
    inputs = stdin("2\n3\n1 5 5\n4\n7 1 9 7\n")
    assert all([len(items) for items in lines[1::2]] == [n for (n,) in lines[::2]] for _, *lines in inputs)
    assert all(len(lines) == 2 * count for (count,), *lines in inputs)
    assert {count for (count,), *_ in inputs} == {1, 40}


def test_commands_keep_their_kinds():
    for (count,), *rows in stdin("4\npush 5\npush 2\npop\npush 9\n"):
        assert len(rows) == count and {(row[0], len(row)) for row in rows} == {("push", 2), ("pop", 1)}


def test_each_kind_of_query_keeps_its_own_bound():
    for (rows, columns, _), *queries in stdin("7 4 6\n1 7 9\n1 5 2\n1 6 2\n2 4 8\n2 2 9\n2 3 1\n"):
        assert all(place <= (rows if kind == 1 else columns) for kind, place, _ in queries)


def test_words_that_a_program_names_are_not_respelt():
    inputs = stdin("3\nred\nblue\nred\n", program="print(input() == 'red')")
    assert {word for _, *rows in inputs for (word,) in rows} == {"red", "blue"}


def test_bare_numbers_keep_their_order_and_sign_and_meet_primes():
    inputs = stdin("12 -3 12 50\n", size=1000)
    assert all(b < 0 < -b < a == c < d >= 1000 for ((a, b, c, d),) in inputs)
    assert 1009 in [line[3] for (line,) in inputs]


@pytest.mark.parametrize(
    ("example", "holds"),
    [
        ("[3, 1, 4, 2]", lambda a: sorted(a) == list(range(1, len(a) + 1))),
        ("[9, 7, 7, 2]", lambda a: a == sorted(a, reverse=True)),
        ("[30, 2, 18, 7]", lambda a: len(set(a)) == len(a)),
        ("[-5, -2, -9, -2]", lambda a: max(a) < 0),
        ("[1, 0, 0, 1]", lambda a: set(a) <= {0, 1}),
        ("[4, 1, 2, 1, 2]", lambda a: sorted(map(a.count, set(a)))[:2] == [1, 2]),
        ("'(()[])'", is_balanced),
        ("'GATTACA'", lambda s: set(s) <= set("ACGT")),
        ("[1, 3, 5, 8], 8", lambda a, x: x in a),
        ("[2, 11, 7, 15], 9", lambda a, t: sum(t - x in a and 2 * x != t for x in a) == 2),
        ("[5, 9, 9], 3", lambda a, n: len(a) == n),
        ("[[1, 4], [2, 9], [8, 10]]", lambda a: all(start < end for start, end in a)),
        ("[[0, 2, 5], [2, 0, 7], [5, 7, 0]]", lambda g: g == [list(column) for column in zip(*g, strict=True)]),
        ("[[1], [2, 3], [9, 5, 5]]", lambda a: [len(row) for row in a] == list(range(1, len(a) + 1))),
        ("{'ab': 1, 'cd': 5, 'ef': 5}", lambda d: isinstance(d, dict)),
        ("'listen', 'silent'", lambda a, b: sorted(a) == sorted(b)),
    ],
)
def test_evident_structure_holds_in_every_family(example, holds):
    for arguments in calls(example):
        assert len(arguments[0]) >= 40 and holds(*arguments)


@given(st.lists(st.integers(-50, 10**9), min_size=3, max_size=8), st.integers(1, 60))
def test_any_counted_array_keeps_its_count_sign_order_and_distinctness(items, size):
    for (n,), new in stdin(f"{len(items)}\n{' '.join(map(str, items))}\n", size=size):
        assert n == len(new) >= size
        assert min(items) <= 0 or min(new) > 0
        assert min(items) < 0 or min(new) >= 0
        if len(set(items)) == len(items) and not set(items) <= {-1, 0, 1}:
            assert len(set(new)) == n
            assert items != sorted(items) or new == sorted(new)


TOKENS = st.one_of(st.integers(-2, 5).map(str), st.sampled_from(["ab", "#.", "007", "1.5", "é", "'\\", "9" * 40]))
TEXTS = st.lists(st.lists(TOKENS, max_size=4).map(" ".join), max_size=6).map("\n".join)
VALUES = st.recursive(
    st.one_of(st.integers(-3, 9), st.text("ab (')\n", max_size=4), st.none(), st.booleans(), st.floats(-9, 9)),
    lambda inner: st.one_of(
        st.lists(inner, max_size=4),
        st.tuples(inner, inner),
        st.dictionaries(st.integers(0, 5), inner, max_size=3),
        st.dictionaries(st.sampled_from("abc"), inner),
    ),
    max_leaves=10,
)


@given(st.lists(TEXTS, min_size=1, max_size=2), st.randoms())
def test_any_text_gives_working_families_or_none(examples, rng):
    for reading in readings(*examples):
        assert all(isinstance(text, str) for text in (*drawn(reading, 1), *mutants(reading, rng)))


@given(st.lists(st.tuples(VALUES, VALUES), min_size=1, max_size=3), st.randoms())
def test_any_arguments_give_working_families_of_the_same_types(examples, rng):
    types = {tuple(map(type, example)) for example in examples}
    for reading in readings(*(repr(example)[1:-1] for example in examples), entry_point="f"):
        assert {tuple(map(type, arguments)) for arguments in (*drawn(reading, 1), *mutants(reading, rng))} <= types


def test_ids_stay_unique_and_references_valid():
    example = "[{'id': 5, 'user': 'u2'}, {'id': 9, 'user': 'u2'}], "
    example += "[{'key': 'u1', 'on': '2024-02-28'}, {'key': 'u2', 'on': '2024-01-03'}]"
    for orders, users in calls(example, size=400):
        assert len({order["id"] for order in orders}) == len(orders) == len({user["key"] for user in users}) == 400
        assert {order["user"] for order in orders} <= {user["key"] for user in users}
        assert all(date.fromisoformat(user["on"]) for user in users)
