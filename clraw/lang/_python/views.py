"""In NumPy, a vector or struct taken from an array is a view, and changing it changes the array.

A variable holds a copy, which is faster. If the copy is changed, the next attempt keeps the view.
"""

from typing import Any

from clraw._types.dtypes import Vector
from clraw._types.structs import Struct
from clraw.lang import _ir as ir
from clraw.lang._python.variables import Block, Variables


def swizzle(vector: ir.Expr, lanes: tuple[int, ...]) -> ir.Shuffle:
    """Lanes picked by their letters, which are a copy, as with a list for an index in NumPy."""
    picked = ir.Shuffle(vector, lanes)
    vars(picked)["_is_copy"] = True
    return picked


def is_place(value: Any) -> bool:
    """Whether this is a vector or struct that lies in a variable or array. A pixel does not."""
    if not (isinstance(value, ir.Expr) and isinstance(value.type, Vector | Struct)):
        return False
    while isinstance(value, ir.Shuffle):
        if "_is_copy" in vars(value):
            return False
        value = value.value
    last = value.indices[-1] if isinstance(value, ir.Load) else None
    is_gathered = last is not None and type(last.type) is Vector and type(last) is not ir.Ramp
    return type(ir.root_of(value)) is ir.Var and not is_gathered and ir.space_of(value) != "image"


def is_view(value: Any) -> bool:
    return is_place(value) and bool(ir.space_of(value))


class Views:
    def __init__(self, variables: Variables) -> None:
        self._variables = variables
        # For a variable, the statements that copied a view on its way there, or the parameter.
        self._sources: dict[ir.Expr, set[object]] = {}
        self._changed_in: dict[ir.Expr, Block | None] = {}
        self.changed_params: set[ir.Var] = set()

    @property
    def are_kept(self) -> bool:
        """Whether the views that this statement names must stay views."""
        return self._variables.statement in self._variables.inferred.views

    def note_param(self, var: ir.Var) -> None:
        self._sources[var] = {var}

    def note_copy(self, var: ir.Var, value: Any) -> None:
        if not isinstance(var.type, Vector | Struct):
            return
        sources, inner = self._sources_of(value), self._variables.block_below(var.name)
        self._sources[var] = sources | self._sources.get(var, set()) if inner else sources
        if inner and self._changed_in.get(var) is inner:  # a loop may come round to that change
            self.note_change(var)

    def _sources_of(self, value: Any) -> set[object]:
        if isinstance(value, ir.Select) and not isinstance(value.condition.type, Vector):
            if self.are_kept and any(map(is_view, value.children[1:])):
                raise TypeError(
                    "a change to this would not reach the array: choose the index, or add .copy()"
                )
            return self._sources_of(value.then) | self._sources_of(value.otherwise)
        if not is_place(value):
            return set()
        earlier = self._sources.get(ir.root_of(value), set())
        return earlier | {self._variables.statement} if earlier or is_view(value) else set()

    def note_change(self, var: ir.Var) -> None:
        sources, inferred = self._sources.get(var, set()), self._variables.inferred
        self._changed_in[var] = self._variables.block_below(var.name)
        params = {source for source in sources if isinstance(source, ir.Var)}
        self.changed_params |= params
        inferred.note(inferred.views, sources - params)
