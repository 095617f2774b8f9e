"""The memory of dropped buffers, kept for the next ones.

A Slab is an allocation of the driver's, and a Lease is the Handle of the one buffer that has it.
The slab comes back when the last reference to the lease goes, so whatever holds a Handle keeps
the memory its own. Work on an in-order queue needs no such reference: the next buffer's work comes
after it.
"""

from __future__ import annotations

import contextlib
import math
import weakref
from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from clraw._core.dtypes import DType, nbytes_of
from clraw._core.lifetime import Handle

if TYPE_CHECKING:
    from clraw._core.buffer import Buffer
    from clraw._core.context import BufferT, Context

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
    __slots__ = ("cost", "holder", "is_reusable", "memory", "returned_at", "room", "vetted")

    def __init__(self, memory: Handle, room: int, cost: int, is_reusable: bool) -> None:
        self.memory, self.room, self.cost, self.is_reusable = memory, room, cost, is_reusable
        self.holder: Callable[[], Buffer | None] = lambda: None
        self.returned_at = 0  # by the pool's clock
        self.vetted: dict[Kind, tuple[dict[object, Any], list[tuple[object, Any]]]] = {}


class Lease(Handle):
    """One buffer's Handle. Its parent is the slab's own."""

    __slots__ = ("__weakref__", "kind", "nbytes", "pool", "slab")
    slab: Slab
    kind: Kind
    nbytes: int
    pool: Pool

    def bequeath(self, vetted: dict[object, Any]) -> None:
        """Spare the next buffer of this kind the checks that this one has passed, some 30 µs."""
        facts = dict(vetted)
        bound = [(need, it[0]) for need, it in facts.items() if it and it[-1] is self]
        for need, _ in bound:
            del facts[need]
        if len(self.slab.vetted) >= _KINDS_FOR_A_SLAB:
            self.slab.vetted.clear()
        self.slab.vetted[self.kind] = facts, bound

    def __del__(self) -> None:
        # A finalizer can run anywhere, even inside the pool, so the pool has no lock.
        slab, pool = self.slab, self.pool
        if slab.is_reusable and (slab.cost <= pool.spare_nbytes or pool.make_room()):
            slab.returned_at = pool.clock
            pool.spare_nbytes -= slab.cost
            pool.shelves[slab.room].append(slab)
        else:
            pool.discard(slab)


class Pool:
    """One context's slabs. Those that are idle take up to an eighth of the device's memory."""

    lease_type: ClassVar[type[Lease]] = Lease

    def __init__(self, device_nbytes: int, is_host: bool) -> None:
        self._device_nbytes = device_nbytes
        self.most_nbytes = min(device_nbytes // 8, _MOST_HOST_NBYTES if is_host else device_nbytes)
        self.spare_nbytes: float = self.most_nbytes
        # Lent ones too, or the collector might release a slab and then finalize its lease.
        self._slabs: set[Slab] = set()
        self.shelves = defaultdict[int, list[Slab]](list)  # by room, the newest last
        self.clock = 0
        # The Handles of memory that other libraries know, by value. To adopt it again gives the
        # same one, and that is how an overlap is seen.
        self.shared = weakref.WeakValueDictionary[int, Handle]()
        self._ready: dict[int, list[Slab]] = self.shelves  # those that `take` may use
        self._nbytes = 0  # of all slabs

    def take(self, room: int) -> Slab | None:
        """An idle slab, which earlier work on the context's own queue may still be using."""
        try:
            slab = self._ready[room].pop()
        except LookupError:
            return None
        self.spare_nbytes += slab.cost
        return slab

    def make(self, room: int, allocate: Callable[[int], Handle]) -> Slab:
        """A new slab."""
        # Some drivers never refuse: they spill to the host's memory, or overcommit it.
        if self._nbytes + room > 0.9 * self._device_nbytes:
            self.clear()
        cost = max(room, self.most_nbytes // _MOST_SLABS)
        slab = Slab(allocate(room), room, cost, cost <= self.most_nbytes)
        self._nbytes += room
        self._slabs.add(slab)
        return slab

    def discard(self, slab: Slab) -> None:
        self._nbytes -= slab.room
        self._slabs.discard(slab)

    def lend(self, context: Context[BufferT, Any, Any], kind: Kind, slab: Slab) -> BufferT:
        """A buffer on a slab. Through the constructors, this takes four times as long."""
        lease = _new(self.lease_type)
        lease.slab, lease.pool, lease.kind = slab, self, kind
        lease.parent = memory = slab.memory
        lease.value = lease._as_parameter_ = memory.value
        facts, bound = slab.vetted.get(kind, _NOT_VETTED)
        vetted = facts.copy()
        for need, argument in bound:
            vetted[need] = argument, lease
        buffer: BufferT = _new(context._buffer_type)
        buffer.context, buffer.dtype, buffer.shape = context, kind.dtype, kind.shape
        buffer.nbytes = lease.nbytes = kind.nbytes
        buffer._vetted, buffer._inherited, buffer._handle = vetted, len(vetted), lease
        slab.holder = weakref.ref(buffer)
        return buffer

    def clear(self) -> None:
        """Give the idle slabs back to the driver."""
        with contextlib.suppress(KeyError):
            while True:
                _, shelf = self.shelves.popitem()
                self._empty(shelf)

    def _empty(self, shelf: list[Slab]) -> None:
        with contextlib.suppress(IndexError):
            while slab := shelf.pop():
                self.spare_nbytes += slab.cost
                self.discard(slab)

    def make_room(self) -> bool:
        """Start afresh, unless this is closed. Sizes that are still in use soon come back."""
        if self.spare_nbytes == -math.inf:
            return False
        self.clear()
        return True

    def stop(self) -> None:
        """Keep and lend no more."""
        self.spare_nbytes, self._ready = -math.inf, {}
        self.clear()

    def close(self) -> None:
        self.stop()
        for slab in self._slabs.copy():
            if buffer := slab.holder():
                buffer.close()
