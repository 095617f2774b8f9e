"""NumPy's functions that make, multiply, reduce and solve vectors and matrices."""

import functools
from collections.abc import Callable
from functools import partial
from typing import Any

from clraw._types.dtypes import Scalar, boolean
from clraw.lang import _ir as ir
from clraw.lang._ir.types import Matrix, kind_of, scalar_in
from clraw.lang._library import matrices as library
from clraw.lang._python import indexing, reductions
from clraw.lang._python.calls import numpy_handler
from clraw.lang._python.casts import astype, cast, described, type_named, whole_number
from clraw.lang._python.operators import fold, operate
from clraw.lang._python.overloads.matrices import (
    attribute,
    each,
    each_entry,
    flat,
    made_of,
    numbers_of,
    shape_of,
    shared,
    transposed,
)
from clraw.lang._python.promotion import array_type, promotion
from clraw.lang._python.values import is_array, is_matrix, is_number, is_static, is_vector
from clraw.lang._python.weak import float_type, translator, with_weakness

Handler = Callable[..., Any]


def as_value(value: Any) -> Any:
    if is_array(value) and not is_static(indexing.shape_of(value)):
        raise TypeError(
            "this needs a constant shape: write a loop, or a cast such as mat(f32, 3, 3)(a[:3, :3])"
        )
    return value if is_vector(value) or is_matrix(value) else made_of(numbers_of(value))


def _scalar(value: ir.Expr) -> Scalar:
    return value.type.scalar if isinstance(value.type, Matrix) else scalar_in(value.type)


def _shape(value: ir.Expr) -> tuple[int, ...]:
    return value.type.shape if isinstance(value.type, Matrix) else (value.type.count,)


def _in_type(scalar: Any, value: Any) -> Any:
    if _scalar(value) is scalar:
        return value
    return made_of(each(partial(cast, dtype=scalar), numbers_of(value)), scalar)


def _of_one_type(*given: Any, floats: bool = False) -> list[Any]:
    for value in filter(is_number, given):
        raise TypeError(f"this takes vectors, not one {described(value)}: to multiply, write *")
    values = list(map(as_value, given))
    scalar = scalar_in(functools.reduce(promotion, list[Any](map(_scalar, values))))
    scalar = float_type() if floats and kind_of(scalar) != "f" else scalar
    return [_in_type(scalar, value) for value in values]


def _square(value: Any) -> int:
    shape = _shape(value)
    if shape != shape[:1] * 2:
        raise ValueError(f"this needs a square matrix, and got {value.type}")
    return shape[0]


@functools.cache
def _function(compute: Handler, *types: Any) -> ir.Function:
    """One function for all kernels, so that a product costs the compiler no more than a call."""
    params = tuple(map(ir.Var, "ab", types))
    result = made_of(compute(*map(numbers_of, params)))
    return ir.Function(compute.__name__.strip("_"), params, (ir.Return(result),), result.type)


def _call(compute: Handler, *args: ir.Expr) -> ir.Expr:
    return ir.Call(_function(compute, *(arg.type for arg in args)), args)


def _matmul(a: Any, b: Any) -> Any:
    if type(a[0]) is list:
        return [_matmul(row, b) for row in a]
    if type(b[0]) is list:
        return [_matmul(a, column) for column in transposed(b)]
    return functools.reduce(partial(ir.Op, "+"), map(partial(ir.Op, "*"), a, b))


def matmul(a: Any, b: Any) -> Any:
    a, b = _of_one_type(a, b)
    if is_vector(a) and is_vector(b):
        return reductions.dot(a, b)
    if _shape(a)[-1] != _shape(b)[0]:
        raise ValueError(f"@ needs as many columns as rows, and got {_shape(a)} and {_shape(b)}")
    return _call(_matmul, a, b)


def _dot(a: Any, b: Any) -> Any:
    return operate("*", a, b) if is_number(a) or is_number(b) else matmul(a, b)


def _inner(a: Any, b: Any) -> Any:
    return _dot(a, b if is_number(b) else _transpose(b))


def _vdot(a: Any, b: Any) -> Any:
    return reductions.dot(*(tuple(flat(numbers_of(value))) for value in (a, b)))


def _determinant(rows: Any) -> Any:
    """By the first row's cofactors."""
    if len(rows) == 1:
        return rows[0][0]
    total = None
    for at, entry in enumerate(rows[0]):
        term = ir.Op("*", entry, _determinant([row[:at] + row[at + 1 :] for row in rows[1:]]))
        total = term if total is None else ir.Op("+-"[at % 2], total, term)
    return total


def _det(a: Any) -> Any:
    (a,) = _of_one_type(a, floats=True)
    _square(a)
    return _call(_determinant, a)


def _solve(a: Any, b: Any) -> Any:
    a, b = _of_one_type(a, b, floats=True)
    if _square(a) != _shape(b)[0]:
        raise ValueError(f"{a.type} needs {_square(a)} rows on the other side, and got {b.type}")
    return translator().call_library(library.solve, a, b)


def _inv(a: Any) -> Any:
    (a,) = _of_one_type(a, floats=True)
    return _solve(a, _eye(_square(a), dtype=_scalar(a)))


def _matrix_power(a: Any, n: Any) -> Any:
    (a,), n = _of_one_type(a), whole_number(n, "the power of a matrix")
    if not n:
        return _eye(_square(a), dtype=_scalar(a))
    result = a = shared(a if n > 0 else _inv(a))
    for bit in f"{abs(n):b}"[1:]:
        result = shared(matmul(result, result))
        result = shared(matmul(result, a)) if bit == "1" else result
    return result


def _cross_product(a: Any, b: Any) -> Any:
    def minor(i: int, j: int) -> ir.Expr:
        return ir.Op("-", ir.Op("*", a[i], b[j]), ir.Op("*", a[j], b[i]))

    return minor(0, 1) if len(a) == 2 else [minor(1, 2), minor(2, 0), minor(0, 1)]


def _cross(a: Any, b: Any) -> Any:
    a, b = _of_one_type(a, b)
    if _shape(a) != _shape(b) or _shape(a) not in ((2,), (3,)):
        raise ValueError(f"cross takes two vectors of 3 lanes, or of 2, not {a.type} and {b.type}")
    return _call(_cross_product, a, b)


def _outer(a: Any, b: Any) -> Any:
    left, right = (each(shared, flat(numbers_of(value))) for value in _of_one_type(a, b))
    return made_of([[operate("*", x, y) for y in right] for x in left])


def _eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Any:
    rows, columns, k = (whole_number(x, "each argument of eye") for x in (N, M or N, k))
    ones = [[int(column - row == k) for column in range(columns)] for row in range(rows)]
    return _array(tuple(map(tuple, ones)), dtype)


def _array(object: Any, dtype: Any = None) -> Any:  # noqa: A002
    numbers = numbers_of(object)
    scalar = array_type(flat(numbers)) if dtype is None else scalar_in(type_named(dtype))
    return made_of(each(partial(astype, dtype=scalar), numbers), scalar)


def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    numbers = shared(fill_value)
    for length in reversed(shape if isinstance(shape, tuple) else (shape,)):
        numbers = (numbers,) * whole_number(length, "a length")
    return _array(numbers, dtype)


def _full_like(a: Any, fill_value: Any, dtype: Any = None) -> Any:
    (a,) = _of_one_type(a)
    return _full(_shape(a), fill_value, dtype or _scalar(a))


def _transpose(a: Any) -> Any:
    return a if is_vector(a := as_value(a)) else attribute(a, "T")


def _diagonal(a: Any) -> Any:
    rows = numbers_of(a)
    if len(shape := shape_of(rows)) != 2:
        raise ValueError(f"this needs a matrix, and got {described(a)}")
    return made_of([rows[at][at] for at in range(min(shape))])


def _diag(v: Any) -> Any:
    if is_matrix(v := as_value(v)):
        return _diagonal(v)
    lanes, places = numbers_of(v), range(v.type.count)
    return made_of([[lanes[i] if i == j else 0 for j in places] for i in places], _scalar(v))


def _reduction(reduce: Handler) -> Handler:
    def call(a: Any, axis: Any = None) -> Any:
        numbers = numbers_of(a)
        if axis is not None:
            axis, ndim = whole_number(axis, "the axis"), len(shape_of(numbers))
            if not -ndim <= axis < ndim:
                raise IndexError(f"{described(a)} has no axis {axis}")
        if axis is None or len(shape_of(numbers)) == 1:
            return with_weakness(reduce(tuple(flat(numbers))), False)
        return made_of([reduce(tuple(x)) for x in (numbers if axis % 2 else transposed(numbers))])

    return call


def _mean(numbers: tuple[Any, ...]) -> Any:
    floats = (x if kind_of(array_type([x])) == "f" else astype(x, float) for x in numbers)
    return operate("/", reductions.numpy_sum(tuple(floats)), len(numbers))


def _all_of(compare: Handler) -> Handler:
    return lambda a, b, *more, **named: FUNCTIONS["all"](each_entry(compare, a, b, *more, **named))


def _array_equal(a1: Any, a2: Any) -> Any:
    a1, a2 = as_value(a1), as_value(a2)
    if _shape(a1) != _shape(a2):
        return ir.Const(boolean, False)
    return _all_of(partial(operate, "=="))(a1, a2)


_REDUCTIONS: dict[str, Handler] = {
    **{name: numpy_handler(name) for name in ("sum", "min", "max", "any", "all")},
    "norm": reductions.norm,
    "mean": _mean,
    "prod": partial(fold, "*", combine=reductions.in_long),
}
FUNCTIONS: dict[str, Handler] = {
    **{name: _reduction(reduce) for name, reduce in _REDUCTIONS.items()},
    "matmul": matmul,
    "dot": _dot,
    "inner": _inner,
    "vdot": _vdot,
    "vecdot": lambda x1, x2: FUNCTIONS["sum"](operate("*", x1, x2), -1),
    "outer": _outer,
    "cross": _cross,
    "det": _det,
    "inv": _inv,
    "solve": _solve,
    "matrix_power": _matrix_power,
    "transpose": _transpose,
    "trace": lambda a: FUNCTIONS["sum"](_diagonal(a)),
    "diagonal": _diagonal,
    "diag": _diag,
    "eye": _eye,
    "identity": lambda n, dtype=float: _eye(n, dtype=dtype),
    "array": _array,
    "asarray": _array,
    "stack": lambda arrays: _array(arrays),
    "column_stack": lambda tup: made_of(transposed(numbers_of(tup))),
    "full": _full,
    "ones": lambda shape, dtype=float: _full(shape, 1, dtype),
    "full_like": _full_like,
    "zeros_like": lambda a, dtype=None: _full_like(a, 0, dtype),
    "ones_like": lambda a, dtype=None: _full_like(a, 1, dtype),
    "allclose": _all_of(numpy_handler("isclose")),
    "array_equal": _array_equal,
}
