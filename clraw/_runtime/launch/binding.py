"""Turning checked arguments into a back end's values, with temporary buffers where needed."""

import struct
from collections.abc import Sequence
from typing import Any

from clraw._base.lifetime import Handle, Resource
from clraw._runtime.commands import Transfer
from clraw._runtime.executable import Plan
from clraw._runtime.launch.checks import MOST_ELEMENTS, HostArgument, Sampled, element_shape
from clraw._runtime.launch.overlaps import check_host_overlaps, check_slice_copy, would_race
from clraw._runtime.memory.allocator import AnyAllocator
from clraw._runtime.memory.base import Binding, Memory
from clraw._runtime.memory.buffer import Buffer
from clraw._runtime.memory.image import Image
from clraw._runtime.memory.mirror import Mirror
from clraw._runtime.signature import Param, Signature
from clraw._types.arguments import NULL, Sampler
from clraw._types.conversion import Contents

pack_index = struct.Struct("=i").pack  # every hidden number is an i32


def bind(param: Param, key: object, memory: Any) -> Binding | None:
    """Bind a buffer or an image that has passed its checks, and remember how under `key`.

    Return None for a slice that the driver cannot reach where it lies.
    """
    hidden: list[bytes] = []
    bound: tuple[Any, Handle] | None
    if param.extents:
        shape = memory.shape if param.kind == "image" else element_shape(param, memory)
        hidden = [pack_index(shape[axis]) for axis in param.extents]
    if param.kind != "buffer":
        bound = memory._runtime.images.bind(texture := memory._texture()), texture.allocation
    elif param.has_start:
        if (lead := _lead(param, memory)) is None:
            return None
        bound = memory._bind(param, lead)
        hidden.append(pack_index(lead // param.dtype.itemsize))
    else:
        bound = memory._bind(param)
    if not bound:
        return None
    memory._remember(key, binding := (bound[0], bound[1], tuple(hidden)))
    return binding


def _lead(param: Param, buffer: Buffer) -> int | None:
    """How many bytes before a slice to bind too: whole elements, from where the driver can bind."""
    capabilities, itemsize = buffer._runtime.capabilities, param.dtype.itemsize
    offset, alignment = buffer._offset if buffer.nbytes else 0, capabilities.range_alignment
    lead = offset % alignment if capabilities.binds_ranges else offset
    for period in (alignment, alignment * itemsize, 0):
        end = lead + buffer.nbytes
        fits = end <= capabilities.max_array_nbytes and end <= MOST_ELEMENTS * itemsize
        if not lead or (fits and not lead % itemsize):
            return lead
        lead = offset % (period or 1)
    return None


def _needs_start(buffer: Buffer) -> bool:
    """Whether this is a slice that can be bound in place only for a parameter with `has_start`."""
    alignment = buffer._runtime.capabilities.range_alignment
    return bool(buffer._offset % alignment) or not buffer._ends_on_word()


def prefers_start(argument: object) -> bool:
    """Whether `has_start` would spare this argument a copy, or a driver object of its own."""
    if not isinstance(argument, Buffer) or argument.nbytes == argument._root.nbytes:
        return False
    is_small = argument.nbytes < 1 << 20  # past this, a start in each index can cost more
    return _needs_start(argument) or (is_small and not argument._runtime.capabilities.binds_ranges)


def plain_value(context: AnyAllocator, checked: object) -> Any:
    """The back end's value for an argument that is not memory."""
    if type(checked) is Sampler:
        return context._runtime.images.sampler(checked)
    return None if checked is NULL else checked


class BoundArguments:
    """One launch's `values` and `handles`, as `Plan.submit` takes them, less the fixed ones.

    Host arrays, and slices that the driver cannot bind, are copied to temporary memory.
    """

    def __init__(
        self,
        context: AnyAllocator,
        signature: Signature,
        keys: Sequence[object],
        plan: Plan,
        arguments: Sequence[Any],
    ) -> None:
        self.values: list[Any] = []
        self.handles: list[Handle] = []
        self.memory: dict[int, Resource] = {}
        self.host_param: Param | None = None
        self._context, self._plan = context, plan
        pairs = list(zip(signature.params, arguments, strict=True))
        self._temporaries: dict[object, Memory] = {}
        self._written: dict[Any, HostArgument | Buffer] = {}  # by temporary
        check_host_overlaps(signature.name, pairs)
        hidden: list[bytes] = []
        for position, (param, argument) in enumerate(pairs):
            sampler = None
            if type(argument) is Sampled:
                argument, sampler = argument
            if (memory := self._memory_for(param, argument)) is None:
                self.values.append(plain_value(context, argument))
                hidden += [pack_index(0)] * (len(param.extents) + param.has_start)  # of a null
                continue
            key, binding = keys[position], None
            if not (param.has_start and _needs_start(memory) and would_race(param, memory, pairs)):
                binding = memory._bindings.get(key) or bind(param, key, memory)
            if binding is None:
                check_slice_copy(signature.name, param, memory, pairs)
                binding = bind(param, key, memory := self._copy_of_slice(param, memory))
                assert binding, "a whole allocation is always aligned"
            self.values.append(
                (binding[0], plain_value(context, sampler)) if sampler else binding[0]
            )
            self.handles.append(binding[1])
            self.memory[position] = memory
            hidden += binding[2]
        self.values += hidden

    def copy_back(self, event: Handle | None) -> Handle | None:
        """Copy back what the kernel may have written. Return the event for the end of it all."""
        for temporary, original in self._written.items():
            if isinstance(original, Buffer):
                event = self._copy(temporary, original, True, event)
            else:
                original.host.fill_with(temporary._fetch)
        return event

    def _memory_for(self, param: Param, argument: Any) -> Any:
        if not param._takes_memory:
            return None
        if isinstance(argument, (Buffer, Image)):
            return argument
        if isinstance(argument, Mirror):
            return argument._on_device(write=param.writable)
        if isinstance(argument, Contents):
            return self._context._buffer_of(*argument)
        return self._copy_of_host(param, argument) if isinstance(argument, HostArgument) else None

    def _copy_of_host(self, param: Param, argument: HostArgument) -> Any:
        (host, pixels), context = argument, self._context
        self.host_param = self.host_param or param
        if (temporary := self._temporaries.get(key := argument.identity())) is None:
            temporary = self._temporaries[key] = (
                context._image_of(pixels, host.gather())
                if pixels
                else context._buffer_of(host.dtype, host.shape, host.gather())
            )
        return self._use(param, temporary, argument, host)

    def _copy_of_slice(self, param: Param, buffer: Buffer) -> Any:
        if (temporary := self._temporaries.get(key := buffer._region())) is None:
            temporary = self._temporaries[key] = self._context.empty(buffer.shape, buffer.dtype)
            self._copy(temporary, buffer, False, None)
        return self._use(param, temporary, buffer, buffer)

    def _use(self, param: Param, temporary: Any, original: Any, like: Any) -> Any:
        if param.writable:
            self._written[temporary] = original
        # Two arguments with the same bytes share one copy, but each is bound as its own type.
        is_alike = (temporary.shape, temporary.dtype) == (like.shape, like.dtype)
        if is_alike or isinstance(temporary, Image):
            return temporary
        return temporary._view(like.dtype, like.shape)

    def _copy(self, temporary: Any, original: Buffer, is_back: bool, event: Handle | None) -> Any:
        if not original.nbytes:
            return event
        args = temporary._region(), original._region(), is_back, event
        plan, used = self._plan, (temporary, original)
        copy = Transfer("copy", original.nbytes, plan.copy, args, used, plan=plan)
        return self._context._runtime.submit(copy)
