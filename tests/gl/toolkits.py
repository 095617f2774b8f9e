"""A toolkit's context, in a state that shows any change. For use in a process of its own."""

import moderngl
from gl.helpers import DOUBLE, raw, reply

from clraw.api import opengl as g

UNITS = range(4)
INDEXED = ("SHADER_STORAGE", "UNIFORM", "ATOMIC_COUNTER")
TARGETS = (*INDEXED, "COPY_READ", "COPY_WRITE", "PIXEL_PACK", "PIXEL_UNPACK", "DISPATCH_INDIRECT")
IMAGE_UNIT = ("NAME", "LEVEL", "LAYERED", "LAYER", "ACCESS", "FORMAT")
SETTINGS = "ROW_LENGTH SKIP_ROWS SKIP_PIXELS SKIP_IMAGES IMAGE_HEIGHT ALIGNMENT SWAP_BYTES"
PIXEL_STORE = [f"{way}_{name}" for way in ("PACK", "UNPACK") for name in SETTINGS.split()]


def open_toolkit(name):
    """ModernGL on a context that is now current: its own from EGL, or a GLFW window's from GLX."""
    if name == "moderngl":
        return moderngl.create_context(standalone=True, backend="egl", require=430)
    import glfw

    assert glfw.init()
    glfw.window_hint(glfw.CONTEXT_VERSION_MAJOR, 4)
    glfw.window_hint(glfw.CONTEXT_VERSION_MINOR, 3)
    glfw.window_hint(glfw.OPENGL_PROFILE, glfw.OPENGL_CORE_PROFILE)
    glfw.make_context_current(glfw.create_window(64, 64, "test", None, None))
    return moderngl.create_context(require=430)


def constant(name):
    return getattr(g, f"GL_{name}")


def bind_everything(toolkit):
    raw.glUseProgram(toolkit.compute_shader("#version 430\n" + DOUBLE).glo)
    for unit in UNITS:
        toolkit.buffer(reserve=1024).bind_to_storage_buffer(unit, offset=256 * (unit % 2), size=64)
        toolkit.buffer(reserve=1024).bind_to_uniform_block(unit, offset=256, size=128)
        raw.glBindBufferBase(g.GL_ATOMIC_COUNTER_BUFFER, unit, toolkit.buffer(reserve=16).glo)
        toolkit.texture3d((2, 2, 2), 4).bind_to_image(unit, read=False)
        toolkit.texture3d((2, 2, 2), 4).use(unit)
        toolkit.texture((2, 2), 4).use(unit)
        toolkit.sampler().use(unit)
    for target in TARGETS:
        raw.glBindBuffer(constant(f"{target}_BUFFER"), toolkit.buffer(reserve=16).glo)
    for name in PIXEL_STORE:
        raw.glPixelStorei(constant(name), 8)
    raw.glActiveTexture(g.GL_TEXTURE0 + UNITS[-1])


def state():
    """Every binding and setting that compute work could change."""
    names = ["CURRENT_PROGRAM", "ACTIVE_TEXTURE", *PIXEL_STORE]
    names += [f"{target}_BUFFER_BINDING" for target in TARGETS]
    found = {name: reply(raw.glGetIntegerv, constant(name)) for name in names}
    indexed = [f"{it}_BUFFER_{part}" for it in INDEXED for part in ("BINDING", "START", "SIZE")]
    indexed += [f"IMAGE_BINDING_{it}" for it in IMAGE_UNIT]
    for unit in UNITS:
        for name in indexed:
            found[name, unit] = reply(raw.glGetIntegeri_v, constant(name), unit)
        raw.glActiveTexture(g.GL_TEXTURE0 + unit)
        for name in ("SAMPLER_BINDING", *(f"TEXTURE_BINDING_{ndim}D" for ndim in (1, 2, 3))):
            found[name, unit] = reply(raw.glGetIntegerv, constant(name))
    raw.glActiveTexture(found["ACTIVE_TEXTURE"])
    found["DEBUG_OUTPUT"] = reply(raw.glGetIntegerv, g.GL_DEBUG_OUTPUT)
    assert not raw.glGetError()
    return found


def watcher():
    """A function that fails if the state is no longer what it is now."""
    before = state()

    def check():
        changes = {key: (before[key], now) for key, now in state().items() if now != before[key]}
        assert not changes, changes

    return check
