"""A call of a Python helper, in the IR."""

from clraw._types.dtypes import f32, f64
from clraw.lang import _ir as ir
from clraw.lang._ir.types import scalars_in, value_type
from clraw.lang._python.definition import Helper
from clraw.lang._python.routines import Instances


def call(helper: Helper, *args: ir.Expr) -> ir.Call:
    """Return a Call of a `@clraw.function`, translated for the types of `args`.

    It gets copies of them. Python's floats in it are f64 if an argument has an f64, and else f32.
    Raises TypeError unless it takes values and returns one, and BuildError for a mistake in it.
    """
    if not isinstance(helper, Helper):
        raise TypeError(f"call takes a @clraw.function, got {helper!r}")
    types = [value_type(ir.type_of(arg)) for arg in args]
    has_doubles = any(scalar is f64 for dtype in types for _, scalar in scalars_in(dtype))
    made = Instances(f64 if has_doubles else f32).call(helper, args, {})
    if not isinstance(made, ir.Call):
        raise TypeError(f"call takes a helper that returns one value, and {helper!r} does not")
    return made
