"""What NVIDIA's GL gets wrong: edits to a hand-written shader, and blocks that must be refused."""

import decimal
import math
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise

from clraw._base.errors import Unsupported
from clraw._source.loops import Edit
from clraw._types.dtypes import Scalar, f32, f64, i32, i64, u32, u64
from clraw.gl._glsl.constants import integer_of
from clraw.gl._glsl.functions import Functions
from clraw.gl._glsl.operands import (
    CHOICES,
    ZERO,
    calls_of,
    hiding,
    operands_of,
    overloads,
    scalars_in,
    through,
)
from clraw.gl._glsl.reads import negations, unsigned_reads
from clraw.gl._glsl.reflection import Active, Variable
from clraw.gl._glsl.scanner import Shader
from clraw.gl._glsl.tokens import Terms, split
from clraw.gl._glsl.types import NUMERIC_NAMES, NUMERICS

_DOUBLE = re.compile(r"(?<![\w.])((?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)(?:lf|LF)\b")
_ALL_ONES = {i32: "-1", u32: "0xFFFFFFFFu", i64: "-1L", u64: f"{2**64 - 1}UL"}
_TO_DOUBLES = {name for name, numeric in NUMERICS.items() if numeric.scalar is f64}
_TO_64_BITS = {name for name in NUMERICS if re.fullmatch(r"u?int64_t|[iu]64vec.", name)}


def corrected(shader: Shader, is_es: bool = False, choices: Collection[str] = CHOICES) -> Shader:
    """The shader in a form that means the same, and that the driver compiles correctly."""
    scalars = scalars_in(shader.code.text)
    if i64 in scalars and not is_es:
        shader, scalars = _with_wide_floats(shader, scalars), scalars | {f64}
    functions = Functions(shader)
    # Two nested min or max become one instruction, which drops the sign of a negated operand.
    hidden: list[Terms] = [*calls_of(choices, functions), *_indices(shader, functions, is_es)]
    if i64 in scalars:  # or `(a << 40) + 1` shifts by 8
        counts = (count for _, count in operands_of(("<<", "<<="), functions))
        hidden += (count for count in counts if integer_of(count, {}) not in range(32))
    edits = [
        *through("clraw_hide", hidden),
        *_masks(functions, scalars),
        *_literals(shader.code.text),
    ]
    heading = hiding(scalars, (i32, u32), is_es) if hidden else ""
    # After `uint u = a`, which GLSL ES does not allow, `u` needs the mask that `uint(a)` gets.
    masked = [] if is_es else [*unsigned_reads(functions)]
    if f64 in scalars and not is_es:  # or `double(-a)` does not compile
        masked += negations(functions)
        masked += _arguments(_TO_DOUBLES, functions)
    if masked:
        edits += through("clraw_mask", masked)
        masks = {scalar: f" & {ones}" for scalar, ones in _ALL_ONES.items()}
        heading += overloads("clraw_mask", scalars, masks)
    return shader.edited(edits, heading)


def _arguments(names: Collection[str], functions: Functions) -> Iterator[Terms]:
    return (arg for _, args in calls_of(names, functions) for arg in split(args.inside, ","))


def _with_wide_floats(shader: Shader, scalars: set[Scalar]) -> Shader:
    """A float's conversion to a 64-bit integer stops at 32 bits, and a double's does not."""
    edits = [*through("clraw_widen", _arguments(_TO_64_BITS, Functions(shader)))]
    lines = (
        f"{NUMERIC_NAMES[given._replace(scalar=f64)] if given.scalar is f32 else name} "
        f"clraw_widen({name} a) {{ return a; }}\n"
        for given, name in NUMERIC_NAMES.items()
        if given.scalar in scalars and given.columns == 1
    )
    return shader.edited(edits, "".join(lines) if edits else "")


def _indices(shader: Shader, functions: Functions, is_es: bool) -> Iterator[Terms]:
    """A load at a fixed index can move past a store to another block that got the same buffer.

    GLSL ES need not allow `with_computed_blocks`, so there a variable counts as one too.
    """
    members = (member for block in shader.aliased_blocks for member in block.members)
    lengths = {member.name: member.lengths[0] for member in members if member.lengths}
    for terms in functions.expressions if lengths else ():
        for name, index in pairwise(terms):
            is_member = name.text in lengths and name.text not in functions.variables
            if is_member and index.text == "[" and index.inside:
                # An index that may be out of range stays as it is, for the compiler to check.
                length, value = lengths[name.text], integer_of(index.inside, {})
                is_in_range = length == 0 or (value is not None and value < (length or 0))
                if is_es if index in functions.varying else is_in_range:
                    yield index.inside


def _masks(functions: Functions, scalars: set[Scalar]) -> Iterator[Edit]:
    """Without a mask, `float(uint(a))` gets the value of a nearby `float(a)`."""
    integers = {name for name, one in NUMERICS.items() if one.scalar in scalars & _ALL_ONES.keys()}
    for name, args in calls_of(integers, functions):
        if not (args.inside[0].text.startswith("gl_") and len(args.inside) <= 3):
            yield name.start, name.start, "("
            yield args.end, args.end, f" & {_ALL_ONES[NUMERICS[name.text].scalar]})"


def _literals(code: str) -> Iterator[Edit]:
    """The driver rounds a double's digits toward 0, so these lie a little above its value."""
    for found in _DOUBLE.finditer(code):
        if 0 < (value := float(found[1])) < math.inf:
            terms = decimal.Decimal(value), decimal.Decimal(math.ulp(value) / 4)
            yield *found.span(1), f"{decimal.Context(prec=25).add(*terms):.24e}"


def with_computed_blocks(shader: Shader) -> Shader:
    """Make each storage block an array of one, and index it by a 0 that the compiler cannot see.

    It takes what has a fixed address to be a variable, which no store to another block changes.
    """
    blocks = {block.name: block for block in shader.aliased_blocks}
    ends = ((block, block.terms[-1].end) for block in blocks.values() if not block.lengths)
    edits = [(at, at, "[1]" if one.instance else f" clraw_in{one.name}[1]") for one, at in ends]
    functions = Functions(shader)
    after = {name: rest for terms in functions.expressions for name, rest in pairwise(terms)}
    for name, owner in functions.accesses.items():
        if not (block := blocks.get(owner)):
            continue
        index = ZERO if name in functions.varying else "0"  # a length must stay constant
        if not block.instance:
            edits.append((name.start, name.start, f" clraw_in{owner}[{index}]."))
        elif not block.lengths:
            edits.append((name.end, name.end, f"[{index}]"))
        elif name in functions.varying and (bracket := after.get(name)) and bracket.text == "[":
            edits.append((bracket.start, bracket.start + 1, "[uint(("))
            edits.append((bracket.end - 1, bracket.end, f")) + ({ZERO})]"))
    return shader.edited(edits)


def may_have_fixed_addresses(binary: bytes) -> bool:
    """A binary holds the program's assembly as text."""
    return b"!!NVcp" not in binary or bool(re.search(rb"sbo_buf\d+\[\d", binary))


def has_wide_local_memory(assembly: bytes) -> bool:
    """Local memory holds the arrays that have a computed index, and has only 32 bits a lane."""
    is_stored = re.search(rb"MOV\.[FU]64\S* +lmem|STL\.S64\S* [^;]*\[lmem", assembly)
    return bool(is_stored and re.search(rb"\.[FSU]64\S* [^;,]*,[^;]*lmem", assembly))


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
