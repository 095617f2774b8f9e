"""Asking the driver's compiler about macros and constants, by running a small kernel."""

import ctypes
import marshal
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, TypeVar

from clraw._base.errors import BuildError
from clraw._base.lifetime import Handle
from clraw._source.options import forces_includes
from clraw._source.text import File, Source
from clraw.api import opencl as c
from clraw.cl._backend import building
from clraw.cl._backend.commands import enqueue, open_queue, raise_failure, wait_for_event
from clraw.cl._backend.queue import CommandQueue
from clraw.cl._driver import call, create, sizes
from clraw.cl._info import QUERIES

_Answer = TypeVar("_Answer")
Build = Callable[[CommandQueue, Source, str], Handle]

_KERNEL = "clraw_probe"
_MARSHAL_VERSION = 4  # which every Python reads. Importing json would slow a small build
_ANSWER_NBYTES = 2048  # the room for each macro's text
# Built-in macros that are an error without their arguments.
_OPERATOR = r"__(?:has|is)_\w+|__building_module|__identifier|_Pragma|__pragma"
# Each answer is a line: empty if the macro is undefined, and else its text in parentheses. If none
# is defined, the kernel has another name, and need not run.
_MACROS = """\
#define clraw_quoted(text) #text
#define clraw_text(text) clraw_quoted(text)
__constant char clraw_lines[] = ""
{lines};
#if !({any_defined})
#define clraw_probe clraw_nothing
#endif
__kernel void clraw_probe(__global char *clraw_out) {{
    for (int clraw_at = 0; clraw_at < {nbytes} && clraw_at < sizeof clraw_lines; clraw_at++)
        clraw_out[clraw_at] = clraw_lines[clraw_at];
}}
"""


class Probes:
    def __init__(self, queue: CommandQueue, own_options: str) -> None:
        self._queue, self._own_options = queue, own_options

    def macros(self, questions: Iterable[str], options: str) -> dict[str, str | None]:
        """The text of each of the device's own macros, or None if it is undefined."""
        asked = list(questions)
        answers = _each(lambda some: self._macros(some, options), asked)
        if len(answers) < len(asked):  # this raises if the options are at fault
            self._build("__kernel void clraw_nothing(int clraw_unused) {}\n", options)
        return {question: answers.get(question) for question in asked}

    def _macros(self, questions: Sequence[str], options: str) -> dict[str, str | None]:
        names, lines = [question.partition("(")[0].strip() for question in questions], ""
        for name, question in zip(names, questions, strict=True):
            text = (
                f'"({name})"' if re.fullmatch(_OPERATOR, question) else f"clraw_text(({question}))"
            )
            lines += f'#ifdef {name}\n{text}\n#endif\n"\\n"\n'
        nbytes, tests = _ANSWER_NBYTES * len(names), [f"defined {name}" for name in names]
        probe = _MACROS.format(lines=lines, any_defined=" || ".join(tests), nbytes=nbytes)
        program = self._build(probe, options)
        if _KERNEL not in QUERIES["clGetProgramInfo"]["kernel_names"].ask(program):
            return dict.fromkeys(questions)
        texts = (
            _run(self._queue, program, nbytes)
            .partition(b"\0")[0]
            .decode(errors="replace")
            .split("\n")
        )
        pairs = zip(questions, texts, strict=False)
        return {question: text[1:-1].strip() if text else None for question, text in pairs}

    def constants(
        self, text: str, options: str, groups: Mapping[str, list[str]], build: Build | None = None
    ) -> dict[str, list[int]]:
        """The values of each group of expressions that compiles after a text."""

        def ask(keys: Sequence[str]) -> dict[str, list[int]]:
            questions = [question for key in keys for question in groups[key]]
            lines = [
                f"{text}\n__kernel void {_KERNEL}(__global unsigned *clraw_out) {{",
                *(f"    clraw_out[{index}] = {one};" for index, one in enumerate(questions)),
                "}\n",
            ]
            probe, nbytes = "\n".join(lines), 4 * len(questions)
            reply = self.remembered(
                lambda: _run(self._queue, self._build(probe, options, build), nbytes),
                options,
                probe,
            )
            answers = iter(memoryview(reply).cast("I"))
            return {key: list(islice(answers, len(groups[key]))) for key in keys}

        return _each(ask, list(groups))

    def remembered(self, find: Callable[[], _Answer], options: str, *key: str) -> _Answer:
        """Plain data that depends only on the device, the options and the key, kept on disk."""
        from clraw._base.cache import Entry

        if forces_includes(options):
            return find()
        entry = Entry(self._queue.device._binary_target(), options, *key)
        if (data := entry.read()) is None:
            found: Any = find()
            entry.write(data := marshal.dumps(found, _MARSHAL_VERSION))
        answer: _Answer = marshal.loads(data)
        return answer

    def _build(self, text: str, options: str, build: Build | None = None) -> Handle:
        source = Source.of(File("<probe>", text, 0))
        return (build or building.build_source)(
            self._queue, building.without_warnings(source), options + self._own_options
        )


def _each(
    ask: Callable[[Sequence[str]], dict[str, _Answer]], keys: Sequence[str]
) -> dict[str, _Answer]:
    """Ask about all at once, or if that does not build, about as many as will."""
    try:
        return ask(keys) if keys else {}
    except BuildError:
        half = len(keys) // 2
        return _each(ask, keys[:half]) | _each(ask, keys[half:]) if half else {}


def _run(owner: CommandQueue, program: Handle, nbytes: int) -> bytes:
    # On a queue of its own, since the context's may be busy, or held back by a user event.
    queue = open_queue(owner._live(), owner.device)
    kernel = Handle(create(c.api.clCreateKernel, program, _KERNEL.encode()), c.api.clReleaseKernel)
    memory, reply = owner.heap().buffer(nbytes), ctypes.create_string_buffer(nbytes)
    pointer = ctypes.c_void_p(memory.value)
    call(c.api.clSetKernelArg, kernel, 0, ctypes.sizeof(pointer), ctypes.byref(pointer))
    event = enqueue(queue, c.api.clEnqueueNDRangeKernel, kernel, 1, None, sizes([1]), sizes([1]))
    wait_for_event(event)
    raise_failure(event, "clEnqueueNDRangeKernel", "the driver builds kernels, but cannot run one")
    enqueue(queue, c.api.clEnqueueReadBuffer, memory, True, 0, nbytes, reply)
    return reply.raw
