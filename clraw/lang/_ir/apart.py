"""The rule that two of a kernel's parameters must not be the same memory."""

from dataclasses import dataclass

from clraw.lang._ir import node
from clraw.lang._ir.functions import Kernel
from clraw.lang._ir.node import Expr, Statement


@dataclass(frozen=True, eq=False)
class Apart(Statement):
    """Has a launch refused if two arrays overlap. With `may_coincide`, only if they partly do."""

    one: Expr
    other: Expr
    may_coincide: bool
    _parts = ("one", "other")

    def __post_init__(self) -> None:
        self._finish(node.FOR_HOST)


def kept_apart(kernel: Kernel) -> list[tuple[int, int, bool]]:
    """Each Apart of a kernel, with the positions of its two parameters."""
    rules = kernel._all(Apart) if kernel._traits & node.FOR_HOST else ()
    position = kernel.params.index
    return sorted({(position(rule.one), position(rule.other), rule.may_coincide) for rule in rules})
