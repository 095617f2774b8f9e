"""From a shader's text to a linked program, for one group size and one size of shared memory.

A function that takes the queue makes GL calls, and so must run as a job.
"""

import contextlib
import ctypes
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from clraw._base.cache import Entry
from clraw._base.errors import BuildError, DriverError
from clraw._base.lifetime import Handle
from clraw._source.diagnostics import build_error, report_log
from clraw._source.text import Source, blank_comments, source_error
from clraw._types.grid import Extent
from clraw.api import opengl as g
from clraw.gl._glsl.params import space_of
from clraw.gl._glsl.reflection import Active, reflect
from clraw.gl._glsl.scanner import scan
from clraw.gl._thread.device import Device
from clraw.gl._thread.driver import reply
from clraw.gl._thread.queue import CommandQueue

_ES_PRECISIONS = " ".join(
    f"precision highp {prefix}{kind}{ndim}D;"
    for prefix in ("", "i", "u")
    for kind in ("image", "sampler")
    for ndim in (2, 3)
)
_MOVABLE = ("SHADER_STORAGE", "UNIFORM", "image", "texture")
_BINDING = re.compile(r"(?<=[(,])\s*binding\s*=(?:[^,()]|\([^()]*\))*")


class Linked(NamedTuple):
    handle: Handle
    actives: list[Active]
    group: Extent
    log: str


def with_version(source: Source, device: Device) -> Source:
    """A shader with no #version gets the first that can compute, and so runs on GL and GLES."""
    if source.text.lstrip(" \t#").startswith("version"):
        return source
    if device.es:
        at = scan(source.text).first_statement
        source = source.edited(at, at, _ES_PRECISIONS + "\n")
    return source.edited(0, 0, "#version 310 es\n" if device.es else "#version 430\n")


def specialised(source: Source, group: Extent | None, lengths: Mapping[str, int]) -> Source:
    """The source with a group size, and a length for each unsized shared array."""
    shader = scan(source.text)
    edits = [
        (declared.unsized_at, declared.unsized_at, str(lengths[declared.name]))
        for declared in shader.declarations
        if declared.unsized_at is not None
    ]
    source = source.with_replacements(edits)
    if group:
        sizes = ", ".join(
            f"local_size_{axis} = {size}" for axis, size in zip("xyz", group, strict=False)
        )
        at = shader.first_statement
        source = source.edited(at, at, f"layout({sizes}) in;\n")
    return source


def link(queue: CommandQueue, source: Source) -> Linked:
    """Compile and link, or load from the cache. No two blocks or images share a binding point."""
    linked = _through_cache(queue, source)
    # NVIDIA links these two.
    if not re.search(r"\bmain\b", blank_comments(source.text)):
        raise source_error(source.name, 0, "a shader needs a function `void main()`")
    count = sum(active.space == "texture" for active in linked.actives)
    if count > (most := queue.device.max_compute_texture_image_units):
        raise source_error(
            source.name, 0, f"a shader takes up to {most} samplers here, got {count}"
        )
    if queue.device.es and _clashing(linked.actives) - {"texture"}:
        # GLES cannot move a block or an image once it is linked.
        linked = _through_cache(queue, _with_bindings(source))
        if spaces := _clashing(linked.actives) - {"texture"}:
            names = ", ".join(active.name for active in linked.actives if active.space in spaces)
            raise source_error(
                source.name, 0, f"on GLES, give each of these its own binding: {names}"
            )
    return _with_own_bindings(queue, linked)


def binary_of(queue: CommandQueue, program: Handle) -> bytes:
    """The number of the driver's format and then its binary, or nothing if it has none."""
    gl, kind = queue.gl, ctypes.c_uint32()
    nbytes = reply(gl.glGetProgramiv, program.value, g.GL_PROGRAM_BINARY_LENGTH)
    if not (nbytes and queue.device.num_program_binary_formats):
        return b""
    binary = ctypes.create_string_buffer(nbytes)
    gl.glGetProgramBinary(program.value, nbytes, None, ctypes.byref(kind), binary)
    return bytes(kind) + binary.raw


def restore(queue: CommandQueue, source: Source, blob: bytes) -> Linked:
    """The program that `binary_of` gave this for."""
    return _with_own_bindings(queue, _from_binary(queue, source, blob))


def _through_cache(queue: CommandQueue, source: Source) -> Linked:
    entry = Entry(queue.binary_target, source.text)
    if blob := entry.read():
        with contextlib.suppress(BuildError, DriverError):
            return _from_binary(queue, source, blob)
    linked = compile_and_link(queue, source)
    # A binary would lose the warnings.
    if not linked.log and (blob := binary_of(queue, linked.handle)):
        entry.write(blob)
    return linked


def _from_binary(queue: CommandQueue, source: Source, blob: bytes) -> Linked:
    program, kind, binary = _new_program(queue), ctypes.c_uint32.from_buffer_copy(blob), blob[4:]
    queue.gl.glProgramParameteri(program.value, g.GL_PROGRAM_BINARY_RETRIEVABLE_HINT, True)
    queue.gl.glProgramBinary(program.value, kind.value, binary, len(binary))
    return _inspect(queue, program, source)


def _with_own_bindings(queue: CommandQueue, linked: Linked) -> Linked:
    gl, clashing, used = queue.gl, _clashing(linked.actives), Counter[str]()
    movers: dict[str, Callable[[int, int, int], object]] = {
        "SHADER_STORAGE": gl.glShaderStorageBlockBinding,
        "UNIFORM": gl.glUniformBlockBinding,
    }
    actives = []
    for active in linked.actives:
        if active.space in clashing:
            active = active._replace(point=used[active.space])
            used[active.space] += 1
            move = movers.get(active.space, gl.glProgramUniform1i)
            move(linked.handle.value, active.locator, active.point)
        actives.append(active)
    return linked._replace(actives=actives)


def _clashing(actives: Iterable[Active]) -> set[str]:
    uses = Counter((active.space, active.point) for active in actives if active.space in _MOVABLE)
    return {space for (space, _), count in uses.items() if count > 1}


def _with_bindings(source: Source) -> Source:
    shader, code, used, edits = scan(source.text), blank_comments(source.text), Counter[str](), []
    for declared in shader.declarations:
        space, at = space_of(declared), shader.storage_at.get((declared.storage, declared.name))
        if space in _MOVABLE and at is not None:
            # NVIDIA refuses a second binding, which should override the first.
            own = _BINDING.search(code, max(code.rfind(end, 0, at) for end in ";}") + 1, at)
            binding = f"binding = {used[space]}"
            edits.append((*own.span(), binding) if own else (at, at, f"layout({binding}) "))
            used[space] += math.prod(length or 1 for length in declared.lengths)
    return source.with_replacements(edits)


def compile_and_link(queue: CommandQueue, source: Source) -> Linked:
    gl, program = queue.gl, _new_program(queue)
    shader = gl.glCreateShader(g.GL_COMPUTE_SHADER)
    try:
        gl.glShaderSource(shader, 1, (ctypes.c_char_p * 1)(source.text.encode()), None)
        gl.glCompileShader(shader)
        queue.runner.driver.log_messages(quiet=True)  # they repeat the build log
        log = _check(gl.glGetShaderiv, gl.glGetShaderInfoLog, shader, g.GL_COMPILE_STATUS, source)
        gl.glAttachShader(program.value, shader)
        gl.glProgramParameteri(program.value, g.GL_PROGRAM_BINARY_RETRIEVABLE_HINT, True)
        gl.glLinkProgram(program.value)
        gl.glDetachShader(program.value, shader)
    finally:
        gl.glDeleteShader(shader)
    return _inspect(queue, program, source, log)


def _new_program(queue: CommandQueue) -> Handle:
    runner, gl = queue.runner, queue.gl
    release = lambda name: runner.defer(gl.glDeleteProgram, name)  # noqa: E731
    return Handle(gl.glCreateProgram(), release, queue._live())


def _inspect(queue: CommandQueue, program: Handle, source: Source, log: str = "") -> Linked:
    gl, group = queue.gl, (ctypes.c_int32 * 3)()
    queue.runner.driver.log_messages(quiet=True)
    link_log = _check(
        gl.glGetProgramiv, gl.glGetProgramInfoLog, program.value, g.GL_LINK_STATUS, source
    )
    log = link_log if log in link_log else f"{log}\n{link_log}"
    report_log(log, source)
    gl.glGetProgramiv(program.value, g.GL_COMPUTE_WORK_GROUP_SIZE, group)
    return Linked(program, reflect(gl, program.value), tuple(group), log)


def _check(
    query: Callable[..., object],
    read_log: Callable[..., object],
    name: int,
    status: int,
    source: Source,
) -> str:
    text = ctypes.create_string_buffer(reply(query, name, g.GL_INFO_LOG_LENGTH) + 1)
    read_log(name, len(text), None, text)
    build_log = text.value.decode(errors="replace").strip()
    if not reply(query, name, status):
        raise build_error(build_log, source)
    return build_log
