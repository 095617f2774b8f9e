"""The arithmetic of `#if`, which is on signed and unsigned integers of 64 bits."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from typing import NamedTuple

from clraw._source.preprocessor.definitions import Malformed

_INTEGER = re.compile(r"(?ai)(0x[0-9a-f]{1,99}|0b[01]{1,99}|0[0-7]{0,99}|[1-9]\d{0,99})([ul]{0,3})")
_CHARACTER = re.compile(
    r"""'(?:([ -[\]-~])|\\([0-7]{1,3})|\\x([0-9a-fA-F]+)|\\([abfnrtv'"?\\]))'"""
)
_ESCAPES = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_LEVELS = (",", "?", "||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {sign: level for level, signs in enumerate(_LEVELS) for sign in signs.split()}


def _quotient(left: int, right: int) -> int:
    return abs(left) // abs(right) * (-1 if (left < 0) != (right < 0) else 1)


_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "|": operator.or_,
    "^": operator.xor,
    "&": operator.and_,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _quotient,
    "%": lambda left, right: left - right * _quotient(left, right),
}
_TESTS: dict[str, Callable[[int, int], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "&&": lambda left, right: bool(left and right),
    "||": lambda left, right: bool(left or right),
}


class _Value(NamedTuple):
    number: int
    is_unsigned: bool = False


def holds(tokens: list[str]) -> bool:
    """Whether a condition is true. Its tokens are numbers and operators, with no blanks."""
    rest = tokens[::-1]
    try:
        value = _expression(rest, 0, is_used=True)
    except RecursionError:
        raise Malformed("the condition nests too deeply") from None
    if rest:
        raise Malformed(f"the condition has {rest[-1]!r} where an operator should be")
    return value.number != 0


def _expression(rest: list[str], lowest: int, is_used: bool) -> _Value:
    """Take operands and the operators between them, down to the `lowest` precedence."""
    left = _operand(rest, is_used)
    while rest and (level := _PRECEDENCE.get(rest[-1], -1)) >= lowest:
        if (sign := rest.pop()) == "?":
            first = _expression(rest, 0, is_used and left.number != 0)
            _take(rest, ":")
            second = _expression(rest, level, is_used and left.number == 0)
            chosen = first if left.number else second
            left = _wrapped(chosen.number, first.is_unsigned or second.is_unsigned)
        else:
            needs_right = is_used and sign != ("||" if left.number else "&&")
            left = _combined(sign, left, _expression(rest, level + 1, needs_right), is_used)
    return left


def _operand(rest: list[str], is_used: bool) -> _Value:
    if not rest:
        raise Malformed("the condition ends where a value should be")
    token = rest.pop()
    if token == "(":
        value = _expression(rest, 0, is_used)
        _take(rest, ")")
        return value
    if token in ("+", "-", "~", "!"):
        number, is_unsigned = _operand(rest, is_used)
        results = {"+": number, "-": -number, "~": ~number, "!": not number}
        return _wrapped(results[token], is_unsigned and token != "!")
    if found := _INTEGER.fullmatch(token):
        number = int(found[1], 8 if token[0] == "0" and found[1].isdigit() else 0)
        return _wrapped(number, "u" in found[2].lower() or number >= 2**63)
    if found := _CHARACTER.fullmatch(token):
        plain, octal, hexadecimal, escaped = found.groups()
        letter = plain or _ESCAPES.get(escaped, escaped)
        code = ord(letter) if letter else int(octal, 8) if octal else int(hexadecimal, 16)
        return _Value((code + 128) % 256 - 128)
    raise Malformed(f"the condition has {token!r} where an integer should be")


def _combined(sign: str, left: _Value, right: _Value, is_used: bool) -> _Value:
    if sign == ",":
        return right
    if sign in ("<<", ">>"):
        count = min(right.number % 2**64, 64)
        shifted = left.number << count if sign == "<<" else left.number >> count
        return _wrapped(shifted, left.is_unsigned)
    is_unsigned = left.is_unsigned or right.is_unsigned
    first, second = (_wrapped(side.number, is_unsigned).number for side in (left, right))
    if sign in _TESTS:
        return _Value(_TESTS[sign](first, second))
    if sign in "/%" and not second:
        if is_used:
            raise Malformed("the condition divides by zero")
        second = 1
    return _wrapped(_ARITHMETIC[sign](first, second), is_unsigned)


def _wrapped(number: int, is_unsigned: bool) -> _Value:
    lowest = 0 if is_unsigned else -(2**63)
    return _Value((number - lowest) % 2**64 + lowest, is_unsigned)


def _take(rest: list[str], token: str) -> None:
    if not rest or rest.pop() != token:
        raise Malformed(f"the condition lacks a {token!r}")
