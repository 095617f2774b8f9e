"""Proves that a polynomial is not negative, by eliminating symbols as Fourier and Motzkin did.

What is left once the device's symbols are gone is a condition for the host to test.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from typing import TypeAlias

from clraw.lang._bounds.polynomials import DEVICE, Fact, Facts, Polynomial, Symbol

# Giving up only leaves a check on the device.
_MOST_STEPS, _STEPS_FOR_A_KERNEL, _STEPS_FOR_ANY_GOAL = 200, 1000, 6
_MOST_ALTERNATIVES = 3
_TOO_LONG = 2**30  # a proof that needs an array this long is of no use

# It holds if, in any of its alternatives, no polynomial is negative.
Condition: TypeAlias = tuple[tuple[Polynomial, ...], ...]
ALWAYS: Condition = ((),)
NEVER: Condition = ()


def both(one: Condition, other: Condition) -> Condition:
    if ALWAYS in (one, other) or one == other:
        return other if one == ALWAYS else one
    pairs = (pair for pair in itertools.product(one, other) if not _exclude_each_other(*pair))
    return _simplest(strongest((*first, *second)) for first, second in pairs)


def all_of(conditions: Iterable[Condition]) -> Condition:
    found = ALWAYS
    for condition in conditions:
        if not (found := both(found, condition)):
            break
    return found


def either(one: Condition, other: Condition) -> Condition:
    return _simplest((*one, *other)) if one and other else one or other


def strongest(claims: Iterable[Polynomial]) -> tuple[Polynomial, ...]:
    """Of the claims that differ only by a constant, the one that implies the rest."""
    kept: dict[object, Polynomial] = {}
    for claim in claims:
        if claim.constant <= kept.setdefault(claim.varying, claim).constant:
            kept[claim.varying] = claim
    return tuple(kept.values())


def _simplest(alternatives: Iterable[tuple[Polynomial, ...]]) -> Condition:
    kept: list[tuple[Polynomial, ...]] = []
    for new in alternatives:
        if not any(_implies(new, old) for old in kept):
            kept = [*(old for old in kept if not _implies(old, new)), new]
    return tuple(kept[:_MOST_ALTERNATIVES])


def _implies(these: tuple[Polynomial, ...], those: tuple[Polynomial, ...]) -> bool:
    constants = {claim.varying: claim.constant for claim in these}
    return all(constants.get(claim.varying, math.inf) <= claim.constant for claim in those)


def _exclude_each_other(these: tuple[Polynomial, ...], those: tuple[Polynomial, ...]) -> bool:
    constants = {claim.varying: claim.constant for claim in these}
    return any(constants.get((-that).varying, math.inf) + that.constant < 0 for that in those)


class Prover:
    """Proves the goals of one kernel. It remembers their parts, and has a budget for them all."""

    def __init__(self) -> None:
        self._budget, self._steps_left = _STEPS_FOR_A_KERNEL, 0
        self._assumed: set[Fact] = set()  # guesses whose steps are being proved
        self._in_use: set[Fact] = set()  # facts whose needs are
        self._known: dict[tuple[Polynomial, Facts], Condition] = {}

    def prove(self, goal: Polynomial, facts: Facts) -> Condition:
        """A condition on the launch, under which `goal` is not negative wherever `facts` hold."""
        self._budget += _STEPS_FOR_ANY_GOAL
        self._steps_left = allowed = min(self._budget, _MOST_STEPS)
        found = self._of(goal, facts)
        self._budget -= allowed - self._steps_left
        return found

    def _of(self, goal: Polynomial, facts: Facts) -> Condition:
        goal = goal.reduced()
        (least, most), symbol = goal.limits(), goal.last_symbol
        if least >= 0 or most < 0 or symbol is None:
            return ALWAYS if least >= 0 else NEVER
        if min(goal.terms.values()) <= -_TOO_LONG < -max(goal.terms.values()):
            return NEVER
        if goal.known_at < DEVICE:
            return ((goal,),)
        if (found := self._known.get((goal, facts))) is None:
            if not self._steps_left:
                return NEVER
            self._steps_left -= 1
            found = self._without(symbol, goal, facts)
            if not self._assumed and (found or (self._steps_left and not self._in_use)):
                self._known[goal, facts] = found
        return found

    def _without(self, symbol: Symbol, goal: Polynomial, facts: Facts) -> Condition:
        """Eliminate a symbol. Cases, and definitions by unrelated symbols, are a last resort."""
        own, sign = Polynomial.of(symbol), _likely_sign(goal.factor(symbol))
        usable = [
            fact
            for fact in (*reversed(facts), *symbol.facts)
            if symbol in fact.claim.device_symbols
            and fact not in self._in_use
            and _likely_sign(fact.claim.factor(symbol)) == sign
        ]
        limit = symbol.least if sign > 0 else symbol.most
        found = NEVER
        if abs(limit) < _TOO_LONG or max(goal.terms.values()) >= _TOO_LONG:
            found = self._by_fact(goal, symbol, Fact((own - limit) * sign), facts)
        is_bounded = bool(found) and limit == 0
        for fact in usable:
            others = fact.claim.device_symbols - {symbol}
            is_near = fact in facts or not others or others & goal.device_symbols
            if found != ALWAYS and (is_near or not is_bounded):
                by_fact = self._by_fact(goal, symbol, fact, facts)
                found, is_bounded = either(by_fact, found), is_bounded or bool(by_fact)
        is_worth_it = len(symbol.cases) == 1 or not is_bounded
        if symbol.cases and found != ALWAYS and is_worth_it:
            return either(self._by_cases(goal, symbol, facts), found)
        return found

    def _all(self, goals: Iterable[tuple[Polynomial, Facts]]) -> Condition:
        return all_of(self._of(goal, facts) for goal, facts in goals)

    def _by_fact(self, goal: Polynomial, symbol: Symbol, fact: Fact, facts: Facts) -> Condition:
        wanted, given = goal.factor(symbol), fact.claim.factor(symbol)
        if wanted == given:
            parts = [goal - fact.claim]
        else:  # scale both, so that the symbol cancels
            wanted, given = wanted * _likely_sign(wanted), given * _likely_sign(wanted)
            parts = [given * (goal + 1) - 1 - wanted * fact.claim, wanted, given - 1]
        others = tuple(other for other in facts if other is not fact)
        found = self._all((part, others) for part in parts)
        return both(found, self._holds(fact, others)) if found else NEVER

    def _holds(self, fact: Fact, facts: Facts) -> Condition:
        self._in_use.add(fact)
        found = self._all((need, facts) for need in fact.needs)
        self._in_use.remove(fact)
        if found and fact.steps and fact not in self._assumed:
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
