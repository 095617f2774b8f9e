"""Proves that a polynomial is not negative, by eliminating symbols as Fourier and Motzkin did.

What is left once the device's symbols are gone is a condition for the host to test.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import TypeAlias

from clraw.lang._bounds.polynomials import DEVICE, Fact, Facts, Polynomial, Symbol

_MOST_STEPS = 200  # for one proof. Giving up only leaves a check on the device.
_MOST_ALTERNATIVES = 3
_UNLIKELY = 2**30  # a host need not test whether a length is past this

# It holds if, in any of its alternatives, no polynomial is negative.
Condition: TypeAlias = tuple[tuple[Polynomial, ...], ...]
ALWAYS: Condition = ((),)
NEVER: Condition = ()


def both(one: Condition, other: Condition) -> Condition:
    if ALWAYS in (one, other):
        return other if one == ALWAYS else one
    pairs = (pair for pair in itertools.product(one, other) if not _exclude_each_other(*pair))
    return _simplest(strongest((*first, *second)) for first, second in pairs)


def either(one: Condition, other: Condition) -> Condition:
    return _simplest((*one, *other)) if one and other else one or other


def strongest(claims: Iterable[Polynomial]) -> tuple[Polynomial, ...]:
    """Of the claims that differ only by a constant, the one that implies the rest."""
    kept: dict[Polynomial, Polynomial] = {}
    for claim in claims:
        key = claim - claim.constant
        kept[key] = min(kept.get(key, claim), claim, key=lambda one: one.constant)
    return tuple(kept.values())


def _simplest(alternatives: Iterable[tuple[Polynomial, ...]]) -> Condition:
    kept: list[tuple[Polynomial, ...]] = []
    for new in alternatives:
        if not any(_implies(new, old) for old in kept):
            kept = [*(old for old in kept if not _implies(old, new)), new]
    return tuple(kept[:_MOST_ALTERNATIVES])


def _implies(these: tuple[Polynomial, ...], those: tuple[Polynomial, ...]) -> bool:
    return all(any((that - this).limits()[0] >= 0 for this in these) for that in those)


def _exclude_each_other(these: tuple[Polynomial, ...], those: tuple[Polynomial, ...]) -> bool:
    return any((this + that).limits()[1] < 0 for this in these for that in those)


def prove(goal: Polynomial, facts: Facts) -> Condition:
    """A condition on the launch, under which `goal` is not negative wherever `facts` hold."""
    return _Proof().of(goal, facts)


class _Proof:
    def __init__(self) -> None:
        self._steps_left = _MOST_STEPS
        self._assumed: set[Fact] = set()  # guesses whose steps are being proved
        self._in_use: set[Fact] = set()  # facts whose needs are

    def of(self, goal: Polynomial, facts: Facts) -> Condition:
        goal = goal.reduced()
        (least, most), symbol = goal.limits(), goal.last_symbol
        if least >= 0 or most < 0 or symbol is None:
            return ALWAYS if least >= 0 else NEVER
        if min(goal.terms.values()) <= -_UNLIKELY < -max(goal.terms.values()):
            return NEVER
        if goal.known_at < DEVICE:
            return ((goal,),)
        self._steps_left -= 1
        if self._steps_left < 0:
            return NEVER
        found, own = NEVER, Polynomial.of(symbol)
        limits = Fact(own - symbol.least), Fact(-own + symbol.most)
        for fact in (*reversed(facts), *symbol.facts, *limits):
            if fact not in self._in_use:
                found = either(found, self._by_fact(goal, symbol, fact, facts))
                if found == ALWAYS:
                    return found
        return either(found, self._by_cases(goal, symbol, facts)) if symbol.cases else found

    def _all(self, goals: Iterable[tuple[Polynomial, Facts]]) -> Condition:
        found = ALWAYS
        for goal, facts in goals:
            if not (found := both(found, self.of(goal, facts))):
                break
        return found

    def _by_fact(self, goal: Polynomial, symbol: Symbol, fact: Fact, facts: Facts) -> Condition:
        if not any(symbol in product for product in fact.claim.terms):
            return NEVER
        wanted, given = goal.factor(symbol), fact.claim.factor(symbol)
        if (sign := _likely_sign(wanted)) != _likely_sign(given):
            return NEVER
        parts = [goal - fact.claim]
        if wanted != given:  # scale both, so that the symbol cancels
            wanted, given = wanted * sign, given * sign
            parts = [given * (goal + 1) - 1 - wanted * fact.claim, wanted, given - 1]
        others = tuple(other for other in facts if other is not fact)
        found = self._all((part, others) for part in parts)
        return both(found, self._holds(fact, others)) if found else NEVER

    def _holds(self, fact: Fact, facts: Facts) -> Condition:
        if fact in self._assumed:
            return ALWAYS
        self._in_use.add(fact)
        found = self._all((need, facts) for need in fact.needs)
        self._in_use.remove(fact)
        if found and fact.steps:
            self._assumed.add(fact)
            found = both(found, self._all(fact.steps))
            self._assumed.remove(fact)
        return found

    def _by_cases(self, goal: Polynomial, symbol: Symbol, facts: Facts) -> Condition:
        factor = goal.factor(symbol)
        return self._all(
            (part, (*facts, *more))
            for value, needs, more in symbol.cases
            for part in (goal + factor * (value - Polynomial.of(symbol)), *needs)
        )


def _likely_sign(factor: Polynomial) -> int:
    """Its sign if its symbols are large. A proof that relies on this checks it."""
    return 1 if factor.terms[max(factor.terms, key=len)] > 0 else -1
