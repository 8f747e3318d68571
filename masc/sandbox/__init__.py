"""CPython in WebAssembly: the only place where a model's or a data set's code runs."""

from masc.sandbox.runtime import DEFAULT_FUEL, Execution, ExitStatus, Runnable, Session, build_name, execute

__all__ = ["DEFAULT_FUEL", "Execution", "ExitStatus", "Runnable", "Session", "build_name", "execute"]
