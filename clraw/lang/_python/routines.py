"""Whole functions: a kernel, and each helper once for every mix of argument types."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from clraw._types.dtypes import DType, f32
from clraw.lang._ir.expressions import Call, Var
from clraw.lang._ir.functions import Function, Kernel
from clraw.lang._ir.node import Expr, Where
from clraw.lang._ir.statements import Return
from clraw.lang._ir.types import Array, Image
from clraw.lang._python.arguments import Passed, bind, has_passed, key_of
from clraw.lang._python.definition import Definition, Helper
from clraw.lang._python.literals import note_returns_literals
from clraw.lang._python.returns import Returns
from clraw.lang._python.statements import Statements
from clraw.lang._python.values import Results, Row, is_literal, is_memory
from clraw.lang._python.variables import Lessons, Variables, until_settled
from clraw.lang._python.views import is_place


def translate_kernel(definition: Definition, fuse: bool) -> Kernel:
    instances = Instances()
    return until_settled(lambda lessons: _Kernel(definition, instances, lessons).translate(fuse))


class _Instance(NamedTuple):
    """A helper for one mix of arguments, with what its callers must know of it."""

    function: Function
    types: DType | tuple[DType, ...]  # of what it returns
    literal: Any  # what it returns, if it does no more than return a literal
    changed: list[int]  # the positions of the vectors and structs that it changes
    stored: list[tuple[int, Any]]  # the position of a private array, and what it stores there

    def call(self, args: tuple[Expr, ...]) -> Any:
        call = Call(self.function, args)
        return Results(call, self.types) if isinstance(self.types, tuple) else call


class Instances:
    """The helpers that have been translated so far."""

    def __init__(self) -> None:
        self._made: dict[Hashable, _Instance] = {}
        self._under_way: list[Definition] = []

    def call(self, helper: Helper, args: Sequence[Any], named: dict[str, Any]) -> Any:
        """A call that is made outside any kernel's source."""
        inside, passed = bind(helper._definition, args, named)
        return self.find(helper._definition, inside).call(passed)

    def find(self, definition: Definition, inside: dict[str, Any]) -> _Instance:
        key = definition, *map(key_of, inside.values())
        if key in self._made:
            return self._made[key]
        if definition in self._under_way:
            raise TypeError(f"{definition.name} calls itself, which no device can: write a loop")
        self._under_way.append(definition)
        try:
            made = until_settled(lambda it: _Helper(definition, self, it).translate(inside))
        finally:
            self._under_way.pop()
        self._made[key] = made
        return made


class _Routine(Statements):
    """One try at one function."""

    def __init__(self, definition: Definition, instances: Instances, lessons: Lessons) -> None:
        super().__init__(definition, Variables(lessons))
        self._instances = instances
        self._params: list[Var] = []

    def call_helper(self, helper: Helper, args: list[Any], named: dict[str, Any]) -> Any:
        inside, passed = bind(helper._definition, args, named)
        instance = self._instances.find(helper._definition, inside)
        for at in instance.changed:
            if is_place(passed[at]):
                name = instance.function.params[at].name.partition(" ")[0]
                raise TypeError(
                    f"{instance.function.name} changes {name!r}, and its caller would not see "
                    f"that: return {name}, or start with {name} = {name}.copy(), or pass an array "
                    "and an index"
                )
        for at, value in instance.stored:
            self.note_item(passed[at], value)
        return instance.call(passed) if instance.literal is None else instance.literal


class _Kernel(_Routine):
    def translate(self, fuse: bool) -> Kernel:
        definition, tree = self.definition, self.definition.tree
        for default in filter(None, (*tree.args.defaults, *tree.args.kw_defaults)):
            message = "a kernel's parameters have no defaults: pass the value in each launch"
            raise definition.where(default)._error(message)
        for param in definition.parameters.values():
            with definition.blaming(param):
                self._receive(param)
        self.run(tree.body)
        with definition.blaming(tree):
            params, body = tuple(self._params), self.variables.body()
            return Kernel(definition.name, params, body, fuse, definition.where(tree))

    def _receive(self, param: ast.arg) -> None:
        name, wanted = param.arg, self.definition.annotation(param.arg, param.annotation)
        if wanted is None or wanted is Array or wanted is Image:
            raise TypeError(
                f"{name!r} needs a type, as in {name}: f32, {name}: Array[f32] "
                f"or {name}: Image['rgba8']"
            )
        if getattr(wanted, "__name__", "").lower() == "ndarray":
            raise TypeError("annotate an array as clraw.Array[f32], or Array[f32, 2] for two axes")
        self._params.append(var := Var(name, wanted))
        if is_memory(var):
            self.variables.alias(name, var)
        elif name in self.definition.changed:  # a uniform cannot change, so it gets a copy
            self.variables.assign(name, var, param)
        else:
            self.variables.adopt(name, var)

    def returning(self, value: Any, where: Where) -> Return:
        if value is not None:
            raise TypeError("a kernel returns nothing: store the result in an array")
        return Return(None, where)


class _Helper(_Routine):
    def __init__(self, definition: Definition, instances: Instances, lessons: Lessons) -> None:
        super().__init__(definition, instances, lessons)
        self._returned: set[Var] = set()  # whose changes are thus not lost
        with definition.blaming(definition.tree):
            annotation = definition.annotation("return", definition.tree.returns)
            self._returns = Returns(definition.name, annotation, lessons)

    def translate(self, inside: dict[str, Any]) -> _Instance:
        definition, returns = self.definition, self._returns
        with definition.blaming(definition.tree):
            for name, value in inside.items():
                self._receive(name, value)
            self.run(definition.tree.body)
            params, body = tuple(self._params), returns.closed(self.variables.body())
            function = Function(definition.name, params, body, returns.packed)
        if returns.literal is not None and function.result is f32:
            note_returns_literals(function)
        lost = self.views.changed_params - self._returned
        return _Instance(
            function,
            returns.types,
            literal=returns.literal if [*map(type, body)] == [Return] else None,
            changed=[at for at, param in enumerate(params) if param in lost],
            stored=[(params.index(it), value) for it, value in self.stored if it in params],
        )

    def _receive(self, name: str, value: Any) -> None:
        if isinstance(value, Passed):
            var = self._param_for(value)
            (self.variables.alias if is_memory(var) else self.variables.adopt)(name, var)
        elif isinstance(value, Row):
            array = self._param_for(value.array)
            self.variables.alias(name, Row(array, tuple(map(self._param_for, value.indices))))
        elif isinstance(value, tuple) and has_passed(value):
            for key, item in zip(self.variables.items(name, len(value)), value, strict=True):
                self._receive(key, item)
        elif is_literal(value) and name in self.definition.assignments:
            self.variables.assign(name, value, name)
        else:
            self.variables.alias(name, value)

    def _param_for(self, value: Any) -> Any:
        if not isinstance(value, Passed):
            return value
        self._params.append(var := Var(value.name, value.type))
        self.views.note_param(var)
        return var

    def returning(self, value: Any, where: Where) -> Return:
        items = value if isinstance(value, tuple) else (value,)
        self._returned.update(it for it in items if isinstance(it, Var))
        return Return(self._returns.give(value), where)
