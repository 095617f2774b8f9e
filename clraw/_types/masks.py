"""Refusing masked arrays, whose hidden values a device would take for data."""

import sys


def _is_masked_array(value: object) -> bool:
    """NumPy's own, or another library's subclass with a mask."""
    numpy = sys.modules.get("numpy")
    return hasattr(type(value), "mask") and bool(numpy and isinstance(value, numpy.ndarray))


def refuse_masked(value: object) -> None:
    """An array in which nothing is masked means the same without its mask."""
    # As bytes, since the mask of records is itself made of records.
    if _is_masked_array(value) and b"\1" in value.mask.tobytes():  # type: ignore[attr-defined]
        raise TypeError(
            "got masked values, and a device has no masks: pass the array's .filled(value), its "
            ".compressed(), or its .data to ignore the mask"
        )
