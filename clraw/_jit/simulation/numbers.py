"""Numbers of 8 and 16 bits, which unlike NumPy's are computed in 32 beside a Python variable."""

import ast
import operator
from collections.abc import Callable, Sequence
from typing import Any

from clraw._base.lazy_numpy import np
from clraw._jit.simulation.syntax import root_name, running

PYTHONS = int, float, bool
_BINARY = "add sub mul truediv floordiv mod pow lshift rshift and or xor"


def widened(*operands: Any, is_choice: bool = False) -> tuple[Any, ...]:
    """The operands of the running operator, `min` or `max`, as wide as a device makes them."""
    frame, syntax = running()
    dtype = next(operand.dtype for operand in operands if is_narrow(operand))
    nodes: Sequence[ast.expr] = ()
    match syntax.node_at(frame):
        case ast.BinOp(first, _, second) | ast.AugAssign(first, _, second):
            nodes = first, second
        case ast.Call(_, args) if is_choice:
            nodes = args
    for value, node in zip(operands, nodes, strict=False):
        is_variable = type(value) in PYTHONS and syntax.has_variable(node)
        is_exact = not is_choice and dtype.kind != "f" and _fits(value, dtype)
        if (is_variable and not is_exact) or root_name(node) in syntax.start_as_literals:
            return tuple(map(at_least_32_bits, operands))
    return operands


def _fits(value: Any, dtype: Any) -> bool:
    return type(value) is not int or np.iinfo(dtype).min <= value <= np.iinfo(dtype).max


def is_narrow(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype.type in _NARROW


def at_least_32_bits(value: Any) -> Any:
    return value.astype("f4" if value.dtype.kind == "f" else "i4") if is_narrow(value) else value


def number(value: Any) -> Any:
    """One of NumPy's numbers as a kernel gets it."""
    narrow = _NARROW.get(type(value))
    return narrow(value) if narrow else value


def _plain(value: Any) -> Any:
    return value.dtype.type(value) if type(value) in _NARROW.values() else value


def _binary(compute: Callable[[Any, Any], Any], step: int) -> Callable[[Any, Any], Any]:
    def method(self: Any, other: Any) -> Any:
        if not isinstance(other, (np.generic, *PYTHONS)):
            return compute(*(_plain(self), other)[::step])
        return number(compute(*widened(*(_plain(self), _plain(other))[::step])))

    return method


def _unary(compute: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda self: number(compute(_plain(self)))


def _subclass(base: type) -> type:
    methods: dict[str, Any] = {"__slots__": (), "__repr__": lambda self: repr(_plain(self))}
    for name in _BINARY.split():
        compute = getattr(operator, f"__{name}__")
        methods |= {f"__{name}__": _binary(compute, 1), f"__r{name}__": _binary(compute, -1)}
    for name in ("neg", "pos", "abs", "invert"):
        methods[f"__{name}__"] = _unary(getattr(operator, name))
    return type(base.__name__, (base,), methods)


_NARROW = {base: _subclass(base) for base in (np.int8, np.uint8, np.int16, np.uint16, np.float16)}
