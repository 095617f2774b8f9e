"""What all nodes share: their children, a summary of what lies below, and rebuilding."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple, Self

from clraw._base.errors import BuildError, Diagnostic
from clraw._source.diagnostics import show
from clraw._types.dtypes import Scalar, f64
from clraw.lang._ir.types import Compound, Type, is_narrow, scalars_in

# A node's traits say what it or any node below it does, so that a pass can skip whole trees.
READS = 1  # memory
WRITES = 2
WAITS = 4  # at a barrier
ASSERTS = 8
LETS = 16  # within an expression
CALLS = 32
LOOPS = 64
NARROW = 128  # has a value of under 32 bits
GRID = 256  # uses an id, or a length that comes with the launch
ROUNDS = 512  # adds, subtracts, multiplies, divides or compares floats
DOUBLES = 1024  # has an f64
GROUPS = 2048  # has a group operation
FOR_HOST = 8192  # tells the host something: a line, a message's values, or a rule for arguments
EFFECTS = WRITES | WAITS | ASSERTS


class Where(NamedTuple):
    """A place in source: a `file`, a `line` and `column` counted from 1, and the line's `text`."""

    file: str = "<kernel>"
    line: int = 0
    column: int = 0
    text: str = ""

    def _error(self, message: str) -> BuildError:
        diagnostic = Diagnostic(self.file, self.line, self.column, message)
        return BuildError(show(diagnostic, self.text), [diagnostic])

    def _calling(self, error: BuildError, name: str) -> BuildError:
        """An error from inside the function `name`, with this call of it added."""
        if error.diagnostics[-1][:3] == self[:3]:
            return error
        note = Diagnostic(self.file, self.line, self.column, f"{name} is called here", "note")
        return BuildError(f"{error}\n{show(note, self.text)}", error.diagnostics)


NOWHERE = Where()


@contextlib.contextmanager
def recursion_guard(where: Where) -> Iterator[None]:
    """Turn a RecursionError, from a kernel that nests too deeply, into a BuildError at `where`."""
    try:
        yield
    except RecursionError:
        message = "an expression or an elif chain here is too long: split it, or write a loop"
        raise where._error(message) from None


class Node:
    """An expression or a statement. Nodes are equal only if they are the same object."""

    __match_args__: ClassVar[tuple[str, ...]]
    _parts: ClassVar[tuple[str, ...]] = ()  # the fields that hold nodes, in order of evaluation
    children: tuple[Any, ...]
    _traits: int

    def _finish(self, traits: int = 0) -> None:
        fields = vars(self)
        children: list[Any] = []
        for name in self._parts:
            part = fields[name]
            if type(part) is tuple:
                children += part
            elif part is not None:
                children.append(part)
        for child in children:
            traits |= child._traits
        fields["children"], fields["_traits"] = tuple(children), traits

    def _with(self, **changes: Any) -> Self:
        fields = vars(self) | changes
        return type(self)(*[fields[name] for name in self.__match_args__])

    def _map(self, change: Callable[[Any], Any]) -> Self:
        """This with each child changed. A statement may become a list of them."""
        children, changed = self.children, []
        for child in children:  # a comprehension would be one more call
            changed.append(change(child))
        if tuple(changed) == children:
            return self
        parts, at = {}, 0
        for name in self._parts:
            if type(old := getattr(self, name)) is tuple:
                parts[name] = _flattened(changed[at : at + len(old)])
                at += len(old)
            elif old is not None:
                parts[name] = changed[at]
                at += 1
        return self._with(**parts)

    def walk(self) -> Iterator[Any]:
        """Yield this node and all below it, parents first. It does not enter called functions."""
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            stack += node.children[::-1]


class Expr(Node):
    """The base of nodes that have a value. Its `type` follows from its operands.

    Making one raises TypeError if an operand is not an Expr, or has a type that does not suit.
    """

    type: Any

    def _typed(self, dtype: Type, traits: int = 0) -> None:
        vars(self)["type"] = dtype
        self._finish(traits | traits_of(dtype))


def traits_of(dtype: Type) -> int:
    """Those that a node has for its type alone."""
    if type(dtype) is Scalar and dtype.itemsize == 4:
        return 0
    if isinstance(dtype, Compound):
        return DOUBLES * (dtype.scalar is f64)
    return NARROW * is_narrow(dtype) | DOUBLES * any(one is f64 for _, one in scalars_in(dtype))


class Statement(Node):
    """The base of nodes that a body holds, and that are run for their effect.

    Making one raises TypeError if an operand or a body has a type that does not suit.
    """

    def __post_init__(self) -> None:
        self._finish()


def map_all(change: Callable[[Any], Any], nodes: tuple[Any, ...]) -> tuple[Any, ...]:
    """The changed nodes, or the same tuple if none has changed."""
    changed = _flattened(list(map(change, nodes)))
    return nodes if changed == nodes else changed


def _flattened(items: list[Any]) -> tuple[Any, ...]:
    if list not in map(type, items):
        return tuple(items)
    return tuple(node for item in items for node in (item if type(item) is list else (item,)))


def type_of(value: object) -> Any:
    if not isinstance(value, Expr):
        raise TypeError(f"an operand is an expression of the IR, not {value!r}")
    return value.type
