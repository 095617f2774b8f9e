"""GLSL's constant expressions: which they are, and their values as far as those are certain."""

from __future__ import annotations

import math
import operator
import re
import struct
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from clraw.gl._glsl.tokens import Terms, Token, levels, split, text_at


class Name(NamedTuple):
    """What a declared name means in an expression."""

    is_constant: bool = False
    value: Any = None  # a bool, int, Uint or float, or a tuple for a vector or an array
    length: int | None = None  # of an array
    members: tuple[Any, ...] = ()  # of a struct type
    block: str = ""  # the storage block that it stands for, or is a member of


class Uint(int):
    """A value of the type `uint`."""


_LEVELS = "?", "||", "^^", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %"
PRECEDENCE = {symbol: level for level, group in enumerate(_LEVELS) for symbol in group.split()}

_MAX_ELEMENTS = 32  # of an array whose values are kept, since each copy converts them
_INTEGER = re.compile(r"(?i)(?:0x([0-9a-f]{1,8})|(0[0-7]{0,11})|([1-9][0-9]{0,9}))(u?)")
_FLOAT = re.compile(r"(?i)((?=.*[.e])[\d.]+(?:e[-+]?\d+)?)f?")
_TYPE = re.compile(r"(u?int|float|bool)|([iub]?)vec([234])")
_BUILT_IN_VARIABLE = re.compile(r"gl_(?!Max|Min|Scope|Semantics|StorageSemantics)")
_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "b": bool,
    "i": lambda a: (int(a) + 2**31) % 2**32 - 2**31,
    "u": lambda a: Uint(int(a) % 2**32),
    "f": lambda a: struct.unpack("f", struct.pack("f", a))[0],
}
# None is a result that GLSL leaves undefined. Functions that drivers only approximate are left out.
_OPERATIONS: dict[str, Callable[..., Any]] = {
    **{"||": operator.or_, "^^": operator.xor, "&&": operator.and_},
    **{"|": operator.or_, "^": operator.xor, "&": operator.and_, "==": operator.eq},
    **{"!=": operator.ne, "<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge},
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv},
    **{"min": min, "max": max, "abs": abs, "floor": math.floor, "ceil": math.ceil},
    "%": lambda a, b: a % b if a >= 0 < b else None,
    "<<": lambda a, b: a << b if b < 32 else None,
    ">>": lambda a, b: a >> b if b < 32 else None,
    "clamp": lambda a, low, high: min(max(a, low), high) if low <= high else None,
    "findMSB": lambda a: max(a, ~a).bit_length() - 1,
    "bitCount": lambda a: (a % 2**32).bit_count(),
}
_PREFIXES: dict[str, Callable[[Any], Any]] = {
    "+": operator.pos,
    "-": operator.neg,
    "~": operator.invert,
    "!": operator.not_,
}


def value_of(terms: Terms, names: Mapping[str, Name], kind: str = "", ndim: int = 0) -> Any:
    """An expression's value or None. It is converted to any type `kind`, or an array of that."""
    try:
        value = _whole(terms, names)
        if ndim:
            is_small = ndim == 1 and len(value) <= _MAX_ELEMENTS
            return tuple(_construct(kind, [each]) for each in value) if is_small else None
        return _construct(kind, [value]) if kind else value
    except (LookupError, ArithmeticError, TypeError, ValueError, RecursionError):
        return None


def integer_of(terms: Terms, names: Mapping[str, Name]) -> int | None:
    value = value_of(terms, names)
    return int(value) if isinstance(value, int) else None


def varying(terms: Terms, names: Mapping[str, Name]) -> set[Token]:
    """The names, and the brackets around them, that keep an expression from being constant.

    A `length()` counts as constant, as it is for all but a block's unsized array.
    """
    found: set[Token] = set()
    for level in reversed(levels(terms)):
        for at, term in enumerate(level):
            if term.inside:
                varies = not found.isdisjoint(term.inside)
            elif not term.text.isidentifier():
                continue
            elif text_at(level, at - 1) == ".":
                if term.text == "length" and text_at(level, at + 1) == "(":
                    found.difference_update(_operand_before(level, at - 1))
                continue
            elif name := names.get(term.text):
                varies = not name.is_constant
            else:
                varies = bool(_BUILT_IN_VARIABLE.match(term.text))
            if varies:
                found.add(term)
    return found


def _operand_before(terms: Terms, end: int) -> Iterator[Token]:
    """The terms of one such as `a[i].b`, from last to first."""
    for at in reversed(range(end)):
        if not (terms[at].text in (".", "[", "(") or terms[at].text.isidentifier()):
            return
        yield terms[at]
        if terms[at].text.isidentifier() and text_at(terms, at - 1) != ".":
            return


def _whole(terms: Terms, names: Mapping[str, Name]) -> Any:
    value = _expression(rest := deque(terms), names)
    if rest or value is None:
        raise ValueError
    return value


def _expression(rest: deque[Token], names: Mapping[str, Name], least: int = 0) -> Any:
    value = _operand(rest, names)
    while rest and (level := PRECEDENCE.get(rest[0].text, -1)) >= least:
        if (symbol := rest.popleft().text) == "?":
            if_true, _, if_false = (
                _expression(rest, names),
                rest.popleft(),
                _expression(rest, names),
            )
            choice = {True: (if_true, if_false), False: (if_false, if_true)}[value]
            value = _apply("?", lambda chosen, other: chosen, *choice)
        else:
            value = _apply(symbol, _OPERATIONS[symbol], value, _expression(rest, names, level + 1))
    return value


def _operand(rest: deque[Token], names: Mapping[str, Name]) -> Any:
    first = rest.popleft()
    if first.text in _PREFIXES:
        return _apply(first.text, _PREFIXES[first.text], _operand(rest, names))
    name = names.get(first.text) or Name(value=_primary(first, rest, names))
    value, length = name.value, name.length
    while rest and rest[0].text in ("[", "."):
        if (bracket := rest.popleft()).text == "[":
            value = value[_whole(bracket.inside, names)]
        elif (member := rest.popleft().text) == "length":
            value, _ = length or len(value), rest.popleft()
        else:
            lanes = tuple(value["xyzwrgbastpq".index(letter) % 4] for letter in member)
            value = lanes if lanes[1:] else lanes[0]
        length = None
    return value


def _primary(first: Token, rest: deque[Token], names: Mapping[str, Name]) -> Any:
    if found := _INTEGER.fullmatch(first.text):
        number = int(found[1], 16) if found[1] else int(found[2], 8) if found[2] else int(found[3])
        return _CONVERSIONS["u" if found[4] else "i"](number)
    if found := _FLOAT.fullmatch(first.text):
        return _CONVERSIONS["f"](float(found[1]))
    if first.text in ("true", "false"):
        return first.text == "true"
    if first.text == "(":
        return _whole(first.inside, names)
    is_array = first.text != "{" and rest[0].text == "[" and rest.popleft()
    listed = first if first.text == "{" else rest.popleft()
    args = [_whole(arg, names) for arg in split(listed.inside, ",")]
    if listed is first:
        return tuple(args)
    if is_array:
        return tuple(_construct(first.text, [arg]) for arg in args)
    if first.text in _OPERATIONS:
        return _apply(first.text, _OPERATIONS[first.text], *args)
    return _construct(first.text, args)


def _construct(kind: str, args: list[Any]) -> Any:
    if not (found := _TYPE.fullmatch(kind)):
        raise LookupError(kind)
    convert, count = _CONVERSIONS[(found[1] or found[2] or "f")[0]], int(found[3] or 1)
    lanes = [lane for arg in args for lane in (arg[:4] if type(arg) is tuple else [arg])]
    vector = tuple(convert(lanes[at if lanes[1:] else 0]) for at in range(count))
    return vector if count > 1 else vector[0]


def _apply(symbol: str, operation: Callable[..., Any], *args: Any) -> Any:
    """An operation on scalars or on each lane, after GLSL's implicit conversions."""
    count = max(len(arg) if type(arg) is tuple else 0 for arg in args)
    if not count:
        return _on_scalars(symbol, operation, args)
    if count > 4 or symbol in ("==", "!="):
        raise TypeError(symbol)
    vectors = (arg if type(arg) is tuple else (arg,) * count for arg in args)
    return tuple(_on_scalars(symbol, operation, lanes) for lanes in zip(*vectors, strict=True))


def _on_scalars(symbol: str, operation: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    ranks = [(bool, int, Uint, float).index(type(arg)) for arg in args]
    kind = "biuf"[ranks[0] if symbol in ("<<", ">>") else max(ranks)]
    result = operation(*map(_CONVERSIONS[kind], args))
    kind = "i" if symbol in ("findMSB", "bitCount") else kind
    return result if type(result) is bool else _CONVERSIONS[kind](result)
