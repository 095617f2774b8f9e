"""What a `for` can count through: arrays and ranges, and what `zip` and its kin make of them."""

import functools
import inspect
import itertools
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from clraw.lang import _ir as ir
from clraw.lang._python.calls import range_of
from clraw.lang._python.casts import described, whole_number
from clraw.lang._python.indexing import item_at, length_of, sequence, subscript
from clraw.lang._python.operators import operate
from clraw.lang._python.slices import plus, position
from clraw.lang._python.values import NewArray, Range, is_array, is_literal, is_number
from clraw.lang._python.weak import translator


@dataclass(frozen=True)
class Items:
    """`item(index)` for each of `indices`."""

    indices: range | Range
    item: Callable[[Any], Any]


@dataclass(frozen=True)
class Product:
    """A loop over each of some `factors`, one inside another."""

    factors: tuple[Any, ...]


def items_of(source: Any, where: ir.Where) -> Items:
    if isinstance(source, range | Range):
        return Items(source, lambda counter: counter)
    return source if isinstance(source, Items) else _numbered(source, where)


def _numbered(source: Any, where: ir.Where) -> Items:
    """The same, with indices that count from 0."""
    if isinstance(source, Items):
        return source
    if isinstance(source, Product):
        return _numbered(written_out(source), where)
    if isinstance(source, range | Range):
        bounds = _fixed(source)
        cut = bounds.start, bounds.step, None
        return _counting(length_of(bounds), functools.partial(position, cut))
    if is_array(source):
        return _counting(length_of(source), lambda at: item_at(source, at, where))
    items = translator().allocated(source) if isinstance(source, NewArray) else source
    if is_number(items):
        raise TypeError(f"{described(items)} is one number, and has no items: to count, use range")
    return _counting(length_of(items), lambda at: subscript(items, at, "table", where))


def _counting(count: Any, item: Callable[[Any], Any]) -> Items:
    return Items(Range(0, count, 1), item)


def _fixed(bounds: Any) -> Any:
    """A range whose bounds a loop's body cannot change."""
    if not isinstance(bounds, Range):
        return bounds
    return Range(*translator().evaluated((bounds.start, bounds.stop, bounds.step), always=True))


def _has_constant_length(source: Any) -> bool:
    if isinstance(source, Items):
        return is_literal(source.indices.stop)
    return not isinstance(source, Range) and (not is_array(source) or is_literal(length_of(source)))


def needs_counter(callee: Any, args: list[Any], has_keywords: bool) -> bool:
    """Whether `zip`, `enumerate` or `reversed` gives a counted loop, and is not written out."""
    if callee is reversed and args and isinstance(args[0], Range) and is_literal(args[0].step):
        return bool(args[0].step != 1)
    is_plain = callee is enumerate and len(args) == 1 and not has_keywords
    return (is_plain and is_array(args[0])) or not all(map(_has_constant_length, args))


def written_out(source: Any) -> Any:
    """What has a constant length, as a tuple if no other code would know it."""
    if isinstance(source, Product):
        return tuple(itertools.product(*map(sequence, source.factors)))
    return tuple(map(source.item, range(source.indices.stop))) if type(source) is Items else source


def is_product(callee: Any) -> bool:
    numpy = sys.modules.get("numpy")
    return callee is itertools.product or bool(numpy and callee is numpy.ndindex)


def made_by(callee: Any, args: tuple[Any, ...], named: dict[str, Any], where: ir.Where) -> Any:
    """The result of a call of `zip`, `enumerate`, `reversed`, `product` or `ndindex`."""
    make: Any = _MAKERS.get(callee, _ndindex)
    try:
        inspect.signature(make).bind(where, *args, **named)
    except TypeError as error:
        raise TypeError(f"{callee.__name__} is called wrongly: {error}") from None
    return make(where, *args, **named)


def _zip(where: ir.Where, /, *sources: Any, strict: bool = False) -> Items:
    each = [_numbered(source, where) for source in sources]
    count, *others = (items.indices.stop for items in each)
    for other in others:
        if strict:
            translator().require_equal(count, other, "zip is given lengths that differ")
        else:
            count = operate("min", count, other)
    return _counting(count, lambda at: tuple(items.item(at) for items in each))


def _enumerate(where: ir.Where, /, iterable: Any, start: Any = 0) -> Items:
    items, first = _numbered(iterable, where), translator().evaluated(start, always=True)
    return Items(items.indices, lambda at: (plus(first, at), items.item(at)))


def _reversed(where: ir.Where, source: Any, /) -> Items:
    items = _numbered(source, where)
    last = translator().evaluated(operate("-", items.indices.stop, 1))
    return _counting(items.indices.stop, lambda at: items.item(operate("-", last, at)))


def _product(where: ir.Where, /, *sources: Any, repeat: Any = 1) -> Any:
    """As in Python, it reads all items before the first turn."""
    factors = tuple(
        _fixed(source)
        if isinstance(source, range | Range)
        else translator().evaluated(sequence(source), always=True)
        for source in sources
    ) * whole_number(repeat, "repeat")
    is_counted = all(isinstance(factor, range) for factor in factors) or Range in map(type, factors)
    return Product(factors) if factors and is_counted else written_out(Product(factors))


def _ndindex(where: ir.Where, /, *shape: Any) -> Any:
    lengths = shape[0] if len(shape) == 1 and isinstance(shape[0], tuple) else shape
    return _product(where, *map(range_of, lengths))


_MAKERS = {zip: _zip, enumerate: _enumerate, reversed: _reversed, itertools.product: _product}
