"""Finding where a copy of an instance differs from Python, in which both would be one object.

It follows a function's IR, and that of its helpers. A copy links two slots. A change within one
makes the same part of the other stale, and a read of that is a fault of the lines that linked them.
"""

import ast
from collections.abc import Iterable
from typing import Any, NamedTuple

from clraw._types.structs import Struct
from clraw.lang import _ir as ir
from clraw.lang._python.values import is_instance, is_memory
from clraw.lang._python.variables import Variables

SHARED = (
    "this copies an instance that Python would share, and later one of the two is changed and the "
    "other is used: give it a .copy() to keep them apart, or use only one of them from here on"
)
# A variable, and then members' names and indices. An index that is not constant is None.
Slot = tuple[Any, ...]


class _Root(NamedTuple):
    var: ir.Expr
    calls: tuple[ir.Call, ...]  # that lead to its function
    is_array: bool  # whose elements, as in NumPy, are stored by value


class _Link(NamedTuple):
    one: Slot
    other: Slot
    lines: frozenset[ast.stmt]
    is_member: bool  # whether a struct holds the copy


class _Stale(NamedTuple):
    slot: Slot
    lines: frozenset[ast.stmt]


class _Source(NamedTuple):
    """A `part` of a value is the instance in a slot."""

    part: Slot
    slot: Slot
    is_member: bool = False


def check_copies(body: ir.Body, variables: Variables) -> None:
    """Have the next attempt keep views in place of faulty copies. Or else this error stays."""
    (walk := _Walk(variables)).run(body)
    if walk.faults:
        variables.inferred.note(variables.inferred.views, walk.faults)
        first = min(walk.faults, key=lambda line: line.lineno)
        raise variables.definition.where(first)._error(SHARED)


def _overlap(one: Slot, other: Slot) -> bool:
    return all(a == b or a is None or b is None for a, b in zip(one, other, strict=False))


def _is_within(slot: Slot, whole: Slot) -> bool:
    return slot[: len(whole)] == whole and None not in whole


class _Walk:
    def __init__(self, variables: Variables) -> None:
        self.faults: set[ast.stmt] = set()
        self._variables, self._line = variables, variables.statement
        self._facts: set[_Link | _Stale] = set()  # on some path to here. It is replaced to change
        self._jumps: dict[type, set[_Link | _Stale]] = {}  # those at each kind of jump
        self._calls: tuple[ir.Call, ...] = ()
        self._arrays: dict[ir.Expr, Slot] = {}  # that a helper is given
        self._results: list[_Source] = []

    def run(self, body: ir.Body) -> None:
        for statement in body:
            if not self._calls:
                self._line = self._variables.lines.get(statement, self._line)
            self._statement(statement)

    def _statement(self, node: ir.Statement) -> None:
        if isinstance(node, ir.Let | ir.Store):
            sources = self._value(node.value)
            self._assign(self._slot(node.var if isinstance(node, ir.Let) else node.place), sources)
        elif isinstance(node, ir.If):
            self._value(node.condition)
            before = self._facts
            self.run(node.then)
            after, self._facts = self._facts, before
            self.run(node.otherwise)
            self._facts = self._facts | after
        elif isinstance(node, ir.For | ir.While):
            self._loop(node)
        else:
            sources = [source for child in node.children for source in self._value(child)]
            if isinstance(node, ir.Return | ir.Break | ir.Continue):
                self._results += sources
                self._jumps[type(node)] = self._jumps.get(type(node), set()) | self._facts
                self._facts = set()

    def _loop(self, loop: ir.For | ir.While) -> None:
        outer: Any = {kind: self._jumps.pop(kind, set()) for kind in (ir.Break, ir.Continue)}
        before, line = None, self._line
        while self._facts != before:
            before, self._line = self._facts, line
            for child in loop.children:
                if isinstance(child, ir.Expr):
                    self._value(child)
            self.run(loop.body)
            self._facts = self._facts | before | self._jumps.pop(ir.Continue, set())
        self._facts = self._facts | self._jumps.pop(ir.Break, set())
        self._jumps |= outer

    def _slot(self, place: Any) -> Slot:
        if isinstance(place, ir.Member):
            return *self._slot(place.value), place.name
        if isinstance(place, ir.Access):
            for index in (indices := place.children[1:]):
                self._value(index)
            steps = (index.value if type(index) is ir.Const else None for index in indices)
            steps_known = (step if step is None or step >= 0 else None for step in steps)
            return *self._slot(place.children[0]), *(steps_known if indices else [None])
        variables, is_own = self._variables, ir.space_of(place) in ("", "private")
        is_variable = "_variable" in vars(place) or place in variables.referred
        is_array = is_memory(place) and not (is_variable or variables.is_list(place))
        return self._arrays.get(place) or (_Root(place, self._calls if is_own else (), is_array),)

    def _value(self, value: Any) -> list[_Source]:
        """Note what an expression reads and changes, and return the instances that it gives."""
        if is_memory(value):
            return []
        if type(ir.root_of(value)) is ir.Var:
            slot = self._slot(value)
            for fact in self._facts:
                if type(fact) is _Stale and _overlap(fact.slot, slot):
                    self.faults |= fact.lines
            return [_Source((), slot)] if is_instance(value) else []
        if isinstance(value, ir.Call):
            return self._call(value)
        if isinstance(value, ir.LetIn) and value.body is not value.var:
            self._assign(self._slot(value.var), self._value(value.value))
            return self._value(value.body)
        parts = [self._value(child) for child in value.children]
        if isinstance(value, ir.Construct) and isinstance(value.type, Struct):
            is_tuple = value.type.name == "results"
            return [
                _Source((name, *source.part), source.slot, source.is_member or not is_tuple)
                for name, sources in zip(value.type.members, parts, strict=False)
                for source in sources
            ]
        if isinstance(value, ir.Member):
            return [
                one._replace(part=one.part[1:], slot=(*one.slot, *[value.name] * (not one.part)))
                for one in parts[0]
                if one.part[:1] == (value.name,) or (not one.part and is_instance(value))
            ]
        return [one for part in parts for one in part] if isinstance(value, ir.Select) else []

    def _call(self, call: ir.Call) -> list[_Source]:
        given = dict(zip(call.function.params, call.args, strict=True))
        arrays: Any = {param: self._slot(arg) for param, arg in given.items() if is_memory(arg)}
        values = {param: self._value(arg) for param, arg in given.items() if param not in arrays}
        if not (arrays or call.function._free or any(values.values()) or is_instance(call)):
            return []
        outer = self._calls, self._arrays, self._jumps, self._results
        self._calls, self._arrays, self._jumps, self._results = (*self._calls, call), arrays, {}, []
        for param, sources in values.items():
            self._assign(self._slot(param), sources)
        self.run(call.function.body)
        self._facts, results = self._facts | self._jumps.get(ir.Return, set()), self._results
        self._calls, self._arrays, self._jumps, self._results = outer
        return results

    def _assign(self, target: Slot, sources: list[_Source]) -> None:
        new: list[_Link] = []
        for part, slot, is_member in () if target[0].is_array else sources:
            is_member |= any(type(step) is str for step in target)
            link = _Link((*target, *part), slot, frozenset([self._line]), is_member)
            others = [
                one for one in self._beyond(link, self._facts) if not _is_within(one.other, target)
            ]
            others += self._beyond(link, new)
            for each in others if _is_within(slot, target) else (link, *others):
                if each.one != each.other:
                    new += each, each._replace(one=each.other, other=each.one)
        kept: set[_Link | _Stale] = set()
        for fact in self._facts:
            slots = (fact.one, fact.other) if isinstance(fact, _Link) else (fact.slot,)
            if not any(_is_within(slot, target) for slot in slots):
                kept.add(fact)
            if (
                isinstance(fact, _Link)
                and len(fact.one) < len(target)
                and _overlap(fact.one, target)
            ):
                has_array = fact.one[0].is_array or fact.other[0].is_array
                if fact.is_member or not has_array:  # a name keeps the value that an element had
                    kept.add(_Stale((*fact.other, *target[len(fact.one) :]), fact.lines))
        self._facts = kept.union(new)

    def _beyond(self, link: _Link, facts: Iterable[_Link | _Stale]) -> list[_Link]:
        """What a new copy shares with, through the links of the slot that it comes from."""
        return [
            _Link(
                (*link.one, *old.one[len(link.other) :]),
                (*old.other, *link.other[len(old.one) :]),
                link.lines | old.lines,
                link.is_member or old.is_member,
            )
            for old in facts
            if isinstance(old, _Link) and _overlap(old.one, link.other)
        ]
