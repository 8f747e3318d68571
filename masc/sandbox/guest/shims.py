"""Stand-ins for the system calls that contest programs make. Any other system call traps."""

import builtins
import functools
import importlib.machinery
import importlib.util
import io
import itertools
import os
import random
import sys
import threading
import time
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any, NoReturn

RECURSION_LIMIT = 200_000


class OutputLimit(BaseException):
    """Not an Exception, so that a program's `except Exception` does not swallow it."""


class Denied(PermissionError):
    """The program asked for something that only a real machine has."""


class Input(io.BytesIO):
    def fileno(self) -> int:
        return 0


class Output(io.RawIOBase):
    def __init__(self, descriptor: int, limit: int) -> None:
        self.descriptor, self.limit, self.data = descriptor, limit, bytearray()

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self.descriptor

    def close(self) -> None:
        """Stays open: a program may close one wrapper and go on writing through another."""

    def write(self, data: Any) -> int:
        if self.descriptor == 1:
            self.data += data
            if len(self.data) > self.limit:
                raise OutputLimit
        return len(data)


def connect_streams(text: str, limit: int) -> tuple[Output, Callable[[], None]]:
    """Install the standard streams. Returns standard output, and a function that flushes it."""
    data = text.encode(errors="replace")
    stdin, sinks = Input(data), {1: Output(1, limit), 2: Output(2, limit)}
    writers: list[Any] = []

    def open_stream(file: Any, mode: str = "r", *_: Any, **__: Any) -> Any:
        descriptor = {"/dev/stdin": 0, "/dev/stdout": 1, "/dev/stderr": 2}.get(file, file)
        if descriptor == 0:
            return stdin if "b" in mode else io.TextIOWrapper(stdin, encoding="utf-8")
        if descriptor in sinks:
            binary = io.BufferedWriter(sinks[descriptor])
            writers.append(binary if "b" in mode else io.TextIOWrapper(binary, encoding="utf-8"))
            return writers[-1]
        if "r" in mode and "+" not in mode:
            raise FileNotFoundError(2, "the sandbox has no files", file)
        raise Denied("the sandbox has no files")

    def flush() -> None:
        for writer in (sys.stdout, *writers):
            if hasattr(writer, "flush") and not getattr(writer, "closed", False):
                writer.flush()

    streams = {"stdin": open_stream(0), "stdout": open_stream(1, "w"), "stderr": open_stream(2, "w")}
    _patch(sys, **streams, **{f"__{name}__": stream for name, stream in streams.items()})
    _patch(builtins, open=open_stream)
    _patch(io, open=open_stream, FileIO=lambda file, mode="r", **_: open_stream(file, mode + "b"))
    _patch(
        os,
        read=lambda _, size: stdin.read(size),
        write=lambda descriptor, chunk: sinks[descriptor].write(chunk),
        fdopen=open_stream,
        fstat=lambda _: SimpleNamespace(st_size=len(data)),
    )
    return sinks[1], flush


def install() -> None:
    """Run once at build time, after every module that programs may use has been imported."""
    os.environ.clear()
    sys.setrecursionlimit(RECURSION_LIMIT)
    sys.set_int_max_str_digits(0)
    _patch(sys, maxsize=2**63 - 1, argv=["main.py"], setrecursionlimit=_ignore)
    _patch(builtins, input=_input, exit=sys.exit, quit=sys.exit)
    _patch(os, _exit=sys.exit, urandom=random.Random(0).randbytes, getcwd=lambda: "/", getpid=lambda: 1)
    _patch(os.path, exists=lambda _: False, isfile=lambda _: False, isdir=lambda _: False)
    _patch(threading, stack_size=_ignore)
    _patch(threading.Thread, start=lambda self: self.run(), join=_ignore, is_alive=lambda _: False)
    sys.modules["resource"] = resource = ModuleType("resource")
    _patch(resource, setrlimit=_ignore, getrlimit=lambda _: (-1, -1))
    _patch(resource, RLIMIT_STACK=3, RLIMIT_AS=9, RLIM_INFINITY=-1)
    _fix_clocks()
    _fix_random()
    _use_python_lru_cache()


@functools.cache
def close_files() -> None:
    """Imports and syntax errors make the interpreter look for files, which would trap without naming the cause."""
    sys.addaudithook(_deny_open)
    sys.meta_path[:] = [importlib.machinery.BuiltinImporter, importlib.machinery.FrozenImporter, _NoModules]


class _NoModules:
    @staticmethod
    def find_spec(name: str, *_: Any, **__: Any) -> NoReturn:
        raise ModuleNotFoundError(f"the sandbox has no module named {name!r}", name=name)


def _deny_open(event: str, _: object) -> None:
    if event == "open":
        raise Denied("the sandbox has no files")


def _patch(owner: object, **attributes: object) -> None:
    for name, value in attributes.items():
        setattr(owner, name, value)


def _ignore(*_: object, **__: object) -> int:
    return 0


def _input(prompt: object = "") -> str:
    if prompt:
        sys.stdout.write(str(prompt))
    line: str = sys.stdin.readline()
    if not line:
        raise EOFError("EOF when reading a line")
    return line.removesuffix("\n")


def _fix_clocks() -> None:
    # Each reading is a millisecond later, so that a loop that waits for the clock ends, and repeats exactly.
    ticks = itertools.count(1)
    for name in ("time", "perf_counter", "monotonic", "process_time"):
        _patch(time, **{name: lambda: next(ticks) / 1000, f"{name}_ns": lambda: next(ticks) * 10**6})
    _patch(time, sleep=_ignore)


def _fix_random() -> None:
    seed = random.Random.seed
    _patch(random.Random, seed=lambda self, a=None, version=2: seed(self, 0 if a is None else a, version))
    _patch(random, seed=vars(random)["_inst"].seed, _urandom=os.urandom)
    random.seed(0)


def _use_python_lru_cache() -> None:
    """The C version recurses on the WebAssembly stack, which ends near 250 levels."""
    accelerator = sys.modules["_functools"]
    sys.modules["_functools"] = ModuleType("_functools")
    assert functools.__spec__ and functools.__spec__.loader
    pure = importlib.util.module_from_spec(functools.__spec__)
    functools.__spec__.loader.exec_module(pure)
    sys.modules["_functools"] = accelerator
    _patch(functools, _lru_cache_wrapper=pure._lru_cache_wrapper)
