"""Linking a hand-written shader in a form that avoids the faults of its driver."""

import contextlib
from collections.abc import Callable, Collection
from functools import partial

from clraw._base.errors import BuildError, Unsupported
from clraw._base.messages import with_subject
from clraw._runtime.loop_limit import has_loops
from clraw._source.features import LLVMPIPE_LIMITS, MESA_GLSL_COMPILER, NVIDIA_COMPILER
from clraw._types.grid import Limits, items_that_fit
from clraw.gl._compute.building import OLDER_VERSIONS, Linked, binary_of, link
from clraw.gl._glsl import llvmpipe, mesa, nvidia
from clraw.gl._glsl.functions import Functions
from clraw.gl._glsl.scanner import Shader
from clraw.gl._thread.queue import CommandQueue


class Workarounds:
    """Call its methods in a job. With no `quirks`, they link a shader as it is."""

    def __init__(
        self, queue: CommandQueue, name: str, quirks: Collection[str], limits: Limits
    ) -> None:
        self._queue, self._quirks, self._limits = queue, quirks, limits
        self._subject = f"kernel {name!r}"

    def link(self, shader: Shader) -> Linked:
        """The program that gives the user's errors, parameters and handle."""
        corrected = self._corrected(shader)
        try:
            return link(self._queue, corrected)
        except BuildError as error:
            log = error.log
            if NVIDIA_COMPILER in self._quirks and nvidia.has_wide_local_memory(log.encode()):
                return self._link_with_plain_choices(shader)
            if corrected is shader:
                raise
        link(self._queue, shader)  # which raises if the fault is in the user's own text
        raise self._refusal(log)

    def link_to_run(self, shader: Shader, linked: Linked | None) -> Linked:
        """The program to launch, given what `link` made of this shader, if it was called."""
        if MESA_GLSL_COMPILER not in self._quirks:
            linked = linked or self.link(shader)
            is_faulty = nvidia.has_wide_local_memory(self._assembly(linked))
            return self._link_with_plain_choices(shader) if is_faulty else linked
        functions = Functions(corrected := self._corrected(shader))
        device, edits = self._queue.device, mesa.ordering(corrected, functions)
        room_nbytes = self._limits.item_private_nbytes
        if LLVMPIPE_LIMITS in self._quirks:
            self._check_room(functions.private_nbytes())
            edits += llvmpipe.length_checks(corrected, functions, room_nbytes)
        if LLVMPIPE_LIMITS in self._quirks and has_loops(shader.code.text):
            heading = OLDER_VERSIONS * (not device.es) + mesa.HEADING
            ordered = llvmpipe.with_checked_loops(corrected, device, edits, heading)
        elif edits:
            ordered = corrected.edited(edits, mesa.HEADING)
        else:
            return linked or self.link(shader)
        try:
            return link(self._queue, ordered)
        except BuildError as error:
            log = error.log
        self.link(shader)
        if llvmpipe.EMPTY_ARRAY in log:
            raise ValueError(
                f"{self._subject} has more bytes of local arrays in each work-item than the "
                f"{room_nbytes} that this device has room for: keep them in a buffer instead"
            )
        raise self._refusal(log)

    def linker_for_aliases(self, shader: Shader, linked: Linked) -> Callable[[], Linked] | None:
        """What links a program for blocks that overlap, if that from `link_to_run` is not one."""
        is_at_risk = NVIDIA_COMPILER in self._quirks and shader.aliased_blocks
        if is_at_risk and nvidia.may_have_fixed_addresses(self._assembly(linked)):
            return partial(self._link_for_aliases, shader)
        return None

    def _link_for_aliases(self, shader: Shader) -> Linked:
        try:
            linked = self.link_to_run(nvidia.with_computed_blocks(shader), None)
        except BuildError as error:
            feature = f"overlapping memory for two blocks of {self._subject}"
            detail = "the driver would reorder their loads and stores: pass a copy for one"
            raise Unsupported(feature, self._queue.device.name, detail) from error
        names = {f"{one.name}[0]": one.name for one in shader.aliased_blocks if not one.lengths}
        actives = [one._replace(name=names.get(one.name, one.name)) for one in linked.actives]
        return linked._replace(actives=actives)

    def _link_with_plain_choices(self, shader: Shader) -> Linked:
        """An index may be computed only because a `min` or `max` in it was hidden."""
        device = self._queue.device
        with contextlib.suppress(BuildError):
            linked = link(self._queue, nvidia.corrected(shader, device.es, choices=()))
            if not nvidia.has_wide_local_memory(self._assembly(linked)):
                return linked
        feature = "a computed index into a private array or matrix of 64-bit numbers"
        detail = (
            f"in {self._subject} they would lose bits. Keep them in shared memory or a buffer, "
            "or as `uvec2` with `unpackDouble2x32` or `unpackUint2x32`"
        )
        raise Unsupported(feature, device.name, detail)

    def _assembly(self, linked: Linked) -> bytes:
        return binary_of(self._queue, linked.handle) if NVIDIA_COMPILER in self._quirks else b""

    def _check_room(self, nbytes: int) -> None:
        try:
            items_that_fit(self._limits._replace(private_nbytes=nbytes))
        except ValueError as error:
            raise with_subject(self._subject, error) from None

    def _corrected(self, shader: Shader) -> Shader:
        if NVIDIA_COMPILER in self._quirks:
            return nvidia.corrected(shader, self._queue.device.es)
        return mesa.with_safe_integers(shader) if MESA_GLSL_COMPILER in self._quirks else shader

    def _refusal(self, log: str) -> Unsupported:
        detail = f"it does not compile with the edits that avoid the driver's faults: {log}"
        return Unsupported(self._subject, self._queue.device.name, detail)
