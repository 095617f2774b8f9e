"""Calls of `group_sum` and its kin."""

from typing import Any

from clraw._types.dtypes import Scalar, i32
from clraw._types.values import integer_range
from clraw.lang import _ir as ir
from clraw.lang._ir.types import is_narrow, kind_of, like
from clraw.lang._python.casts import cast, described, own_type, typed
from clraw.lang._python.exact import as_integer
from clraw.lang._python.values import is_complex, is_literal, is_matrix
from clraw.lang._python.views import numbers_in
from clraw.lang._python.weak import is_weak, marked, translator


def group_operation(name: str, where: ir.Where, x: Any, *item: Any) -> ir.Expr:
    value = typed(as_integer(x))
    weakness = is_weak(value) is True
    if is_matrix(value) or (is_complex(value) and name not in ("min", "max")):
        whole, own = translator().evaluated((value, item))
        numbers = (group_operation(name, where, number, *own) for number in numbers_in(whole))
        return marked(ir.Construct(value.type, tuple(numbers)), weakness)
    if kind_of(value.type) == "-" and not is_complex(value):
        raise TypeError(
            f"group_{name} takes a real or complex number, a vector or a matrix, and got "
            f"{value.type}: call it for each member"
        )
    is_short = kind_of(value.type) == "b" or (kind_of(value.type) in "iu" and is_narrow(value.type))
    if is_short and name in ("sum", "scan"):  # which NumPy widens too
        value = cast(value, like(value.type, i32))
    indices = item[0] if item and isinstance(item[0], tuple) else item
    return marked(ir.Group(name, value, tuple(map(_index, indices)), where), weakness)


def _index(given: Any) -> ir.Expr:
    dtype = own_type(index := as_integer(given))
    if not (isinstance(dtype, Scalar) and dtype.kind in "iu"):
        raise TypeError(f"a work-item's index is an integer, and got {described(given)}")
    if is_literal(index):
        return typed(index)
    message = "this work-item is outside the group"
    return cast(translator().within(index, *integer_range(i32), message), i32)
