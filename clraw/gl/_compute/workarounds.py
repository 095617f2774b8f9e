"""Linking a hand-written shader in a form that avoids the faults of its driver."""

from collections.abc import Collection

from clraw._base.errors import BuildError, Unsupported
from clraw._base.messages import with_subject
from clraw._runtime.loop_limit import has_loops
from clraw._source.features import LLVMPIPE_LIMITS, MESA_GLSL_COMPILER, NVIDIA_COMPILER
from clraw._types.grid import Limits, items_that_fit
from clraw.gl._compute.building import OLDER_VERSIONS, Linked, link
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
            if corrected is shader:
                raise
            log = error.log
        link(self._queue, shader)  # which raises if the fault is in the user's own text
        raise self._refusal(log)

    def link_to_run(self, shader: Shader, linked: Linked | None) -> Linked:
        """The program to launch, given what `link` made of this shader, if it was called."""
        if MESA_GLSL_COMPILER not in self._quirks:
            return linked or self.link(shader)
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
