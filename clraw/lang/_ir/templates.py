"""Templates, from which the host makes the text of a line or a message out of a device's words.

A template is a tree of tuples, each of which starts with the name of a method of `_Reader`. Its
leaves take their words in turn: one for a number, or two if that has 64 bits.
"""

import contextlib
import itertools
import math
import operator
import struct
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from clraw._base.lazy_numpy import np
from clraw._types.dtypes import Scalar, Vector
from clraw._types.structs import Struct
from clraw.lang._ir.node import Expr
from clraw.lang._ir.types import Array, Complex, Matrix, member_types

Template: TypeAlias = tuple[Any, ...]

# Of an array with more elements, NumPy shows only this many at each end of each axis.
MOST_SHOWN, EDGE_ITEMS = 1000, 3


def _format_fields(text: str, names: tuple[str, ...], *values: Any) -> str:
    count = len(values) - len(names)
    return text.format(*values[:count], **dict(zip(names, values[count:], strict=True)))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{one.__name__: one for one in (str, repr, ascii, format, hex, oct, bin, round)},
    "%": operator.mod,
    "+": operator.add,
    "*": operator.mul,
    "item": operator.getitem,
    "fields": _format_fields,
    "join": lambda between, *parts: between.join(map(str, parts)),
    "tuple": lambda *items: items,
    "list": lambda *items: list(items),
    "choose": lambda test, one, other: one if test else other,
}


def of_type(dtype: Any) -> Template:
    """The template of a value that is NumPy's."""
    if isinstance(dtype, Scalar):
        return "number", dtype._code, dtype.name
    if isinstance(dtype, Vector):
        return "lanes", of_type(dtype.element), dtype.count
    if isinstance(dtype, Array):
        return "lanes", of_type(dtype.element), dtype.size
    if isinstance(dtype, Matrix):
        return "lanes", ("lanes", of_type(dtype.scalar), dtype.shape[1]), dtype.shape[0]
    if isinstance(dtype, Complex):
        return "complex", of_type(dtype.scalar), dtype.name
    assert isinstance(dtype, Struct)
    members = member_types(dtype)
    return "struct", dtype.name, tuple(members), *map(of_type, members.values())


def template_of(text: str | Template, values: Sequence[Expr]) -> Template:
    """Raises ValueError if a text for `str.format` does not suit the values."""
    if not isinstance(text, str):
        return text
    leaves = (of_type(value.type) for value in values)
    template = "call", "fields", ("constant", text), ("constant", ()), *leaves
    try:
        try_out(template)
    except (TypeError, ValueError, LookupError, AttributeError) as error:
        raise ValueError(f"{text!r} does not suit its {len(values)} values: {error}") from None
    return template


def try_out(template: Template) -> None:
    """Raise what Python would for values of these types."""
    _Reader(itertools.repeat(0), (), is_trial=True).read(template)


def text_of(template: Template, words: Iterable[int], elements: Iterable[int]) -> str:
    """`elements` are the words of arrays. A value whose words are missing shows as `...`."""
    return str(_Reader(words, elements).read(template))


class _Shown:
    """Stands for an object of which only the text is known."""

    def __init__(self, text: str, as_repr: str | None = None) -> None:
        self._text, self._repr = text, text if as_repr is None else as_repr

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return self._repr

    def __format__(self, spec: str) -> str:
        return self._text if self is _MISSING else format(self._text, spec)


class _Record(_Shown):
    def __init__(self, name: str, members: dict[str, Any]) -> None:
        shown = ", ".join(f"{key}={value!s}" for key, value in members.items())
        super().__init__(f"{name}({shown})")
        self.members = members


_MISSING = _Shown("...")


class _Reader:
    def __init__(self, words: Iterable[int], elements: Iterable[int], is_trial: bool = False):
        self._words, self._elements, self._is_trial = iter(words), elements, is_trial

    def read(self, template: Template) -> Any:
        try:
            return self._whole(template)
        except StopIteration:
            return _MISSING

    def _whole(self, template: Template) -> Any:
        """The same, but a part that is missing makes its whole so."""
        return getattr(self, template[0])(*template[1:])

    def constant(self, value: Any) -> Any:
        return value

    def shown(self, text: str, as_repr: str) -> _Shown:
        return _Shown(text, as_repr)

    def call(self, name: str, *operands: Template) -> Any:
        values = [self.read(operand) for operand in operands]
        try:
            return FUNCTIONS[name](*values)
        except Exception as error:
            if self._is_trial:
                raise
            # The wait that shows this may be any thread's, and has other lines to show.
            return _MISSING if "..." in repr(values) else _Shown(f"<{error!r}>")

    def _raw(self, code: str) -> Any:
        bits = next(self._words)
        if struct.calcsize("=" + code) == 8:
            return struct.unpack("=" + code, struct.pack("=Q", bits | next(self._words) << 32))[0]
        if code in "ef":
            return struct.unpack("=f", struct.pack("=I", bits))[0]
        return bool(bits) if code == "?" else bits - (code.islower() and bits >> 31 << 32)

    def number(self, code: str, name: str) -> Any:
        value = self._raw(code)
        if (number := _as_numpys(value, name)) is value and code in "ef":
            return _shortest(value, code)
        return number

    def python(self, code: str, kind: str) -> Any:
        """One of Python's numbers. Its `kind` says how a float holds it, if one does."""
        value = self._raw(code)
        if kind == "whole":
            return int(value) if math.isfinite(value) else value
        if code != "f" or kind == "exact":
            return value
        # This stands for a double. One with few bits, such as 2**-20, was not rounded.
        has_few_bits = not int.from_bytes(struct.pack(">f", value)) & 0xFFF
        return value if has_few_bits else _shortest(value, code)

    def complex(self, part: Template, name: str) -> Any:
        """It is Python's if it has no type's `name`."""
        value = complex(self._whole(part), self._whole(part))
        return _as_numpys(value, name) if name else value

    def lanes(self, item: Template, count: int) -> Any:
        return _as_array([self._whole(item) for _ in range(count)], item)

    def struct(self, name: str, names: tuple[str, ...], *members: Template) -> _Record:
        values = [self._whole(member) for member in members]
        return _Record(name, dict(zip(names, values, strict=True)))

    def array(self, item: Template, ndim: int, is_list: bool) -> Any:
        shape = [next(self._words) for _ in range(ndim)]
        is_long, edge = math.prod(shape) > MOST_SHOWN and not is_list, EDGE_ITEMS
        axes = [
            [*range(edge), *range(n - edge, n)] if is_long and n > 2 * edge else range(n)
            for n in shape
        ]
        self._elements, counts = iter(self._elements), list(map(len, axes))
        reader = _Reader(self._elements, ())
        items = [reader._whole(item) for _ in range(math.prod(counts))]
        if is_list or type(stored := _as_array(items, item)) is list:
            for count in counts[:0:-1]:
                items = [items[at : at + count] for at in range(0, len(items), count or 1)]
            return items
        stored = stored.reshape(*counts, *stored.shape[1:])
        if not is_long:
            return stored
        whole = np.zeros((*shape, *stored.shape[ndim:]), stored.dtype)  # few pages are touched
        whole[np.ix_(*axes)] = stored
        options = np.get_printoptions()
        threshold, edge = min(options["threshold"], MOST_SHOWN), min(options["edgeitems"], edge)
        with np.printoptions(threshold=threshold, edgeitems=edge):
            return _Shown(str(whole), repr(whole))


def _as_numpys(value: Any, name: str) -> Any:
    """NumPy's number, or the value itself where there is no NumPy."""
    try:
        return np.dtype(name).type(value)
    except ImportError:
        return value


def _as_array(items: list[Any], item: Template) -> Any:
    """NumPy's, or the list itself where there is no NumPy."""
    try:
        array = np.zeros(len(items), _dtype_of(item))
    except ImportError:
        return items
    for at, one in enumerate(items):
        array[at] = _as_stored(one)
    return array


def _as_stored(value: Any) -> Any:
    return tuple(map(_as_stored, value.members.values())) if type(value) is _Record else value


def _dtype_of(template: Template) -> Any:
    if template[0] in ("number", "complex"):
        return np.dtype(template[2])
    if template[0] == "lanes":
        inner = _dtype_of(template[1])
        return np.dtype((inner.base, (template[2], *inner.shape)))
    return np.dtype(list(zip(template[2], map(_dtype_of, template[3:]), strict=True)))


def _shortest(value: float, code: str) -> float:
    """The double with the fewest digits that rounds to the same narrower float."""
    packed = struct.pack(code, value)
    for digits in range(1, 10):
        with contextlib.suppress(OverflowError):
            if struct.pack(code, short := float(f"{value:.{digits}g}")) == packed:
                return short
    return value
