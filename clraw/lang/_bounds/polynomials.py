"""Integers as polynomials in symbols, with no limit on their size, and facts about them."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

# When a symbol's value is known: with the grid, with a call's arguments, or only on the device.
GRID, CALL, DEVICE = range(3)


@dataclass(eq=False)
class Symbol:
    """An unknown integer from `least` to `most`. Unless it is of the DEVICE, `text` computes it.

    Its `facts` always hold. If it has `cases`, one of them does.
    """

    order: tuple[int, int]  # when it is known, and then a number
    least: int
    most: int
    text: str = ""
    facts: list[Fact] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)


Product: TypeAlias = tuple[Symbol, ...]  # in order
Terms: TypeAlias = dict[Product, int]
_ORDER = operator.attrgetter("order")


class Polynomial:
    """A sum of products of symbols, each with a coefficient. It does not change."""

    __slots__ = "_limits", "_symbols", "_varying", "terms"

    def __init__(
        self, terms: Iterable[tuple[Product, int]] = (), start: Terms | None = None
    ) -> None:
        """The sum of `terms` and of those at the `start`."""
        self.terms = summed = start.copy() if start else {}
        for product, times in terms:
            if times := summed.get(product, 0) + times:
                summed[product] = times
            else:
                summed.pop(product, None)
        self._limits: tuple[int, int] | None = None
        self._symbols: frozenset[Symbol] | None = None
        self._varying: frozenset[tuple[Product, int]] | None = None

    @staticmethod
    def of(value: Symbol | int) -> Polynomial:
        return Polynomial([((value,), 1) if isinstance(value, Symbol) else ((), int(value))])

    def __add__(self, other: Polynomial | int) -> Polynomial:
        return Polynomial(_terms(other), self.terms)

    def __neg__(self) -> Polynomial:
        return Polynomial([(product, -times) for product, times in self.terms.items()])

    def __sub__(self, other: Polynomial | int) -> Polynomial:
        return Polynomial([(product, -times) for product, times in _terms(other)], self.terms)

    def __mul__(self, other: Polynomial | int) -> Polynomial:
        return Polynomial(
            (tuple(sorted(product + other_product, key=_ORDER)), times * other_times)
            for product, times in self.terms.items()
            for other_product, other_times in _terms(other)
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash((self.varying, self.constant))

    @property
    def varying(self) -> frozenset[tuple[Product, int]]:
        """The terms other than the constant."""
        if self._varying is None:
            self._varying = frozenset([term for term in self.terms.items() if term[0]])
        return self._varying

    @property
    def device_symbols(self) -> frozenset[Symbol]:
        if self._symbols is None:
            self._symbols = frozenset(
                [one for product in self.terms for one in product if one.order[0] == DEVICE]
            )
        return self._symbols

    @property
    def constant(self) -> int:
        return self.terms.get((), 0)

    @property
    def last_symbol(self) -> Symbol | None:
        last = None
        for product in self.terms:
            if product and (last is None or product[-1].order > last.order):
                last = product[-1]
        return last

    @property
    def known_at(self) -> int:
        """GRID, CALL or DEVICE."""
        return symbol.order[0] if (symbol := self.last_symbol) else GRID

    def limits(self) -> tuple[int, int]:
        """The least and the greatest value that the symbols' own limits allow."""
        if self._limits is None:
            least = most = 0
            for product, times in self.terms.items():
                low = high = times
                for one in product:
                    ends = low * one.least, low * one.most, high * one.least, high * one.most
                    low, high = min(ends), max(ends)
                least, most = least + low, most + high
            self._limits = least, most
        return self._limits

    def factor(self, symbol: Symbol) -> Polynomial:
        """The sum of all that multiplies a symbol."""
        return Polynomial(
            (product[: (at := product.index(symbol))] + product[at + 1 :], times)
            for product, times in self.terms.items()
            if symbol in product
        )

    def reduced(self) -> Polynomial:
        """This with its coefficients as small as can be. It is negative exactly when this is."""
        divisor = math.gcd(*(times for product, times in self.terms.items() if product))
        if divisor <= 1:
            return self
        return Polynomial((product, times // divisor) for product, times in self.terms.items())

    def __str__(self) -> str:
        """As Python."""
        parts = []
        for product, times in sorted(self.terms.items(), key=lambda term: term[1] < 0):
            factors = [symbol.text or f"symbol{symbol.order[1]}" for symbol in product]
            factors += [str(abs(times))] * (abs(times) != 1 or not product)
            parts.append(f"{'-' if times < 0 else '+'} {' * '.join(factors)}")
        return " ".join(parts).removeprefix("+ ") or "0"


def _terms(value: Polynomial | int) -> Iterable[tuple[Product, int]]:
    return value.terms.items() if isinstance(value, Polynomial) else [((), int(value))]


@dataclass(eq=False)
class Fact:
    """`claim` is not negative, provided that none of `needs` is.

    A guess about a loop's variable also has `steps`: what must hold at the end of an iteration,
    for it to stay true in the next.
    """

    claim: Polynomial
    needs: tuple[Polynomial, ...] = ()
    steps: list[tuple[Polynomial, Facts]] = field(default_factory=list)


Facts: TypeAlias = tuple[Fact, ...]


class Case(NamedTuple):
    """Where `facts` hold, a symbol equals `value`, provided that none of `needs` is negative."""

    value: Polynomial
    needs: tuple[Polynomial, ...]
    facts: Facts
