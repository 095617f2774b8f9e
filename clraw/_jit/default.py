"""The context for work that names none."""

import os

from clraw._base.errors import Unavailable, Unsupported
from clraw._base.lifetime import process
from clraw._base.locks import RLock
from clraw._runtime.context import AnyContext, chosen_context
from clraw._source.request import Language

_lock = RLock()
_made: dict[Language | None, AnyContext] = {}


def default_context() -> AnyContext:
    """Return the context of the innermost `with ctx.as_default():`, or else the process's own.

    That one is made on first use: on OpenCL if it has a device, else on GL, else this raises
    Unavailable.
    """
    return default_for(None)


def default_for(language: Language | None) -> AnyContext:
    """The process has one for each language, so that a shader runs where OpenCL is the default."""
    if chosen := chosen_context():
        return chosen
    context = _made.get(language)
    if context is None or context._handle is None or process.is_forked:
        process.start_driver()
        with _lock:
            context = _made.get(language)
            if context is None or context._handle is None:
                context = _made[language] = _open(language)
    return context


def open_defaults() -> list[AnyContext]:
    """The process's own contexts so far."""
    return [context for context in dict.fromkeys(_made.copy().values()) if context._handle]


def _open(language: Language | None) -> AnyContext:
    from clraw import cl, gl

    if language:
        return cl.Context() if language == "opencl" else gl.Context()
    try:
        return default_for("opencl")
    except (Unavailable, Unsupported) as no_opencl:
        if os.environ.get("CLRAW_CL_DEVICE", "").strip():
            raise  # another device is not what was asked for
        try:
            return default_for("glsl")
        except (Unavailable, Unsupported) as no_gl:
            message = f"neither back end has a device.\nOpenCL: {no_opencl}\nGL: {no_gl}"
            raise Unavailable(message) from None
