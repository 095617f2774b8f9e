"""The expressions of the IR. Operands are evaluated from left to right."""

import math
import struct
from dataclasses import dataclass
from typing import Any, Self, TypeGuard

from clraw._base.messages import suggestion
from clraw._types.dtypes import DType, Scalar, Vector, boolean, i32, u32
from clraw._types.structs import Struct
from clraw._types.values import integer_range
from clraw.lang._ir import node
from clraw.lang._ir.node import NOWHERE, Expr, Where, type_of
from clraw.lang._ir.operations import COMPARISONS, result_type
from clraw.lang._ir.types import (
    Array,
    Image,
    kind_of,
    lanes_of,
    like,
    member_types,
    same,
    scalar_in,
    value_type,
    with_lanes,
)

IDS = ("global_id", "local_id", "group_id", "global_size", "group_size")
_ROUNDED = {"+", "-", "*", "/", *COMPARISONS}


@dataclass(frozen=True, eq=False)
class Const(Expr):
    """The number `value`, of the scalar `type`. A float is rounded to that type.

    Raises OverflowError if an integer does not fit, and TypeError if a float gets an integer type.
    """

    type: Any
    value: Any

    def __post_init__(self) -> None:
        dtype, value = self.type, self.value
        if not isinstance(dtype, Scalar) or dtype.kind == "c":
            dtype = value_type(dtype)
        allowed = int | float if kind_of(dtype) == "f" else int
        if not isinstance(dtype, Scalar) or not isinstance(value, allowed):
            raise TypeError(f"{value!r} is no constant of the type {dtype}")
        if dtype.kind == "f":
            value = rounded_to(dtype, value)
        elif not fits(value, dtype):
            raise OverflowError(f"{value} does not fit {dtype}")
        else:
            value = bool(value) if dtype is boolean else int(value)
        vars(self)["value"] = value
        self._typed(dtype)


def fits(value: int, dtype: Scalar) -> bool:
    least, most = integer_range(dtype)
    return least <= value <= most


def rounded_to(dtype: Scalar, value: float) -> float:
    try:
        return float(struct.unpack(dtype._code, struct.pack("=" + dtype._code, float(value)))[0])
    except OverflowError:
        return math.inf if value > 0 else -math.inf


@dataclass(frozen=True, eq=False)
class Var(Expr):
    """A parameter, variable or array of a `type`. Two with the same `name` are still distinct."""

    name: str
    type: Any

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise TypeError(f"a variable's name is a str, not {self.name!r}")
        self._typed(self.type if isinstance(self.type, Array | Image) else value_type(self.type))


@dataclass(frozen=True, eq=False)
class Table(Expr):
    """A constant array called `name`, for a Load. `values` are its Consts in row-major order.

    Raises TypeError unless they have one type and fill `shape`.
    """

    name: str
    values: tuple[Const, ...]
    shape: tuple[int, ...]

    def __post_init__(self) -> None:
        vars(self)["values"] = values = tuple(self.values)
        are_alike = all(isinstance(item, Const) and item.type is values[0].type for item in values)
        if not (values and are_alike and len(values) == math.prod(self.shape)):
            raise TypeError(f"a table needs constants of one type that fill {self.shape}")
        self._typed(Array(values[0].type, self.shape, "constant"))


@dataclass(frozen=True, eq=False, init=False)
class Op(Expr):
    """The operator or function `name`, with NumPy's meaning, applied to `args` lane by lane.

    A Python number stands for a constant of the other operands' type. Raises ValueError for an
    unknown name, and TypeError unless the operands have one type that the operation takes.
    """

    name: str
    args: tuple[Expr, ...]
    _parts = ("args",)

    def __init__(self, name: str, *args: Any) -> None:
        types = [arg.type for arg in args if isinstance(arg, Expr)]
        if len(types) < len(args):
            dtype = types[0] if types else type_of(args[0])
            args = tuple(arg if isinstance(arg, Expr) else constant(dtype, arg) for arg in args)
            types = [arg.type for arg in args]
        vars(self).update(name=name, args=args)
        dtype = result_type(name, types)
        self._typed(dtype, node.ROUNDS if name in _ROUNDED and kind_of(types[0]) == "f" else 0)

    def _with(self, **changes: Any) -> Self:
        return type(self)(self.name, *changes["args"])


def is_op(value: object, *names: str) -> TypeGuard[Op]:
    return isinstance(value, Op) and value.name in names


def constant(dtype: DType, number: float) -> Expr:
    value = Const(scalar_in(dtype), number)
    return Broadcast(value, dtype.count) if isinstance(dtype, Vector) else value


@dataclass(frozen=True, eq=False)
class Cast(Expr):
    """`value` converted to `type`, as by NumPy's `astype`. Raises TypeError if their lanes differ.

    A float that does not fit an integer type gives an unspecified value.
    """

    type: Any
    value: Expr
    _parts = ("value",)

    def __post_init__(self) -> None:
        dtype, given = value_type(self.type), type_of(self.value)
        if not same(dtype, like(given, scalar_in(dtype))) or kind_of(given) == "-":
            raise TypeError(f"{given} cannot be cast to {dtype}")
        self._typed(dtype)


@dataclass(frozen=True, eq=False)
class Reinterpret(Expr):
    """The bits of `value` as another `type`. Raises TypeError if their widths or lanes differ."""

    type: Any
    value: Expr
    _parts = ("value",)

    def __post_init__(self) -> None:
        dtype, given = value_type(self.type), type_of(self.value)
        if not {kind_of(dtype), kind_of(given)} <= set("iuf") or (
            (lanes_of(dtype), dtype.itemsize) != (lanes_of(given), given.itemsize)
        ):
            raise TypeError(f"{given} cannot be viewed as {dtype}, which needs the same width")
        self._typed(dtype)


@dataclass(frozen=True, eq=False)
class Select(Expr):
    """`then if condition else otherwise`. Raises TypeError unless both values have one type.

    A bool condition evaluates only one of them. A vector of bools chooses lane by lane.
    """

    condition: Expr
    then: Expr
    otherwise: Expr
    _parts = ("condition", "then", "otherwise")

    def __post_init__(self) -> None:
        test, one, other = map(type_of, (self.condition, self.then, self.otherwise))
        if kind_of(test) != "b" or lanes_of(test) not in (1, lanes_of(one)):
            raise TypeError(f"a choice between values of {one} cannot depend on {test}")
        if not (same(one, other) and isinstance(one, DType)):
            raise TypeError(f"a choice needs two values of one type, not {one} and {other}")
        self._typed(one)


@dataclass(frozen=True, eq=False)
class LetIn(Expr):
    """The value of `body`, in which `var` holds `value`, which must have its type."""

    var: Var
    value: Expr
    body: Expr
    _parts = ("var", "value", "body")

    def __post_init__(self) -> None:
        check_binding(self.var, self.value)
        self._typed(type_of(self.body), node.LETS)


def check_binding(var: Var, value: Expr) -> None:
    if not (isinstance(var, Var) and isinstance(var.type, DType)):
        raise TypeError(f"a value is named by a Var of its type, not by {var!r}")
    if not same(var.type, type_of(value)):
        raise TypeError(f"{var.name} is {var.type}, and cannot hold {value.type}")


@dataclass(frozen=True, eq=False)
class Load(Expr):
    """The element of an array or image at `indices`. A vector as the last index gives a vector.

    Raises TypeError unless each axis has one integer index. A failed bounds check names `where`.
    """

    array: Expr
    indices: tuple[Expr, ...]
    where: Where = NOWHERE  # for the message of a bounds check
    _parts = ("array", "indices")

    def __post_init__(self) -> None:
        vars(self)["indices"] = indices = tuple(self.indices)
        array = type_of(self.array)
        if not isinstance(array, Array | Image):
            raise TypeError(f"{array} has no elements")
        if len(indices) != array.ndim:
            raise TypeError(f"{array} needs one index for each axis, not {len(indices)}")
        for index in indices:
            if kind_of(type_of(index)) not in "iu":
                raise TypeError(f"an index is an integer, not {index.type}: write i32(...)")
        lanes = [lanes_of(index.type) for index in indices]
        if max(lanes) == 1:
            return self._typed(array.element, node.READS)
        if set(lanes[:-1]) - {1} or not isinstance(array.element, Scalar) or type(array) is Image:
            raise TypeError("only the last index of an array of numbers can be a vector")
        if is_slice(indices[-1]) and lanes[-1] > (array.shape[-1] or lanes[-1]):
            raise TypeError(
                f"a slice of {lanes[-1]} is outside an axis of length {array.shape[-1]}"
            )
        self._typed(with_lanes(array.element, lanes[-1]), node.READS)


@dataclass(frozen=True, eq=False)
class Extent(Expr):
    """The length of `axis` of an array or image, as an i32. Raises TypeError if there is none."""

    array: Expr
    axis: int
    _parts = ("array",)

    def __post_init__(self) -> None:
        array = type_of(self.array)
        if not (isinstance(array, Array | Image) and self.axis in range(array.ndim)):
            raise TypeError(f"{array} has no axis {self.axis}")
        self._typed(i32, node.GRID)


@dataclass(frozen=True, eq=False)
class Member(Expr):
    """The member `name` of the struct `value`. Raises TypeError if there is none."""

    value: Expr
    name: str
    _parts = ("value",)

    def __post_init__(self) -> None:
        dtype = type_of(self.value)
        members = member_types(dtype) if isinstance(dtype, Struct) else {}
        if self.name not in members:
            raise TypeError(f"{dtype} has no member {self.name!r}{suggestion(self.name, members)}")
        self._typed(members[self.name])


@dataclass(frozen=True, eq=False)
class Construct(Expr):
    """A vector, struct or struct's array of `type`, from its lanes, members or elements in order.

    A vector's `values` may be shorter vectors. Raises TypeError if they do not make up the type.
    """

    type: Any
    values: tuple[Expr, ...]
    _parts = ("values",)

    def __post_init__(self) -> None:
        vars(self)["values"] = tuple(self.values)
        dtype, given = self.type, [type_of(value) for value in self.values]
        if isinstance(dtype, Vector):
            dtype = value_type(dtype)
            is_right = sum(map(lanes_of, given)) == lanes_of(dtype) and all(
                scalar_in(part) is scalar_in(dtype) for part in given
            )
        else:
            wanted = parts_of(dtype)
            is_right = len(given) == len(wanted) and all(map(same, given, wanted))
        if not is_right:
            raise TypeError(f"{dtype} cannot be made of {', '.join(map(str, given)) or 'nothing'}")
        if any(type(value.type) is Array and type(value) is not Construct for value in self.values):
            raise TypeError("a member's array is given element by element")
        self._typed(dtype)


def parts_of(dtype: Any) -> list[Any]:
    """The types of a struct's members, or of the elements of one that is an array."""
    if isinstance(dtype, Array) and dtype.space == "member":
        return [dtype.element] * dtype.size
    if not isinstance(dtype, Struct):
        raise TypeError(f"{dtype} is not made of parts")
    return list(member_types(dtype).values())


@dataclass(frozen=True, eq=False)
class Broadcast(Expr):
    """A vector with the number `value` in all its `lanes`: 2, 3, 4, 8 or 16, or else TypeError."""

    value: Expr
    lanes: int
    _parts = ("value",)

    def __post_init__(self) -> None:
        if not isinstance(type_of(self.value), Scalar) or self.lanes == 1:
            raise TypeError(f"{self.value.type} cannot fill {self.lanes} lanes")
        self._typed(with_lanes(self.value.type, self.lanes))


@dataclass(frozen=True, eq=False)
class Ramp(Expr):
    """The vector `base, base + stride, ...` of `lanes` lanes, from two numbers of one type.

    As an index with a stride of 1, it makes a wide load or store on OpenCL.
    """

    base: Expr
    stride: Expr
    lanes: int
    _parts = ("base", "stride")

    def __post_init__(self) -> None:
        dtype = result_type("+", [type_of(self.base), type_of(self.stride)])
        if not isinstance(dtype, Scalar) or self.lanes == 1:
            raise TypeError(f"{dtype} cannot make a ramp of {self.lanes} lanes")
        self._typed(with_lanes(dtype, self.lanes))


def is_slice(index: object) -> TypeGuard[Ramp]:
    """Whether an index picks elements that lie side by side."""
    return isinstance(index, Ramp) and isinstance(index.stride, Const) and index.stride.value == 1


@dataclass(frozen=True, eq=False)
class Shuffle(Expr):
    """The given `lanes` of the vector `value`, or a number for one. Others raise TypeError."""

    value: Expr
    lanes: tuple[int, ...]
    _parts = ("value",)

    def __post_init__(self) -> None:
        vars(self)["lanes"] = lanes = tuple(self.lanes)
        dtype = type_of(self.value)
        if not (isinstance(dtype, Vector) and all(lane in range(dtype.count) for lane in lanes)):
            raise TypeError(f"{dtype} has no lane {max(lanes, key=abs, default=0)}")
        self._typed(with_lanes(dtype.element, len(lanes)))


@dataclass(frozen=True, eq=False)
class Id(Expr):
    """A work-item's index, or a size of the launch, on `axis` 0, 1 or 2, as an i32.

    `name` is "global_id", "local_id", "group_id", "global_size" or "group_size". Raises ValueError
    for any other name or axis.
    """

    name: str
    axis: int

    def __post_init__(self) -> None:
        # Lowering turns these into a device's own, whose names start with "_".
        if self.name not in (*IDS, *(f"_{name}" for name in (*IDS, "groups"))):
            raise ValueError(f"an id is one of {IDS}, not {self.name!r}")
        if self.axis not in (0, 1, 2):
            raise ValueError(f"{self.name} takes the axis 0, 1 or 2, not {self.axis!r}")
        self._typed(i32 if self.name in IDS else u32, node.GRID)
