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


class _Outdated(Exception):
    pass


@dataclass
class Inferred:
    """The types and other facts that earlier attempts at one function have inferred."""

    hoisted: set[str] = field(default_factory=set)  # names read outside the block that sets them
    unsure: set[str] = field(default_factory=set)  # names read where they may have no value
    kinds: dict[object, Kind] = field(default_factory=dict)  # by a variable's origin
    results: list[Any] = field(default_factory=list)  # a value of each type that is returned
    before_effects: set[ast.AST] = field(default_factory=set)  # reads that an effect follows
    views: set[object] = field(default_factory=set)  # statements that name a view which is changed
    carried: dict[str, Kind | None] = field(default_factory=dict)  # read above their assignment
    boxed: set[str] = field(default_factory=set)  # structs that a helper takes by reference
    wrapping: set[object] = field(default_factory=set)  # operators whose overflow does no harm
    integers: set[Demand] = field(default_factory=set)
    # The kinds to try for variables that cannot hold their literal, if nothing else is learnt.
    fallbacks: dict[object, Kind] = field(default_factory=dict)
    count: int = 0  # of the facts so far
    count_before: int = 0  # this attempt
    new_kinds: int = 0  # in this attempt
    spare_lines: int = 0  # how many more may be translated in attempts that are given up

    def check_progress(self, lines: int) -> None:
        """Give up an attempt that has widened a variable in its first few lines.

        Other facts are learnt in whole attempts, since some hold only along with later ones.
        """
        if 0 < self.new_kinds == self.count - self.count_before and lines <= self.spare_lines:
            self.spare_lines -= lines
            raise _Outdated

    def note(self, known: set[Any], facts: Iterable[object]) -> None:
        before = len(known)
        known.update(facts)
        self.count += len(known) - before

    def is_final(self) -> bool:
        """After an attempt, whether another would be the same."""
        if self.count == self.count_before:
            for origin, kind in self.fallbacks.items():
                self.note_kind(origin, kind)
        return self.count == self.count_before

    def note_kind(self, origin: object, kind: Kind) -> None:
        self.kinds[origin] = kind
        self.new_kinds += 1
        self.count += 1


def to_fixed_point(definition: Definition, translate: Callable[[Inferred], _T]) -> _T:
    """Translate until an attempt infers nothing new. Only that attempt's errors are raised."""
    tree = definition.tree
    inferred = Inferred(spare_lines=((tree.end_lineno or 0) - tree.lineno) // 2)
    for _ in range(_MAX_ATTEMPTS):
        inferred.count_before, inferred.new_kinds, inferred.fallbacks = inferred.count, 0, {}
        integers = len(inferred.integers)
        try:
            result = translate(inferred)
        except (BuildError, _Outdated):
            if inferred.is_final():
                raise
        else:
            if inferred.is_final():
                return result
        if len(inferred.integers) > integers:  # some floats may be ints now
            inferred.kinds, inferred.results = {}, []
    message = f"the types of the variables in {definition.name} cannot be inferred: annotate them"
    raise definition.where(tree)._error(message)
