"""A generic kernel: a cache of plain kernels, one for each case that it is called with."""

import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from clraw._base.errors import BuildError, StateError
from clraw._jit.calling import Declared
from clraw._jit.cases import Case, Reader
from clraw._jit.constants import frozen
from clraw._runtime.launch.generator import CallForm
from clraw._runtime.signature import Signature
from clraw.lang._python.changes import Watch
from clraw.lang._python.definition import Definition

_MOST_CASES = 256  # of one kernel


class _Plain(Protocol):
    @property
    def _signature(self) -> Signature: ...
    @property
    def _declared(self) -> Declared: ...
    @property
    def _translated(self) -> tuple[Any, Watch]: ...
    def _check_unchanged(self) -> object: ...


_K = TypeVar("_K", bound=_Plain)


@dataclass
class _Made(Generic[_K]):
    """The kernel for a case. A call raises ValueError for the arguments of another case."""

    kernel: _K
    reader: Reader
    key: Hashable
    objects: list[Any]  # among its constants
    form: CallForm | None = None
    is_unwatched: bool = False  # whether it has served for other objects, which may change

    def suits(self, objects: list[Any]) -> bool:
        """Whether all that the kernel read from its own objects is the same in these."""
        others = {
            id(own): new for own, new in zip(self.objects, objects, strict=True) if own is not new
        }
        if others and not self.kernel._translated[1].accepts(others):
            return False
        self.is_unwatched |= not all(map(_is_frozen, others.values()))
        return True

    def __call__(self, given: list[Any]) -> None:
        objects: list[Any] = []
        if self.reader.case_of(given).key(objects) != self.key or not self.suits(objects):
            raise ValueError


def _is_frozen(value: Any) -> bool:
    if hasattr(value, "__dataclass_params__"):
        return bool(value.__dataclass_params__.frozen)
    return not hasattr(value, "__dict__") and not getattr(value, "__slots__", None)


class Cases(Generic[_K]):
    """`make` gives the plain kernel for a definition that leaves nothing open."""

    def __init__(
        self, definition: Definition, annotations: dict[str, Any], make: Callable[[Definition], _K]
    ) -> None:
        self._definition, self._make = definition, make
        self._reader = Reader(definition, annotations)
        self.signature = self._reader.signature
        self.declared = Declared(definition.defaults)
        self._made: dict[Hashable, _Made[_K]] = {}

    def for_call(self, args: Sequence[Any], named: Any) -> tuple[_K, list[Any], CallForm]:
        """The kernel for a call, the arguments that it takes, and the call on its fast route."""
        given = self.declared.completed(self.signature, args, named)
        made = self._made_for(case := self._reader.case_of(given))
        if not made.form:
            declared = made.kernel._declared._replace(defaults=self.declared.defaults)
            probes = self._reader.probes(given)
            if made.objects:  # a new list is never the one that it last gave
                probes.append("(recheck.is_unwatched and [])")
            made.form = declared.form(self.signature, made.kernel._signature, probes, made)
        return made.kernel, [*self._reader.passed(case, given).values()], made.form

    def untranslated(self, args: Sequence[Any], named: Any) -> tuple[_K, dict[str, Any]]:
        """The same for a simulation, which also runs what does not compile."""
        given = self.declared.completed(self.signature, args, named)
        case = self._reader.case_of(given)
        return self._new(case), self._reader.passed(case, given)

    def named(self, given: Mapping[str, Any]) -> _K:
        """The kernel for `specialize`."""
        case = self._reader.case_named(given)
        return self._made_for(case).kernel

    def has_compiled(self) -> bool:
        return bool(self._made)

    def _made_for(self, case: Case) -> _Made[_K]:
        key = case.key(objects := list[Any]())
        for number in itertools.count():  # equal constants may differ in what the kernel reads
            if not (made := self._made.get((key, number))):
                break
            try:
                made.kernel._check_unchanged()
            except StateError:  # if the kernel's own value has changed, the new one raises it too
                break
            if made.suits(objects):
                return made
        try:
            (kernel := self._new(case))._check_unchanged()
        except BuildError as error:
            error.add_note(f"in kernel {self._definition.name!r}, for {case}")
            raise
        for oldest in list(self._made)[: 1 - _MOST_CASES]:
            self._made.pop(oldest, None)
        self._made[key, number] = made = _Made(kernel, self._reader, key, objects)
        return made

    def _new(self, case: Case) -> _K:
        constants = {}
        for name, value in case.constants.items():
            with self._reader.about(name):
                constants[name] = frozen(value)
        return self._make(self._definition.specialized(case.types, case.annotations, constants))
