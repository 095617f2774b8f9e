"""GLSL's types: their names, the numbers that reflection gives for them, and their dtypes."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from clraw._types import dtypes
from clraw._types.dtypes import DType, Field, Matrix, Record, Repeated, Scalar, Vector, boolean
from clraw._types.image_kinds import kind_of_type
from clraw._types.layout import with_lanes
from clraw.api import opengl as g
from clraw.gl._glsl.scanner import Declaration, Member


class Numeric(NamedTuple):
    """A scalar, a vector (one column) or a matrix."""

    scalar: Scalar
    rows: int = 1
    columns: int = 1

    def in_block(self, matrix_stride: int = 0, is_row_major: bool = False) -> DType:
        scalar = dtypes.u32 if self.scalar is boolean else self.scalar
        if self.columns == 1:
            return Vector(scalar, self.rows) if self.rows > 1 else scalar
        if is_row_major:
            row = Repeated(scalar, self.columns, scalar.itemsize)
            return Repeated(row, self.rows, matrix_stride)
        return Matrix(scalar, self.rows, self.columns, matrix_stride)

    def as_uniform(self) -> DType:
        """With no padding, as glUniform takes it."""
        if self.columns > 1:
            return Matrix(self.scalar, self.rows, self.columns, self.rows * self.scalar.itemsize)
        return _PackedVector(self.scalar, self.rows) if self.rows > 1 else self.scalar


class _PackedVector(Vector):
    """A vector with no padding, even if it has three lanes."""

    def __init__(self, element: Scalar, count: int) -> None:
        super().__init__(element, count)
        self.itemsize = count * element.itemsize


class Opaque(NamedTuple):
    """An image or a sampler."""

    space: str  # "image" or "texture"
    texel: Scalar


COUNTER = "atomic_uint"
_OPAQUE_CONSTANT = r"GL_(UNSIGNED_INT_|INT_|)(SAMPLER|IMAGE)_(\dD|CUBE|BUF).*"

# A scalar's name, its vectors' prefix, and the prefix and suffix of its GL constants.
_SCALARS = {
    dtypes.f32: ("float", "", "FLOAT", ""),
    dtypes.f64: ("double", "d", "DOUBLE", ""),
    dtypes.i32: ("int", "i", "INT", ""),
    dtypes.u32: ("uint", "u", "UNSIGNED_INT", ""),
    boolean: ("bool", "b", "BOOL", ""),
    dtypes.i64: ("int64_t", "i64", "INT64", "_ARB"),
    dtypes.u64: ("uint64_t", "u64", "UNSIGNED_INT64", "_ARB"),
    dtypes.i8: ("int8_t", "i8", "INT8", "_NV"),
    dtypes.u8: ("uint8_t", "u8", "UNSIGNED_INT8", "_NV"),
    dtypes.i16: ("int16_t", "i16", "INT16", "_NV"),
    dtypes.u16: ("uint16_t", "u16", "UNSIGNED_INT16", "_NV"),
    dtypes.f16: ("float16_t", "f16", "FLOAT16", "_NV"),
}


def _numerics() -> Iterator[tuple[str, str, Numeric]]:
    for scalar, (name, prefix, start, end) in _SCALARS.items():
        yield name, start + end, Numeric(scalar)
        for rows in (2, 3, 4):
            yield f"{prefix}vec{rows}", f"{start}_VEC{rows}{end}", Numeric(scalar, rows)
            for columns in (2, 3, 4) if prefix in ("", "d") else ():
                shape = f"{rows}" if columns == rows else f"{columns}x{rows}"
                for spelling in (f"{columns}x{rows}", shape):
                    matrix = Numeric(scalar, rows, columns)
                    yield f"{prefix}mat{spelling}", f"{start}_MAT{shape}", matrix


def _opaque_names() -> Iterator[tuple[int, str]]:
    for constant, number in vars(g).items():
        if found := re.fullmatch(_OPAQUE_CONSTANT, constant):
            prefix, kind = found[1][:1].lower(), found[2].lower()
            words = constant[found.start(3) :].split("_")
            yield number, prefix + kind + "".join(map(str.title, words))


NUMERICS = {name: numeric for name, _, numeric in _numerics()}
NUMERIC_NAMES = {numeric: name for name, numeric in NUMERICS.items()}  # mat2, and not mat2x2
TYPE_NAMES = {
    **{getattr(g, f"GL_{constant}"): name for name, constant, _ in _numerics()},
    **dict(_opaque_names()),
    g.GL_UNSIGNED_INT_ATOMIC_COUNTER: COUNTER,
}


def opaque(name: str) -> Opaque | None:
    found = re.fullmatch(r"([iu]?)(image|sampler)([123]D|Cube|Buffer)\w*", name)
    if not (found and kind_of_type(name)):
        return None
    texel = {"": dtypes.f32, "i": dtypes.i32, "u": dtypes.u32}[found[1]]
    return Opaque("image" if found[2] == "image" else "texture", texel)


def uniform_dtype(variable: Member | Declaration) -> DType | None:
    """The type of a uniform's value, packed tightly, or None if part of it is unknown."""
    dtype: DType
    if variable.type in NUMERICS:
        dtype = NUMERICS[variable.type].as_uniform()
    else:
        fields, end = [], 0
        for member in (member for member in variable.members if not opaque(member.type)):
            if (member_dtype := uniform_dtype(member)) is None:
                return None
            fields.append(Field(member.name, member_dtype, end))
            end += member_dtype.itemsize
        if not fields:
            return None
        dtype = Record(variable.type, end, tuple(fields))
    known = tuple(filter(None, variable.lengths))
    return with_lanes(dtype, known) if known == variable.lengths else None


def shared_dtype(variable: Member | Declaration) -> DType:
    """The type of an element of shared memory. A struct gives void: GL hides its layout."""
    numeric = NUMERICS.get(variable.type)
    if numeric is None:
        return dtypes.void
    return numeric.in_block(numeric._replace(columns=1).in_block().itemsize)
