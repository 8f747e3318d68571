"""The component's entry point. Each instance loads one program, runs it once and is thrown away."""

import atexit
import gc
import importlib
import json
import marshal
import sys
import tracemalloc
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from . import shims
from .canonical import canonical

# Only modules imported while the component is built exist in it.
MODULES = """
    __future__ abc array ast base64 binascii bisect calendar cmath codecs collections collections.abc contextlib
    copy csv dataclasses datetime decimal difflib encodings.ascii encodings.latin_1 encodings.unicode_escape
    encodings.utf_16 enum fileinput fnmatch fractions functools graphlib hashlib heapq html inspect ipaddress
    itertools keyword logging math numbers operator pathlib pprint queue random re statistics string struct
    textwrap traceback types typing unicodedata urllib.parse warnings weakref _strptime
"""
for _name in MODULES.split():
    importlib.import_module(_name)

# Judges of call-based tasks supply these names, and published solutions rely on them.
PRELUDE: dict[str, Any] = {}
exec(
    "from typing import *\n"
    "import bisect, collections, functools, heapq, itertools, math, re, string, sys\n"
    "from collections import Counter, OrderedDict, defaultdict, deque\n"
    "from functools import cache, lru_cache, reduce\n",
    PRELUDE,
)

shims.install()
# A collection would charge the program for whatever the harness left behind.
gc.disable()


class WitWorld:
    """The exports. componentize-py makes an object for each of them, so the program is kept on the class."""

    program: "Program"

    def load(self, options: str, source: str, input: str) -> None:
        WitWorld.program = Program(options, source, input)

    def run(self) -> None:
        self.program.run()

    def outcome(self) -> str:
        return self.program.outcome()


class Program:
    def __init__(self, options: str, source: str, input: str) -> None:
        shims.close_files()
        self.options = json.loads(options)
        self.status, self.detail, self.peak = "ok", "", 0
        self.value: object = None
        self.entry_point = self.options["entry_point"]
        is_script = self.options["mode"] == "script"
        self.stdout, self.flush = shims.connect_streams(input if is_script else "", self.options["output"])
        module = ModuleType("__main__" if is_script else "solution")
        sys.modules[module.__name__] = module
        self.names = vars(module)
        if not is_script:
            self.names.update(PRELUDE)
        try:
            self.code = compile(source, "<program>", "exec")
            if self.options["mode"] in ("call", "generate"):
                self.arguments = _parse_arguments(input)
            self.assertions = input
        except BaseException as error:
            self._fail(error)

    def run(self) -> None:
        if self.status != "ok":
            return
        if self.options["trace_memory"]:
            tracemalloc.start()
        try:
            self._execute()
        except BaseException as error:
            self._fail(error)
        self.peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()

    def outcome(self) -> str:
        output = ""
        try:
            if self.status == "ok":
                output = self._output()
        except BaseException as error:
            self._fail(error)
        header = json.dumps({"status": self.status, "detail": self.detail, "peak_memory": self.peak})
        return header + "\n" + output

    def _execute(self) -> None:
        mode = self.options["mode"]
        if mode == "script":
            try:
                exec(self.code, self.names)
            except SystemExit as stop:
                if stop.code not in (None, 0):
                    raise
            atexit._run_exitfuncs()
            self.flush()
            return
        exec(self.code, self.names)
        if mode == "assert":
            exec(self.assertions, self.names)
            return
        if hasattr(self.names.get("Solution"), self.entry_point):
            function = getattr(self.names["Solution"](), self.entry_point)
        elif self.entry_point in self.names:
            function = self.names[self.entry_point]
        else:
            raise NameError(f"the program does not define {self.entry_point}")
        self.value = function(*self.arguments)
        if isinstance(self.value, Iterator):  # Or a lazy result would do its work off the meter.
            self.value = list(self.value)

    def _output(self) -> str:
        match self.options["mode"], self.value:
            case "script", _:
                return self.stdout.data.decode(errors="replace")
            case "generate", str(text):
                return "\n" + text
            case "generate", tuple(arguments):
                # Packed as well as written out: compiling a large literal takes longer than most programs run.
                return f"@{marshal.dumps(arguments, 2).hex()}\n" + ", ".join(map(repr, arguments))
            case "generate", other:
                raise TypeError(f"generate() must return text or a tuple, not {type(other).__name__}")
        return json.dumps(canonical(self.value))

    def _fail(self, error: BaseException) -> None:
        self.value = None
        self.detail = f"{type(error).__name__}: {error}"[:300]
        if isinstance(error, MemoryError):
            self.status = "out_of_memory"
        elif isinstance(error, RecursionError):
            self.status = "out_of_stack"
        elif isinstance(error, shims.OutputLimit):
            self.status = "output_limit"
        elif isinstance(error, ModuleNotFoundError | shims.Denied) or _needs_64_bits(error):
            self.status = "unsupported"
        else:
            self.status = "error"


def _parse_arguments(text: str) -> list[Any]:
    if text.startswith("@"):
        return list(marshal.loads(bytes.fromhex(text[1:])))
    return list(eval(f"[{text}\n]", {"inf": float("inf"), "nan": float("nan")}))


def _needs_64_bits(error: BaseException) -> bool:
    marks = ("ssize_t", "C long", "index-sized")
    return isinstance(error, OverflowError) and any(mark in str(error) for mark in marks)
