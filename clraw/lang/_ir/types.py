"""The types of the IR: clraw's own dtypes for values, and Array and Image for memory."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from clraw._base.subscripts import items_in
from clraw._types.dtypes import DType, Scalar, Vector, as_dtype, boolean, c64, f32, i32, scalar_of
from clraw._types.formats import format_named
from clraw._types.matrices import Mat
from clraw._types.structs import Layout, Member, Struct

Type: TypeAlias = "DType | Array | Image"

LANES = (2, 3, 4, 8, 16)
# The last three are the compiler's own: a Table, a struct's array, and an array that all the
# functions of one work-item share.
_SPACES = ("global", "shared", "private", "constant", "member", "item")
_PYTHONS_OWN = {bool: boolean, int: i32, float: f32, complex: c64}


@dataclass(frozen=True)
class Array:
    """The type of a kernel's array: `Array[f32]` is flat, and `Array[f32, 2]` has two axes.

    A flat array takes a buffer of any shape. In the IR, `Array(f32, (16, 16), "shared")` belongs
    to a group, and a "private" one to a work-item. Raises TypeError unless the element is a number,
    vector or Struct, and ValueError for a bad shape or space.
    """

    element: Any
    shape: tuple[Any, ...] = (None,)  # a global array's lengths come with each launch
    space: str = "global"
    is_flat: bool = False

    def __post_init__(self) -> None:
        if self.space not in _SPACES:
            raise ValueError(f"an array is global, shared or private, not {self.space!r}")
        is_generic = self.element is Any or type(self.element) is TypeVar  # only in an annotation
        if self.space != "member" and not is_generic:
            vars(self)["element"] = value_type(self.element)
        if self.space == "global":
            is_valid = all(length is None for length in self.shape)
        else:
            is_valid = all(type(length) is int and length > 0 for length in self.shape)
        if not (is_valid and isinstance(self.shape, tuple) and self.shape):
            raise ValueError(f"a {self.space} array cannot have the shape {self.shape}")

    def __class_getitem__(cls, key: Any) -> Array:
        element, *axes = items_in(key)
        if not axes:
            return cls(element, is_flat=True)
        if len(axes) != 1 or type(axes[0]) is not int or axes[0] < 1:
            raise TypeError(f"write Array[dtype] or Array[dtype, number of axes], not {key!r}")
        return cls(element, (None,) * axes[0])

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements, or 0 for a global array, whose lengths come with each launch."""
        return math.prod(length or 0 for length in self.shape)

    def __str__(self) -> str:
        if self.space != "global":
            return f"{self.space} array of {self.element}, shape {self.shape}"
        return f"Array[{self.element}{'' if self.is_flat else f', {self.ndim}'}]"

    def __repr__(self) -> str:
        element = repr(self.element).replace("clraw.", "")
        if self.space != "global":
            return f"Array({element}, {self.shape}, {self.space!r})"
        return f"Array[{element}{'' if self.is_flat else f', {self.ndim}'}]"

    if TYPE_CHECKING:  # what a kernel may do with one

        def __len__(self) -> int: ...
        def __getitem__(self, index: Any) -> Any: ...
        def __setitem__(self, index: Any, value: Any) -> None: ...


@dataclass(frozen=True)
class Image:
    """The type of a kernel's image: `Image["rgba8"]`, or `Image["r32f", 3]` for a volume.

    Raises ValueError for an unknown format, or for other than 1, 2 or 3 dimensions.
    """

    format: str
    ndim: int = 2
    space = "image"

    def __post_init__(self) -> None:
        try:
            format_named(self.format)
        except ValueError as error:
            raise ValueError(f"Image {error}") from None
        if self.ndim not in (1, 2, 3):
            raise ValueError(f"an image has 1, 2 or 3 dimensions, not {self.ndim!r}")

    def __class_getitem__(cls, key: Any) -> Image:
        return cls(*items_in(key))

    @property
    def element(self) -> DType:
        """A pixel as a kernel sees it: a number, or a vector of the channels."""
        pixel_format = format_named(self.format)
        return with_lanes(pixel_format.in_kernel, pixel_format.channels)

    @property
    def shape(self) -> tuple[Any, ...]:
        """None for each axis, since the lengths come with each launch."""
        return (None,) * self.ndim

    def __str__(self) -> str:
        return f"Image[{self.format!r}{'' if self.ndim == 2 else f', {self.ndim}'}]"

    __repr__ = __str__

    if TYPE_CHECKING:

        def __getitem__(self, index: Any) -> Any: ...
        def __setitem__(self, index: Any, value: Any) -> None: ...


class Compound(Struct):
    """A complex number or a matrix, which the IR holds as a struct of numbers of one type."""

    def __init__(self, public: DType, name: str, scalar: Scalar, members: list[str]) -> None:
        self.public, self.scalar = public, scalar
        super().__init__(name, **dict.fromkeys(members, scalar))
        self._identity = public._identity

    def _laid_out(self, rule: str) -> Any:
        return self.public

    def _matches(self, other: DType) -> bool:
        return self._identity == other._identity

    def __call__(self, /, *values: Any, **members: Any) -> Any:
        return self.public(*values, **members)

    def __reduce__(self) -> tuple[Any, ...]:
        return value_type, (self.public,)

    def __str__(self) -> str:
        return str(self.public)

    def __repr__(self) -> str:
        return repr(self.public)


class Complex(Compound):
    """Its members are `real` and `imag`. It is printed as a `vector` of two lanes."""

    kind = "c"

    def __init__(self, public: Scalar) -> None:
        super().__init__(public, public.name, public._real(), ["real", "imag"])
        self.vector = with_lanes(self.scalar, 2)


class Matrix(Compound):
    """Its members are `m00`, `m01` and so on, which a compiler keeps in registers."""

    def __init__(self, public: Mat) -> None:
        rows, columns = self.shape = public.shape
        name = f"matrix{rows}x{columns}" + f"_{public.scalar}" * (public.scalar is not f32)
        entries = [f"m{row}{column}" for row in range(rows) for column in range(columns)]
        super().__init__(public, name, public.scalar, entries)


@functools.cache
def _compound(public: Scalar | Mat) -> Compound:
    return Matrix(public) if isinstance(public, Mat) else Complex(public)


def complex_of(part: Scalar) -> Complex:
    dtype = _compound(scalar_of("c", max(2 * part.itemsize, 8)))
    assert isinstance(dtype, Complex)
    return dtype


def public_type(dtype: Any) -> Any:
    """A value's type as its user names it."""
    return dtype.public if isinstance(dtype, Compound) else dtype


def value_type(spec: Any) -> DType:
    """The type of a value in the IR. Python's int, float and complex stand for i32, f32 and c64."""
    if type(spec) is Scalar and spec.kind != "c":
        return spec
    dtype = (_PYTHONS_OWN.get(spec) if isinstance(spec, type) else None) or as_dtype(spec)
    if isinstance(dtype, Layout):
        return dtype.struct
    if isinstance(dtype, Vector):
        return with_lanes(dtype.element, dtype.count)
    if isinstance(dtype, Mat) or (isinstance(dtype, Scalar) and dtype.kind == "c"):
        return _compound(dtype)
    if not isinstance(dtype, Scalar | Struct):
        raise TypeError(f"a kernel's values are numbers, vectors, matrices or structs, not {dtype}")
    return dtype


@functools.cache
def with_lanes(scalar: Scalar, lanes: int) -> Scalar | Vector:
    if lanes != 1 and lanes not in LANES:
        raise TypeError(f"a vector has 2, 3, 4, 8 or 16 lanes, not {lanes}")
    return scalar if lanes == 1 else Vector(scalar, lanes)


def lanes_of(dtype: Type) -> int:
    return dtype.count if type(dtype) is Vector else 1


def scalar_in(dtype: Type) -> Scalar:
    """A number's own type, or that of a vector's lanes."""
    if type(dtype) is Scalar:
        return dtype
    if type(dtype) is Vector:
        return dtype.element
    raise TypeError(f"this needs a number or a vector, not {dtype}")


def kind_of(dtype: Type) -> str:
    """NumPy's letter for a number or vector, and "-" for all else."""
    if type(dtype) is Scalar:
        return dtype.kind
    return dtype.element.kind if type(dtype) is Vector else "-"


def like(dtype: Type, scalar: Scalar) -> Scalar | Vector:
    """`scalar`, in as many lanes as `dtype` has."""
    return with_lanes(scalar, dtype.count) if type(dtype) is Vector else scalar


def with_kind(dtype: Type, kind: str) -> Scalar | Vector:
    """The type of the same width and lanes that has another kind, such as u32 for i32 and "u"."""
    return like(dtype, scalar_of(kind, scalar_in(dtype).itemsize))


def same(one: Type, other: Type) -> bool:
    # A dtype's own == tries every spelling, which is slow.
    return one is other or (type(one) is type(other) and type(one) is not Scalar and one == other)


def is_narrow(dtype: Type) -> bool:
    """Whether this holds numbers of under 32 bits. A bool has a width only in a buffer."""
    if type(dtype) is Scalar:
        return dtype.itemsize < 4 and dtype is not boolean
    if type(dtype) is Array and dtype.element is boolean:
        return dtype.space == "global"
    return isinstance(dtype, Vector | Array) and is_narrow(dtype.element)


def member_types(struct: Struct) -> dict[str, Type]:
    known: dict[str, Any] = vars(struct)  # kept there, since a struct is slow to hash
    if "_member_types" not in known:
        known["_member_types"] = {key: _member_type(one) for key, one in struct.members.items()}
    types: dict[str, Type] = known["_member_types"]
    return types


def scalars_in(dtype: Type, path: str = "") -> Iterator[tuple[str, Scalar]]:
    """The types of the numbers inside, each after the members that lead to it, such as `.a.b`."""
    if isinstance(dtype, Struct):
        for name, member in member_types(dtype).items():
            yield from scalars_in(member, f"{path}.{name}")
    elif isinstance(dtype, Array | Vector):
        yield from scalars_in(dtype.element, path)
    elif isinstance(dtype, Scalar):
        yield path, dtype


def _member_type(member: Member) -> Type:
    if isinstance(member, tuple):
        return Array(_member_type(member[0]), (member[1],), "member")
    return value_type(member)
