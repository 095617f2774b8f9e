"""Integer arithmetic with NumPy's answer for every operand, from operations that are defined."""

from typing import Any

from clraw._types.dtypes import i32, i64, u32, u64
from clraw.lang._python.definition import function
from clraw.lang._python.intrinsics import operation

UNSIGNED: dict[Any, Any] = {i32: u32, u32: u32, i64: u64, u64: u64}


@function
def absolute(a: Any) -> Any:
    """NVIDIA's OpenCL takes `-a if a < 0 else a` to be positive, which the least number is not."""
    top = 8 * a.dtype.itemsize - 1
    return (a ^ a >> top) + (a >> top & 1)


@function
def div_or_zero(a: Any, b: Any) -> Any:
    return 0 if b == 0 else operation("_quotient", a, b)


@function
def mod_or_zero(a: Any, b: Any) -> Any:
    return 0 if b == 0 else operation("_remainder", a, b)


@function
def floor_div(a: Any, b: Any) -> Any:
    # On magnitudes: GLSL leaves negative operands undefined, and C the most negative over -1.
    unsigned = UNSIGNED[type(a)]
    if b == 0:
        return 0
    top = unsigned(abs(a))
    bottom = unsigned(abs(b))
    if (a < 0) == (b < 0):
        return type(a)(operation("_quotient", top, bottom))
    return -type(a)(operation("_quotient", top + bottom - 1, bottom))


@function
def floor_mod(a: Any, b: Any) -> Any:
    return 0 if b == 0 else a - a // b * b


@function
def floor_div_by_positive(a: Any, b: Any) -> Any:
    flip = a >> 8 * a.dtype.itemsize - 1
    return operation("_quotient", a ^ flip, b) ^ flip


@function
def floor_mod_by_positive(a: Any, b: Any) -> Any:
    return a - floor_div_by_positive(a, b) * b


@function
def div_euclid(a: Any, b: Any) -> Any:
    quotient = a // b
    return quotient + 1 if b < 0 and quotient * b != a else quotient


@function
def mod_euclid(a: Any, b: Any) -> Any:
    remainder = a % b
    return remainder - b if remainder < 0 else remainder


@function
def shift_left(a: Any, count: Any) -> Any:
    unsigned = UNSIGNED[type(a)]
    if unsigned(count) >= 8 * a.dtype.itemsize:
        return 0
    return type(a)(operation("_left", unsigned(a), unsigned(count)))


@function
def shift_right(a: Any, count: Any) -> Any:
    if UNSIGNED[type(a)](count) < 8 * a.dtype.itemsize:
        return operation("_right", a, count)
    return a >> 8 * a.dtype.itemsize - 1 if a.dtype.kind == "i" else 0


@function
def integer_power(base: Any, exponent: Any) -> Any:
    if base.dtype.kind == "i" and exponent < 0 and abs(base) != 1:
        return 0
    result = type(base)(1)
    rest = UNSIGNED[type(base)](exponent)
    for _ in range(8 * base.dtype.itemsize):
        if rest & 1:
            result *= base
        base *= base
        rest >>= 1
        if rest == 0:
            break
    return result


@function
def square(x: Any) -> Any:
    return x * x


@function
def power(x: Any, exponent: Any) -> Any:
    """For an exponent that is a small constant."""
    if exponent == 0:
        return type(x)(1)
    if exponent % 2:
        return x ** (exponent - 1) * x
    return (x * x) ** (exponent // 2)


@function
def to_unsigned(x: Any, dtype: Any) -> Any:
    """A negative float wraps, as in NumPy. Neither language defines that cast."""
    magnitude = dtype(abs(x))
    return -magnitude if x < 0 else magnitude


@function
def sign_extended(a: Any) -> Any:
    """Mesa 22 takes `int64_t(a) < 0L` to be false, and NVIDIA mixes it up with a uint's cast."""
    return i64(u32(a) ^ 2**31) - 2**31


@function
def lesser(a: Any, b: Any) -> Any:
    """Mesa's GLSL compiler crashes if it compares the constants of nested 64-bit min and max."""
    return b if b < a else a


@function
def greater(a: Any, b: Any) -> Any:
    return b if b > a else a


@function
def wrap_int8(a: Any) -> Any:
    return a << 24 >> 24


@function
def wrap_int16(a: Any) -> Any:
    return a << 16 >> 16


@function
def advance(at: Any, stop: Any, step: Any) -> Any:
    """A loop's next counter, or `stop` where that would pass it, and so might overflow."""
    unsigned = UNSIGNED[type(at)]
    left = unsigned(stop) - unsigned(at) if step > 0 else unsigned(at) - unsigned(stop)
    return at + step if left > unsigned(abs(step)) else stop
