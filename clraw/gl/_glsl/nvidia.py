"""What NVIDIA's GL gets wrong: edits to a hand-written shader, and blocks that must be refused."""

import decimal
import math
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from clraw._base.errors import Unsupported
from clraw._source.loops import Edit
from clraw._types.dtypes import Scalar, f32, f64, i32, i64, u32
from clraw.gl._glsl.constants import integer_of
from clraw.gl._glsl.functions import Functions
from clraw.gl._glsl.operands import (
    CHOICES,
    calls_of,
    hiding,
    operands_of,
    overloads,
    scalars_in,
    through,
)
from clraw.gl._glsl.reads import reads_of
from clraw.gl._glsl.reflection import Active, Variable
from clraw.gl._glsl.scanner import Shader
from clraw.gl._glsl.tokens import Terms, split
from clraw.gl._glsl.types import NUMERICS

_DOUBLE = re.compile(r"(?<![\w.])((?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)(?:lf|LF)\b")
_ALL_ONES = {i32: "-1", u32: "0xFFFFFFFFu"}
_TO_32_BITS = {name for name, numeric in NUMERICS.items() if numeric.scalar in _ALL_ONES}
_TO_64_BITS = {name for name in NUMERICS if re.fullmatch(r"u?int64_t|[iu]64vec.", name)}


def corrected(shader: Shader, is_es: bool = False) -> Shader:
    """The shader in a form that means the same, and that the driver compiles correctly."""
    scalars = scalars_in(shader.code.text)
    if i64 in scalars and not is_es:
        shader, scalars = _with_wide_floats(shader, scalars), scalars | {f64}
    functions = Functions(shader)
    # Two nested min or max become one instruction, which drops the sign of a negated operand.
    hidden: list[Terms] = [*calls_of(CHOICES, functions), *_constant_indices(shader, functions)]
    if i64 in scalars:  # or `(a << 40) + 1` shifts by 8
        counts = (count for _, count in operands_of(("<<", "<<="), functions))
        hidden += (count for count in counts if integer_of(count, {}) not in range(32))
    edits = [*through("clraw_hide", hidden), *_masks(functions), *_literals(shader.code.text)]
    heading = hiding(scalars, (i32, u32), is_es) if hidden else ""
    # After `uint u = a`, which GLSL ES does not allow, `u` needs the mask that `uint(a)` gets.
    if not is_es and (reads := [*reads_of(_unsigned_names(functions), functions)]):
        edits += through("clraw_mask", reads)
        heading += overloads("clraw_mask", scalars, {u32: f" & {_ALL_ONES[u32]}"})
    return shader.edited(edits, heading)


def _with_wide_floats(shader: Shader, scalars: set[Scalar]) -> Shader:
    """A float's conversion to a 64-bit integer stops at 32 bits, and a double's does not."""
    calls = calls_of(_TO_64_BITS, Functions(shader))
    edits = [*through("clraw_widen", (arg for _, args in calls for arg in split(args.inside, ",")))]
    names = {numeric: name for name, numeric in NUMERICS.items()}
    overloads = (
        f"{names[given._replace(scalar=f64)] if given.scalar is f32 else name} "
        f"clraw_widen({name} a) {{ return a; }}\n"
        for given, name in names.items()
        if given.scalar in scalars and given.columns == 1
    )
    return shader.edited(edits, "".join(overloads) if edits else "")


def _unsigned_names(functions: Functions) -> dict[str, int]:
    """Those that may be a `uint` and are always numbers, each with the brackets that give one."""
    return {
        name: max(brackets for _, brackets in types)
        for name, types in functions.types.items()
        if all(kind in NUMERICS and NUMERICS[kind].columns == 1 for kind, _ in types)
        and any(NUMERICS[kind].scalar is u32 for kind, _ in types)
    }


def _constant_indices(shader: Shader, functions: Functions) -> Iterator[Terms]:
    """A load at one of these can move past a store to another block that got the same buffer."""
    members = (member for block in shader.aliased_blocks for member in block.members)
    lengths = {member.name: member.lengths[0] for member in members if member.lengths}
    for terms in functions.expressions if lengths else ():
        for name, index in pairwise(terms):
            is_member = name.text in lengths and name.text not in functions.variables
            if is_member and index.text == "[" and index.inside and index not in functions.varying:
                # An index that may be out of range stays as it is, for the compiler to check.
                length, value = lengths[name.text], integer_of(index.inside, {})
                if length == 0 or (value is not None and value < (length or 0)):
                    yield index.inside


def _masks(functions: Functions) -> Iterator[Edit]:
    """Without a mask, `float(uint(a))` gets the value of a nearby `float(a)`."""
    for name, args in calls_of(_TO_32_BITS, functions):
        if not (args.inside[0].text.startswith("gl_") and len(args.inside) <= 3):
            yield name.start, name.start, "("
            yield args.end, args.end, f" & {_ALL_ONES[NUMERICS[name.text].scalar]})"


def _literals(code: str) -> Iterator[Edit]:
    """The driver rounds a double's digits toward 0, so these lie a little above its value."""
    for found in _DOUBLE.finditer(code):
        if 0 < (value := float(found[1])) < math.inf:
            terms = decimal.Decimal(value), decimal.Decimal(math.ulp(value) / 4)
            yield *found.span(1), f"{decimal.Context(prec=25).add(*terms):.24e}"


def check_blocks(actives: Iterable[Active], device: str) -> None:
    for block in actives:
        for member in block.variables if block.space in ("SHADER_STORAGE", "UNIFORM") else ():
            if fault := _fault_in(member):
                feature, cure = fault
                raise Unsupported(feature, device, f"{member.name} in {block.name} would be {cure}")


def _fault_in(member: Variable) -> tuple[str, str] | None:
    names = [at for at, step in enumerate(member.path) if isinstance(step, str)]
    if len(names) < 2 or member.type not in NUMERICS:  # it is in no struct, or is a handle
        return None
    scalar, rows, columns = NUMERICS[member.type]
    if member.is_row_major and columns not in (1, rows):
        feature = "a row-major matrix that is not square, in a struct"
        return feature, "misread. Make it column-major, or a member of the block itself"
    axes = len(member.path) - 1 - names[-1]
    if axes > 1 and scalar.itemsize == 8 and rows > 2 and columns == 1:
        feature = f"an array of arrays of {member.type} in a struct"
        return feature, "laid out too tightly. Give the array one axis"
    return None
