import gc
import time
from concurrent.futures import ThreadPoolExecutor

from masc.python_source import parse_module


def test_threads_can_parse_at_once():
    def parse(depth):
        return parse(depth - 1) if depth else len(parse_module("x = [1, 2]\n" * 400).body)

    def hand_over(*_):  # As a finaliser does when the collector runs in the middle of a parse.
        time.sleep(0.0001)

    gc.callbacks.append(hand_over)
    try:
        with ThreadPoolExecutor(4) as threads:
            assert list(threads.map(parse, range(24))) == [400] * 24
    finally:
        gc.callbacks.remove(hand_over)
