"""Static analysis of Python: how a program's running time grows, read from its source.

An abstract interpreter runs the program on sizes instead of values. Start with `growth` (the cost
algebra), `values` and `ledger`; `machine` runs statements, and hands loops and calls to the rest.
"""

from masc.judge.static.report import FunctionAnalysis, ModuleAnalysis, analyse, analyse_module

__all__ = ["FunctionAnalysis", "ModuleAnalysis", "analyse", "analyse_module"]
