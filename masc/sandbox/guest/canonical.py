"""One JSON form for returned values, so that the host compares data and never rebuilds a program's objects."""

from collections.abc import Iterable, Mapping, Set
from numbers import Number


def canonical(value: object) -> object:
    """Sequences become lists and keys become text, because data sets stored as JSON have lost both types."""
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, int):
        # Decimal conversion of a huge integer is quadratic, and the host's json module refuses it.
        return value if value.bit_length() < 10_000 else {"<int>": hex(value)}
    if isinstance(value, complex):
        return {"<complex>": [value.real, value.imag]}
    if isinstance(value, Number):
        return float(value)  # type: ignore[arg-type]
    if isinstance(value, Mapping):
        return {str(key): canonical(item) for key, item in value.items()}
    if isinstance(value, Set):
        return {"<set>": sorted((canonical(item) for item in value), key=repr)}
    if isinstance(value, Iterable):
        return [canonical(item) for item in value]
    return {"<object>": canonical(vars(value)) if hasattr(value, "__dict__") else repr(value)}
