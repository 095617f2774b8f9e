"""Calling a kernel's function and its helpers, whose annotations convert what goes in and out."""

import ast
import builtins
import contextlib
import dis
import inspect
import linecache
import operator
from collections import ChainMap
from collections.abc import Callable
from types import CellType, FunctionType
from typing import Any, TypeVar, get_args, get_origin

from clraw._base.errors import BuildError
from clraw._base.lazy_numpy import np
from clraw._jit.simulation.generic import types_of
from clraw._jit.simulation.intrinsics import of_type
from clraw._jit.simulation.library import Constants, is_constant, stand_in
from clraw._jit.simulation.numbers import PYTHONS, at_least_32_bits
from clraw._jit.simulation.syntax import Syntax
from clraw._jit.simulation.values import (
    InstanceValue,
    as_array,
    copied,
    has_type,
    returned,
)
from clraw.lang._ir import fits
from clraw.lang._ir.types import Array, kind_of, scalar_in, value_type
from clraw.lang._python.definition import Definition
from clraw.lang._python.generics import Types, variable_in
from clraw.lang._python.imported import codes_in


def annotations_of(definition: Definition) -> dict[str, Any]:
    """Of each parameter and of "return". One that cannot be read is None, as if it were absent."""
    found = dict.fromkeys((*definition.signature.parameters, "return"))
    for name in found:
        with contextlib.suppress(BuildError, NameError):
            found[name] = definition.annotation(name, None)
    return found


def as_annotated(value: Any, wanted: Any, name: str) -> Any:
    if isinstance(value, InstanceValue):  # which is passed by reference
        return value
    if wanted is None and type(value) is tuple:
        return tuple(as_annotated(item, None, name) for item in value)
    if wanted is complex:
        return value if isinstance(value, complex | np.complexfloating) else complex(value)
    if wanted is float and not isinstance(value, float | np.floating):
        return float(value) if type(value) in PYTHONS else np.float32(value)
    if wanted is int and isinstance(value, bool | np.bool_):
        return int(value) if type(value) is bool else np.int32(value)
    if wanted is int or wanted is float:
        return at_least_32_bits(value)
    if wanted is Array or isinstance(wanted, Array):
        return as_array(value)
    if get_origin(wanted) is tuple and type(value) is tuple and ... not in get_args(wanted):
        parts = zip(value, get_args(wanted), strict=True)
        return tuple(as_annotated(part, dtype, name) for part, dtype in parts)
    try:
        dtype = value_type(wanted) if wanted else None
    except TypeError:  # an image, or what says nothing of a value's type
        dtype = None
    if dtype is None or has_type(value, dtype):  # a cast would count every part as read
        return copied(value)
    if type(value) is int and kind_of(dtype) in "iu" and not fits(value, scalar_in(dtype)):
        raise OverflowError(f"{value} does not fit {dtype}: annotate a type that holds it")
    return of_type(value, dtype, name)


class Function:
    """A kernel's function or a helper, ready to be called."""

    def __init__(self, definition: Definition) -> None:
        self.python = _with_stand_ins(definition.function, definition.types)
        self._definition, self._cases = definition, dict[object, Function]()
        self._signature, self._annotations = definition.signature, annotations_of(definition)
        kinds = {param.kind for param in self._signature.parameters.values()}
        is_plain = kinds <= {inspect.Parameter.POSITIONAL_OR_KEYWORD}
        self._names = list(self._signature.parameters) if is_plain else None
        self._is_generic = not definition.types and any(
            map(variable_in, self._annotations.values())
        )

    def _bound(self, args: tuple[Any, ...], named: dict[str, Any]) -> inspect.BoundArguments:
        try:
            bound = self._signature.bind(*args, **named)
        except TypeError as error:
            raise TypeError(f"{self.python.__name__} is called wrongly: {error}") from None
        bound.apply_defaults()
        return bound

    def __call__(self, args: tuple[Any, ...], named: dict[str, Any]) -> Any:
        wanted, names, definition = self._annotations, self._names, self._definition
        types = self._is_generic and types_of(
            definition, wanted, self._bound(args, named).arguments
        )
        if types:
            if (key := repr(types)) not in self._cases:
                self._cases[key] = Function(definition.specialized(types))
            return self._cases[key](args, named)
        if named or names is None or len(args) != len(names):
            bound = self._bound(args, named)
            for name, value in bound.arguments.items():
                bound.arguments[name] = as_annotated(value, wanted[name], name)
            result = self.python(*bound.args, **bound.kwargs)
        else:  # which spares it the binding
            result = self.python(*map(as_annotated, args, map(wanted.get, names), names))
        is_open = wanted["return"] is int or wanted["return"] is float
        return as_annotated(returned(result), None if is_open else wanted["return"], "the result")


class Functions:
    """Those that one launch has called."""

    def __init__(self, kernel: Definition) -> None:
        self._kernel, self._known = kernel, dict[Definition, Function]()
        self.syntax: dict[int, Syntax] = {}  # by the id of a code object

    def __getitem__(self, definition: Definition) -> Function:
        if definition not in self._known:
            self._known[definition] = Function(definition)
            if (file := definition.file).startswith("<") and not linecache.getlines(file):
                _TEXT_FILES.add(file)
            if file in _TEXT_FILES:  # so that tracebacks and debuggers can show a kernel's text
                linecache.cache[file] = 0, None, definition._lines, file
            with contextlib.suppress(BuildError):  # the source is gone, and the code still runs
                tree: ast.AST = definition.tree
                syntax = Syntax(tree, is_kernel=definition is self._kernel)
                self.syntax |= {id(code): syntax for code in codes_in(definition.function.__code__)}
        return self._known[definition]


_TEXT_FILES: set[str] = set()


def _with_stand_ins(function: FunctionType, types: Types) -> FunctionType:
    """The function itself, or if it uses one such as `math.sqrt`, its code among stand-ins."""
    codes, outside = list(codes_in(function.__code__)), function.__globals__
    names = {name for code in codes for name in code.co_names}
    visible = ChainMap(outside, vars(builtins))

    def replace(value: Any) -> Any:
        return types.get(value, value) if type(value) is TypeVar else stand_in(value, names)

    found = {name: replace(visible[name]) for name in names if name in visible}
    replaced = {name: value for name, value in found.items() if value is not visible[name]}
    steps = (step for code in codes for step in dis.get_instructions(code))
    if replaced and any(step.opname == "STORE_GLOBAL" for step in steps):
        replaced = {}  # since it would assign in a copy of the globals
    cells = function.__closure__ or ()
    closure = tuple(_cell_with_stand_in(cell, replace) for cell in cells)
    if not replaced and all(map(operator.is_, closure, cells)):
        return function
    has_constants = any(map(is_constant, replaced.values()))
    scope = (Constants if has_constants else dict)(outside | replaced) if replaced else outside
    made = FunctionType(function.__code__, scope, None, function.__defaults__, closure)
    made.__kwdefaults__ = function.__kwdefaults__
    return made


def _cell_with_stand_in(cell: CellType, replace: Callable[[Any], Any]) -> CellType:
    with contextlib.suppress(ValueError):  # it is empty
        if (new := replace(cell.cell_contents)) is not cell.cell_contents:
            return CellType(new)
    return cell
