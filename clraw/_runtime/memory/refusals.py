"""Why a transfer refuses a type, and what to do. Each expression here works as it stands."""

from typing import Any

from clraw._types.dtypes import DType, Record, Scalar, unwrap
from clraw._types.host import Host
from clraw._types.layout import same_values
from clraw._types.records import first_difference
from clraw._types.unions import complex_type
from clraw._types.unknown import why_unknown


def type_problem(wanted: DType, given: DType) -> str | None:
    """Why values of one type are not those of another, at whatever offsets."""
    are_records = isinstance(wanted, Record) and isinstance(given, Record)
    if same_values(wanted, given) if are_records else wanted is given:
        return None
    if why := why_unknown(wanted):
        return f"{why}, so it takes only untyped bytes, got {given}"
    problem = f"needs {wanted} data, got {given}"
    if are_records and wanted.itemsize != given.itemsize:
        return f"{problem} ({wanted.itemsize} and {given.itemsize} bytes each)"
    difference = are_records and first_difference(wanted, given)
    return f"{problem}. It {difference}" if difference else problem


def advice_on_write(target: Any, host: Host) -> str:
    values = "array" if host.is_numpy else "np.asarray(array)"
    is_exact = host.nbytes == target.nbytes
    return _either(_converted(values, host.dtype, target.dtype), f"{values}.tobytes()" * is_exact)


def advice_on_copy(target: Any, source: Any) -> str:
    converted = _converted("source.numpy()", unwrap(source.dtype)[0], target.dtype)
    is_viewable = source.nbytes == target.nbytes and hasattr(source, "view")
    return _either(
        converted and f"ctx.buffer({converted}, target.dtype)",
        "source.view(clraw.void)" * is_viewable,
    )


def _converted(values: str, given: DType, wanted: DType) -> str:
    """An expression for an array with the same values in another type, if there is one."""
    base, _ = unwrap(wanted)
    if isinstance(given, Scalar) and given.kind == "c":
        whole = base if isinstance(base, Scalar) and base.kind == "c" else complex_type(wanted)
        return f"{values}.astype({whole!r})" if whole else ""
    if isinstance(given, Scalar) and isinstance(base, Scalar):
        return values if given is base else f"{values}.astype({base!r})"
    paths = [{leaf.path for leaf in dtype._leaves()} for dtype in (given, base)]
    is_named_alike = paths[0] == paths[1] and not why_unknown(wanted)
    return f"ctx.buffer({values}, target.dtype).numpy()" if is_named_alike else ""


def _either(converted: str, reinterpreted: str) -> str:
    ways = [f"to convert it, pass {converted}"] if converted else []
    ways += [f"to reinterpret its bytes, pass {reinterpreted}"] if reinterpreted else []
    return f": {', or '.join(ways)}" if ways else ""
