"""Type inference, by translating a function until an attempt learns nothing new.

Python declares nothing, so translation assumes that each name is read only in the block that first
assigns it, and keeps the type that it gets there. Where that is wrong, `Inferred` records the fact,
and the function is translated again.
"""

import ast
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from clraw._base.errors import BuildError
from clraw.lang._python.definition import Definition
from clraw.lang._python.digits import Demand
from clraw.lang._python.promotion import Kind

_T = TypeVar("_T")
_MAX_ATTEMPTS = 200


@dataclass
class Inferred:
    """The types and other facts that earlier attempts at one function have inferred."""

    hoisted: set[str] = field(default_factory=set)  # names read outside the block that sets them
    unsure: set[str] = field(default_factory=set)  # names read where they may have no value
    kinds: dict[object, Kind] = field(default_factory=dict)  # by a variable's origin
    results: list[Any] = field(default_factory=list)  # a value of each type that is returned
    before_effects: set[ast.AST] = field(default_factory=set)  # reads that an effect follows
    views: set[object] = field(default_factory=set)  # statements that name a view which is changed
    wrapping: set[object] = field(default_factory=set)  # operators whose overflow does no harm
    integers: set[Demand] = field(default_factory=set)
    count: int = 0  # of the facts so far

    def note(self, known: set[Any], facts: Iterable[object]) -> None:
        before = len(known)
        known.update(facts)
        self.count += len(known) - before

    def note_kind(self, origin: object, kind: Kind) -> None:
        self.kinds[origin] = kind
        self.count += 1


def to_fixed_point(definition: Definition, translate: Callable[[Inferred], _T]) -> _T:
    """Translate until an attempt infers nothing new. Only that attempt's errors are raised."""
    inferred = Inferred()
    for _ in range(_MAX_ATTEMPTS):
        count, integers = inferred.count, len(inferred.integers)
        try:
            result = translate(inferred)
        except BuildError:
            if inferred.count == count:
                raise
        else:
            if inferred.count == count:
                return result
        if len(inferred.integers) > integers:  # some floats may be ints now
            inferred.kinds, inferred.results = {}, []
    message = f"the types of the variables in {definition.name} cannot be inferred: annotate them"
    raise definition.where(definition.tree)._error(message)
