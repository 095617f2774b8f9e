"""Whole functions: a kernel, and each helper once for every mix of argument types."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from clraw._core.dtypes import DType, f32, i32, void
from clraw._core.errors import BuildError
from clraw._core.structs import Struct
from clraw.lang._ir.expressions import Call, Construct, Var
from clraw.lang._ir.functions import Function, Kernel
from clraw.lang._ir.making import number_in, zero
from clraw.lang._ir.node import Expr
from clraw.lang._ir.statements import Assert, Body, Evaluate, If, Return, always_leaves
from clraw.lang._ir.types import (
    Array,
    Image,
    is_narrow,
    kind_of,
    like,
    member_types,
    same,
    value_type,
)
from clraw.lang._python.definition import Definition, Helper
from clraw.lang._python.expressions import MISTAKES
from clraw.lang._python.literals import note_returns_literals
from clraw.lang._python.statements import Statements
from clraw.lang._python.values import (
    Fresh,
    Results,
    Row,
    account,
    at_least,
    captured,
    cast,
    common_type,
    is_literal,
    is_memory,
    is_static,
    promoted,
    type_alone,
)
from clraw.lang._python.variables import Lessons, Variables
from clraw.lang._python.views import is_place

_T = TypeVar("_T")


class _Instance(NamedTuple):
    function: Function
    types: tuple[DType, ...] | None  # of the items, if it returns a tuple
    literal: Any  # what it returns, if it does no more than return a literal
    changed: list[int]  # the positions of the vectors and structs that it changes
    stored: list[tuple[int, Any]]  # the position of a private array, and what it stores there


class Instances:
    """The helpers that have been translated so far."""

    def __init__(self) -> None:
        self._made: dict[Hashable, _Instance] = {}
        self._under_way: list[Definition] = []
        self.of: dict[Function, _Instance] = {}

    def call(self, helper: Helper, args: Sequence[Any], named: dict[str, Any]) -> Any:
        definition = helper._definition
        try:
            bound = definition.signature.bind(*args, **named)
        except TypeError as error:
            raise TypeError(f"{definition.name} is called wrongly: {error}") from None
        bound.apply_defaults()
        passed: list[Expr] = []
        inside = {}
        for name, param in definition.parameters.items():
            value = _as_annotated(definition, param, captured(bound.arguments[name], name))
            inside[name] = _split(name, value, passed)
        key = definition, *map(_key, inside.values())
        if key not in self._made:
            self._made[key] = self._translate(definition, inside)
        function, types, *_ = instance = self._made[key]
        self.of[function] = instance
        call = Call(function, tuple(passed))
        return call if types is None else Results(call, types)

    def _translate(self, definition: Definition, inside: dict[str, Any]) -> _Instance:
        if definition in self._under_way:
            raise TypeError(f"{definition.name} calls itself, which no device can: write a loop")
        self._under_way.append(definition)
        try:
            return _settled(lambda lessons: _Routine(definition, self, lessons).helper(inside))
        finally:
            self._under_way.pop()


def translate_kernel(definition: Definition, fuse: bool) -> Kernel:
    instances = Instances()
    return _settled(lambda lessons: _Routine(definition, instances, lessons).kernel(fuse))


def _settled(translate: Callable[[Lessons], _T]) -> _T:
    """Translate until a try teaches nothing. An error counts only then."""
    lessons = Lessons()
    while True:
        count = lessons.count
        try:
            result = translate(lessons)
        except BuildError:
            if lessons.count == count:
                raise
        else:
            if lessons.count == count:
                return result


@dataclass(frozen=True)
class _Param:
    """An argument that is passed on the device. All else is part of the helper's instance."""

    name: str
    type: Any


def _as_annotated(definition: Definition, param: ast.arg, value: Any) -> Any:
    wanted = definition.annotation(param.arg, param.annotation)
    if wanted is None or wanted is Array or wanted is Image or not _is_type(wanted):
        return value
    if isinstance(wanted, Array | Image):
        array, skipped = (value.array, len(value.indices)) if type(value) is Row else (value, 0)
        given: Any = array.type if is_memory(array) else None
        is_alike = type(given) is type(wanted) and given.ndim - skipped == wanted.ndim
        if is_alike and same(given.element, wanted.element):
            return value
    elif wanted is float or (wanted is int and kind_of(type_alone(value)) != "f"):
        return at_least(value, wanted)
    else:
        wanted = value_type(wanted)
        if isinstance(value, tuple) or kind_of(wanted) == "f" or kind_of(type_alone(value)) != "f":
            return promoted(value, wanted)
    raise TypeError(f"{definition.name} needs {wanted} for {param.arg!r}, got {account(value)}")


def _is_type(annotation: Any) -> bool:
    try:
        return isinstance(annotation, Array | Image) or bool(value_type(annotation))
    except TypeError:
        return False


def _split(name: str, value: Any, passed: list[Expr]) -> Any:
    """An argument as the helper sees it. What must be passed on the device joins `passed`."""
    if isinstance(value, Fresh) and value.type.ndim == 1 and value.values:
        value = value.values
    if is_static(value) or (is_memory(value) and value.type.space not in ("private", "member")):
        return value
    if isinstance(value, tuple):
        return tuple(_split(f"{name} {at}", item, passed) for at, item in enumerate(value))
    if isinstance(value, Row):
        array = _split(name, value.array, passed)
        return Row(array, _split(f"{name} at", value.indices, passed))
    if is_memory(value) and value.type.space == "member":
        raise TypeError("a member's array cannot be an argument: pass the struct that holds it")
    is_private = is_memory(value) and value.type.space == "private"
    param = _Param(name, value.type if is_private else type_alone(value))
    passed.append(value)
    return param


def _key(value: Any) -> Hashable:
    if isinstance(value, _Param):
        return _Param, value.type
    if isinstance(value, tuple):
        return tuple(map(_key, value))
    if isinstance(value, Row):
        return Row, _key(value.array), _key(value.indices)
    # By its text, a number differs from all that equal it: 1, 1.0 and True, or 0.0 and -0.0.
    if is_literal(value):
        return repr(value)
    return value if isinstance(value, Hashable) else id(value)


class _Routine(Statements):
    """One try at one function."""

    def __init__(self, definition: Definition, instances: Instances, lessons: Lessons) -> None:
        super().__init__(definition, Variables(lessons))
        self._instances, self._lessons = instances, lessons
        self._params: list[Var] = []
        self._is_kernel = False
        self._given: set[Var] = set()  # returned variables, whose changes are thus not lost
        self._result: Any = None  # the annotation's type, or a tuple of them

    def call_helper(self, helper: Helper, args: list[Any], named: dict[str, Any]) -> Any:
        made = self._instances.call(helper, args, named)
        call: Any = made.call if isinstance(made, Results) else made
        instance = self._instances.of[call.function]
        for at in instance.changed:
            if is_place(call.args[at]):
                name = call.function.params[at].name.partition(" ")[0]
                raise TypeError(
                    f"{call.function.name} changes {name!r}, and its caller would not see that: "
                    f"return {name}, or start with {name} = {name}.copy(), or pass an array and "
                    "an index"
                )
        for at, value in instance.stored:
            self.note_item(call.args[at], value)
        return made if instance.literal is None else instance.literal

    def kernel(self, fuse: bool) -> Kernel:
        self._is_kernel = True
        definition, tree = self.definition, self.definition.tree
        for default in filter(None, (*tree.args.defaults, *tree.args.kw_defaults)):
            message = "a kernel's parameters have no defaults: pass the value in each launch"
            raise definition.where(default)._error(message)
        for name, param in definition.parameters.items():
            var = self._at(param, self._kernel_param, param)
            self._params.append(var)
            if is_memory(var):
                self.variables.alias(name, var)
            elif name in definition.changed:
                self.variables.assign(name, var, param)
            else:
                self.variables.adopt(name, var)
        self.run(tree.body)
        params, body, where = tuple(self._params), self.variables.body(), definition.where(tree)
        return self._at(tree, Kernel, definition.name, params, body, fuse, where)

    def _kernel_param(self, param: ast.arg) -> Var:
        wanted = self.definition.annotation(param.arg, param.annotation)
        if wanted is None or wanted is Array or wanted is Image:
            name = param.arg
            raise TypeError(
                f"{name!r} needs a type, as in {name}: f32, {name}: Array[f32] "
                f"or {name}: Image['rgba8']"
            )
        if getattr(wanted, "__name__", "").lower() == "ndarray":
            raise TypeError("annotate an array as clraw.Array[f32], or Array[f32, 2] for two axes")
        return Var(param.arg, wanted)

    def helper(self, inside: dict[str, Any]) -> _Instance:
        definition, tree = self.definition, self.definition.tree
        for name, value in inside.items():
            self._receive(name, value)
        self._result = self._at(tree, _result_type, definition.annotation("return", tree.returns))
        self.run(tree.body)
        types = self._returned()
        result = _packing(types) if isinstance(types, tuple) else types
        name, body = definition.name, self.variables.body()
        if result is not void and not always_leaves(body) and _never_ends(body):
            body += (Return(zero(result)),)
        params, results = tuple(self._params), self._lessons.results
        function = self._at(tree, Function, name, params, body, result)
        are_literals = bool(results) and all(map(is_literal, results))
        if are_literals and result is f32:
            note_returns_literals(function)
        return _Instance(
            function,
            types if isinstance(types, tuple) else None,
            results[-1] if are_literals and [*map(type, body)] == [Return] else None,
            [at for at, it in enumerate(params) if it in self.views.changed_params - self._given],
            [(params.index(array), value) for array, value in self.stored if array in params],
        )

    def _receive(self, name: str, value: Any) -> None:
        if isinstance(value, _Param):
            var = self._received(value)
            (self.variables.alias if is_memory(var) else self.variables.adopt)(name, var)
        elif isinstance(value, Row):
            array = self._received(value.array)
            self.variables.alias(name, Row(array, tuple(map(self._received, value.indices))))
        elif isinstance(value, tuple) and _has_params(value):
            for key, item in zip(self.variables.items(name, len(value)), value, strict=True):
                self._receive(key, item)
        elif is_literal(value) and name in self.definition.assignments:
            self._at(self.definition.tree, self.variables.assign, name, value, name)
        else:
            self.variables.alias(name, value)

    def _received(self, value: Any) -> Any:
        if not isinstance(value, _Param):
            return value
        var = Var(value.name, value.type)
        self._params.append(var)
        self.views.note_param(var)
        return var

    def _at(self, node: ast.AST, make: Callable[..., _T], *args: Any) -> _T:
        try:
            return make(*args)
        except MISTAKES as error:
            raise self.definition.where(node)._error(str(error)) from None

    def _Return(self, node: ast.Return) -> None:
        value: Any = node.value and self.directly(self.visit, node.value)
        where = self.definition.where(node)
        if isinstance(value, Expr) and value.type is void:
            self.variables.emit(Evaluate(value))
            value = None
        if self._is_kernel and value is not None:
            raise TypeError("a kernel returns nothing: store the result in an array")
        given = value if isinstance(value, tuple) else (value,)
        self._given.update(it for it in given if isinstance(it, Var))
        if self._result is None:
            self._note(value)
        types = self._returned()
        # A tuple may give the lanes or members of an annotated type.
        is_whole = isinstance(self._result, DType) and value is not None
        if _form(value) != _form(types) and not is_whole:
            raise TypeError(f"every return of {self.definition.name} must give as many values")
        if isinstance(types, tuple):
            packing = _packing(types)
            items = map(cast, map(cast, value, types), member_types(packing).values())
            value = Construct(packing, tuple(items))
        elif value is not None:
            value = (cast if is_whole else promoted)(value, types)
        self.variables.emit(Return(value, where))

    def _note(self, value: Any) -> None:
        """Learn that the function returns this. If its type changes, earlier returns are wrong."""
        results = self._lessons.results
        if results and _form(value) != _form(results[0]):
            return
        before = self._returned()
        results.append(value)
        if len(results) > 1 and self._returned() != before:
            self._lessons.count += 1

    def _returned(self) -> Any:
        """The type that the function is known to return by now, or a tuple of types."""
        results = self._lessons.results
        if self._result is not None:
            return self._result
        if not results or results[0] is None:
            return void
        if isinstance(results[0], tuple):
            return tuple(map(common_type, zip(*results, strict=True)))
        return common_type(results)


def _never_ends(body: Body) -> bool:
    """Whether every way through a body returns, or meets `assert False`."""
    last = body[-1] if body else None
    if isinstance(last, If):
        return _never_ends(last.then) and _never_ends(last.otherwise)
    return number_in(last.condition) is False if isinstance(last, Assert) else always_leaves(body)


def _packing(types: tuple[Any, ...]) -> Struct:
    return Struct("results", **{f"item{at}": _storable(it) for at, it in enumerate(types)})


def _result_type(annotation: Any) -> Any:
    if getattr(annotation, "__origin__", None) is tuple:
        items = annotation.__args__
        is_exact = all(_is_type(it) and it is not int and it is not float for it in items)
        return tuple(map(value_type, items)) if is_exact else None
    # Python's own int and float leave the width open.
    is_open = annotation is None or annotation is int or annotation is float
    return None if is_open else value_type(annotation)


def _form(value: Any) -> object:
    """How many values a return gives, or its type stands for."""
    return (
        len(value)
        if isinstance(value, tuple)
        else "none"
        if value is None or value is void
        else "one"
    )


def _has_params(value: Any) -> bool:
    return isinstance(value, _Param | Row) or (
        isinstance(value, tuple) and any(map(_has_params, value))
    )


def _storable(dtype: Any) -> Any:
    """A type that a struct can hold in both languages."""
    if kind_of(dtype) == "b" or is_narrow(dtype):
        return like(dtype, f32 if kind_of(dtype) == "f" else i32)
    return dtype
