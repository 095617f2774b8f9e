"""Lowers prints to records in an output buffer, and keeps the values of an assert's message.

The device stores only words. `_runtime/output.py` has the layout of that buffer.
"""

import functools
from typing import Any

from clraw._runtime import output
from clraw._runtime.failures.status import VALUE_WORDS
from clraw._types.dtypes import Scalar, Vector, boolean, f32, i32, u32, u64
from clraw.lang import _ir as ir
from clraw.lang._ir.apart import Apart
from clraw.lang._ir.builders import converted, hoisted, negation
from clraw.lang._ir.messages import Element, Keep, Print
from clraw.lang._ir.templates import template_of
from clraw.lang._ir.types import Array, member_types
from clraw.lang._lower.reports import Reporter
from clraw.lang._lower.rewriter import Rewriter
from clraw.lang._lower.target import Site, Supplied, Target

_int = functools.partial(ir.Const, i32)
_FEWEST_BLOCKS = {"glsl": 8, "gles": 4}  # of storage, that any device gives a shader


def keeping_values(check: ir.Assert, more: ir.Body) -> ir.Statement:
    """An assert that evaluates its values only on failure, and then runs `more`."""
    template = template_of(check.message, check.values)
    words = len(_words(check.values, []))
    site: Any = Site("an assert failed", check.where, template=template, words=words)
    fail = ir.Assert(ir.Const(boolean, False), site, check.where)
    return ir.If(negation(check.condition), (Keep(check.values), *more, fail))


class Messages(Rewriter):
    """Make this before any failure is reported, and run it once each effect has a statement."""

    wanted = ir.FOR_HOST

    def __init__(
        self, kernel: ir.Kernel, target: Target, reporter: Reporter, continues: bool
    ) -> None:
        """With `continues`, a work-item goes on after it has failed."""
        super().__init__()
        self._target, self._reporter, self._continues = target, reporter, continues
        arrays = sum(ir.space_of(param) == "global" for param in kernel.params)
        self._shares_status = target.is_glsl and arrays + 2 > _FEWEST_BLOCKS[target.language]
        self._has_elements = any(not element.is_printed for element in kernel._all(Element))
        most = max((len(_words(keep.values, [])) for keep in kernel._all(Keep)), default=0)
        most = VALUE_WORDS if self._has_elements else min(most, VALUE_WORDS)
        # Values fill this from its start, and the elements of arrays from its end.
        self._kept = ir.Var("message", Array(i32, (most or 1,), "item"))
        self._count = ir.Load(ir.Var("message_length", Array(i32, (1,), "item")), (_int(0),))
        if target.is_device:
            reporter.values = tuple(ir.Load(self._kept, (_int(at),)) for at in range(most))

    def kernel(self, kernel: ir.Kernel) -> ir.Kernel:
        kernel = self.routine(kernel)
        if not self._reporter.values:
            return kernel
        counter: Any = self._count.array
        start = (ir.Allocate(counter), ir.Store(self._count, _int(0))) * self._has_elements
        return kernel._with(body=(ir.Allocate(self._kept), *start, *kernel.body))

    def _unless_failed(self, body: list[ir.Statement]) -> list[ir.Statement]:
        if not self._target.is_device:  # a reader's text has no parameter for these
            return []
        has_failed = self._reporter.has_failed
        return [ir.If(negation(has_failed), tuple(body))] if self._continues else body

    def _Apart(self, rule: Apart) -> list[ir.Statement]:
        return []

    def _Keep(self, keep: Keep) -> list[ir.Statement]:
        body: list[ir.Statement] = []
        stores = map(ir.Store, self._reporter.values, _words(keep.values, body))
        return self._unless_failed([*body, *stores])

    def _Element(self, element: Element) -> list[ir.Statement]:
        if element.is_printed:
            return self._record(None, (element.value,))
        body: list[ir.Statement] = []
        for word in _words((element.value,), body):
            place = ir.Load(self._kept, (ir.Op("-", VALUE_WORDS - 1, self._count),))
            add = ir.Store(place, word), ir.Store(self._count, ir.Op("+", self._count, 1))
            body.append(ir.If(ir.Op("<", self._count, VALUE_WORDS), add))
        return self._unless_failed(body)

    def _Print(self, line: Print) -> list[ir.Statement]:
        template = template_of(line.text, line.values)
        if line.end:
            template = "call", "join", ("constant", ""), template, ("constant", line.end)
        return self._record(template, line.values)

    def _record(self, template: Any, values: tuple[ir.Expr, ...]) -> list[ir.Statement]:
        if not self._target.is_device:
            return []
        body: list[ir.Statement] = []
        words = _words(values, body)
        site = self._reporter.number(Site("", ir.NOWHERE, template=template, words=len(words)))
        args = _int(site.value), _int(2 + len(words)), ir.Const(boolean, bool(template))
        start = hoisted("record", ir.Call(self._start_record, args), body)
        places = (self._output(ir.Op("+", start, 2 + at)) for at in range(len(words)))
        if words:
            body.append(ir.If(ir.Op("!=", start, 0), tuple(map(ir.Store, places, words))))
        return self._unless_failed(body)

    def _output(self, index: int | ir.Expr) -> ir.Load:
        extras = self._reporter.extras
        if self._shares_status:
            extras.param(Supplied("slot"), "slot", i32)
            array = extras.param(Supplied("status"), "status", Array(i32))
        else:
            array = extras.param(Supplied("output"), "printed", Array(i32))
        return ir.Load(array, (_int(index) if isinstance(index, int) else index,))

    def _item(self) -> ir.Expr:
        """The work-item's position in C order."""
        position: Any = None
        for axis in range(self._target.ndim):
            index: ir.Expr = ir.Id("global_id", axis)
            if self._target.has_offset:
                offset = self._reporter.extras.param(
                    Supplied("offset", axis), f"offset_{axis}", i32
                )
                index = ir.Op("-", index, offset)
            index, size = converted(index, u32), converted(ir.Id("global_size", axis), u32)
            position = ir.Op("+", ir.Op("*", position, size), index) if axis else index
        return position  # type: ignore[no-any-return]

    @functools.cached_property
    def _start_record(self) -> ir.Function:
        """It stores a record's first two words and returns its index, or 0 if there is no room."""
        site, length, is_line = (
            ir.Var("site", i32),
            ir.Var("length", i32),
            ir.Var("is_line", boolean),
        )
        word, body, counting = self._output, list[ir.Statement](), list[ir.Statement]()

        def atomic(name: str, index: int | ir.Expr, value: ir.Expr) -> ir.Atomic:
            return ir.Atomic(name, word(index), (value,))

        lines = hoisted("lines", atomic("add", output.LINES, _int(1)), counting)
        carry = ir.Evaluate(atomic("add", output.LINES + 1, _int(1)))
        body.append(ir.If(is_line, (*counting, ir.If(ir.Op("==", lines, -1), (carry,)))))
        item = hoisted("item", self._item(), body)
        passed = (converted(ir.Op(">=", item, first), i32) for first in output.FIRST_ITEMS[1:])
        area = hoisted("area", functools.reduce(functools.partial(ir.Op, "+"), passed), body)
        room, used = hoisted("room", word(output.ROOM), body), ir.Op("+", area, output.USED)
        start = hoisted("start", atomic("add", used, length), body)
        record = hoisted("record", _int(0), body)
        first = ir.Op("+", ir.Op("*", area, room), output.HEADER_WORDS)
        fits = (
            ir.Store(record, ir.Op("+", first, start)),
            ir.Store(word(record), site),
            ir.Store(word(ir.Op("+", record, 1)), converted(item, i32)),
        )
        is_dropped = (
            ir.If(ir.Op("<=", start, room), (ir.Store(word(ir.Op("+", area, output.END)), start),)),
            ir.Evaluate(atomic("min", used, ir.Op("+", room, 1))),  # so that it never wraps
            ir.Evaluate(
                atomic("min", output.FIRST_DROPPED, converted(ir.Op("min", item, 2**31 - 1), i32))
            ),
        )
        body.append(ir.If(ir.Op("<=", ir.Op("+", start, length), room), fits, is_dropped))
        # A new Function would refuse a hidden parameter as out of scope.
        empty = ir.Function("start_record", (site, length, is_line), (ir.Return(_int(0)),), i32)
        return empty._with(body=(*body, ir.Return(record)))


def _words(values: tuple[ir.Expr, ...], before: list[ir.Statement]) -> list[ir.Expr]:
    """Values as i32, in the order in which their templates take them."""
    words = []
    for value in values:
        is_one = isinstance(value.type, Scalar) and value.type.itemsize <= 4
        words += _words_in(value if is_one else hoisted("shown", value, before))
    return words


def _words_in(value: ir.Expr) -> list[ir.Expr]:
    dtype, parts = value.type, list[ir.Expr]()
    if isinstance(dtype, Scalar) and dtype.itemsize == 8:
        bits = ir.Reinterpret(u64, value) if dtype.kind == "f" else converted(value, u64)
        return [converted(bits, i32), converted(ir.Op(">>", bits, 32), i32)]
    if isinstance(dtype, Scalar):
        is_float = dtype.kind == "f"
        return [ir.Reinterpret(i32, converted(value, f32)) if is_float else converted(value, i32)]
    if isinstance(dtype, Vector):
        parts += (ir.Shuffle(value, (at,)) for at in range(dtype.count))
    elif isinstance(dtype, Array):
        parts += (ir.Load(value, (_int(at),)) for at in range(dtype.size))
    else:
        parts += (ir.Member(value, name) for name in member_types(dtype))
    return [word for part in parts for word in _words_in(part)]
