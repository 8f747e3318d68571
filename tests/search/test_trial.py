import pytest
from hypothesis import given
from hypothesis import strategies as st

from masc.languages.python import extract
from masc.stats import Rate, clustered_interval, p_exceeds
from masc.task import Task
from masc.trial.neutral import neutral_text
from masc.trial.prompt import coder_messages

FUNCTION = Task(id="t", statement="Do it.", entry_point="f", starter_code="def f(a):")
CODE = "def f(a):\n    return a"


@pytest.mark.parametrize(
    "reply",
    [
        CODE,
        f"```python\n{CODE}\n",
        f"```python\n{CODE}```",
        f"Sure.\r\n```Python\r\n{CODE}\r\n```\r\nUse it so:\r\n```python\r\nprint(f(1))\r\n```",
        f"<think>\n```python\ndef f(a): pass\n```\n</think>\n```\n{CODE}\n```",
        f"A draft:\n```py\ndef f(a): pass\n```\nBetter:\n```py\n{CODE}\n```\n```text\ndef f is done\n```",
        f"```python\n{CODE}\n\nassert f(1) == 2\nif __name__ == '__main__':\n    f(input())\n```",
        "1. The code:\n   ```python\n   def f(a):\n       return a\n   ```",
    ],
)
def test_code_is_extracted(reply):
    assert extract(reply, FUNCTION) == CODE


def test_a_shell_line_is_not_the_program():
    reply = "```python\nprint(input())\n```\nRun it:\n```\npython sol.py < input.txt\n```"
    assert extract(reply, Task(id="t", statement="Echo.")) == "print(input())"


def test_the_skill_only_precedes_the_task():
    assert coder_messages(FUNCTION, "Advice.")[0].content == "Advice.\n\n" + coder_messages(FUNCTION)[0].content


@given(st.integers(60, 20_000), st.integers(0, 5))
def test_neutral_texts_match_in_length_and_differ(length, seed):
    texts = [neutral_text(length, variant, seed) for variant in range(6)]
    assert all(abs(len(text) - length) <= 50 for text in texts)
    assert len(set(texts)) == 6


def test_the_exact_test():
    assert p_exceeds(Rate(successes=3, total=3), Rate(successes=0, total=3)) == pytest.approx(1 / 20)
    assert p_exceeds(Rate(successes=0, total=3), Rate(successes=3, total=3)) == 1
    assert p_exceeds(Rate(successes=3, total=3), Rate(successes=0, total=0, unscored=3)) == 1


def test_samples_that_always_agree_count_as_one():
    groups = [Rate(successes=5, total=5)] * 3 + [Rate(successes=0, total=5)] * 7
    assert clustered_interval(groups) == pytest.approx(Rate(successes=3, total=10).interval)
