"""Python's values as `#define` lines."""

import math
import numbers
import re
from collections.abc import Mapping
from typing import Any

from clraw._source.text import blank_comments, clean


def definitions(defines: Mapping[str, object] | None, bits: int) -> str:
    """A line for each define, in a language whose integer literals have so many bits."""
    if not isinstance(defines, Mapping | None):
        raise TypeError(f"defines are a mapping, such as {{'SIZE': 4}}, got {defines!r}")
    return "".join(_definition(*item, bits) for item in (defines or {}).items())


def _definition(name: str, value: Any, bits: int) -> str:
    if not isinstance(name, str):
        raise TypeError(f"the name of a define must be a str, got {name!r}")
    if not re.fullmatch(r"(?a)(?!defined\b)[A-Za-z_]\w*(\([\w ,.]*\))?", name):
        raise ValueError(f"define {name!r} needs a name such as 'SIZE' or 'SQR(x)'")
    if value is None:
        return f"#define {name}\n"
    body = value if isinstance(value, str) else _literal(name, value, bits)
    if re.search(r"[\0\r\n]|(\\|\?\?/)\s*$", body) or blank_comments(body + "\n")[-1] != "\n":
        raise ValueError(f"define {name!r} needs a value that ends on its own line, got {body!r}")
    return clean(f"#define {name} " + body)


def _literal(name: str, value: Any, bits: int) -> str:
    is_numpy_scalar = getattr(value, "shape", None) == () and hasattr(value, "item")
    number = value.item() if is_numpy_scalar else value
    # NumPy's timedelta64 and datetime64 would pass for integers.
    if not isinstance(number, numbers.Real) or (is_numpy_scalar and value.dtype.kind in "mM"):
        hint = "write a type's name as a str, such as 'float'"
        raise TypeError(f"define {name!r} needs a str, a number or None ({hint}), got {value!r}")
    if isinstance(number, numbers.Integral):
        if not -(1 << bits - 1) <= int(number) < 1 << bits:
            raise ValueError(f"define {name!r} needs an integer that fits {bits} bits, or a str")
        text = str(int(number)) + ("u" if int(number) >= 1 << bits - 1 else "")
    elif not math.isfinite(number):
        return f"({0.0 if math.isnan(number) else math.copysign(1, number)}f / 0.0f)"
    elif float(number) != number:
        raise ValueError(f"define {name!r} needs a number that 64 bits hold exactly, got {value!r}")
    else:
        text = repr(float(number)) + ("f" if is_numpy_scalar and value.itemsize <= 4 else "")
    return f"({text})" if text[0] == "-" else text
