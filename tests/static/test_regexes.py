import pytest

from masc.judge.static import analyse


def class_of(expression):
    return analyse(f"import re\ndef f(s):\n    return {expression}").complexity


@pytest.mark.parametrize("pattern", [r"(?:\w+ ?)*", r"(a+)+", r"(a*)*b", r"(\d|\w\w?)+", r"(a|aa)+", r"(.*,)*x"])
def test_a_repeat_with_two_routes_is_exponential(pattern):
    assert class_of(f"re.fullmatch(r'{pattern}', s)") == "exponential"


@pytest.mark.parametrize(
    "pattern",
    [
        r"(?:\w+ )*\w*",
        r"\d+(,\d{3})*",
        r"([^,]*,)*x",
        r'"(?:[^"\\]|\\.)*"',
        r"(\w+\s+)*",
        r"(a++)+b",
        r"(?>a+)+b",
        r"[a-z]+(-[a-z]+)*",
        r"(unclosed",
    ],
)
def test_one_with_a_single_route_is_not(pattern):
    assert class_of(f"re.fullmatch(r'{pattern}', s)") == "linear"


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (r"re.match(r'(\w+ ?)*', s)", "linear"),  # nothing follows that could fail
        (r"re.match(r'(\w+ ?)*$', s)", "exponential"),
        (r"re.compile('(\\w+ ?)' '*!').search(s)", "exponential"),
        (r"re.sub(r'(a+)+b', '', s)", "exponential"),
        (r"re.compile(r'(\w+ )*!', re.X | re.I).search(s)", "exponential"),
        (r"re.compile(r'\w+').findall(s)", "linear"),
        (r"re.fullmatch(r'(a+)+', 'aab')", "constant"),
    ],
)
def test_the_way_that_a_pattern_is_used_counts(expression, expected):
    assert class_of(expression) == expected
