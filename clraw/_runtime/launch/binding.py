"""Checked arguments as a driver takes them, with device copies for those that it cannot."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any

from clraw._runtime.launch.checks import HostArgument, Sampled
from clraw._runtime.memory.base import Binding, Memory
from clraw._runtime.memory.buffer import Buffer
from clraw._runtime.memory.mirror import Mirror
from clraw._runtime.signature import OMITTED, Param
from clraw._types.conversion import Contents

if TYPE_CHECKING:
    from clraw._runtime.launch.kernel import Kernel


class _Arguments(list[Any]):
    """A launch's arguments, and the memory that stands in for some, by their parameters' names."""

    def __init__(self, arguments: Sequence[Any]) -> None:
        super().__init__(arguments)
        self.stand_ins: dict[str, Memory] = {}


class Staging:
    """One launch's `values`: one for each parameter, the Handles that must outlive the call, and
    last the arguments themselves, for whatever has swapped `_submit`.

    Host arrays, and slices that the driver cannot align, get a stand-in on the device.
    """

    def __init__(self, kernel: Kernel, plan: Any, arguments: Sequence[Any]) -> None:
        self._kernel, self._plan = kernel, plan
        self._context = kernel.context
        self._stand_ins: dict[object, Memory] = {}
        self._written: dict[Memory, HostArgument | Buffer] = {}
        self._handles: list[object] = []
        self._arguments = _Arguments(arguments)
        self.blocks = False
        self._pairs = list(zip(kernel.params, arguments, strict=True))
        self._check_host_overlaps()
        values = [self._stage(param, argument) for param, argument in self._pairs]
        self.values = (*values, *self._handles, self._arguments)

    def finish(self, event: Any) -> None:
        """Copy back what the kernel may have written."""
        for stand_in, original in self._written.items():
            if isinstance(original, Buffer):
                assert isinstance(stand_in, Buffer)
                self._kernel._copy_slice(self._plan, original, stand_in, event)
            else:
                original.host.receive(stand_in._fetch)
        if self.blocks:
            event.wait()

    def _stage(self, param: Param, argument: Any) -> Any:
        if isinstance(argument, Sampled):
            return self._stage(param, argument.image), self._context._pass(argument.sampler)
        if isinstance(argument, Memory):
            binding = self._bind_in_place(param, argument) or self._bind_slice(param, argument)
        elif isinstance(argument, Mirror):
            self._context._transfer(argument._sync, param.writable)
            binding = argument._buffer._bind(param)
        elif isinstance(argument, HostArgument):
            binding = self._bind_host(param, argument)
        elif isinstance(argument, Contents):
            binding = self._context._allocate(*argument)._bind(param)
        else:
            is_ready = param.kind == "value" or argument is OMITTED
            return argument if is_ready else self._context._pass(argument)
        assert binding, "a whole allocation is always aligned"
        self._handles.append(binding[1])
        return binding[0]

    def _bind_in_place(self, param: Param, memory: Memory) -> Binding | None:
        # Vetted here too, since that is when OpenCL lets go of a trail of sub-buffers.
        need = self._context._need(param)
        if not (binding := memory._vetted.get(need)) and (binding := memory._bind(param)):
            memory._vet(need, binding)
        return binding

    def _bind_slice(self, param: Param, memory: Memory) -> Binding | None:
        assert isinstance(memory, Buffer)
        self._check_slice_overlaps(param, memory)
        key = memory._handle, memory._offset, memory.nbytes
        if key not in self._stand_ins:
            stand_in = self._stand_ins[key] = self._context._allocate(memory.dtype, memory.shape)
            self._kernel._copy_slice(self._plan, stand_in, memory)
        return self._use(self._stand_ins[key], param, memory)

    def _bind_host(self, param: Param, argument: HostArgument) -> Binding | None:
        host, pixels = argument
        self.blocks = True
        key = _identity(argument)
        if key not in self._stand_ins:
            self._stand_ins[key] = (
                self._context._allocate_image(pixels, host.gather())
                if pixels
                else self._context._allocate(host.dtype, host.shape, host.gather())
            )
        return self._use(self._stand_ins[key], param, argument)

    def _use(self, stand_in: Memory, param: Param, original: Any) -> Binding | None:
        self._arguments.stand_ins[param.name] = stand_in
        if param.writable:
            self._written[stand_in] = original
        return stand_in._bind(param)

    def _check_host_overlaps(self) -> None:
        # Each with what decides whether two arguments get the same device memory.
        hosts = [
            (param, it._view, it) if isinstance(it, Mirror) else (param, it.host, _identity(it))
            for param, it in self._pairs
            if isinstance(it, HostArgument | Mirror)
        ]
        for (param, host, key), (other_param, other, other_key) in combinations(hosts, 2):
            if (
                (param.writable or other_param.writable)
                and key != other_key
                and host.overlaps(other)
            ):
                raise ValueError(
                    f"kernel {self._kernel.name!r} got host arrays that partly overlap for "
                    f"{param.name!r} and {other_param.name!r}: pass a copy of one"
                )

    def _check_slice_overlaps(self, param: Param, buffer: Buffer) -> None:
        """Copying a stand-in back would undo what the kernel wrote through another parameter."""
        for other_param, other in self._pairs:
            if not (param.writable and other_param.writable and isinstance(other, Buffer)):
                continue
            is_same = (other._offset, other.nbytes) == (buffer._offset, buffer.nbytes)
            if buffer._overlaps(other) and not is_same:
                raise ValueError(
                    f"kernel {self._kernel.name!r} may write both {param.name!r} and "
                    f"{other_param.name!r}, which overlap, and {param.name!r} starts at byte "
                    f"{buffer._offset}, where this device needs a copy of it. "
                    "Declare one of them const (OpenCL) or readonly (GLSL)"
                )


def _identity(argument: HostArgument) -> object:
    return argument.host.identity(), argument.pixels
