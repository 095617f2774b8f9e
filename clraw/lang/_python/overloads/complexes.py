"""Complex numbers: arithmetic on their two parts, and calls of the library for the rest."""

import contextlib
import math
from collections.abc import Callable
from functools import partial
from typing import Any

from clraw.lang import _ir as ir
from clraw.lang._ir.types import Complex, complex_of, kind_of, same
from clraw.lang._library import complexes as library
from clraw.lang._python import operators
from clraw.lang._python.casts import cast, described, own_type, type_named
from clraw.lang._python.overloads.matrices import shared
from clraw.lang._python.promotion import common_type
from clraw.lang._python.values import Method, is_complex, is_literal, is_number, is_static
from clraw.lang._python.weak import float_type, is_weak, marked, translator, with_weakness

Handler = Callable[..., Any]
_real = operators.operate
_TRIGONOMETRY = "sin", "cos", "tan", "sinh", "cosh", "tanh"
_IN_LIBRARY = {"sqrt", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sign"}
_IN_LIBRARY |= {prefix + name for prefix in ("", "a") for name in _TRIGONOMETRY}


def _parts(value: Any) -> tuple[Any, Any]:
    """The real and imaginary part. Each may be written only once."""
    if type(value) is complex:
        return value.real, value.imag
    if is_number(value):
        return value, 0
    if not is_complex(value):
        raise TypeError(f"this needs a complex or real number, and got {described(value)}")
    if type(value) is ir.Construct:
        return value.values[0], value.values[1]
    whole = shared(value)
    return ir.Member(whole, "real"), ir.Member(whole, "imag")


def _made(dtype: Complex, real: Any, imag: Any) -> ir.Expr:
    return ir.Construct(dtype, (cast(real, dtype.scalar), cast(imag, dtype.scalar)))


def as_complex(value: Any, dtype: Complex) -> ir.Expr:
    is_alike = isinstance(value, ir.Expr) and same(value.type, dtype)
    return value if is_alike else _made(dtype, *_parts(value))


def construct(dtype: Complex, real: Any = 0, imag: Any = None) -> Any:
    if imag is None:
        return _made(dtype, *_parts(real))
    if is_number(real) and is_number(imag):
        return _made(dtype, real, imag)
    (a, b), (c, d) = (_parts(as_complex(value, dtype)) for value in (real, imag))
    return _made(dtype, _real("-", a, d), _real("+", b, c))


def python_complex(real: Any = 0, imag: Any = None) -> Any:
    given = (real,) if imag is None else (real, imag)
    if is_static(given):
        return complex(*given)
    return marked(construct(complex_of(float_type()), *given), True)


def _type_for(values: tuple[Any, ...]) -> Complex:
    dtype = common_type([*values, 0j])
    assert isinstance(dtype, Complex)
    return dtype


def operate(name: str, *values: Any) -> Any:
    """A real operand counts as complex, as in NumPy, which decides the signs of zeros."""
    dtype = _type_for(values)
    if name == "**" and type(values[1]) is int and 0 < values[1] <= 4:
        base = _made(dtype, *map(shared, _parts(as_complex(values[0], dtype))))
        result = operators.fold("*", (base,) * values[1])
    else:
        result = _operation(name, dtype, *(as_complex(value, dtype) for value in values))
    return with_weakness(result, all(map(is_weak, values)))


def _operation(name: str, dtype: Complex, *values: ir.Expr) -> Any:
    if name in _IN_LIBRARY or name in ("/", "**"):
        helper = getattr(library, {"/": "divide", "**": "power"}.get(name, name))
        return translator().call_helper(helper, [with_weakness(x, False) for x in values], {})
    numbers = [with_weakness(part, False) for value in values for part in _parts(value)]
    a, b, *rest = map(shared, numbers) if name == "*" else numbers
    if name in ("neg", "rint"):
        return _made(dtype, _real(name, a), _real(name, b))
    if name == "abs":
        return _real("hypot", a, b)
    if name in ("isnan", "isinf"):
        return _real("|", _real(name, a), _real(name, b))
    if name not in ("+", "-", "*", "==", "!="):
        is_order = name in ("<", "<=", ">", ">=", "min", "max")
        problem = "have no order" if is_order else f"have no {name}"
        raise TypeError(f"complex numbers {problem}: take abs(z), z.real or z.imag")
    c, d = rest
    if name == "*":
        real = _real("-", _real("*", a, c), _real("*", b, d))
        return _made(dtype, real, _real("+", _real("*", a, d), _real("*", b, c)))
    pair = _real(name, a, c), _real(name, b, d)
    return _made(dtype, *pair) if name in "+-" else _real("&" if name == "==" else "|", *pair)


def _part(at: int, value: Any) -> Any:
    if not is_complex(value):
        return cast(0, own_type(value)) if at else value
    if isinstance(value, ir.Expr) and type(value) is not ir.Construct:
        return marked(ir.Member(value, ("real", "imag")[at]), is_weak(value))
    part = _parts(value)[at]  # under a cast, so that a store cannot reach what it was made of
    return part if is_literal(part) else marked(ir.Cast(part.type, part), is_weak(value))


def _conjugate(value: Any) -> Any:
    if not is_complex(value):
        return value
    real, imag = _parts(value)
    return marked(_made(_type_for((value,)), real, _real("neg", imag)), is_weak(value))


def attribute(value: Any, name: str) -> Any:
    if name in ("real", "imag"):
        return _part(int(name == "imag"), value)
    if name in ("conjugate", "conj", "astype", "copy"):
        return Method(name, value)
    if name == "dtype":
        return value.type.public
    raise AttributeError(f"{value.type} has real, imag and conjugate(), but no {name!r}")


def _angle(z: Any, deg: bool = False) -> Any:
    real, imag = _parts(as_complex(z, _type_for((z,))))
    angle = _real("atan2", imag, real)
    return _real("*", angle, 180 / math.pi) if deg else angle


def _is_finite(x: Any) -> Any:
    return _real("&", *(_real("<", _real("abs", part), math.inf) for part in _parts(x)))


def _is_close(a: Any, b: Any, *tolerances: Any) -> Any:
    pair = [with_weakness(as_complex(value, _type_for((a, b))), False) for value in (a, b)]
    return translator().call_helper(library.is_close, [*pair, *tolerances], {})


def _astype(x: Any, dtype: Any) -> Any:
    wanted = type_named(dtype)
    return operate("!=", x, 0) if kind_of(wanted) == "b" else cast(x, wanted)


def _rect(r: Any, phi: Any) -> Any:
    r, phi = (shared(cast(value, float_type())) for value in (r, phi))
    return python_complex(*(_real("*", r, _real(name, phi)) for name in ("cos", "sin")))


def _log(z: Any, base: Any = None) -> Any:
    return operate("log", z) if base is None else operate("/", _log(z), _log(base))


FUNCTIONS: dict[str, Handler] = {
    "real": partial(_part, 0),
    "imag": partial(_part, 1),
    "conjugate": _conjugate,
    "conj": _conjugate,
    "angle": _angle,
}
_NUMPY: dict[str, Handler] = FUNCTIONS | {
    **{name: partial(operate, name) for name in (*_IN_LIBRARY, "isnan", "isinf", "rint")},
    **{f"arc{name}": partial(operate, f"a{name}") for name in _TRIGONOMETRY},
    "round": lambda a: operate("rint", a),
    "isfinite": _is_finite,
    "isclose": lambda a, b, rtol=1e-5, atol=1e-8: _is_close(a, b, rtol, atol, False),
    "reciprocal": partial(operate, "/", 1),
    "positive": lambda x: x,
    "astype": _astype,
    "where": operators.where,
}
_BY_OPERATORS = "add subtract multiply divide negative equal not_equal absolute power square"
_CMATH: dict[str, Handler] = _NUMPY | {
    "log": _log,
    "phase": _angle,
    "polar": lambda z: (operate("abs", z), _angle(z)),
    "isclose": lambda a, b, *, rel_tol=1e-9, abs_tol=0.0: _is_close(a, b, rel_tol, abs_tol, True),
}


def from_numpy(name: str, usual: Handler | None, /, *args: Any, **named: Any) -> Any:
    handler = usual if name in _BY_OPERATORS.split() else _NUMPY.get(name)
    if handler is None:
        raise TypeError(f"{name} takes real numbers here: take abs(z), z.real or z.imag")
    result = handler(*args, **named)
    is_method = name in ("conjugate", "conj") and usual is None
    return result if is_method else with_weakness(result, False)


def from_cmath(function: Any) -> Handler:
    """cmath takes any number as one of Python's complex numbers, and gives Python's numbers."""

    def call(*args: Any, **named: Any) -> Any:
        if is_static((*args, *named.values())):
            with contextlib.suppress(ArithmeticError, ValueError):  # then the device decides
                return function(*args, **named)
        if function.__name__ == "rect":
            return _rect(*args)
        given = (shared(as_complex(value, complex_of(float_type()))) for value in args)
        result = _CMATH[function.__name__](*given, **named)
        as_pythons = partial(with_weakness, as_weak=True)
        return tuple(map(as_pythons, result)) if type(result) is tuple else as_pythons(result)

    return call
