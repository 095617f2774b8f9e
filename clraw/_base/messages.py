"""The parts of error messages that every layer uses."""

import reprlib
from collections.abc import Iterable

ARGUMENT_ERRORS = (TypeError, ValueError, OverflowError)


def describe(value: object) -> str:
    """A short description of a wrong value, for an error message."""
    if value is None:
        return "None"
    if hasattr(value, "shape") and hasattr(value, "dtype") and not isinstance(value, type):
        if value.shape:
            return f"{type(value).__name__} of {value.dtype}, shape {tuple(value.shape)}"
        if names := getattr(value.dtype, "names", None):
            return f"a NumPy record of {', '.join(names)}"
    library, name = type(value).__module__.partition(".")[0], type(value).__name__
    if library in ("pyopencl", "moderngl") and name.endswith("Buffer"):
        return f"{name} of {library}, which ctx.buffer_from_handle adopts"
    return f"{type(value).__name__} {reprlib.repr(value)}"


def with_subject(subject: str, error: Exception) -> Exception:
    """Prefix an error's message with its subject: "needs an int" becomes "x needs an int".

    Low layers raise messages with no subject, since only their caller knows what to name.
    """
    kind = next(kind for kind in ARGUMENT_ERRORS if isinstance(error, kind))
    is_sentence = str(error).startswith(("a ", "an ", "the ", "this "))
    return kind(f"{subject}{':' if is_sentence else ''} {error}")


def suggestion(name: str, known: Iterable[str]) -> str:
    import difflib

    close = difflib.get_close_matches(name, list(known), n=1)
    return f" (did you mean {close[0]!r}?)" if close else ""
