"""Error messages for a name that is not defined, and for a call that a kernel cannot make."""

import ast
import builtins
import inspect
import math
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from clraw._base.messages import suggestion
from clraw._types.dtypes import DType
from clraw.lang._ir.node import Expr
from clraw.lang._python import intrinsics
from clraw.lang._python.calls import Handler, handler_for
from clraw.lang._python.values import Row, is_literal, is_memory

# Names from CUDA, OpenCL C, GLSL and NumPy, and what a kernel has in their place.
_INSTEAD = {
    "get_global_id gl_GlobalInvocationID": "clraw.global_id(0)",
    "get_local_id gl_LocalInvocationID threadIdx": "clraw.local_id(0)",
    "get_group_id gl_WorkGroupID blockIdx": "clraw.group_id(0)",
    "get_local_size gl_WorkGroupSize blockDim": "clraw.group_size(0)",
    "__syncthreads syncthreads": "clraw.barrier()",
    "clamp": "np.clip(x, low, high)",
    "arange": "range",
    "array asarray ones full zeros_like": "a list, or a vector such as vec(f32, 3)(x, y, z)",
}


_LACKING = {
    "NamedExpr": ":=, except at the start of an if or while test: assign on a line of its own",
    "Dict Set DictComp SetComp": "dicts or sets: use an array or a clraw.Struct",
    "Yield YieldFrom Await": "yield or await: store results in an array",
    "Starred": "starred names: name each item",
    "FunctionDef AsyncFunctionDef": "inner functions: define it outside, as a @clraw.function",
    "ClassDef": "classes: define it outside, as a @clraw.struct",
    "Import ImportFrom": "imports: import at the top of the module",
    "Global Nonlocal": "global variables to change: pass an array, and store in that",
    "Raise": "exceptions: write `assert condition, message`",
    "Try TryStar": "exceptions: test with `if`",
    "With": "`with`: write its body alone",
    "Delete": "del: leave it out",
    "Match": "match: write `if` and `elif`",
}


def refuse(node: ast.AST) -> None:
    name = type(node).__name__
    found = (text for names, text in _LACKING.items() if name in names.split())
    raise TypeError(f"a kernel has no {next(found, f'{name} statements')}")


def unknown_name(name: str, own: Iterable[str], outside: Mapping[str, Any]) -> str:
    """`own` are the function's variables. This suggests nothing that a kernel cannot use."""
    missing = f"the name {name!r} is not defined"
    if name in ("clraw", "math", "np", "numpy"):
        return f"{missing}: import it at the top of the module"
    if instead := _instead(name):
        return f"{missing}: write {instead}"
    for prefix, module in ("math", math), ("clraw", intrinsics), ("np", sys.modules.get("numpy")):
        if _is_usable(vars(module).get(name) if module else None):
            return f"{missing} (did you mean '{prefix}.{name}'?)"
    pythons = vars(builtins)
    others = (other for other in outside if other not in pythons and not other.startswith("__"))
    usable = (other for other in pythons if _is_usable(pythons[other]))
    return missing + suggestion(name, [*own, *others, *usable])


def unknown_attribute(module: Any, name: str) -> str:
    is_library = module.__name__ in ("math", "numpy")
    known = [key for key in dir(module) if not is_library or _is_usable(vars(module).get(key))]
    hint = suggestion(name, known)
    if _is_usable(getattr(math, name, None)):
        hint = f" (did you mean 'math.{name}'?)"
    return f"module {module.__name__!r} has no attribute {name!r}{hint}"


def source_error(callee: Any, written: str) -> str:
    """`written` is how the source spells the callee."""
    if is_memory(callee) or isinstance(callee, tuple | Row):
        return f"an index goes in square brackets, as in {written}[i]"
    if isinstance(callee, Expr) or is_literal(callee):
        return f"{written} is a value here, and not a function: to multiply, write *"
    cannot = f"a kernel cannot call {written}"
    owner = getattr(callee, "__self__", callee)
    module = getattr(callee, "__module__", None) or type(owner).__module__
    if module.lstrip("_").startswith(("random", "numpy.random")):
        return f"{cannot}: pass an array of random numbers, or make them from a seed in a helper"
    if hasattr(owner, "over"):
        return f"{cannot}: launch it from Python, or make its body a @clraw.function"
    if module in ("builtins", "numpy") and (instead := _instead(getattr(callee, "__name__", ""))):
        return f"{cannot}: write {instead}"
    if module.partition(".")[0] not in ("builtins", "numpy", "clraw"):
        if inspect.isfunction(callee):
            return f"a kernel can call {written} once it is marked with @clraw.function"
        if inspect.isclass(callee):
            return f"a kernel can use the class {written} once it is marked with @clraw.struct"
    return f"{cannot}: write it as a @clraw.function, or work it out beforehand"


def check_arguments(handler: Handler, written: str, args: list[Any], named: dict[str, Any]) -> None:
    """Python's own message for wrong arguments would name one of the compiler's functions."""
    signature = inspect.signature(handler)
    try:
        signature.bind(*args, **named)
    except TypeError as error:
        form = f"{written}({', '.join(signature.parameters)})"
        raise TypeError(f"in a kernel, {form} is called wrongly: {error}") from None


def _instead(name: str) -> str | None:
    return next((text for names, text in _INSTEAD.items() if name in names.split()), None)


def _is_usable(value: Any) -> bool:
    return is_literal(value) or isinstance(value, DType) or handler_for(value) is not None
