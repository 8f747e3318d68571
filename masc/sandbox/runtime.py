"""Runs a program in a WebAssembly instance of its own, metered in fuel."""

import json
import threading
from enum import StrEnum
from functools import cache
from typing import Literal, NamedTuple, Self

from pydantic import Field, ValidationError
from wasmtime import Config, Engine, Store, Trap, WasmtimeError
from wasmtime.component import Component, Linker

from masc.errors import IncompleteError
from masc.files import encodable
from masc.record import Record
from masc.sandbox.build import load_component, no_memory
from masc.sandbox.guest.canonical import CODE_MARK

Mode = Literal["script", "call", "assert", "generate"]
Trace = Literal["", "memory", "allocation", "lines"]
AnswerPlace = Literal["returned", "printed", "arguments", "calls"]
"""Where a function leaves its result. With `calls` it is a class, and is given a sequence of calls."""

DEFAULT_FUEL = 20_000_000_000
MEMORY_BYTES = 512 * 2**20
OUTPUT_BYTES = 16 * 2**20
_HARNESS_FUEL = 5_000_000_000  # For parsing the input, and again for writing out the result.
_STACK_BYTES = 2 * 2**20  # Near the 8 MiB of a host thread, an overflow would crash the host.


class ExitStatus(StrEnum):
    OK = "ok"
    ERROR = "error"
    """The program raised, or does not compile. Every later status says nothing about correctness."""
    OUT_OF_FUEL = "out_of_fuel"
    OUT_OF_MEMORY = "out_of_memory"
    OUT_OF_STACK = "out_of_stack"
    OUTPUT_LIMIT = "output_limit"
    UNSUPPORTED = "unsupported"


class Execution(Record):
    status: ExitStatus
    output: str = ""
    """Standard output of a script, or the canonical JSON of a returned value."""
    detail: str = ""
    fuel: int = 0
    """WebAssembly instructions spent by the program, without compiling it or parsing its arguments."""
    peak_memory: int = 0
    """Bytes allocated at the peak, if they were traced."""
    allocated: int = Field(default=0, exclude=True)
    """Bytes allocated over the whole run, in all but small objects, if that was traced."""
    lines: tuple[int, ...] = Field(default=(), exclude=True)
    """Those that ran for the first time in their instance, if they were traced."""


class Runnable(NamedTuple):
    """A program, and how to give it an input."""

    source: str
    entry_point: str | None = None
    """A function, a method of `Solution`, `Class.method` or a class. None for a script."""
    nodes: tuple[tuple[str, str], ...] = ()
    """What `guest.nodes.with_nodes` makes of each argument."""
    answer: AnswerPlace = "returned"
    keywords: tuple[str, ...] = ()
    """The names under which the last arguments are given."""


def execute(
    source: str,
    input: str = "",
    *,
    mode: Mode = "script",
    entry_point: str | None = None,
    fuel: int = DEFAULT_FUEL,
    trace_memory: bool = False,
) -> Execution:
    """Run `source` with no files, network, environment or clock. Safe to call from several threads.

    `input` is standard input for a script, the arguments as written between a call's brackets for `call` and
    `generate`, and statements to run after the program for `assert`. Tracing memory inflates the fuel.
    The output of `generate` is a line of packed arguments that `call` also accepts (empty for standard input),
    then the generated input as text.
    """
    with Session(Runnable(source, entry_point), "memory" if trace_memory else "", mode) as session:
        return session.run(input, fuel)


class Session:
    """One instance, which runs a program on one input after another, each time in a new module.

    Only the first run is the same wherever it is made: later ones are several times cheaper to start, but their fuel
    depends a little on those before, and a program could leave something behind for itself.
    """

    def __init__(
        self, program: Runnable, trace: Trace = "", mode: Mode | None = None, runtime: "_Runtime | None" = None
    ) -> None:
        self._program, self._runtime = program, runtime or _runtime()
        mode = mode or ("call" if program.entry_point else "script")
        self._is_call = mode == "call"
        self._options = json.dumps(
            program._asdict() | {"source": "", "mode": mode, "output": OUTPUT_BYTES, "trace": trace}
        )
        self._store: Store | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """The next run gets a new instance."""
        if self._store:
            self._store.close()
        self._store = None

    def run(self, input: str, fuel: int = DEFAULT_FUEL) -> Execution:
        store = self._store or self._start()

        def call(name: str, allowance: int, *arguments: str) -> str:
            store.set_fuel(allowance)
            function = self._instance.get_func(store, name)
            assert function is not None
            result: str = function(store, *map(encodable, arguments))
            function.post_return(store)
            return result

        left = fuel
        try:
            call("load", _HARNESS_FUEL, self._options, self._program.source, input)
            if self._is_call and (self._program.nodes or input.startswith(CODE_MARK)):
                call("define", left)
                left = store.get_fuel()
                call("prepare", _HARNESS_FUEL)
            call("run", left)
            left = store.get_fuel()
            header, _, output = call("outcome", _HARNESS_FUEL).partition("\n")
        except (Trap, WasmtimeError) as trap:
            result = _trapped(str(trap), store.get_fuel(), fuel)
            self.close()
            return result
        if len(output) > OUTPUT_BYTES:
            return Execution(status=ExitStatus.OUTPUT_LIMIT, detail="the result is too large", fuel=fuel - left)
        try:
            return Execution.model_validate_json(header).updated(output=output, fuel=fuel - left)
        except ValidationError:
            return Execution(status=ExitStatus.UNSUPPORTED, detail="the program broke the harness", fuel=fuel - left)

    def _start(self) -> Store:
        store = Store(self._runtime.engine)
        store.set_limits(memory_size=MEMORY_BYTES)
        store.set_fuel(_HARNESS_FUEL)
        try:
            self._instance = self._runtime.linker.instantiate(store, self._runtime.component)
        except WasmtimeError as error:
            raise no_memory(str(error)) from error
        self._store = store
        return store


def build_name() -> str:
    """Fuel repeats exactly within one build, and to a few percent between builds."""
    return _runtime().build


class _Runtime:
    def __init__(self) -> None:
        config = Config()
        config.consume_fuel = True
        config.max_wasm_stack = _STACK_BYTES
        self.engine = Engine(config)
        self.component: Component
        self.component, self.build = load_component(self.engine)
        # Nothing is ever defined on the linker, so a component that imported anything could not start.
        self.linker = Linker(self.engine)
        with Session(Runnable("print(word := input())\nwhile word == 'spin': pass"), runtime=self) as session:
            echo, spin = session.run("ready", 10**7), session.run("spin", 10**6)
        if echo.output != "ready\n" or spin.status != ExitStatus.OUT_OF_FUEL:
            raise IncompleteError(f"the sandbox failed its self-test, so no code is run: {echo.detail}")


def _trapped(message: str, fuel_left: int, fuel: int) -> Execution:
    if fuel_left == 0:
        return Execution(status=ExitStatus.OUT_OF_FUEL, detail="ran out of fuel", fuel=fuel)
    if "call stack exhausted" in message:
        return Execution(status=ExitStatus.OUT_OF_STACK, detail="recursed too deeply for the sandbox")
    return Execution(status=ExitStatus.UNSUPPORTED, detail="made a system call, or crashed the interpreter")


_start = cache(_Runtime)
_starting = threading.Lock()


def _runtime() -> _Runtime:
    with _starting:
        return _start()
