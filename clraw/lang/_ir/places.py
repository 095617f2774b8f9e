"""Places, which are expressions that can be changed: where each lies, and atomic changes."""

from dataclasses import dataclass

from clraw._types.dtypes import Scalar
from clraw.lang._ir import node
from clraw.lang._ir.expressions import Load, Var
from clraw.lang._ir.node import Expr, type_of
from clraw.lang._ir.parts import Member, Shuffle

ATOMICS = ("add", "sub", "min", "max", "and", "or", "xor", "exchange", "compare_exchange")
Access = Load | Member | Shuffle  # a part of its first child
_ACCESSES = frozenset(Access.__args__)  # for a quicker test


@dataclass(frozen=True, eq=False)
class Atomic(Expr):
    """Changes `place`, a Load from a global or shared array, atomically, and gives its old value.

    `name` is "add", "sub", "min", "max", "and", "or", "xor" or "exchange" with one of `values`, or
    "compare_exchange" with the expected value and the new one. Raises ValueError for another name,
    and TypeError unless the element and the values have one type of 32 or 64 bits.
    """

    name: str
    place: Load
    values: tuple[Expr, ...]
    _parts = ("place", "values")

    def __post_init__(self) -> None:
        vars(self)["values"] = values = tuple(self.values)
        if self.name not in ATOMICS:
            raise ValueError(f"an atomic operation is one of {ATOMICS}, not {self.name!r}")
        dtype, name = type_of(self.place), f"atomic_{self.name}"
        if not isinstance(self.place, Load) or space_of(self.place) not in ("global", "shared"):
            raise TypeError(f"{name} needs an element of a kernel's array or of a shared one")
        is_plain = self.name not in ("and", "or", "xor") and type(self.place.array) is Var
        kinds, noun = ("iuf", "numbers") if is_plain else ("iu", "integers")
        if not (isinstance(dtype, Scalar) and dtype.kind in kinds and dtype.itemsize >= 4):
            raise TypeError(f"{name} needs an array of 32-bit or 64-bit {noun}, not of {dtype}")
        count = 2 if self.name == "compare_exchange" else 1
        if len(values) != count or any(type_of(value) is not dtype for value in values):
            raise TypeError(f"{name} needs {count} values of {dtype}")
        self._typed(dtype, node.WRITES)


def root_of(place: Expr) -> Expr:
    """What an element, member or lane is part of."""
    while type(place) in _ACCESSES:
        place = place.children[0]
    return place


def space_of(place: Expr) -> str:
    """The kind of memory that holds something, or "" for a plain variable."""
    return getattr(root_of(place).type, "space", "")
