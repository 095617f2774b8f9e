"""The expressions that take a struct or vector apart, or make one."""

from dataclasses import dataclass
from typing import Any

from clraw._base.messages import suggestion
from clraw._types.dtypes import Vector
from clraw._types.structs import Struct
from clraw.lang._ir.node import Expr, type_of
from clraw.lang._ir.types import (
    Array,
    lanes_of,
    member_types,
    same,
    scalar_in,
    value_type,
    with_lanes,
)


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
        dtype = self.type if isinstance(self.type, Array | Struct) else value_type(self.type)
        given = [type_of(value) for value in self.values]
        if isinstance(dtype, Vector):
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
