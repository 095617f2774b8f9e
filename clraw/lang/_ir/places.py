"""Places, which are expressions that can be changed: where each lies, and atomic changes."""

from dataclasses import dataclass

from clraw._types.dtypes import Scalar, Vector
from clraw.lang._ir import node
from clraw.lang._ir.expressions import Load
from clraw.lang._ir.node import Expr, type_of
from clraw.lang._ir.parts import Member, Shuffle
from clraw.lang._ir.types import same

ATOMICS = ("add", "sub", "min", "max", "and", "or", "xor", "exchange", "compare_exchange")
Access = Load | Member | Shuffle  # a part of its first child
_ACCESSES = frozenset(Access.__args__)  # for a quicker test


@dataclass(frozen=True, eq=False)
class Atomic(Expr):
    """Changes `place`, a number in a global or shared array, atomically, and gives its old value.

    The place is a Load, or a Member or a one-lane Shuffle of one. It may be a whole vector, which
    changes one lane after another, unless this is a "compare_exchange".
    `name` is "add", "sub", "min", "max", "and", "or", "xor" or "exchange" with one of `values`, or
    "compare_exchange" with the expected value and the new one. Raises ValueError for another name,
    and TypeError unless the element and the values have one type of 32 or 64 bits.
    """

    name: str
    place: Expr
    values: tuple[Expr, ...]
    _parts = ("place", "values")

    def __post_init__(self) -> None:
        vars(self)["values"] = values = tuple(self.values)
        if self.name not in ATOMICS:
            raise ValueError(f"an atomic operation is one of {ATOMICS}, not {self.name!r}")
        dtype, name = type_of(self.place), f"atomic_{self.name}"
        whole = self.place.value if isinstance(self.place, Shuffle) else self.place
        is_gathered = isinstance(whole, Load) and not isinstance(whole.indices[-1].type, Scalar)
        is_element = isinstance(whole, Load | Member) and not is_gathered
        if not is_element or space_of(whole) not in ("global", "shared"):
            raise TypeError(f"{name} needs an element of a kernel's array or of a shared one")
        is_plain = self.name not in ("and", "or", "xor")
        kinds, noun = ("iuf", "numbers") if is_plain else ("iu", "integers")
        is_lanewise = whole is self.place and self.name != "compare_exchange"
        number = dtype.element if is_lanewise and isinstance(dtype, Vector) else dtype
        if not (isinstance(number, Scalar) and number.kind in kinds and number.itemsize >= 4):
            raise TypeError(f"{name} needs an array of 32-bit or 64-bit {noun}, not of {dtype}")
        count = 2 if self.name == "compare_exchange" else 1
        if len(values) != count or not all(same(type_of(value), dtype) for value in values):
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
