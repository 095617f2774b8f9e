"""Whole functions: a kernel, and each helper once for every mix of argument types."""

import ast
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from clraw._types.dtypes import DType, f32
from clraw.lang import _ir as ir
from clraw.lang._ir.types import Array, Image
from clraw.lang._python.arguments import Passed, bind, has_passed, key_of
from clraw.lang._python.definition import Definition, Helper
from clraw.lang._python.literals import note_returns_literals
from clraw.lang._python.returns import Returns
from clraw.lang._python.statements import Statements
from clraw.lang._python.values import Results, Row, is_literal, is_memory
from clraw.lang._python.variables import Inferred, Variables, to_fixed_point
from clraw.lang._python.views import is_place


def translate_kernel(definition: Definition, fuse: bool) -> ir.Kernel:
    instances = Instances()
    return to_fixed_point(lambda inferred: _Kernel(definition, instances, inferred).translate(fuse))


class _Instance(NamedTuple):
    """A helper specialised for its arguments, and what its callers need to know about it."""

    function: ir.Function
    types: DType | tuple[DType, ...]  # of what it returns
    literal: Any  # what it returns, if it does no more than return a literal
    changed: list[int]  # the positions of the vectors and structs that it changes
    stored: list[tuple[int, Any]]  # the position of a private array, and what it stores there

    def call(self, args: tuple[ir.Expr, ...]) -> Any:
        call = ir.Call(self.function, args)
        return Results(call, self.types) if isinstance(self.types, tuple) else call


class Instances:
    """The helpers that have been translated so far."""

    def __init__(self) -> None:
        self._made: dict[Hashable, _Instance] = {}
        self._in_progress: list[Definition] = []

    def call(self, helper: Helper, args: Sequence[Any], named: dict[str, Any]) -> Any:
        """A call that is made outside any kernel's source."""
        inside, passed = bind(helper._definition, args, named)
        return self.find(helper._definition, inside).call(passed)

    def find(self, definition: Definition, inside: dict[str, Any]) -> _Instance:
        key = definition, *map(key_of, inside.values())
        if key in self._made:
            return self._made[key]
        if definition in self._in_progress:
            raise TypeError(f"{definition.name} calls itself, which no device can: write a loop")
        self._in_progress.append(definition)
        try:
            made = to_fixed_point(lambda known: _Helper(definition, self, known).translate(inside))
        finally:
            self._in_progress.pop()
        self._made[key] = made
        return made


class _Routine(Statements):
    """One attempt at translating one function."""

    def __init__(self, definition: Definition, instances: Instances, inferred: Inferred) -> None:
        super().__init__(definition, Variables(inferred))
        self._instances = instances
        self._params: list[ir.Var] = []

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
            self.variables.note_item(passed[at], value)
        return instance.call(passed) if instance.literal is None else instance.literal


class _Kernel(_Routine):
    def translate(self, fuse: bool) -> ir.Kernel:
        definition, tree = self.definition, self.definition.tree
        for default in filter(None, (*tree.args.defaults, *tree.args.kw_defaults)):
            message = "a kernel's parameters have no defaults: pass the value in each launch"
            raise definition.where(default)._error(message)
        for param in definition.parameters.values():
            with definition.errors_at(param):
                self._receive(param)
        self.run(tree.body)
        with definition.errors_at(tree):
            params, body = tuple(self._params), self.variables.body()
            return ir.Kernel(definition.name, params, body, fuse, definition.where(tree))

    def _receive(self, param: ast.arg) -> None:
        name, wanted = param.arg, self.definition.annotation(param.arg, param.annotation)
        if wanted is None or wanted is Array or wanted is Image:
            raise TypeError(
                f"{name!r} needs a type, as in {name}: f32, {name}: Array[f32] "
                f"or {name}: Image['rgba8']"
            )
        if getattr(wanted, "__name__", "").lower() == "ndarray":
            raise TypeError("annotate an array as clraw.Array[f32], or Array[f32, 2] for two axes")
        self._params.append(var := ir.Var(name, wanted))
        if is_memory(var):
            self.variables.alias(name, var)
        elif name in self.definition.changed:  # a uniform cannot change, so it gets a copy
            self.variables.assign(name, var, param)
        else:
            self.variables.bind(name, var)

    def returning(self, value: Any, where: ir.Where) -> ir.Return:
        if value is not None:
            raise TypeError("a kernel returns nothing: store the result in an array")
        return ir.Return(None, where)


class _Helper(_Routine):
    def __init__(self, definition: Definition, instances: Instances, inferred: Inferred) -> None:
        super().__init__(definition, instances, inferred)
        self._returned: set[ir.Var] = set()  # the caller sees changes to these
        with definition.errors_at(definition.tree):
            annotation = definition.annotation("return", definition.tree.returns)
            self._returns = Returns(definition.name, annotation, inferred)

    def translate(self, inside: dict[str, Any]) -> _Instance:
        definition, returns = self.definition, self._returns
        with definition.errors_at(definition.tree):
            for name, value in inside.items():
                self._receive(name, value)
            self.run(definition.tree.body)
            params, body = tuple(self._params), returns.terminated(self.variables.body())
            function = ir.Function(definition.name, params, body, returns.packed)
        if returns.literal is not None and function.result is f32:
            note_returns_literals(function)
        stored = [(var, value) for var, value in self.variables.stored if var in params]
        lost = self.views.changed_params - self._returned
        return _Instance(
            function,
            returns.types,
            literal=returns.literal if [*map(type, body)] == [ir.Return] else None,
            changed=[at for at, param in enumerate(params) if param in lost],
            stored=[(params.index(var), value) for var, value in stored],
        )

    def _receive(self, name: str, value: Any) -> None:
        if isinstance(value, Passed):
            var = self._param_for(value)
            (self.variables.alias if is_memory(var) else self.variables.bind)(name, var)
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
        self._params.append(var := ir.Var(value.name, value.type))
        self.views.note_param(var)
        return var

    def returning(self, value: Any, where: ir.Where) -> ir.Return:
        items = value if isinstance(value, tuple) else (value,)
        self._returned.update(item for item in items if isinstance(item, ir.Var))
        return ir.Return(self._returns.converted(value), where)
