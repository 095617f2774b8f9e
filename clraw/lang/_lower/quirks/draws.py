"""Unrolls a loop that draws from a `Random`, until each iteration takes whole blocks of words.

A driver then knows which draws need a new block. It drops their tests, and the moves of the words.
"""

import math
from typing import Any

from clraw.lang import _ir as ir
from clraw.lang._lower.quirks.unrolling import is_plain_loop, unrolled
from clraw.lang._lower.rewriter import Rewriter

_BLOCK_WORDS = 4
_MOST_NODES = 600  # in a body and its calls, beyond which the saving is small


class UnrollDraws(Rewriter):
    wanted = ir.LOOPS

    def _CountedLoop(self, loop: ir.CountedLoop) -> Any:
        if not (loop._traits & ir.CALLS and is_plain_loop(loop)):
            return loop._map(self.visit)
        factor = _BLOCK_WORDS // math.gcd(_draws(loop.body), _BLOCK_WORDS)
        return unrolled(loop, (factor,)) if 1 < factor < loop.max_iterations else loop


def _draws(body: ir.Body) -> int:
    """How many words a body takes. That is 0 if it is long, or if some draws are conditional."""
    nodes: list[tuple[Any, bool]] = [(statement, False) for statement in body]
    count = 0
    for node, is_conditional in nodes:
        if len(nodes) > _MOST_NODES or (is_conditional and _is_draw(node)):
            return 0
        if _is_draw(node):
            count += 1
            continue
        parts = *node.children, *(node.function.body if type(node) is ir.Call else ())
        nodes += [(part, is_conditional or type(node) is ir.If) for part in parts]
    return count


def _is_draw(node: Any) -> bool:
    if not (type(node) is ir.Call and node.function.name == "bits" and node.args):
        return False
    return getattr(getattr(node.args[0].type, "element", None), "name", "") == "Random"
