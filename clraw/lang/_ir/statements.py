"""The statements of the IR. A body is a sequence of them, and the scope of what they declare."""

from dataclasses import dataclass

from clraw._types.dtypes import DType, Scalar, Vector, boolean
from clraw.lang._ir import node
from clraw.lang._ir.expressions import Const, Load, Var, check_binding
from clraw.lang._ir.node import NOWHERE, Expr, Node, Statement, Where, type_of
from clraw.lang._ir.parts import Member, Shuffle
from clraw.lang._ir.places import root_of, space_of
from clraw.lang._ir.types import Array, kind_of, same, value_type

Body = tuple[Statement, ...]


def check_bodies(owner: Node, *names: str) -> None:
    for name in names:
        vars(owner)[name] = body = tuple(getattr(owner, name))
        for statement in body:
            if not isinstance(statement, Statement):
                raise TypeError(f"a body holds statements, not {statement!r}")


def _check_condition(condition: Expr) -> None:
    if type_of(condition) is not boolean:
        raise TypeError(f"a condition is a bool, not {condition.type}")


@dataclass(frozen=True, eq=False)
class Let(Statement):
    """Declares `var` with the first value `value`. Raises TypeError if their types differ."""

    var: Var
    value: Expr
    _parts = ("var", "value")

    def __post_init__(self) -> None:
        check_binding(self.var, self.value)
        self._finish()


@dataclass(frozen=True, eq=False)
class Allocate(Statement):
    """Declares `var`, with undefined contents. Raises TypeError unless it is shared or private."""

    var: Var
    _parts = ("var",)

    def __post_init__(self) -> None:
        if not isinstance(self.var, Var) or space_of(self.var) not in ("shared", "private", "item"):
            raise TypeError(f"only shared and private arrays are allocated, not {self.var!r}")
        self._finish()


@dataclass(frozen=True, eq=False)
class Store(Statement):
    """Evaluates `value`, then puts it in `place`: a Var, or a Load, Member or Shuffle of one.

    Raises TypeError if their types differ, or if the place cannot be changed.
    """

    place: Expr
    value: Expr
    _parts = ("value", "place")

    def __post_init__(self) -> None:
        place, dtype = self.place, type_of(self.place)
        if not (isinstance(root_of(place), Var) and isinstance(dtype, DType)):
            raise TypeError("only a variable, or an element, member or lane of one, can be changed")
        if not same(dtype, type_of(self.value)):
            raise TypeError(f"a place of {dtype} cannot hold {self.value.type}")
        if isinstance(place, Shuffle):
            _check_lanes(place)
        self._finish(node.WRITES if space_of(place) else 0)


def _check_lanes(place: Shuffle) -> None:
    whole = place.value
    if len(set(place.lanes)) < len(place.lanes):
        raise TypeError("a store cannot name one lane twice")
    is_gathered = isinstance(whole, Load) and isinstance(whole.indices[-1].type, Vector)
    is_plain = isinstance(whole, Var | Load | Member) and kind_of(whole.type) != "b"
    if is_gathered or not is_plain or space_of(whole) == "image":
        raise TypeError("these lanes cannot be changed one by one: store the whole vector")


@dataclass(frozen=True, eq=False)
class Evaluate(Statement):
    """Evaluates `value`, usually a Call or an Atomic, for its effects."""

    value: Expr
    _parts = ("value",)

    def __post_init__(self) -> None:
        type_of(self.value)
        self._finish()


@dataclass(frozen=True, eq=False)
class If(Statement):
    """Runs the body `then` if the bool `condition` holds, and else the body `otherwise`."""

    condition: Expr
    then: Body
    otherwise: Body = ()
    _parts = ("condition", "then", "otherwise")

    def __post_init__(self) -> None:
        _check_condition(self.condition)
        check_bodies(self, "then", "otherwise")
        self._finish()


@dataclass(frozen=True, eq=False)
class For(Statement):
    """Runs `body` with `var` at each value of `range(start, stop, step)`, or never if `step` is 0.

    Raises TypeError unless the variable and the three bounds have one integer type.
    """

    var: Var
    start: Expr
    stop: Expr
    step: Expr
    body: Body
    _parts = ("var", "start", "stop", "step", "body")

    def __post_init__(self) -> None:
        for bound in (self.start, self.stop, self.step):
            check_binding(self.var, bound)
        dtype = self.var.type
        if not (isinstance(dtype, Scalar) and dtype.kind in "iu"):
            raise TypeError(f"a range counts in integers, not in {dtype}")
        check_bodies(self, "body")
        self._finish(node.LOOPS)


@dataclass(frozen=True, eq=False)
class CountedLoop(Statement):
    """C's `for`, which a For is lowered to. The body runs at most `max_iterations` times."""

    var: Var
    start: Expr
    condition: Expr
    following: Expr
    body: Body
    max_iterations: int
    _parts = ("var", "start", "condition", "following", "body")

    def __post_init__(self) -> None:
        self._finish(node.LOOPS)


@dataclass(frozen=True, eq=False)
class While(Statement):
    """Runs `body` for as long as the bool `condition` holds."""

    condition: Expr
    body: Body
    _parts = ("condition", "body")

    def __post_init__(self) -> None:
        _check_condition(self.condition)
        check_bodies(self, "body")
        self._finish(node.LOOPS)


@dataclass(frozen=True, eq=False)
class Break(Statement):
    """Leaves the innermost loop."""


@dataclass(frozen=True, eq=False)
class Continue(Statement):
    """Starts the next iteration of the innermost loop."""


@dataclass(frozen=True, eq=False)
class Return(Statement):
    """Leaves a function with `value`, or ends a work-item. Raises TypeError for an array."""

    value: Expr | None = None
    where: Where = NOWHERE
    _parts = ("value",)

    def __post_init__(self) -> None:
        if self.value is not None and isinstance(type_of(self.value), Array):
            raise TypeError("an array cannot be returned: pass one in, and fill it")
        self._finish()


@dataclass(frozen=True, eq=False)
class Assert(Statement):
    """Unless the bool `condition` holds, stops the work-item.

    The host's next wait then raises KernelError, with `message` and `where`. Any `values` are
    evaluated only on failure, and fill the message's fields as in a Print.
    """

    condition: Expr
    message: str
    where: Where = NOWHERE
    values: tuple[Expr, ...] = ()
    _parts = ("condition", "values")

    def __post_init__(self) -> None:
        _check_condition(self.condition)
        vars(self)["values"] = tuple(self.values)
        for value in self.values:
            value_type(type_of(value))
        self._finish(node.ASSERTS | node.FOR_HOST * bool(self.values))


@dataclass(frozen=True, eq=False)
class Barrier(Statement):
    """Waits for the whole group, and makes its writes visible to it. Errors name `where`."""

    where: Where = NOWHERE

    def __post_init__(self) -> None:
        self._finish(node.WAITS)


def statements_in(body: Body) -> list[Statement]:
    """Those of a body and of all bodies inside it, parents first."""
    found, stack = [], list(body[::-1])
    while stack:
        found.append(statement := stack.pop())
        if type(statement) is If:
            stack += (statement.then + statement.otherwise)[::-1]
        elif type(statement) in (For, CountedLoop, While):
            stack += statement.body[::-1]  # type: ignore[attr-defined]
    return found


def always_leaves(body: Body | list[Statement]) -> bool:
    """Whether the end of a body is never reached."""
    last = body[-1] if body else None
    if isinstance(last, If):
        return always_leaves(last.then) and always_leaves(last.otherwise)
    if isinstance(last, While):
        is_endless = isinstance(last.condition, Const) and last.condition.value
        return is_endless and not _breaks(last.body)
    return type(last) in (Return, Break, Continue)


def _breaks(body: Body) -> bool:
    branches = (branch.then + branch.otherwise for branch in body if isinstance(branch, If))
    return Break in map(type, body) or any(map(_breaks, branches))
