"""How a work-item reports its failure in the status buffer, which keeps only the first."""

from functools import cached_property

from clraw._types.dtypes import i32
from clraw.lang import _ir as ir
from clraw.lang._ir.types import Array
from clraw.lang._lower.target import STATUS_WORDS, Extras, Site, Supplied, Target

_ZERO = ir.Const(i32, 0)


class Reporter:
    """A work-item may `report` at once. Or it may `note` a failure, and `report_noted` at its end.

    A note costs three moves, where a report would put atomics and a branch beside each check.
    """

    def __init__(self, extras: Extras, target: Target) -> None:
        self.extras, self._target = extras, target
        self.values: tuple[ir.Expr, ...] = ()  # the words of a message, which a report includes
        self._notes = ir.Var("failure", Array(i32, (3,), "item"))
        self._noted = tuple(ir.Load(self._notes, (ir.Const(i32, at),)) for at in range(3))
        self.has_failed = ir.Op("!=", self._noted[0], 0)

    def number(self, site: Site) -> ir.Const:
        return ir.Const(i32, self.extras.site(site))

    def report(self, site: ir.Expr, index: ir.Expr = _ZERO, limit: ir.Expr = _ZERO) -> ir.Statement:
        return ir.Evaluate(ir.Call(self._function, (site, index, limit)))

    def override(self, site: Site) -> ir.Body:
        """Report a failure that may have caused others, and so replaces them."""
        return self.report(number := self.number(site)), ir.Store(self._word(0), number)

    def start_notes(self) -> ir.Body:
        return ir.Allocate(self._notes), *(ir.Store(word, _ZERO) for word in self._noted)

    def note(self, *site_index_and_limit: ir.Expr) -> ir.Statement:
        stores = tuple(map(ir.Store, self._noted, site_index_and_limit))
        return ir.If(ir.Op("==", self._noted[0], 0), stores)

    def report_noted(self) -> ir.Statement:
        return ir.If(self.has_failed, (self.report(*self._noted),))

    def _word(self, at: int) -> ir.Load:
        """A word of this kernel's status. On a device, other kernels share the buffer."""
        index: ir.Expr = ir.Const(i32, at)
        if self._target.is_device:
            index = ir.Op("+", self.extras.param(Supplied("slot"), "slot", i32), index)
        return ir.Load(self._status, (index,))

    @property
    def _status(self) -> ir.Var:
        return self.extras.param(Supplied("status"), "status", Array(i32))

    @cached_property
    def _function(self) -> ir.Function:
        site, index, limit = (ir.Var(name, i32) for name in ("site", "index", "limit"))
        words = [self._word(at) for at in range(STATUS_WORDS)]
        ids = (ir.Id("global_id", axis) for axis in range(self._target.ndim))
        details: ir.Body = *map(ir.Store, words[1:], ids), *map(ir.Store, words[4:], (index, limit))
        for at, value in enumerate(self.values, STATUS_WORDS + 1):
            details += (ir.Store(self._word(at), value),)
        if self._target.is_device:  # which tells the order in which kernels have failed
            count = ir.Atomic("add", ir.Load(self._status, (_ZERO,)), (ir.Const(i32, 1),))
            order = ir.Let(ir.Var("order", i32), count)
            details += order, ir.Store(self._word(STATUS_WORDS), order.var)
        exchange = ir.Atomic("compare_exchange", words[0], (_ZERO, site))
        claim = ir.Let(ir.Var("earlier", i32), exchange)
        body = claim, ir.If(ir.Op("==", claim.var, 0), details)
        # A new Function would refuse a hidden parameter as out of scope.
        return ir.Function("report", (site, index, limit), ())._with(body=body)
