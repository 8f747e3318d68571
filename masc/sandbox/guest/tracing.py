"""Which lines of a program run, and how many bytes it allocates."""

import sys
import tracemalloc
from types import CodeType

_SMALL_OBJECT = 48  # Numbers and short strings, which say nothing of copying.
_monitoring = vars(sys)["monitoring"]
_lines: list[int] = []
_allocated = _held = 0


def watched(program: CodeType, trace: str) -> CodeType:
    events = _monitoring.events
    callbacks: dict[str, dict[int, object]] = {
        "lines": {events.LINE: _first_run},
        "allocation": {events.LINE: _count, events.JUMP: _count},
    }
    if trace in callbacks:
        _monitoring.use_tool_id(_monitoring.COVERAGE_ID, "masc")
        for event, callback in callbacks[trace].items():
            _monitoring.register_callback(_monitoring.COVERAGE_ID, event, callback)
        for code in (codes := [program]):
            _monitoring.set_local_events(_monitoring.COVERAGE_ID, code, sum(callbacks[trace]))
            codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return program


def collected() -> dict[str, object]:
    lines = list(_lines)
    _lines.clear()
    return {"lines": lines, "allocated": _allocated}


def _first_run(code: CodeType, line: int, *_: int) -> object:
    """After this, the line costs what it would untraced."""
    _lines.append(line)
    return _monitoring.DISABLE


def _count(code: CodeType, place: int, *_: int) -> object:
    """What was allocated since the last line or turn of a loop shows as a peak above what was then held."""
    global _allocated, _held
    now, peak = tracemalloc.get_traced_memory()
    if peak - _held > _SMALL_OBJECT:
        _allocated += peak - _held
    _held = now
    tracemalloc.reset_peak()
    return None
