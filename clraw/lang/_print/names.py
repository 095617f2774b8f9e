"""Any Python identifier as a name that both languages allow, changed only if it must be."""

import contextlib
import functools
import re
from collections.abc import Iterable, Iterator

from clraw._types.structs import C_WORDS, GLSL_WORDS

_MAX_LENGTH = 200
# The built-in functions of both. A kernel of such a name clashes, and a variable would hide one.
_FUNCTIONS = """
    abs abs_diff acos acosh acospi add_sat all any asin asinh asinpi atan atan2 atan2pi atanh atanpi
    barrier bitselect cbrt ceil clamp clz copysign cos cosh cospi cross ctz degrees determinant
    distance dot equal erf erfc exp exp10 exp2 expm1 fabs faceforward fdim floor fma fmax fmin fmod
    fract frexp ftransform fwidth hadd hypot ilogb inverse inversesqrt isequal isfinite isgreater
    isgreaterequal isinf isless islessequal islessgreater isnan isnormal isnotequal isordered
    isunordered ldexp length lgamma lgamma_r log log10 log1p log2 logb mad mad24 mad_hi mad_sat main
    max maxmag mem_fence min minmag mix mod modf mul24 mul_hi nan nextafter noise1 noise2 noise3
    noise4 normalize not popcount pow pown powr prefetch printf radians reflect refract remainder
    remquo rhadd rint rootn rotate round rsqrt select shuffle shuffle2 sign signbit sin sincos sinh
    sinpi smoothstep sqrt step sub_sat tan tanh tanpi texture tgamma transpose trunc upsample
    lessThan lessThanEqual greaterThan greaterThanEqual notEqual roundEven bitCount findLSB findMSB
    matrixCompMult outerProduct uaddCarry usubBorrow umulExtended imulExtended groupMemoryBarrier
    read_mem_fence write_mem_fence wait_group_events to_global to_local to_private enqueue_kernel
    enqueue_marker memcpy memmove memset malloc free abort exit assert
    asm complex defined imaginary linux packed precise quad row_major typeof unix demote i386
    devicecoherent nonprivate queuefamilycoherent shadercallcoherent workgroupcoherent
"""
_FAMILIES = (
    r"[A-Z][A-Z0-9_]{2,}|(CLK?|GL)_\w*|\w+_t|"
    r"(as|convert)_(u?(char|short|int|long)|half|float|double)\w*|(vload|vstore)\w*|"
    r"(atom|atomic|native|half|fast|work_group|sub_group|memory_order|memory_scope|cl|cles|"
    r"async_work_group|intel|amd|pocl)_\w*|(read|write)_(image|pipe)\w*|"
    r"get_(global|local|group|num|work|image|enqueued|sub|max_sub|fence|pipe|kernel|default)\w*|"
    r"(atomic|image|texture|texel|pack|unpack|bitfield|subgroup|memoryBarrier|interpolate|fwidth|"
    r"Emit|End|any|all|shadow|[iu]?sampler|[iu]?texture|[iu]?subpass)([A-Z]|[123]D)\w*|"
    r"\w+Bits?To\w+|\w+(ARB|EXT|NV|OES|AMD)|dFd[xy]\w*|[iuf](8|16|32|64)(vec|mat)\w+|"
    r"(bool|quad|half|float|double|u?(char|short|int|long))\d+(x\d+)?"
)


@functools.cache
def _reserved() -> tuple[frozenset[str], re.Pattern[str]]:
    return frozenset(_FUNCTIONS.split()), re.compile(f"{C_WORDS}|{GLSL_WORDS}|{_FAMILIES}")


@functools.lru_cache(4096)
def legal(hint: str) -> str:
    spelt = re.sub(r"[^\x00-\x7f]", lambda found: _spelling(found[0]), hint)
    # Both languages reserve names with two underscores, and C those that start with one.
    name = re.sub(r"[\W_]+", "_", spelt)[:_MAX_LENGTH]
    name = f"v{name}" if not name[:1].isalpha() or name.lower().startswith("gl_") else name
    words, families = _reserved()
    return f"{name.rstrip('_')}_" if name in words or families.fullmatch(name) else name


def _spelling(letter: str) -> str:
    import unicodedata

    described = unicodedata.name(letter, "")
    if greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", described):
        return greek[2].lower() if greek[1] == "SMALL" else greek[2].title()
    plain = unicodedata.normalize("NFKD", letter)[0]
    return plain if plain.isascii() else f"u{ord(letter):x}"


class Names:
    """Gives each object a name that differs from all others that are visible in its scope."""

    def __init__(self) -> None:
        self._of: dict[object, str] = {}
        self._top: set[str] = set()  # of functions, structs and tables
        self._scopes: list[dict[str, None]] = [{}]  # the kernel's, then those of enclosing calls
        self._counts: list[dict[str, int]] = [{}]

    def __getitem__(self, owner: object) -> str:
        return self._of[owner]

    def top(self, owner: object, hint: str) -> str:
        name, count = legal(hint), 1
        while name in self._top or any(name in scope for scope in self._scopes):
            count += 1
            name = _numbered(hint, count)
        self._top.add(name)
        self._of[owner] = name
        return name

    def local(self, owner: object, hint: str) -> str:
        name, scope, counts = legal(hint), self._scopes[-1], self._counts[-1]
        while name in self._top or name in scope:
            counts[hint] = counts.get(hint, 1) + 1
            name = _numbered(hint, counts[hint])
        scope[name] = None
        self._of[owner] = name
        return name

    @contextlib.contextmanager
    def block(self) -> Iterator[None]:
        scope = self._scopes[-1]
        count = len(scope)
        yield
        while len(scope) > count:
            scope.popitem()

    @contextlib.contextmanager
    def function(self, outer: Iterable[object]) -> Iterator[None]:
        """A function's variables may hide all of the kernel's but those in `outer`."""
        self._scopes.append(dict.fromkeys(map(self._of.__getitem__, outer)))
        self._counts.append({})
        yield
        del self._scopes[-1], self._counts[-1]


def _numbered(hint: str, count: int) -> str:
    return legal(f"{legal(hint)[: _MAX_LENGTH - 12]}_{count}")
