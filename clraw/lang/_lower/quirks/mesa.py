"""Mesa's GLSL compiler takes two blocks to be different memory, though they may be one buffer.

It moves a load to where its value is used, past any store to another block, but not past a branch.
"""

from clraw.lang import _ir as ir
from clraw.lang._ir.aliasing import early_stores
from clraw.lang._lower.quirks.zeros import always
from clraw.lang._lower.rewriter import Rewriter
from clraw.lang._lower.target import Extras


class SeparateStores(Rewriter):
    """Puts each store that a load could be moved past in a branch that is always taken."""

    wanted = ir.WRITES

    def __init__(self, kernel: ir.Kernel, extras: Extras) -> None:
        super().__init__()
        self._extras, self._early = extras, early_stores(kernel, kernel.params)
        self._read = kernel._accesses().read.intersection(kernel.params)

    def _Store(self, store: ir.Store) -> ir.Statement:
        is_risky = store in self._early and self._read - {ir.root_of(store.place)}
        store = store._map(self.visit)
        return ir.If(always(self._extras), (store,)) if is_risky else store
