"""Hand-written kernels in a form that rusticl runs correctly, or reports that it could not."""

from collections.abc import Iterator, Mapping, Sequence

from clraw._base.errors import BuildError, Unsupported
from clraw._base.lifetime import Handle
from clraw._runtime.loop_limit import CHECK, SLOT, STATUS, explainer, has_loops
from clraw._runtime.signature import Signature
from clraw._source.branches import check_depth
from clraw._source.loops import first_exits
from clraw._source.reading import from_text
from clraw._source.request import BuildRequest
from clraw._source.spirv import has_cycle
from clraw._source.text import Source
from clraw.cl._backend import building
from clraw.cl._backend.executable import Executable
from clraw.cl._backend.queue import CommandQueue
from clraw.cl._backend.reading import Reading
from clraw.cl._backend.rebuilt import Rebuilt
from clraw.cl._backend.rusticl_spirv import corrected
from clraw.cl._signatures.reflection import ReportedParam

_Params = Mapping[str, Sequence[ReportedParam]]  # by kernel

_PREFIX = "clraw_checked_"
# The lanes past a group's row run too. They load 0 and store nothing, so they may never finish.
_WRAPPER = """\
__kernel void {wrapper}({params}__global int *clraw_status, int clraw_slot) {{
    if (get_local_id(0) < get_local_size(0)) {name}({args});
    int clraw_item[] = {{get_global_id(0), get_global_id(1), get_global_id(2)}};
    int clraw_axes = get_work_dim();
{check}
}}
"""
# Parts link only if they have one version of SPIR-V, and a wrapper's signed sums raise its part's.
_SIGNED_SUM = "int clraw_sum_{}(int clraw_term) {{ return clraw_term + 1; }}\n"
_CHECK = CHECK.format(exchange="clraw_exchange", add="clraw_add")
_ATOMICS = """\
#define clraw_exchange(place, old, new) atomic_cmpxchg(&place, old, new)
#define clraw_add(place, number) atomic_add(&place, number)
"""


class Wrapper(Rebuilt):
    """A kernel of a second build, which calls the user's kernel and then checks its loops."""

    def __init__(self, program: Handle, own: Executable, home: Source) -> None:
        name, params = own.signature.name, own.signature.params
        super().__init__(program, own, _PREFIX, Signature(name, params, hidden=(STATUS, SLOT)))
        self.wrapping_program = program
        self.explain = explainer(name, home, own.queue.device.name)


def within_limits(
    queue: CommandQueue,
    request: BuildRequest,
    readings: Sequence[Reading],
    program: Handle,
    kernels: list[Executable],
    params: _Params,
) -> list[Executable]:
    """Refuse branches that are too deep, and wrap the kernels if they may have loops."""
    if not request.parts:
        return _from_binary(queue, request, program, kernels)
    for reading in readings:
        check_depth(reading.code, queue.device.name)
    if kernels and any(has_loops(reading.code.text) for reading in readings):
        return _checking_loops(queue, request, readings, kernels, params)
    return _without_loops(queue, program, kernels)


def _corrected(queue: CommandQueue, program: Handle) -> Handle:
    binary = building.binary_of(program)
    edited = corrected(binary)
    return program if edited == binary else building.build_binary(queue, edited, "")


def _without_loops(
    queue: CommandQueue, program: Handle, kernels: Sequence[Executable]
) -> list[Executable]:
    second = _corrected(queue, program) if kernels else program
    return [kernel if second is program else Rebuilt(second, kernel) for kernel in kernels]


def _checking_loops(
    queue: CommandQueue,
    request: BuildRequest,
    readings: Sequence[Reading],
    kernels: Sequence[Executable],
    params: _Params,
) -> list[Executable]:
    """A Wrapper for each kernel. The user's own build stays the program, and is what is saved."""
    homes = {
        name: max(readings, key=lambda reading: name in reading.declarations.functions)
        for name in params
    }
    own = ({name: params[name] for name in params if homes[name] is one} for one in readings)
    for texts in zip(*map(_rewritings, readings, own), strict=True):
        try:
            program = _corrected(queue, _build_again(queue, request, texts))
        except BuildError as error:
            log = error.log
        else:
            return [
                Wrapper(program, kernel, homes[kernel.signature.name].code) for kernel in kernels
            ]
    detail = f"the check for loops that it cuts short does not compile: {log}"
    raise Unsupported(f"the program {request.name}", queue.device.name, detail)


def _from_binary(
    queue: CommandQueue, request: BuildRequest, program: Handle, kernels: Sequence[Executable]
) -> list[Executable]:
    """The kernels of a program that has no source. A binary of a second build has its wrappers."""
    by_name = {kernel.signature.name: kernel for kernel in kernels}
    if wrapped := [by_name[name] for name in by_name if _PREFIX + name in by_name]:
        home = from_text("opencl", "", name=request.name).parts[0].source
        return [Wrapper(program, kernel, home) for kernel in wrapped]
    if has_cycle(request.spirv or building.binary_of(program)):
        detail = (
            "the driver may cut it short, and clraw can check that only if it builds the source"
        )
        raise Unsupported(f"a loop in {request.name}", queue.device.name, detail)
    return _without_loops(queue, program, kernels)


def _build_again(queue: CommandQueue, request: BuildRequest, sources: Sequence[Source]) -> Handle:
    """The program with another text for each part."""
    if not request.is_linked:
        return building.build_source(queue, sources[0], request.options)
    pairs = zip(sources, request.parts, strict=True)
    parts = [
        building.compile_source(queue, _appended(source, _SIGNED_SUM.format(number)), part.options)
        for number, (source, part) in enumerate(pairs)
    ]
    return building.link(queue, parts, request.options)


def _rewritings(reading: Reading, kernels: _Params) -> Iterator[Source]:
    """The texts to try in turn. The last has no edits inside lines."""
    wrappers = _ATOMICS + "".join(map(_wrapper, kernels, kernels.values()))
    exits = first_exits(reading.declarations.text, "get_num_groups(0) > 0")
    for text in (reading.code.with_replacements(exits), reading.source):
        yield building.without_warnings(_appended(text, wrappers))  # the first build gave them


def _appended(source: Source, text: str) -> Source:
    return source.edited(len(source.text), len(source.text), text)


def _wrapper(name: str, params: Sequence[ReportedParam]) -> str:
    args = [f"clraw_{position}" for position in range(len(params))]
    declared = "".join(
        f"{_type_of(param)} {arg}, " for param, arg in zip(params, args, strict=True)
    )
    return _WRAPPER.format(
        wrapper=_PREFIX + name, name=name, params=declared, args=", ".join(args), check=_CHECK
    )


def _type_of(param: ReportedParam) -> str:
    if param.access:
        return f"__{param.access} {param.type}"
    return f"__{param.space} void *" if param.space else param.type
