"""NumPy's names and short codes for numbers, read without NumPy."""

import functools
import re
import struct
import sys

# Names that mean one width in NumPy and another in a kernel, with the kind of each.
UNCLEAR = {"int": "i", "uint": "u", "float": "f", "complex": "c"}

# Each name, as one of NumPy's letters for C's types.
_NAMES = {
    **{"byte": "b", "short": "h", "intc": "i", "long": "l", "longlong": "q", "intp": "n"},
    **{"ubyte": "B", "ushort": "H", "uintc": "I", "ulong": "L", "ulonglong": "Q", "uintp": "N"},
    **{"half": "e", "single": "f", "double": "d", "csingle": "F", "cdouble": "D"},
    **{"bool": "?", "bool_": "?", "int": "n", "int_": "n", "uint": "N"},
    **{"float": "d", "complex": "D"},
}
_KINDS = {
    **dict.fromkeys("bhilqnp", "i"),
    **dict.fromkeys("BHILQNP", "u"),
    **dict.fromkeys("efd", "f"),
    **dict.fromkeys("FD", "c"),
    "?": "b",
}
FOREIGN_ORDERS = "<" if sys.byteorder == "big" else ">!"


@functools.lru_cache
def read_spelling(text: str) -> tuple[str, int, bool]:
    """The kind's letter ("" if it is no number), the bytes, and whether their order is native."""
    if named := re.fullmatch(r"(int|uint|float|complex)(8|16|32|64|128)", text):
        return UNCLEAR[named[1]], int(named[2]) // 8, True
    code = re.fullmatch(r"([<>=|]?)(?:([biufc])(1|2|4|8|16)|(.))", _NAMES.get(text, text))
    if not code or (code[4] and code[4] not in _KINDS):
        return "", 0, True
    order, kind, digits, letter = code.groups()
    if letter:
        kind = _KINDS[letter]
        itemsize = struct.calcsize({"F": "ff", "D": "dd", "p": "P"}.get(letter, letter))
    else:
        itemsize = int(digits)
    return kind, itemsize, itemsize == 1 or not order or order not in FOREIGN_ORDERS
