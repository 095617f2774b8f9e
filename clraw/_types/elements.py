"""Whether an array of one type has the elements of another, as NumPy shows the two."""

import math

from clraw._types.dtypes import DType, Record, Vector, void
from clraw._types.structs import Layout


def check_same_elements(wanted: DType, given: DType, shape: tuple[int, ...]) -> None:
    """Refuse data whose numbers would be grouped otherwise, or be mixed up with padding.

    The answer is the same on every back end. The caller has checked the numbers' type.
    """
    if given is void or given == wanted or isinstance(given, Record) & isinstance(wanted, Record):
        return
    count, given_count = _count_numbers(wanted), _count_numbers(given)
    is_alike = (count, wanted.itemsize) == (given_count, given.itemsize)
    if is_alike and isinstance(wanted, Vector) and not isinstance(given, Layout):
        return
    got = f"got {given} of the shape {shape}"
    if _has_padding(wanted):
        source = "records" if isinstance(wanted, Record) else "array"
        raise TypeError(
            f"needs {wanted}, which has padding on a device, and {got}: pass "
            f"ctx.buffer({source}, {wanted.name if source == 'records' else repr(wanted)})"
        )
    if _has_padding(given):
        raise TypeError(
            f"needs {wanted}, and {got}, which has padding on a device: annotate it as "
            f"Array[{given}], or see the padding too with .view"
        )
    if given_count == 1 and len(shape) > 1:
        given_count = shape[-1]
    elif given_count == 1:  # flat, so the numbers have no groups of their own
        return
    if count not in (1, given_count):
        raise TypeError(
            f"needs {wanted}, of {count} numbers each, and {got}, with {given_count} each. To "
            "regroup the numbers, pass them as a flat array"
        )


def _count_numbers(dtype: DType) -> int:
    """A complex number counts as two. PyOpenCL gives a 3-vector's padding a name."""
    leaves = (leaf for leaf in dtype._leaves() if leaf.path != ("padding0",))
    return sum(math.prod(leaf.shape) * (1 + (leaf.scalar.kind == "c")) for leaf in leaves)


def _has_padding(dtype: DType) -> bool:
    """For a Struct, on any back end. Its layout for OpenCL has padding if that for GLSL has."""
    dtype = dtype.struct._laid_out("opencl") if isinstance(dtype, Layout) else dtype
    nbytes = sum(math.prod(leaf.shape) * leaf.scalar.itemsize for leaf in dtype._leaves())
    return nbytes != dtype.itemsize
