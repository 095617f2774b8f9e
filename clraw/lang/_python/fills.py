"""Assignments to a row or slice, which store to each of its elements."""

import ast
import math
import operator
from typing import Any

from clraw.lang import _ir as ir
from clraw.lang._ir.apart import Apart
from clraw.lang._python.casts import described, own_type, promoted
from clraw.lang._python.indexing import as_row, axes_in, item_at, length_of, sequence, shape_of
from clraw.lang._python.operators import choose, operate
from clraw.lang._python.promotion import Kind
from clraw.lang._python.statements import Statements
from clraw.lang._python.values import NewArray, Row, is_array, is_literal, is_static

_LENGTHS_DIFFER = "the two sides of this assignment have lengths that differ"
_MOST_COPIED = 64  # elements, which are read into variables if the two sides may overlap


class Fills(Statements):
    def fill(self, target: Row, value: Any, update: ast.AugAssign | None = None) -> None:
        """`target[...] = value`, or an `update` such as `+=`. Missing axes are broadcast."""
        value = self._safe_from_stores(target, value, is_whole=True)
        if self.variables.is_list(target.array):  # which Python would make longer or shorter
            if update or _axes(value) < _axes(target):
                raise TypeError("a list's slice takes as many items as it has: use np.zeros")
            self.require_equal(length_of(target), length_of(value), _LENGTHS_DIFFER)
        if _axes(value) > _axes(target):
            raise ValueError(f"{described(target)} has too few axes for {described(value)}")
        target, value = self.evaluated((target, value), always=True)
        self._fill(target, value, update)

    def _safe_from_stores(self, target: Row, source: Any, is_whole: bool) -> Any:
        """What may overlap the target is read first, unless an order of the stores will do."""
        if isinstance(source, NewArray):
            is_flat = source.values and source.type.ndim == 1
            source = source.values if is_flat else self.allocated(source)
        if isinstance(source, tuple):
            return tuple(self._safe_from_stores(target, item, is_whole=False) for item in source)
        if not is_array(source):
            return source
        one, other = (ir.root_of(as_row(view).array) for view in (target, source))
        is_parallel = is_whole and _are_parallel(target, source)
        if one is other and not is_whole:  # which NumPy would read only after the earlier stores
            raise TypeError("this row may be overwritten first: take a .copy(), or write a loop")
        if one is other:
            return source if is_parallel else _read_out(source)
        if not ir.space_of(one) == ir.space_of(other) == "global":  # which may be one buffer
            return source
        shape = shape_of(source)
        if not is_parallel and is_static(shape) and 0 < math.prod(shape) <= _MOST_COPIED:
            return _read_out(source)
        self.variables.emit(Apart(one, other, may_coincide=is_parallel))
        return source

    def _fill(self, target: Any, value: Any, update: ast.AugAssign | None) -> None:
        if not isinstance(target, Row):
            if update and _axes(target):
                self.views.note_change_within(target)
            return self._store(
                target, None, self.binary(update, target, value) if update else value
            )
        where, count = self.definition.where(self.variables.statement), length_of(target)
        is_paired = _axes(value) == _axes(target)
        if is_paired and is_literal(length := length_of(value)) and length == 1:
            value, is_paired = self.evaluated(sequence(value)[0]), False
        if is_paired:
            self.require_equal(count, length_of(value), _LENGTHS_DIFFER)
        if is_paired and not is_array(value):
            for at, item in enumerate(sequence(value)):
                self._fill(item_at(target, at, where), item, update)
            return None
        is_backwards = self.evaluated(is_paired and _must_go_backwards(target, value))
        dtype = own_type(count)
        self.counters.add(counter := Kind(dtype, is_weak=True).var("at"))
        with self.flow.aside(), self.variables.block() as body:
            self.flow.facts[counter] = self.flow.of_range(0, count, 1)[0]
            index: Any = counter
            if is_backwards is not False:
                index = operate("-", operate("-", count, 1), counter)
                index = self.evaluated(
                    index if is_backwards is True else choose(is_backwards, index, counter)
                )
            item = item_at(value, index, where) if is_paired else value
            self._fill(item_at(target, index, where), item, update)
        start, stop, step = (promoted(bound, dtype) for bound in (0, count, 1))
        return self.variables.emit(ir.For(counter, start, stop, step, tuple(body)))


def _axes(value: Any) -> int:
    """As NumPy counts them, with one for the lanes of a vector."""
    if is_array(value):
        return len(shape_of(value)) + axes_in(as_row(value).array.type.element)
    if isinstance(value, tuple):
        return 1 + (_axes(value[0]) if value else 0)
    return axes_in(value.type) if isinstance(value, ir.Expr) else 0


def _is_same_array(one: Any, other: Any) -> bool:
    return ir.root_of(as_row(one).array) is ir.root_of(as_row(other).array)


def _cuts(array: Any) -> list[Any]:
    """For each axis of the whole array, a view's start and step, or None if it has one index."""
    row = as_row(array)
    given = [index[:2] if type(index) is tuple else None for index in row.indices]
    return given + [(0, 1)] * (row.array.type.ndim - len(given))


def _are_parallel(target: Any, source: Any) -> bool:
    """Whether one view is the other, shifted: with its axes and steps, and not broadcast."""
    steps = ([cut and cut[1] for cut in _cuts(view)] for view in (target, source))
    are_single = ([is_literal(n) and n == 1 for n in shape_of(view)] for view in (target, source))
    return next(steps) == next(steps) and all(map(operator.ge, *are_single))


def _must_go_backwards(target: Row, source: Any) -> Any:
    """Whether going forwards might read what it has stored. Two parameters may be one buffer."""
    spaces = {ir.space_of(as_row(view).array) for view in (target, source)}
    may_overlap = _is_same_array(target, source) or spaces == {"global"}
    if not (may_overlap and _are_parallel(target, source)):
        return False
    (start, step), (other, _) = (next(filter(None, _cuts(view))) for view in (target, source))
    is_later = start is not other and operate(">", start, other)
    if is_literal(step) and step > 0:
        return is_later
    return operate("!=", is_later, operate("<", step, 0))


def _read_out(source: Any) -> Any:
    """An array's elements in nested tuples, since NumPy reads them all before it stores any."""
    if not is_array(source):
        return source
    if not is_static(shape := shape_of(source)) or math.prod(shape) > _MOST_COPIED:
        raise TypeError(
            "the two sides may overlap, and have different steps, axes or lengths: "
            "copy through another array, or write a loop"
        )
    return tuple(map(_read_out, sequence(source)))
