"""The expressions of the IR. Operands are evaluated from left to right."""

from __future__ import annotations

import math
import struct
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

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

if TYPE_CHECKING:
    from clraw.lang._ir.functions import Function

IDS = ("global_id", "local_id", "group_id", "global_size", "group_size")
_ROUNDED = {"+", "-", "*", "/", *COMPARISONS}


@dataclass(frozen=True, eq=False)
class Const(Expr):
    """A number. An integer must fit its type, and a float is rounded to it."""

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
    """A parameter, variable or array. Its name is only a wish: two of one name stay apart."""

    name: str
    type: Any

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise TypeError(f"a variable's name is a str, not {self.name!r}")
        self._typed(self.type if isinstance(self.type, Array | Image) else value_type(self.type))


@dataclass(frozen=True, eq=False)
class Table(Expr):
    """An array of constants of one type, given in row-major order."""

    name: str
    values: tuple[Const, ...]
    shape: tuple[int, ...]

    def __post_init__(self) -> None:
        vars(self)["values"] = values = tuple(self.values)
        are_alike = all(isinstance(it, Const) and it.type is values[0].type for it in values)
        if not (values and are_alike and len(values) == math.prod(self.shape)):
            raise TypeError(f"a table needs constants of one type that fill {self.shape}")
        self._typed(Array(values[0].type, self.shape, "constant"))


@dataclass(frozen=True, eq=False, init=False)
class Op(Expr):
    """An operator or function with NumPy's meaning, on operands of one type, lane by lane.

    A Python number stands for a constant of the other operands' type.
    """

    name: str
    args: tuple[Expr, ...]
    _parts = ("args",)

    def __init__(self, name: str, *args: Any) -> None:
        types = [it.type for it in args if isinstance(it, Expr)]
        if len(types) < len(args):
            dtype = types[0] if types else type_of(args[0])
            args = tuple(it if isinstance(it, Expr) else constant(dtype, it) for it in args)
            types = [it.type for it in args]
        vars(self).update(name=name, args=args)
        dtype = result_type(name, types)
        self._typed(dtype, node.ROUNDS if name in _ROUNDED and kind_of(types[0]) == "f" else 0)

    def _with(self, **changes: Any) -> Self:
        return type(self)(self.name, *changes["args"])


def constant(dtype: DType, number: float) -> Expr:
    value = Const(scalar_in(dtype), number)
    return Broadcast(value, dtype.count) if isinstance(dtype, Vector) else value


@dataclass(frozen=True, eq=False)
class Cast(Expr):
    """NumPy's `astype`. A float that does not fit an integer type gives an unspecified value."""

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
    """The same bits as another type of the same width."""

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
    """`then if condition else otherwise`. Under a scalar condition only one is evaluated."""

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
    """`body`, in which `var` stands for `value`."""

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
    """An element of an array or image. A vector as the last index gives a vector of elements."""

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
        self._typed(with_lanes(array.element, lanes[-1]), node.READS)


@dataclass(frozen=True, eq=False)
class Extent(Expr):
    """The length of an array's or image's axis, as an i32."""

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
    """A member of a struct."""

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
    """A struct from its members, a member's array from its elements, or a vector from pieces."""

    type: Any
    values: tuple[Expr, ...]
    _parts = ("values",)

    def __post_init__(self) -> None:
        vars(self)["values"] = tuple(self.values)
        dtype, given = self.type, [type_of(value) for value in self.values]
        if isinstance(dtype, Vector):
            dtype = value_type(dtype)
            is_right = sum(map(lanes_of, given)) == lanes_of(dtype) and all(
                scalar_in(it) is scalar_in(dtype) for it in given
            )
        else:
            wanted = parts_of(dtype)
            is_right = len(given) == len(wanted) and all(map(same, given, wanted))
        if not is_right:
            raise TypeError(f"{dtype} cannot be made of {', '.join(map(str, given)) or 'nothing'}")
        if any(type(it.type) is Array and type(it) is not Construct for it in self.values):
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
    """A vector with one number in every lane."""

    value: Expr
    lanes: int
    _parts = ("value",)

    def __post_init__(self) -> None:
        if not isinstance(type_of(self.value), Scalar) or self.lanes == 1:
            raise TypeError(f"{self.value.type} cannot fill {self.lanes} lanes")
        self._typed(with_lanes(self.value.type, self.lanes))


@dataclass(frozen=True, eq=False)
class Ramp(Expr):
    """The vector `base, base + stride, ...`. As an index with a stride of 1, a wide load."""

    base: Expr
    stride: Expr
    lanes: int
    _parts = ("base", "stride")

    def __post_init__(self) -> None:
        dtype = result_type("+", [type_of(self.base), type_of(self.stride)])
        if not isinstance(dtype, Scalar) or self.lanes == 1:
            raise TypeError(f"{dtype} cannot make a ramp of {self.lanes} lanes")
        self._typed(with_lanes(dtype, self.lanes))


@dataclass(frozen=True, eq=False)
class Shuffle(Expr):
    """Some lanes of a vector, in any order. One lane is a number."""

    value: Expr
    lanes: tuple[int, ...]
    _parts = ("value",)

    def __post_init__(self) -> None:
        vars(self)["lanes"] = lanes = tuple(self.lanes)
        dtype = type_of(self.value)
        if not (isinstance(dtype, Vector) and all(it in range(dtype.count) for it in lanes)):
            raise TypeError(f"{dtype} has no lane {max(lanes, key=abs, default=0)}")
        self._typed(with_lanes(dtype.element, len(lanes)))


@dataclass(frozen=True, eq=False)
class Id(Expr):
    """The "global_id", "local_id", "group_id", "global_size" or "group_size" on one axis."""

    name: str
    axis: int

    def __post_init__(self) -> None:
        # Lowering turns these into a device's own, whose names start with "_".
        if self.name not in (*IDS, *(f"_{name}" for name in (*IDS, "groups"))):
            raise ValueError(f"an id is one of {IDS}, not {self.name!r}")
        if self.axis not in (0, 1, 2):
            raise ValueError(f"{self.name} takes the axis 0, 1 or 2, not {self.axis!r}")
        self._typed(i32 if self.name in IDS else u32, node.GRID)


@dataclass(frozen=True, eq=False)
class Call(Expr):
    """What a Function returns. Values are copied in, and a private array is passed as itself."""

    function: Function
    args: tuple[Expr, ...]
    _parts = ("args",)

    def __post_init__(self) -> None:
        vars(self)["args"] = tuple(self.args)
        function, given = self.function, [type_of(arg) for arg in self.args]
        wanted = [param.type for param in function.params]
        if len(given) != len(wanted) or not all(map(same, given, wanted)):
            takes, got = (", ".join(map(str, types)) for types in (wanted, given))
            raise TypeError(f"{function.name} takes ({takes}), not ({got})")
        self._typed(function.result, function._traits & ~node.LETS | node.CALLS)
