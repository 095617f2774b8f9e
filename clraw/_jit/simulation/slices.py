"""Which slices are vectors, as the compiler decides from the line that takes them."""

import ast
from typing import Any

from clraw._jit.simulation.places import Place
from clraw._jit.simulation.syntax import running
from clraw._types.dtypes import Scalar
from clraw.lang._ir.types import LANES
from clraw.lang._python.definition import Helper


def make_vector(array: Place, part: Place, keys: tuple[Any, ...]) -> None:
    """A slice of constant length is a vector, which must lie whole inside its array."""
    key = next(key for key in keys if isinstance(key, slice))
    if key.step is not None or key.stop is None or not isinstance(part.dtype, Scalar):
        return
    frame, syntax = running()
    node, count = syntax.node_at(frame), key.stop - (key.start or 0)
    taker = syntax.takers.get(node or ast.Pass(), "")
    if count not in LANES or taker in ("for", "len", "zip", "enumerate", "reversed"):
        return
    if isinstance(node, ast.Subscript) and not syntax.is_vector(node.slice):
        return
    if part.shape == (count,):
        part.is_array = False
    elif not isinstance(frame.f_locals.get(taker, frame.f_globals.get(taker)), Helper):
        outside = f"is outside {array.name}, of the shape {array.shape}"
        raise IndexError(f"the slice {key.start or 0}:{key.stop} {outside}")
