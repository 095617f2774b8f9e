"""Whether an array of one type can be read as an array of another."""

import math
from typing import Literal, NamedTuple

from clraw._types.dtypes import (
    Block,
    DType,
    Record,
    Scalar,
    Union,
    Vector,
    boolean,
    is_padded,
    nbytes_of,
    unwrap,
    void,
)
from clraw._types.matrices import Mat
from clraw._types.records import first_difference, serves
from clraw._types.structs import Layout
from clraw._types.unknown import why_unknown


class Mismatch(NamedTuple):
    """`problem` reads "needs this, got that". Only the caller knows how to word the cure."""

    problem: str
    cure: Literal["bytes", "convert", "pad", "unpad", "lay out", "flatten"] | None = None


def find_mismatch(wanted: DType, given: DType, shape: tuple[int, ...]) -> Mismatch | None:
    """Why a kernel that reads `wanted` would get other numbers than an array holds, if it would."""
    if given is wanted or given is void or wanted is void:
        return None
    (base, _), (given_base, _) = unwrap(wanted), unwrap(given)
    is_untyped = type(given_base) is Record and not given_base.fields
    if why := why_unknown(wanted):
        problem = f"{why}, so it takes only untyped bytes, got {given}"
        return None if is_untyped or given == wanted else Mismatch(problem, "bytes")
    if isinstance(base, Record) and isinstance(given_base, Record):
        return _between_records(wanted, given, nbytes_of(given, shape))
    scalars = {leaf.scalar for leaf in given._leaves()}
    if not scalars or not _holds_only(wanted, scalars):
        holds = "" if isinstance(base, Scalar) else f", which holds {members_text(base)}"
        return Mismatch(f"needs {wanted} data{holds}, got {given}", "convert")
    if isinstance(given, Scalar) and lacks_padding(wanted, given, shape):
        needs = f"needs {wanted}, {wanted.itemsize} bytes apart"
        return Mismatch(f"{needs}, and an array of the shape {shape} has no such padding", "pad")
    return _leftover(wanted, nbytes_of(given, shape))


def members_text(record: DType) -> str:
    """As in "gain: float32, count: int32". A union's alternatives are joined by "or"."""
    if not isinstance(record, Record):
        return str(record)
    texts = (
        f"{name}: {dtype}"
        if name and not isinstance(dtype, Record)
        else f"{name and name + ': '}({members_text(dtype)})"
        for name, dtype, _ in record.parts
    )
    return (" or " if isinstance(record, Union) else ", ").join(texts) or "untyped bytes"


def _holds_only(wanted: DType, scalars: set[Scalar]) -> bool:
    base, _ = unwrap(wanted)
    if isinstance(base, Scalar):
        return all(serves(scalar, base) for scalar in scalars)
    if not isinstance(base, Record) or not base.parts:
        return False
    if isinstance(base, Union):  # numbers for a smaller alternative would be too close together
        filling = (part.dtype for part in base.parts if part.dtype.itemsize == base.itemsize)
        return any(_holds_only(dtype, scalars) for dtype in filling)
    return all(_holds_only(part.dtype, scalars) for part in base.parts)


def lacks_padding(wanted: DType, given: DType, shape: tuple[int, ...]) -> bool:
    _, lanes = unwrap(wanted)
    if not is_padded(wanted):
        return False
    if lanes:
        return len(shape) > len(lanes) and shape[-len(lanes) :] == lanes
    return len(shape) < 2 or shape[-1] * given.itemsize != wanted.itemsize


def _leftover(wanted: DType, nbytes: int) -> Mismatch | None:
    header, element = 0, wanted
    if isinstance(wanted, Block):
        header, element = wanted.itemsize, wanted.tail or void
    if nbytes < header or not (nbytes - header) % element.itemsize:
        return None
    after = f" after the first {header}" if header else ""
    return Mismatch(f"needs whole {element} of {element.itemsize} bytes{after}, got {nbytes} bytes")


def _between_records(wanted: DType, given: DType, nbytes: int) -> Mismatch | None:
    if isinstance(wanted, Block) and nbytes == given.itemsize >= wanted.itemsize:
        problem = (leftover := _leftover(wanted, nbytes)) and leftover.problem
        if wanted.tail:  # two elements show their type and their stride
            wanted = wanted.sized(min((nbytes - wanted.itemsize) // wanted.tail.itemsize, 2))
    elif isinstance(wanted, Block) and wanted.tail and nbytes > given.itemsize:
        problem = (
            f"needs one {wanted}, which ends in an array, got {nbytes // given.itemsize} records"
        )
    elif given.itemsize != wanted.itemsize:
        problem = (
            f"needs {wanted} of {wanted.itemsize} bytes, got {given} of {given.itemsize} bytes"
        )
    else:
        problem = None
    problem = problem or first_difference(wanted, given)
    return Mismatch(problem, "lay out") if problem else None


def find_regrouping(wanted: DType, given: DType, shape: tuple[int, ...]) -> Mismatch | None:
    """Why a Python kernel would see other elements than NumPy shows, after `find_mismatch`.

    The answer is the same on every back end.
    """
    if given is void or given == wanted or isinstance(given, Record) & isinstance(wanted, Record):
        return None
    is_complex = isinstance(given, Scalar) and given.kind == "c"
    wants_complex = isinstance(wanted, Scalar) and wanted.kind == "c"
    is_misread = (
        isinstance(wanted, Scalar) if is_complex else wants_complex and type(given) is Scalar
    )
    if is_misread or (given is boolean) != (wanted is boolean):
        return Mismatch(f"needs {wanted} data, got {given}", "convert")
    count, given_count = _count_numbers(wanted), _count_numbers(given)
    is_alike = (count, wanted.itemsize) == (given_count, given.itemsize)
    if is_alike and isinstance(wanted, Vector) and not isinstance(given, Layout):
        return None
    got = f"got {given} of the shape {shape}"
    if _has_padding(wanted):
        problem = f"needs {wanted}, which has padding on a device, and {got}"
        return Mismatch(problem, "lay out" if isinstance(wanted, Record) else "pad")
    if _has_padding(given):
        return Mismatch(f"needs {wanted}, and {got}, which has padding on a device", "unpad")
    if isinstance(wanted, Mat):
        whole = (*shape, *unwrap(given)[1])
        if whole[-2:] == wanted.shape or len(whole) == 1:
            return None
        return Mismatch(f"needs a shape that ends in {wanted.shape} for {wanted}, and {got}")
    if given_count == 1 and len(shape) > 1:
        given_count = shape[-1]
    elif given_count == 1:  # flat, so the numbers have no groups of their own
        return None
    if count in (1, given_count):
        return None
    problem = f"needs {wanted}, of {count} numbers each, and {got}, with {given_count} each"
    return Mismatch(problem, "flatten")


def _count_numbers(dtype: DType) -> int:
    """A complex number counts as two. PyOpenCL gives a 3-vector's padding a name."""
    leaves = (leaf for leaf in dtype._leaves() if leaf.path != ("padding0",))
    return sum(math.prod(leaf.shape) * (1 + (leaf.scalar.kind == "c")) for leaf in leaves)


def _has_padding(dtype: DType) -> bool:
    """For a Struct, on any back end. Its layout for OpenCL has padding if that for GLSL has."""
    dtype = dtype.struct._laid_out("opencl") if isinstance(dtype, Layout) else dtype
    nbytes = sum(math.prod(leaf.shape) * leaf.scalar.itemsize for leaf in dtype._leaves())
    return nbytes != dtype.itemsize
