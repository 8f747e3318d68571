"""Runs one program in a fresh WebAssembly instance, metered in fuel."""

import json
import threading
from enum import StrEnum
from functools import cache
from typing import Literal

from pydantic import ValidationError
from wasmtime import Config, Engine, Store, Trap, WasmtimeError
from wasmtime.component import Component, Linker

from masc.errors import IncompleteError
from masc.files import encodable
from masc.record import Record
from masc.sandbox.build import load_component, no_memory

Mode = Literal["script", "call", "assert", "generate"]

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
    return _runtime().execute(source, input, mode, entry_point, fuel, trace_memory)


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
        echo = self.execute("print(input())", "ready", "script", None, 10**7, False)
        spin = self.execute("while True: pass", "", "script", None, 10**6, False)
        if echo.output != "ready\n" or spin.status != ExitStatus.OUT_OF_FUEL:
            raise IncompleteError(f"the sandbox failed its self-test, so no code is run: {echo.detail}")

    def execute(
        self, source: str, input: str, mode: Mode, entry_point: str | None, fuel: int, trace_memory: bool
    ) -> Execution:
        options = {"mode": mode, "entry_point": entry_point, "output": OUTPUT_BYTES, "trace_memory": trace_memory}
        with Store(self.engine) as store:
            store.set_limits(memory_size=MEMORY_BYTES)
            store.set_fuel(_HARNESS_FUEL)
            try:
                instance = self.linker.instantiate(store, self.component)
            except WasmtimeError as error:
                raise no_memory(str(error)) from error

            def call(name: str, allowance: int, *arguments: str) -> str:
                store.set_fuel(allowance)
                function = instance.get_func(store, name)
                assert function is not None
                result: str = function(store, *map(encodable, arguments))
                function.post_return(store)
                return result

            spent = 0
            try:
                call("load", _HARNESS_FUEL, json.dumps(options), source, input)
                call("run", fuel)
                spent = fuel - store.get_fuel()
                header, _, output = call("outcome", _HARNESS_FUEL).partition("\n")
            except (Trap, WasmtimeError) as trap:
                return _trapped(str(trap), store.get_fuel(), spent or fuel)
        if len(output) > OUTPUT_BYTES:
            return Execution(status=ExitStatus.OUTPUT_LIMIT, detail="the result is too large", fuel=spent)
        try:
            return Execution.model_validate_json(header).updated(output=output, fuel=spent)
        except ValidationError:
            return Execution(status=ExitStatus.UNSUPPORTED, detail="the program broke the harness", fuel=spent)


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
