"""Translates Python's expressions to values."""

import ast
import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any

from clraw._types.dtypes import boolean, i32
from clraw.lang._ir.builders import negation
from clraw.lang._ir.expressions import Const, Reinterpret, fits
from clraw.lang._ir.node import NARROW, Expr
from clraw.lang._ir.types import is_narrow, kind_of
from clraw.lang._python import advice, calls
from clraw.lang._python.casts import described, own_type, truth, typed
from clraw.lang._python.checks import Checks
from clraw.lang._python.definition import MISTAKES, Definition, Helper
from clraw.lang._python.indexing import attribute, copy_of, sequence, subscript
from clraw.lang._python.operators import SYMBOLS, both, choose, fold, listed, operate
from clraw.lang._python.outside import read_identity, read_whole
from clraw.lang._python.values import (
    Method,
    NewArray,
    Range,
    Row,
    Span,
    captured,
    is_instance,
    is_number,
    is_one_of,
    is_overloaded,
    is_static,
    is_vector,
)
from clraw.lang._python.variables import Variables
from clraw.lang._python.views import as_new, is_place, is_selection
from clraw.lang._python.weak import once, with_weakness


class Expressions(Checks, ABC):
    """Translates one function's expressions."""

    def __init__(self, definition: Definition, variables: Variables) -> None:
        super().__init__(variables)
        self.definition = definition
        self.constant_lists: dict[Any, tuple[Any, ...]] = {}  # the literals in those never changed

    @abstractmethod
    def call_helper(self, helper: Helper, args: list[Any], named: dict[str, Any]) -> Any: ...

    @abstractmethod
    def allocated(self, value: Any) -> Any: ...

    @property
    def overloads(self) -> Any:
        from clraw.lang._python.overloads import dispatch

        return dispatch

    def visit(self, node: Any) -> Any:
        """Translate a node. A mistake becomes a BuildError at the innermost node that has it."""
        try:
            mark = len(self.reads)
            value = getattr(self, "_" + type(node).__name__, advice.refuse)(node)
            return value if type(value) in _INERT else self.sequenced(node, value, mark)
        except MISTAKES as error:
            raise self.definition.where(node)._error(str(error)) from None

    def condition(self, node: ast.expr) -> Any:
        if isinstance(node, ast.BoolOp):
            return self._join(node, self.condition)
        with self.definition.errors_at(node):
            return truth(self.visit(node))

    def _Constant(self, node: ast.Constant) -> Any:
        return node.value

    def _Name(self, node: ast.Name) -> Any:
        name, definition = node.id, self.definition
        if name in self.variables:
            return self.variables.read(name)
        if name in definition.function.__code__.co_varnames:
            message = f"{name!r} is read before it has a value: give it one further up"
            if not self.flow.loops:
                raise NameError(message)
            return self.variables.read_carried(name, definition.where(node)._error(message))
        if name not in definition.names:
            own = [key for key in (*definition.assignments, *definition.parameters) if key != name]
            raise NameError(advice.unknown_name(name, own, definition.names))
        return captured(definition.names[name], name)

    def _Attribute(self, node: ast.Attribute) -> Any:
        base = self.visit(node.value)
        if isinstance(base, ModuleType) and not hasattr(base, node.attr):
            raise AttributeError(advice.unknown_attribute(base, node.attr))
        return self.attribute(self.allocated(base), node)

    def attribute(self, base: Any, node: ast.Attribute) -> Any:
        self.operator = node if is_instance(base) else self.operator
        return attribute(base, node.attr)

    def _Subscript(self, node: ast.Subscript) -> Any:
        base, key = self.visit(node.value), self.visit(node.slice)
        if isinstance(base, NewArray) and not (
            base.values and base.type.ndim == 1 and is_static(key)
        ):
            base = self.allocated(base)
        element = self.element(base, key, node)
        whole = base.array if isinstance(base, Row) and isinstance(node.slice, ast.Slice) else base
        if not (isinstance(whole, Expr) and self.variables.is_list(whole)):
            return element
        if type(key) is int and base in self.constant_lists:
            return self.constant_lists[base][key]
        if not isinstance(node.slice, ast.Slice):
            return element
        if isinstance(element, Row) and not is_static(element.indices):
            raise TypeError("a list's slice is a copy, and needs constant bounds: use np.zeros")
        return copy_of(element) if isinstance(element, Row) else as_new(element)

    def element(self, base: Any, key: Any, node: ast.Subscript) -> Any:
        self.operator = node if is_instance(base) else self.operator
        return subscript(base, key, name_of(node.value), self.definition.where(node))

    def _Slice(self, node: ast.Slice) -> Any:
        bounds = [bound and self.visit(bound) for bound in (node.lower, node.upper, node.step)]
        bounds = [bound.value if isinstance(bound, Const) else bound for bound in bounds]
        return slice(*bounds) if all(map(is_static, bounds)) else Span(*bounds)

    def _Tuple(self, node: ast.Tuple) -> Any:
        return tuple(self._each(node.elts))

    def _List(self, node: ast.List) -> Any:
        items = tuple(self._each(node.elts))
        are_rows = NewArray in map(type, items) and any(map(is_vector, items))
        return items if are_rows or any(isinstance(one, tuple) for one in items) else listed(items)

    def _each(self, nodes: list[ast.expr]) -> list[Any]:
        values: list[Any] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                mark = len(self.reads)
                values += self.sequenced(node, sequence(self.visit(node.value)), mark)
            else:
                values.append(self.visit(node))
        return values

    def _GeneratorExp(self, node: ast.GeneratorExp) -> Any:
        before, items = self.effects, self._items(node)
        if self.effects > before:
            raise TypeError("a generator would put off these calls: write it in square brackets")
        return items

    def _ListComp(self, node: ast.ListComp) -> Any:
        items = self._items(node)
        return items if items and all(item is None for item in items) else listed(items)

    def _items(self, node: ast.GeneratorExp | ast.ListComp, is_lazy: bool = False) -> Any:
        translate = functools.partial(self.lazily, self.visit) if is_lazy else self.visit
        return tuple(self._generate(lambda: translate(node.elt), node.generators))

    def _generate(self, item: Callable[[], Any], loops: list[ast.comprehension]) -> Iterator[Any]:
        if not loops:
            yield item()
            return
        loop, *inner = loops
        values = sequence(self.visit(loop.iter))
        names = [part.id for part in ast.walk(loop.target) if isinstance(part, ast.Name)]
        with self.variables.shadowing(names):
            for value in values:
                self._name_items(loop.target, value)
                tests = [self.condition(test) for test in loop.ifs]
                if not all(map(is_static, tests)):
                    raise TypeError("this `if` must be decided at compile time: write a loop")
                if all(tests):
                    yield from self._generate(item, inner)

    def _name_items(self, target: Any, value: Any) -> None:
        if isinstance(target, ast.Name):
            value = self.sequenced(target, value, len(self.reads))
            if is_instance(value) and not is_place(value):  # or each use would make it anew
                value = self.evaluated(value)
            return self.variables.alias(target.id, value, is_counter=True)
        for inner, item in zip(target.elts, self.unpacked(target, value), strict=True):
            self._name_items(inner, item)

    def unpacked(self, target: Any, value: Any) -> tuple[Any, ...]:
        value = self.constant_lists.get(value, value) if isinstance(value, Expr) else value
        items = None if is_number(value) else sequence(value)
        if items is None or len(items) != len(target.elts):
            raise ValueError(f"{len(target.elts)} names cannot unpack {described(value)}")
        return items

    def _JoinedStr(self, node: ast.JoinedStr) -> Any:
        return "".join(map(self._formatted, node.values))

    def _formatted(self, node: ast.expr) -> Any:
        if not isinstance(node, ast.FormattedValue):
            return self.visit(node)
        if not is_static(value := self.visit(node.value)):
            raise TypeError("text with run-time values goes directly in a print or an assert")
        value = repr(value) if node.conversion == ord("r") else value
        return format(value, self.visit(node.format_spec) if node.format_spec else "")

    def _UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return _not(self.condition(node.operand))
        value, self.operator = self.visit(node.operand), node
        if isinstance(node.op, ast.UAdd):
            if is_static(value):
                return +value
            if is_instance(value):
                return self.overloads.operate("pos", value)
            return operate("+", value, 0) if own_type(value) is boolean else as_new(value)
        return operate("neg" if isinstance(node.op, ast.USub) else "~", value)

    def _BinOp(self, node: ast.BinOp) -> Any:
        # By a loop, since a long sum is as deep as it is long.
        chain = [node]
        while isinstance(chain[-1].left, ast.BinOp):
            chain.append(chain[-1].left)
        mark, value = len(self.reads), self.visit(chain[-1].left)
        for link in reversed(chain):
            with self.definition.errors_at(link):
                operands = self.beside([value, self.visit(link.right)], [link.left, link.right])
                value = self.binary(link, *operands)
                value = value if link is node else self.sequenced(link, value, mark)
        return value

    def beside(self, values: list[Any], nodes: Sequence[ast.expr]) -> list[Any]:
        """Operands. Beside narrow data a variable's literal is typed, to be checked as an id is."""
        if len(values) != len(nodes) or not any(map(_is_narrow_data, values)):
            return values
        return [
            typed(value) if _has_a_type(value) and self.views.mentions.has_variable(node) else value
            for value, node in zip(values, nodes, strict=True)
        ]

    def binary(self, node: ast.BinOp | ast.AugAssign, left: Any, right: Any) -> Any:
        self.operator, op = node, node.op
        if type(node) is ast.AugAssign and is_instance(left):
            return self.overloads.operate(SYMBOLS.get(type(op), "@") + "=", left, right)
        if isinstance(op, ast.MatMult):
            return self.overloads.operate("@", left, right)
        if isinstance(op, ast.Add) and isinstance(left, tuple) and isinstance(right, tuple):
            return left + right
        return operate(SYMBOLS[type(op)], left, right)

    def _Compare(self, node: ast.Compare) -> Any:
        return self._compare(self.visit(node.left), node.ops, node.comparators)

    def _compare(self, left: Any, ops: list[ast.cmpop], rest: list[ast.expr]) -> Any:
        right = self.visit(rest[0])
        self.operator = rest[0] if is_instance(left) else self.operator
        if len(ops) == 1:
            return _comparison(ops[0], left, right)

        def chain(first: Any, middle: Any) -> Any:
            test = _comparison(ops[0], first, middle)
            if isinstance(test, bool):
                return test and self.lazily(self._compare, middle, ops[1:], rest[1:])
            return both("and", test, self.lazily(self._compare, middle, ops[1:], rest[1:]))

        return once(left, lambda first: once(right, lambda middle: chain(first, middle)))

    def _BoolOp(self, node: ast.BoolOp) -> Any:
        return self._join(node, self.visit)

    def _join(self, node: ast.BoolOp, translate: Any) -> Any:
        name = "and" if isinstance(node.op, ast.And) else "or"
        found = translate(node.values[0])
        for operand in node.values[1:]:
            test = truth(found)
            if not isinstance(test, bool):
                found = _short_circuit(name, found, self.lazily(translate, operand))
            elif test is (name == "and"):
                found = translate(operand)
        return found

    def _IfExp(self, node: ast.IfExp) -> Any:
        is_plain = isinstance(node.test, ast.BoolOp)
        test = self.condition(node.test) if is_plain else self.visit(node.test)
        if is_static(test):
            return self.visit(node.body if test else node.orelse)
        arms = node.body, node.orelse
        return choose(test, *self.beside([self.lazily(self.visit, arm) for arm in arms], arms))

    def _Call(self, node: ast.Call) -> Any:
        callee = self.visit(node.func)
        if callee is print:
            from clraw.lang._python.messages import translate_print

            return translate_print(self, node)
        first = node.args[0] if len(node.args) == 1 else None
        if isinstance(first, ast.GeneratorExp) and is_one_of(callee, *_TAKE_GENERATORS):
            args = [self._items(first, is_lazy=callee in (any, all))]
        else:
            args = self._each(node.args)
        return self.call(callee, args, node)

    def call(self, callee: Any, args: list[Any], node: ast.Call) -> Any:
        """Translate a call, whose positional arguments are translated already."""
        keys, given = [each.arg for each in node.keywords], [each.value for each in node.keywords]
        values = self.beside([*args, *map(self.visit, given)], node.args + given)
        args = values[: len(args)]
        named: Any = dict(zip(keys, values[len(args) :], strict=True))
        if None in named:
            raise TypeError("a kernel has no **arguments: name each one")
        self.operator = node
        if isinstance(callee, Helper):
            args = [typed(value) if type(value) is complex else value for value in args]
            return self.call_helper(callee, args, named)
        handler = calls.handler_for(callee, self.definition.where(node))
        owner = callee.owner if type(callee) is Method else None
        if not handler or any(map(is_overloaded, (owner, *values))):
            handler = self.overloads.handler_for(callee, handler)
        if not handler:
            raise TypeError(advice.source_error(callee, ast.unparse(node.func)))
        try:
            result = handler(*args, **named)
        except TypeError:
            advice.check_arguments(handler, ast.unparse(node.func), args, named)
            raise
        return result if isinstance(result, Reinterpret) or is_selection(result) else as_new(result)


_INERT = frozenset({int, float, bool, type(None)})  # values with no order of evaluation
_TAKE_GENERATORS = (any, all, sum, min, max, tuple, math.prod)


def name_of(node: ast.expr) -> str:
    """What to call the thing that a subscript takes an item of."""
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "table")


def _is_narrow_data(value: Any) -> bool:
    value = value.array if isinstance(value, Row) else value
    return isinstance(value, Expr) and bool(value._traits & NARROW) and is_narrow(value.type)


def _has_a_type(value: Any) -> bool:
    return type(value) is float or (type(value) is int and fits(value, i32))


def _comparison(op: ast.cmpop, left: Any, right: Any) -> Any:
    are_tuples = isinstance(left, tuple) and isinstance(right, tuple)
    if are_tuples and isinstance(op, ast.Eq | ast.NotEq) and 0 < len(left) == len(right):
        each = tuple(_comparison(op, *pair) for pair in zip(left, right, strict=True))
        return with_weakness(fold("&" if isinstance(op, ast.Eq) else "|", each), True)
    if type(op) in SYMBOLS:
        return operate(SYMBOLS[type(op)], left, right)
    if isinstance(op, ast.Is | ast.IsNot):
        if not (is_static(left) or is_static(right)) or bool in (type(left), type(right)):
            raise TypeError("`is` compares what is known at compile time: write == for numbers")
        if left is not None and right is not None:
            left, right = read_identity(left), read_identity(right)
        return (left is right) is isinstance(op, ast.Is)
    found: Any = once(left, lambda value: _is_among(value, right))
    return _not(found) if isinstance(op, ast.NotIn) else with_weakness(found, True)


def _not(test: Any) -> Any:
    return not test if isinstance(test, bool) else with_weakness(negation(test), True)


def _is_among(value: Any, items: Any) -> Any:
    if is_static(value) and is_static(items):
        return read_whole(value) in (read_whole(items) if isinstance(items, tuple) else items)
    is_interval = isinstance(items, range | Range) and items.step == 1
    if is_interval and kind_of(own_type(value)) in "iu":
        return operate("&", operate(">=", value, items.start), operate("<", value, items.stop))
    tests = tuple(_comparison(ast.Eq(), value, item) for item in sequence(items))
    return fold("|", tests or (False,))


def _short_circuit(name: str, first: Expr, second: Any) -> Any:
    """Python's `and` and `or` give one of their operands, which need not be bools."""
    if first.type is boolean and not is_vector(second) and typed(second).type is boolean:
        return both(name, first, second)
    if name == "and":
        return once(first, lambda left: choose(left, second, left))
    return once(first, lambda left: choose(left, left, second))
