"""Refusing operators on device memory, which would otherwise seem to work."""

import numbers
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

_ARITHMETIC = "compute in a kernel, or {0._UPDATE}"
_COMPARISON = "compare its {0._READ}"


def _refusal(symbol: str, advice: str = _ARITHMETIC) -> Callable[..., NoReturn]:
    def refuse(self: object, *operands: object) -> NoReturn:
        raise TypeError(f"{self!r} is on a device, and has no `{symbol}`: {advice.format(self)}")

    return refuse


class NoOperators:
    """Without this, NumPy would turn `buf -= array` into a download that rebinds `buf`."""

    __slots__ = ()
    _READ = ".numpy()"
    _UPDATE = "on a host copy from .numpy() and then .write() that back"

    # NumPy's operators give way to ours. `__array_ufunc__ = None` would refuse `np.sum(buf)` too.
    __array_priority__ = float("inf")

    __add__ = __radd__ = __pos__ = _refusal("+")
    __sub__ = __rsub__ = __neg__ = _refusal("-")
    __mul__ = __rmul__ = _refusal("*")
    __matmul__ = __rmatmul__ = _refusal("@")
    __truediv__ = __rtruediv__ = _refusal("/")
    __floordiv__ = __rfloordiv__ = _refusal("//")
    __mod__ = __rmod__ = _refusal("%")
    __divmod__ = __rdivmod__ = _refusal("divmod")
    __pow__ = __rpow__ = _refusal("**")
    __lshift__ = __rlshift__ = _refusal("<<")
    __rshift__ = __rrshift__ = _refusal(">>")
    __and__ = __rand__ = _refusal("&")
    __or__ = __ror__ = _refusal("|")
    __xor__ = __rxor__ = _refusal("^")
    __invert__ = _refusal("~")
    __abs__ = _refusal("abs")
    __lt__ = __gt__ = _refusal("< or >", _COMPARISON)
    __le__ = __ge__ = _refusal("<= or >=", _COMPARISON)
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> Any:
        """Host data is refused. Anything else is compared by identity, as `in` and dicts need."""
        is_data = isinstance(other, numbers.Number | Sequence) or hasattr(type(other), "__array__")
        if is_data and not isinstance(other, str | NoOperators):
            _refusal("== or !=", _COMPARISON)(self)
        return True if other is self else NotImplemented

    def __bool__(self) -> NoReturn:
        raise TypeError(
            f"{self!r} is on a device, and is neither true nor false: test its "
            f"{self._READ}.any() for the contents, its .size for emptiness, or `is not None`"
        )
