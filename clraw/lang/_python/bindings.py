"""What a name is bound to, and the type that a variable needs for all of its values."""

from dataclasses import dataclass, field
from typing import Any

from clraw._types.dtypes import Scalar, f32, i32
from clraw._types.values import integer_range
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import number_in
from clraw.lang._ir.types import Compound, is_narrow, kind_of, lanes_of, same, scalar_in
from clraw.lang._python import exact
from clraw.lang._python.casts import own_type
from clraw.lang._python.inference import Inferred
from clraw.lang._python.promotion import Kind, joined, kind_held
from clraw.lang._python.values import has_kind, is_literal
from clraw.lang._python.weak import (
    Mark,
    Mixed,
    is_weak,
    is_whole,
    mark_as_numpys,
    translator,
    with_weakness,
)


@dataclass
class Block:
    depth: int = 0
    statements: list[ir.Statement] = field(default_factory=list)
    is_open: bool = True


@dataclass
class Binding:
    value: Any  # a Var, the keys of a tuple's items, or what is known at compile time
    scope: Block
    origin: object = None  # the assignment that made a variable, and None for all else
    has_any_type: bool = False  # it got its type from a literal, and may yet take another
    is_declared: bool = False
    given: dict[object, Any] = field(default_factory=dict)  # its literals, and a value of each Kind
    read_in: Block | None = None  # the last block straight below its scope that has read it
    first_use: object = None  # the first statement that read it, and got no literal


def holds(
    name: str, old: Binding, value: Any, inferred: Inferred, statement: object = None
) -> bool:
    """Whether a variable can hold a value. If not, widen it for the next attempt.

    `statement` is the one that assigns it, and None for a store to a list.
    """
    var, kind = old.value, kind_held(old.value)
    note_given(old, value)
    if kind_held(value) == kind:
        return True
    is_inferred = old.origin in inferred.kinds
    wanted: Kind | None
    try:
        wanted = joined([*old.given.values(), var] if is_inferred else [*old.given.values()])
    except TypeError:
        wanted = None if is_inferred else kind_held(value)
    if wanted and old.has_any_type and type(wanted.dtype) is Scalar and is_narrow(wanted.dtype):
        wanted = Kind(f32 if wanted.dtype.kind == "f" else i32)  # so that a sum has room
    if wanted == kind:
        return True
    if wanted and is_inferred and isinstance(wanted.is_weak, Mixed):  # or a loop would go on
        wanted = Kind(wanted.dtype, Mixed(integer_range(scalar_in(wanted.dtype))))
    is_free = old.has_any_type or len(old.given) == 1  # or this is its first value
    if wanted and kind_of(wanted.dtype) == "f":  # what came from a float may be one again
        is_free |= kind.is_weak is True and any(map(_has_rounding, old.given.values()))
    if not (wanted and (is_free or _keeps_meaning(kind, wanted))):
        cause = "a branch or loop" if statement else "a store"
        raise TypeError(
            f"{name!r} is {var.type}, and {cause} cannot make it {own_type(value)}: cast "
            "this value or its first one, or use another name"
        )
    is_unseen = statement and old.first_use in (None, statement)
    if is_unseen and (kind, wanted) == (Kind(f32, True), Kind(f32)):
        # As for most sums. Nothing has depended on its being Python's, so this attempt stands.
        inferred.kinds[old.origin] = wanted
        mark_as_numpys(var)
        return True
    inferred.note_kind(old.origin, wanted)
    return False


def as_kept_in(var: ir.Var, value: Any) -> Any:
    """What a branch or loop gives to an integer variable, which keeps its type where it can."""
    if has_kind(var, "iu") and is_whole(value) and is_weak(value) is not Mark.UNBOUNDED:
        return exact.as_integer(value, scalar_in(var.type))
    if is_weak(var) is False and is_weak(value) is Mark.CHECKED and same(var.type, value.type):
        translator().allow_wrapping(value, scalar_in(var.type).itemsize)
        return with_weakness(value, False)
    return value


def is_too_short(var: ir.Var, value: Any) -> bool:
    """Whether this is a literal that an integer variable cannot hold, and a wider one might."""
    is_short = type(value) is int and has_kind(var, "iu") and scalar_in(var.type).itemsize < 8
    return is_short and not ir.fits(value, scalar_in(var.type))


def _has_rounding(value: Any) -> bool:
    return has_kind(value, "i") and any(map(is_whole, value.walk()))


def note_given(binding: Binding, value: Any) -> None:
    binding.given.setdefault(repr(value) if is_literal(value) else kind_held(value), value)


def _keeps_meaning(old: Kind, new: Kind) -> bool:
    """Whether the lines that used a variable as the old Kind give no worse a result as the new."""
    if isinstance(old.dtype, Compound) and isinstance(new.dtype, Compound):
        return old.dtype.scalar.kind == new.dtype.scalar.kind == "f"
    if lanes_of(old.dtype) != lanes_of(new.dtype) or "-" in map(kind_of, (old.dtype, new.dtype)):
        return False
    kinds = kind_of(old.dtype) + kind_of(new.dtype)
    if old.is_weak in (Mark.CHECKED, Mark.LONG) and kinds[1] in "iu":
        return True
    is_alike = kinds == "ff" or same(old.dtype, new.dtype)
    return is_alike or (old.is_weak is True and kinds in ("bi", "ii"))


def check_exact(name: str, value: Any, first: ir.Expr) -> None:
    if type(value) is int and kind_of(first.type) == "f" and number_in(first) != value:
        raise TypeError(
            f"{name!r} becomes {first.type} further down, which cannot hold {value}: "
            "use another name there, or write this as a float"
        )
