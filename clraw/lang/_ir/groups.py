"""Operations on a value from every work-item of a group."""

from dataclasses import dataclass

from clraw._types.dtypes import Scalar, i32
from clraw.lang._ir import node
from clraw.lang._ir.node import NOWHERE, Expr, Where, type_of
from clraw.lang._ir.types import kind_of

GROUP_OPERATIONS = ("sum", "min", "max", "scan", "broadcast")


@dataclass(frozen=True, eq=False)
class Group(Expr):
    """Combines the `value` of all work-items of a group, lane by lane, in that value's type.

    `name` is "sum", "min", "max", "scan" or "broadcast", as for `clraw.group_sum` and its kin. The
    last takes `item`: one i32 that counts through the group, or one for each axis. A Group is also
    a Barrier, whose errors name `where`. Raises ValueError for another name, and TypeError unless
    the value is a number or vector. Bools cannot be added.
    """

    name: str
    value: Expr
    item: tuple[Expr, ...] = ()
    where: Where = NOWHERE
    _parts = ("value", "item")

    def __post_init__(self) -> None:
        vars(self)["item"] = item = tuple(self.item)
        name, dtype = self.name, type_of(self.value)
        if name not in GROUP_OPERATIONS:
            raise ValueError(f"a group operation is one of {GROUP_OPERATIONS}, not {name!r}")
        if kind_of(dtype) not in ("iuf" if name in ("sum", "scan") else "iufb"):
            raise TypeError(f"group_{name} takes a real number or a vector, not {dtype}")
        if len(item) not in ((1, 2, 3) if name == "broadcast" else (0,)):
            raise TypeError("only group_broadcast takes an item, which has one to three indices")
        for index in item:
            if type_of(index) is not i32:
                raise TypeError(f"a work-item's index is an int32, not {index.type}")
        self._typed(dtype, node.WAITS | node.GROUPS)


@dataclass(frozen=True, eq=False)
class Subgroup(Expr):
    """A device's own operation on the work-items that it runs together, which all must reach it.

    With one operand it is "sum", "min", "max" or "scan". With a constant as well it is "up", which
    gives the operand of the lane that much lower. With none it is "id", "count" or "lane".
    """

    name: str
    type: Scalar
    args: tuple[Expr, ...] = ()
    _parts = ("args",)

    def __post_init__(self) -> None:
        self._typed(self.type)
