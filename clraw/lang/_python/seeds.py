"""Calls of `Random`, whose seed and stream have 64 bits even on a device with no such integers."""

import functools
from typing import Any

from clraw._types.dtypes import Scalar, i32, u32
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import converted, zero
from clraw.lang._python.casts import described, own_type
from clraw.lang._python.exact import as_integer, in_64_bits
from clraw.lang._python.values import is_literal, is_number
from clraw.lang._python.weak import integer_sources, is_weak, translator

Words = tuple[ir.Expr, ir.Expr]  # the low one and the high one

_IN_WORDS = "+", "-", "*", "<<", "&", "|", "^"


def new_generator(dtype: Any, /, *args: Any, **named: Any) -> ir.Expr:
    """Its first members are the words of the seed and of the stream, and the rest start as 0."""
    given = dict(zip(("seed", "stream"), args, strict=False)) | named
    if given.keys() != {"seed", "stream"} or len(args) + len(named) != 2:
        raise TypeError("Random takes a seed and a stream, as in Random(seed, global_id())")
    words = *_words_of("seed", given["seed"]), *_words_of("stream", given["stream"])
    return ir.Construct(dtype, (*words, *map(zero, ir.parts_of(dtype)[4:])))


def _words_of(name: str, given: Any) -> Words:
    number = as_integer(given) if is_number(given) else None
    if number is None or not (isinstance(dtype := own_type(number), Scalar) and dtype.kind != "f"):
        raise TypeError(f"a generator's {name} is one integer, and got {described(given)}")
    if is_literal(number):
        if not -(2**63) <= number < 2**64:
            raise OverflowError(f"a generator's {name} must fit in 64 bits, got {number}")
        return ir.Const(u32, number % 2**32), ir.Const(u32, (number >> 32) % 2**32)

    @functools.cache
    def words(value: ir.Expr) -> Words:
        made = translator().formula(integer_sources().get(value, value))
        if value.type is i32 and ir.is_op(made, *_IN_WORDS) and is_weak(made) is True:
            pair = _operated(made.name, *map(words, made.args))
        else:
            pair = _halves(translator().evaluated(in_64_bits(value)))
        found: Words = translator().evaluated(pair)
        return found

    return words(number)


def _halves(value: ir.Expr) -> Words:
    if value.type.itemsize == 8:
        return converted(value, u32), converted(ir.Op(">>", value, 32), u32)
    is_signed = value.type.kind == "i"
    sign = ir.Op(">>", converted(value, i32), 31) if is_signed else zero(u32)
    return converted(value, u32), converted(sign, u32)


def _operated(name: str, a: Words, b: Words) -> Words:
    """Python's result, modulo 2**64. A shift by 32 or more gives 0."""
    op, low = ir.Op, ir.Op(name, a[0], b[0])
    if name in ("+", "-"):
        carry = op("<", low, a[0]) if name == "+" else op("<", a[0], b[0])
        return low, op(name, op(name, a[1], b[1]), converted(carry, u32))
    if name == "*":
        crossed = op("+", op("*", a[0], b[1]), op("*", a[1], b[0]))
        return low, op("+", op("_mul_hi", a[0], b[0]), crossed)
    if name == "<<":
        moved = op("|", op(">>", a[0], op("-", 32, b[0])), op("<<", a[0], op("-", b[0], 32)))
        return low, op("|", op("<<", a[1], b[0]), moved)
    return low, op(name, a[1], b[1])
