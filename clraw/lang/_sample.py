"""A filtered read of an image, in the IR."""

from collections.abc import Sequence

from clraw._types.arguments import Sampler
from clraw._types.dtypes import f32, f64
from clraw.lang import _ir as ir
from clraw.lang._python.routines import Instances


def sample(image: ir.Var, coordinates: Sequence[ir.Expr], sampler: Sampler) -> ir.Call:
    """Return a Call that reads `image` at f32 or f64 `coordinates`, as `clraw.sample` does.

    Raises TypeError unless each axis has a coordinate, and the sampler suits the image's format.
    """
    from clraw.lang._library.sampling import checked_sample
    from clraw.lang._python.sampling import settings_of

    settings = settings_of(image, coordinates, sampler)
    for dtype in map(ir.type_of, coordinates):
        if dtype is not f32 and dtype is not f64:
            raise TypeError(f"a coordinate is a float32 or a float64, not {dtype}")
    call: ir.Call = Instances().call(checked_sample, (image, tuple(coordinates), *settings), {})
    return call
