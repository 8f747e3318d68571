"""The component's entry point. An instance runs one program, and is then thrown away."""

import atexit
import gc
import importlib
import json
import marshal
import sys
import tracemalloc
from collections.abc import Callable, Iterator
from functools import cache, partial
from types import CodeType, ModuleType
from typing import Any

from . import shims, tracing
from .canonical import CODE_MARK, canonical, node_parts
from .nodes import ListNode, TreeNode, with_nodes

# Only modules imported while the component is built exist in it.
MODULES = """
    __future__ abc array ast base64 binascii bisect calendar cmath codecs collections collections.abc contextlib
    copy csv dataclasses datetime decimal difflib encodings.ascii encodings.latin_1 encodings.unicode_escape
    encodings.utf_16 enum fileinput fnmatch fractions functools graphlib hashlib heapq html inspect ipaddress
    itertools keyword logging math numbers operator pathlib pprint queue random re sortedcontainers statistics
    string struct textwrap traceback types typing unicodedata urllib.parse warnings weakref _strptime
"""
for _name in MODULES.split():
    importlib.import_module(_name)

# Judges of call-based tasks supply these names, and published solutions rely on them.
PRELUDE: dict[str, Any] = {"ListNode": ListNode, "TreeNode": TreeNode}
exec(
    "from typing import *\n"
    "import bisect, collections, functools, heapq, itertools, math, re, string, sys\n"
    "from collections import Counter, OrderedDict, defaultdict, deque\n"
    "from functools import cache, lru_cache, reduce\n",
    PRELUDE,
)

_PLAIN = {int, bool, str, float}

shims.install()
# A collection would charge the program for whatever the harness left behind.
gc.disable()


class WitWorld:
    """The exports. componentize-py makes an object for each of them, so the program is kept on the class."""

    program: "Program"

    def load(self, options: str, source: str, input: str) -> None:
        WitWorld.program = Program(options, source, input)

    def define(self) -> None:
        self.program.attempt(self.program.define)

    def prepare(self) -> None:
        self.program.attempt(self.program.prepare)

    def run(self) -> None:
        self.program.run()

    def outcome(self) -> str:
        return self.program.outcome()


class Program:
    def __init__(self, options: str, source: str, input: str) -> None:
        shims.close_files()
        self.options = json.loads(options)
        self.mode, self.input, self.defined = self.options["mode"], input, False
        self.status, self.detail, self.peak, self.output = "ok", "", 0, ""
        self.value: object = None
        self.stdout, self.flush = shims.connect_streams(input if self.mode == "script" else "", self.options["output"])
        module = ModuleType("__main__" if self.mode == "script" else "solution")
        sys.modules[module.__name__] = module
        self.names = vars(module)
        if self.mode != "script":
            self.names.update(PRELUDE)
        try:
            self.code = _compiled(source, self.options["trace"])
            if self.mode in ("call", "generate") and not input.startswith(CODE_MARK):
                self.arguments = _parse_arguments(input)
        except BaseException as error:
            self._fail(error)

    def attempt(self, step: Callable[[], None]) -> None:
        try:
            if self.status == "ok":
                step()
        except BaseException as error:
            self._fail(error)

    def define(self) -> None:
        if not self.defined:
            self.defined = True
            exec(self.code, self.names)

    def prepare(self) -> None:
        if self.input.startswith(CODE_MARK):
            exec(self.input, names := dict(self.names))
            self.arguments = list(names["arguments"])
        if self.options["answer"] == "calls":
            self.arguments[1][0] = with_nodes(self.arguments[1][0], self.options["nodes"], self.names)
        else:
            self.given, self.arguments = self.arguments, with_nodes(self.arguments, self.options["nodes"], self.names)

    def run(self) -> None:
        if self.options["trace"] in ("memory", "allocation"):
            tracemalloc.start()
        self.attempt(self._script if self.mode == "script" else self._call)
        self.peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()

    def outcome(self) -> str:
        self.attempt(self._write)
        header = {"status": self.status, "detail": self.detail, "peak_memory": self.peak, **tracing.collected()}
        return json.dumps(header) + "\n" + self.output

    def _script(self) -> None:
        try:
            self.define()
        except SystemExit as stop:
            if stop.code not in (None, 0):
                raise
        atexit._run_exitfuncs()
        self.flush()

    def _call(self) -> None:
        self.define()
        if self.mode == "assert":
            exec(self.input, self.names)
        elif (answer := self.options["answer"]) == "calls":
            self.value = _called(self._entry(), *self.arguments)
        elif answer == "printed":
            self.flush()
            self.stdout.data.clear()
            self._apply()
            self.flush()
            self.value = " ".join(self.stdout.data.decode(errors="replace").split())
        else:
            result = _eager(self._apply())
            self.value = self.arguments if answer == "arguments" else result

    def _apply(self) -> object:
        first = max(len(self.arguments) - len(names := self.options["keywords"]), 0)
        return self._entry()(*self.arguments[:first], **dict(zip(names, self.arguments[first:], strict=False)))

    def _entry(self) -> Any:
        owner, _, name = self.options["entry_point"].rpartition(".")
        if hasattr(self.names.get(owner or "Solution"), name):
            return getattr(self.names[owner or "Solution"](), name)
        if name not in self.names:
            raise NameError(f"the program does not define {name}")
        return self.names[name]

    def _write(self) -> None:
        match self.mode, self.value:
            case "script", _:
                self.output = self.stdout.data.decode(errors="replace")
            case "generate", str(text):
                self.output = "\n" + text
            case "generate", tuple(arguments):
                try:
                    # Packed as well as written out: compiling a large literal takes longer than most programs run.
                    self.output = f"@{marshal.dumps(arguments, 2).hex()}\n" + ", ".join(map(repr, arguments))
                except ValueError:
                    self.output = f"{CODE_MARK}\n{json.dumps(canonical(arguments))}"
            case "generate", other:
                raise TypeError(f"generate() must return text or a tuple, not {type(other).__name__}")
            case _, value if callable(value):
                self.status, self.detail = "unsupported", "it returns a function, which cannot be compared"
            case _, value:
                # Where nodes are given by their values, so is the answer.
                kinds = zip(getattr(self, "given", ()), self.options["nodes"], strict=False)
                by_value = any(kind == "tree" and isinstance(given, int | str) for given, (kind, _) in kinds)
                parts = node_parts(value) if by_value else None
                self.output = json.dumps(canonical(getattr(value, parts[0]) if parts else value))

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


@cache
def _compiled(source: str, trace: str) -> CodeType:
    return tracing.watched(compile(source, "<program>", "exec"), trace)


def _called(kind: Any, names: list[str], arguments: list[list[Any]]) -> list[object]:
    """This loop is on the meter, so it does little."""
    instance, results = kind(*arguments[0]), [None]
    properties = {
        name
        for name in set(names[1:])
        if hasattr(getattr(kind, name, None), "__get__") and not callable(getattr(kind, name))
    }
    methods = {
        name: partial(getattr, instance, name) if name in properties else getattr(instance, name)
        for name in set(names[1:])
    }
    for name, given in zip(names[1:], arguments[1:], strict=True):
        result = methods[name](*given)
        if result is not None and type(result) not in _PLAIN:
            # It may be a list of the object's own, which later calls change.
            result = result.copy() if type(result) in (list, dict, set) else _eager(result)
        results.append(result)
    return list(results)


def _eager(result: object) -> object:
    """Or a lazy result would do its work off the meter."""
    return list(result) if isinstance(result, Iterator) else result


def _parse_arguments(text: str) -> list[Any]:
    if text.startswith("@"):
        return list(marshal.loads(bytes.fromhex(text[1:])))
    return list(eval(f"[{text}\n]", {"inf": float("inf"), "nan": float("nan")}))


def _needs_64_bits(error: BaseException) -> bool:
    marks = ("ssize_t", "C long", "index-sized")
    return isinstance(error, OverflowError) and any(mark in str(error) for mark in marks)
