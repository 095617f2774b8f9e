"""Structs that the user describes once, and their layout and source under each rule."""

from __future__ import annotations

import functools
import operator
import re
import zlib
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, TypeAlias

from clraw._base.simulated import simulated
from clraw._types import dtypes
from clraw._types.dtypes import DType, Field, Leaf, Record, Repeated, Scalar, Vector, as_dtype
from clraw._types.instances import Instance
from clraw._types.matrices import Mat

if TYPE_CHECKING:
    import numpy as np

RULES = ("opencl", "std430", "std140")

Member: TypeAlias = "Scalar | Vector | Mat | Struct | tuple[Member, int]"


class Struct(DType):
    """A struct type, with members in order: `Struct("Particle", pos=vec(f32, 3), hits=(u32, 4))`.

    A member is a number, a bool, a vector, a matrix, another Struct or a `(dtype, count)` array.
    Any other raises TypeError, and a name that kernels cannot use raises ValueError. A bool is the
    first of four bytes.

    The layout depends on a rule: "opencl", or GLSL's "std430" or "std140". A buffer takes its
    context's. A Struct equals each of its layouts, and as a NumPy dtype it has the "opencl" one.
    The methods raise ValueError for an unknown rule, and TypeError if GLSL lacks a member's type.
    """

    def __init__(self, name: str, /, **members: Any) -> None:
        _check_name(name, "a struct")
        if not members:
            raise ValueError(f"struct {name} needs a member, as in Struct({name!r}, x=clraw.f32)")
        self.name = name
        self._members: dict[str, Member] = {}
        for key, spec in members.items():
            _check_name(key, f"a member of struct {name}")
            try:
                self._members[key] = _as_member(spec)
            except (TypeError, ValueError) as error:
                raise type(error)(f"member {key!r} of struct {name}: {error}") from None
        self._layouts: dict[str, Layout] = {}
        self._nested = _nested_structs(self)
        super().__init__(name, self.size("opencl"), (name, tuple(self._members.items())))

    @property
    def members(self) -> Mapping[str, Member]:
        """Each member's type, or its `(type, count)`, by name."""
        return MappingProxyType(self._members)

    def size(self, rule: str) -> int:
        """Return the bytes from one struct to the next in an array, under a layout rule."""
        return self._laid_out(rule).itemsize

    def offsets(self, rule: str) -> dict[str, int]:
        """Return each member's offset in bytes, by name, under a layout rule."""
        return {field.name: field.offset for field in self._laid_out(rule).fields}

    def numpy(self, rule: str) -> np.dtype[Any]:
        """Return a NumPy dtype with a rule's layout. Padded array elements get extra entries."""
        return self._laid_out(rule).dtype

    def declare(self, rule: str) -> str:
        """Return source that declares this and nested structs. It is safe to include twice."""
        self._laid_out(rule)
        return "".join(_declaration(struct, rule) for struct in (*self._nested, self))

    def _laid_out(self, rule: str) -> Layout:
        if rule not in RULES:
            raise ValueError(f"a layout rule is one of {RULES}, not {rule!r}")
        if rule not in self._layouts:
            self._layouts[rule] = Layout(self, rule)
        return self._layouts[rule]

    def _possible_layouts(self) -> Iterator[Layout]:
        for rule in RULES:
            try:
                yield self._laid_out(rule)
            except TypeError:  # GLSL lacks a member's type
                return

    @simulated
    def __call__(self, /, *values: Any, **members: Any) -> Any:
        """Make one struct from its members, in order or by name. Those left out are zero."""
        return Instance(self, *values, **members)

    def _numpy_spec(self) -> Any:
        return self._laid_out("opencl")._numpy_spec()

    def _leaves(self) -> Iterator[Leaf]:
        return self._laid_out("opencl")._leaves()

    def _matches(self, other: DType) -> bool:
        if not isinstance(other, Record):
            return super()._matches(other)
        if isinstance(other, Layout):
            return other.struct == self
        layouts = ((layout.itemsize, set(layout._leaves())) for layout in self._possible_layouts())
        return (other.itemsize, set(other._leaves())) in layouts

    def __hash__(self) -> int:
        return hash(self._laid_out("opencl"))

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(Struct, self.name, **self._members), ()

    def __repr__(self) -> str:
        members = ", ".join(f"{name}={member!r}" for name, member in self._members.items())
        return f"clraw.Struct({self.name!r}, {members})"


class Layout(Record):
    """A Struct as it lies in memory under one rule."""

    def __init__(self, struct: Struct, rule: str) -> None:
        self.struct, self.rule = struct, rule
        self.alignment = _least_alignment(rule)
        fields, end = [], 0
        for name, member in struct._members.items():
            try:
                dtype, alignment = _member_layout(member, rule)
            except TypeError as error:
                raise TypeError(f"member {name!r} of struct {struct.name}: {error}") from None
            fields.append(Field(name, dtype, _round_up(end, alignment)))
            end = fields[-1].offset + _occupied_nbytes(dtype, rule)
            self.alignment = max(self.alignment, alignment)
        super().__init__(struct.name, _round_up(end, self.alignment), tuple(fields))

    def __reduce__(self) -> tuple[Any, ...]:
        return Layout, (self.struct, self.rule)


def _member_layout(member: Member, rule: str) -> tuple[DType, int]:
    """A member's type in memory, and its alignment."""
    if isinstance(member, tuple):
        element, alignment = _member_layout(member[0], rule)
        alignment = max(alignment, _least_alignment(rule))
        return Repeated(element, member[1], _round_up(element.itemsize, alignment)), alignment
    if isinstance(member, Struct):
        layout = member._laid_out(rule)
        return layout, layout.alignment
    if isinstance(member, Mat):
        rows, alignment = _member_layout(_as_arrays(member), rule)
        return member if rows == member else rows, alignment
    _type_name(member, rule)
    return member, 4 if member is dtypes.boolean else member.itemsize


def _as_arrays(matrix: Mat) -> tuple[Member, int]:
    rows, columns = matrix.shape
    return (matrix.scalar, columns), rows


def _occupied_nbytes(dtype: DType, rule: str) -> int:
    # GLSL lets a scalar use the fourth lane of a 3-vector.
    if isinstance(dtype, Vector) and rule != "opencl":
        return dtype.count * dtype.stride
    return 4 if dtype is dtypes.boolean else dtype.itemsize


def _least_alignment(rule: str) -> int:
    """The minimum alignment of a struct, and of an array's elements."""
    return 16 if rule == "std140" else 1


def _round_up(nbytes: int, alignment: int) -> int:
    return -(-nbytes // alignment) * alignment


def _as_member(spec: Any) -> Member:
    if isinstance(spec, tuple):
        if len(spec) != 2 or not hasattr(spec[1], "__index__"):
            raise TypeError(f"an array is (dtype, count), not {spec!r}")
        if spec[1] < 1:
            raise ValueError(f"an array needs at least one element, not {spec[1]}")
        if (element := _as_member(spec[0])) is dtypes.boolean:
            raise TypeError("an array in a struct cannot hold bools: use u32")
        return element, operator.index(spec[1])
    dtype = as_dtype(spec)
    if isinstance(laid_out := dtype._laid_out("opencl"), Layout):
        return laid_out.struct
    if isinstance(laid_out, Scalar | Vector | Mat):
        return laid_out
    raise TypeError(f"needs a number, vector, matrix, Struct or (dtype, count), got {dtype}")


def _split(member: Member) -> tuple[Scalar | Vector | Struct, str]:
    """An array's innermost element, and its lengths as both languages write them."""
    lengths = ""
    while isinstance(member, tuple | Mat):
        member, count = _as_arrays(member) if isinstance(member, Mat) else member
        lengths += f"[{count}]"
    return member, lengths


def _nested_structs(outer: Struct) -> tuple[Struct, ...]:
    """All the structs inside one, each before those that hold it."""
    found: dict[str, Struct] = {}
    for element, _ in map(_split, outer._members.values()):
        for inner in (*element._nested, element) if isinstance(element, Struct) else ():
            if inner.name == outer.name or found.setdefault(inner.name, inner) != inner:
                raise ValueError(f"struct {outer.name} would have two types named {inner.name}")
    return tuple(found.values())


def _declaration(struct: Struct, rule: str) -> str:
    language, reserved = ("OpenCL C", C_WORDS) if rule == "opencl" else ("GLSL", GLSL_WORDS)
    for name in (struct.name, *struct._members):
        if re.fullmatch(reserved, name):
            raise ValueError(f"struct {struct.name} cannot use {name!r}: {language} reserves it")
    members = ""
    for name, member in struct._members.items():
        element, lengths = _split(member)
        if element is dtypes.boolean and rule == "opencl":
            name = f"{name} __attribute__((aligned(4))), {name}_padding[3]"
        members += f"    {_type_name(element, rule)} {name}{lengths};\n"
    text = f"struct {struct.name} {{\n{members}}}"
    text = f"typedef {text} {struct.name};" if rule == "opencl" else f"{text};"
    # The guard is a hash of the members, so that another struct of this name fails to compile.
    guard = f"CLRAW_STRUCT_{zlib.crc32(text.encode()):08X}"
    return f"\n#ifndef {guard}\n#define {guard}\n{text}\n#endif\n"


def _type_name(dtype: Scalar | Vector | Struct, rule: str) -> str:
    if isinstance(dtype, Struct):
        return dtype.name
    if dtype is dtypes.boolean:
        return "uchar" if rule == "opencl" else "uint"
    scalar, lanes = (dtype.element, dtype.count) if isinstance(dtype, Vector) else (dtype, 0)
    scalar, lanes = (scalar._real(), 2) if scalar.kind == "c" else (scalar, lanes)
    if rule == "opencl":
        return f"{OPENCL_NAMES[scalar]}{lanes or ''}"
    if scalar not in _GLSL_NAMES or lanes > 4:
        has = "int32, uint32, float32 and float64, in up to 4 lanes"
        raise TypeError(f"{rule} has no {dtype}: GLSL has {has}")
    name, vector = _GLSL_NAMES[scalar]
    return f"{vector}{lanes}" if lanes else name


def _check_name(name: object, owner: str) -> None:
    if not isinstance(name, str):
        raise TypeError(f"the name of {owner} is a str, not {name!r}")
    if not (name.isascii() and name.isidentifier()):
        raise ValueError(f"the name of {owner} is an ASCII identifier, not {name!r}")
    # A word that only one language reserves is refused when it is declared there.
    if re.fullmatch(C_WORDS, name) and re.fullmatch(GLSL_WORDS, name):
        raise ValueError(f"{owner} cannot be named {name!r}: OpenCL C and GLSL reserve it")


OPENCL_NAMES = {
    dtypes.i8: "char",
    dtypes.u8: "uchar",
    dtypes.i16: "short",
    dtypes.u16: "ushort",
    dtypes.i32: "int",
    dtypes.u32: "uint",
    dtypes.i64: "long",
    dtypes.u64: "ulong",
    dtypes.f16: "half",
    dtypes.f32: "float",
    dtypes.f64: "double",
}
_GLSL_NAMES = {
    dtypes.i32: ("int", "ivec"),
    dtypes.u32: ("uint", "uvec"),
    dtypes.f32: ("float", "vec"),
    dtypes.f64: ("double", "dvec"),
}
_SHARED_WORDS = (
    r"__\w*|bool|break|case|const|continue|default|do|double|else|enum|extern|false|float|for|goto|"
    r"half|if|inline|int|long|restrict|return|short|sizeof|static|struct|switch|true|typedef|uint|"
    r"union|unsigned|void|volatile|while|"
)
C_WORDS = _SHARED_WORDS + (
    r"auto|constant|generic|global|kernel|local|pipe|private|read_only|read_write|register|signed|"
    r"write_only|vec_step|(event|ptrdiff|sampler|size|u?intptr|image[123]d\w*)_t|"
    r"(u?(char|short|int|long)|half|float|double)(2|3|4|8|16)?"
)
GLSL_WORDS = _SHARED_WORDS + (
    r"gl_\w*|active|asm|atomic_uint|attribute|buffer|cast|centroid|class|coherent|common|discard|"
    r"external|filter|fixed|flat|highp|in|inout|input|interface|invariant|layout|lowp|mediump|"
    r"namespace|noinline|noperspective|out|output|partition|patch|precise|precision|public|"
    r"readonly|resource|sample|shared|smooth|subroutine|superp|template|this|uniform|using|varying|"
    r"writeonly|[bdfhiu]?vec[234]|d?mat[234](x[234])?|[iu]?(image|sampler)([123]D|Cube|Buffer)\w*"
)
