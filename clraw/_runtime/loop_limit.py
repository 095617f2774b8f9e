"""What both back ends share to report that llvmpipe has cut a hand-written kernel's loops short.

They run the kernel from a wrapper, which then makes two turns of a loop of its own. The limit is on
all loops together, so that one is cut short if any has been.
"""

import functools
from collections.abc import Sequence

from clraw._base.errors import KernelError
from clraw._runtime.executable import Explain
from clraw._runtime.signature import Param
from clraw._source.features import loops_were_cut
from clraw._source.loops import LOOP
from clraw._source.text import Source
from clraw._types.dtypes import i32

STATUS = Param("clraw_status", "buffer", i32, writable=True)
SLOT = Param("clraw_slot", "value", i32)

# Both languages take this, given `clraw_item`, `clraw_axes` and their atomics. A slot is never
# negative, but no compiler knows that.
CHECK = """\
    int clraw_turns = 0, clraw_two = 2 + (clraw_slot >> 31);
    while (clraw_turns < clraw_two) clraw_turns++;
    if (clraw_turns != clraw_two && {exchange}(clraw_status[clraw_slot], 0, 1) == 0) {{
        clraw_status[clraw_slot + 1] = clraw_item[0];
        clraw_status[clraw_slot + 2] = clraw_item[1];
        clraw_status[clraw_slot + 3] = clraw_item[2];
        clraw_status[clraw_slot + 4] = clraw_axes;
        clraw_status[clraw_slot + 6] = {add}(clraw_status[0], 1);
    }}"""


def has_loops(code: str) -> bool:
    """Whether preprocessed text has any."""
    return bool(LOOP.search(code))


def explainer(name: str, code: Source, device: str) -> Explain:
    """The error names a line if there is only one loop, and else only the file."""
    file, line = code.name, 0
    if len(loops := list(LOOP.finditer(code.text))) == 1:
        file, line, _ = code.origin(code.text.count("\n", 0, loops[0].start()) + 1)
    return functools.partial(_error, name, file, line, device)


def _error(name: str, file: str, line: int, device: str, words: Sequence[int]) -> KernelError:
    item, place = tuple(words[1:4][: words[4]]), f"{file}:{line}" if line else file
    subject = f"kernel {name!r}, work-item {item if item[1:] else item[0]}"
    return KernelError(f"{place}: {subject}: {loops_were_cut(device)}", name, file, line, item)
