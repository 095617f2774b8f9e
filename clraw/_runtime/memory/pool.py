"""The memory of dropped buffers, kept for the next ones.

A Slab is an allocation of the driver's, and a Lease is the Handle of the one buffer that has it.
The slab comes back when the last reference to the lease goes, so whatever holds a Handle keeps
the memory its own. Work on an in-order queue needs no such reference: the next buffer's work comes
after it.

A slab holds its place in the pool's budget while it is lent, too, so it comes back with no Python
code. One without a place asks for one in a finalizer, which can run anywhere, even inside the pool.
So nothing here takes a lock. At worst, a race leaves a slab unused until the next `clear`.
"""

from __future__ import annotations

import contextlib
import operator
import weakref
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from clraw._base.lifetime import CtrlC, Handle, Process, process
from clraw._types.dtypes import DType, nbytes_of

if TYPE_CHECKING:
    from clraw._runtime.memory.allocator import Allocator, BufferT
    from clraw._runtime.memory.buffer import Buffer

_MOST_SLABS = 1024
_MOST_HOST_NBYTES = 256 << 20
_EXACT_NBYTES = 64 << 10  # past this, sizes within a sixteenth of one another share slabs
_KINDS_FOR_A_SLAB = 16

_new: Any = object.__new__
_NOT_VETTED: tuple[dict[Any, Any], list[Any]] = {}, []


class Kind:
    """A type and a shape, worked out once. `room` is the size of the slabs that serve it."""

    __slots__ = ("dtype", "nbytes", "room", "shape", "spelling")

    def __init__(self, dtype: DType, shape: tuple[int, ...], spelling: object, pool: Pool) -> None:
        self.dtype, self.shape = dtype, shape
        self.spelling = spelling  # kept, since a kind is looked up by its id
        self.room = self.nbytes = nbytes_of(dtype, shape)
        if _EXACT_NBYTES < self.nbytes <= pool.most_nbytes:
            self.room += -self.nbytes % (1 << self.nbytes.bit_length() - 5)


class Slab:
    """It lives while its lease or the pool's budget has it."""

    ref: weakref.ref[Slab]
    come_back: Callable[[], object]  # what its lease does when it is dropped
    is_reusable = True

    def __init__(self, memory: Handle, room: int, pool: Pool) -> None:
        self.memory, self.room, self.pool = memory, room, weakref.ref(pool)
        self.holder: Callable[[], Buffer | None] = lambda: None
        self.vetted: dict[Kind, tuple[dict[object, Any], list[tuple[object, Any]]]] = {}

    def lose_place(self) -> None:
        next(asking := _ask_for_place(self.ref, self.pool, process))
        self.come_back = partial(next, asking, None)

    def withdraw(self) -> None:
        """Never serve another buffer."""
        self.is_reusable = False
        self.lose_place()
        if pool := self.pool():
            pool._placed.discard(self)


def _ask_for_place(
    slab_ref: weakref.ref[Slab], pool_ref: weakref.ref[Pool], process: Process
) -> Iterator[None]:
    """A generator, so that it can pass on a Ctrl-C as a Handle's finalizer does."""
    try:
        yield
        # Once the collector has cleared the slab's ref, it may have released the memory too.
        if process.releases and (slab := slab_ref()) and (pool := pool_ref()):
            pool.admit(slab)
    except KeyboardInterrupt:
        _again = CtrlC()


Shelf: TypeAlias = list[weakref.ref[Slab]]  # of idle slabs, the newest last


def take_from(shelf: Shelf) -> Slab | None:
    try:
        return shelf.pop()()
    except IndexError:
        return None


class Lease(Handle):
    """One buffer's Handle. Its parent is the slab's own."""

    __slots__ = ("__weakref__", "_as_parameter_", "kind", "nbytes", "parent", "slab", "value")
    slab: Slab
    kind: Kind
    nbytes: int

    # Python calls what this gives, and runs no code of ours to find it.
    __del__: Any = property(operator.attrgetter("slab.come_back"))

    def bequeath(self, vetted: dict[object, Any]) -> None:
        """Spare the next buffer of this kind the checks that this one has passed, some 30 µs."""
        facts = dict(vetted)
        bound = [(need, it[0]) for need, it in facts.items() if it and it[-1] is self]
        for need, _ in bound:
            del facts[need]
        if len(self.slab.vetted) >= _KINDS_FOR_A_SLAB:
            self.slab.vetted.clear()
        self.slab.vetted[self.kind] = facts, bound


class Pool:
    """One context's slabs. Those that are idle take up to an eighth of the device's memory."""

    lease_type: ClassVar[type[Lease]] = Lease

    def __init__(self, device_nbytes: int, is_host: bool) -> None:
        self._device_nbytes, self._is_host = device_nbytes, is_host
        self.most_nbytes = min(device_nbytes // 8, _MOST_HOST_NBYTES if is_host else device_nbytes)
        self.is_open = True
        self.lends_busy = True  # whether a slab may go out while earlier work is still using it
        self._rooms: dict[weakref.ref[Slab], int] = {}  # of all slabs
        self._nbytes = 0  # their sum
        self._released: list[weakref.ref[Slab]] = []  # which are still among those
        # The Handles of memory that other libraries know, by value. To adopt it again gives the
        # same one, and that is how an overlap is seen.
        self.shared = weakref.WeakValueDictionary[int, Handle]()
        self._placed: set[Slab] = set()  # in the budget, whether idle or lent
        self._placed_nbytes = 0
        self.shelves: dict[int, Shelf] = {}  # by room

    def take(self, room: int) -> Slab | None:
        """An idle slab, which earlier work on the context's own queue may still be using."""
        try:
            return self.shelves[room].pop()() if self.lends_busy else None
        except LookupError:
            return None

    def is_in_the_way(self, nbytes: int) -> bool:
        """Whether to clear this before asking for more, since some drivers never refuse.

        They spill to the host's memory, or abort at first use. On a CPU nothing tells how much
        there is, but a slab that overruns the budget would clear the pool anyway as it came back.
        """
        while self._released:
            with contextlib.suppress(LookupError):
                room = self._rooms.pop(self._released.pop())
                self._nbytes -= room
        overruns = self._is_host and self._placed_nbytes + nbytes > self.most_nbytes
        return overruns or self._nbytes + nbytes > 0.9 * self._device_nbytes

    def make(self, room: int, allocate: Callable[[int], Handle]) -> Slab:
        """A new slab."""
        slab = Slab(allocate(room), room, self)
        # With no call in between for Ctrl-C to land in, since a dead ref cannot get its hash.
        slab.ref = weakref.ref(slab, self._released.append)
        self._rooms[slab.ref] = room
        self._nbytes += room
        slab.lose_place()
        return slab

    def lend(self, context: Allocator[BufferT, Any], kind: Kind, slab: Slab) -> BufferT:
        """A buffer on a slab. Through the constructors, this takes four times as long."""
        lease = _new(self.lease_type)
        lease.slab, lease.kind = slab, kind
        lease.parent = memory = slab.memory
        lease.value = lease._as_parameter_ = memory.value
        facts, bound = slab.vetted.get(kind, _NOT_VETTED)
        vetted = facts.copy()
        for need, argument in bound:
            vetted[need] = argument, lease
        buffer = _new(context._buffer_type)
        buffer.context, buffer.dtype, buffer.shape = context, kind.dtype, kind.shape
        buffer.nbytes = lease.nbytes = kind.nbytes
        buffer._vetted, buffer._handle = vetted, lease
        slab.holder = weakref.ref(buffer)
        return buffer  # type: ignore[no-any-return]

    def admit(self, slab: Slab) -> None:
        """Give a slab that has come back a place in the budget, if it can have one."""
        cost = max(slab.room, self.most_nbytes // _MOST_SLABS)
        if not (self.is_open and slab.is_reusable and cost <= self.most_nbytes):
            return
        if self._placed_nbytes + cost > self.most_nbytes:
            self.clear()  # sizes that are still in use soon come back
        slab.come_back = shelve = partial(self.shelves.setdefault(slab.room, []).append, slab.ref)
        self._placed_nbytes += cost
        self._placed.add(slab)
        shelve()

    def clear(self) -> None:
        """Give the idle slabs back to the driver. Those that are lent must find a new place."""
        placed, self._placed, self._placed_nbytes, self.shelves = self._placed, set(), 0, {}
        for slab in placed.copy():
            slab.lose_place()

    def stop(self) -> None:
        """Keep and lend no more."""
        self.is_open = self.lends_busy = False
        self.clear()

    def close(self) -> None:
        self.stop()
        for ref in self._rooms.copy():
            if (slab := ref()) and (buffer := slab.holder()):
                buffer.close()
