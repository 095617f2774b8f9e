"""A helper that is translated for some arguments, as its callers see it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from clraw._types.dtypes import Scalar
from clraw.lang import _ir as ir
from clraw.lang._python import weak
from clraw.lang._python.promotion import Kind
from clraw.lang._python.values import Results


class Use(NamedTuple):
    """What a caller does with a helper's result."""

    wraps: bool = False  # it takes only the low bits
    integer: Scalar | None = None  # it needs all the digits that this type has


ANY_USE = Use()


class Specialized(NamedTuple):
    """A helper specialised for its arguments, and what its callers need to know about it."""

    function: ir.Function
    kinds: Kind | tuple[Kind, ...]  # of what it returns
    layout: Any  # of those, if they are several
    gives_view: bool  # whether, in Python, its result may be a view of an array
    is_inexact: bool  # whether its result may have lost digits
    integers: list[Scalar | None]  # for each parameter, the type whose digits it needs
    literal: Any  # what it returns, if it does no more than return a literal
    copies_instances: bool
    changed_outside: list[ir.Expr]  # the global and shared arrays in which it changes a struct
    # The rest have the positions of its parameters.
    changed: list[int]  # the vectors and structs that it changes, and does not return
    returned: list[tuple[int, str | None]]  # the others, each with its member of a packed tuple
    given_back: list[int]  # those that hold an instance of a class which it returns
    changed_within: list[int]  # the private arrays in which it changes a vector or struct
    stored: list[tuple[int, Any]]  # a private array, and what it stores there

    def arrays_changed(self, passed: Sequence[ir.Expr]) -> list[ir.Expr]:
        return [*self.changed_outside, *(passed[at] for at in self.changed_within)]

    def result_of(self, call: ir.Call) -> Any:
        if isinstance(self.kinds, tuple):
            return Results(call, self.kinds, self.layout)
        return weak.marked(call, self.kinds.is_weak)
