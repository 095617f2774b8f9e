"""Asking the driver's compiler which macros it defines, and as what."""

from collections.abc import Sequence

from clraw._base.errors import BuildError
from clraw._source.reading import from_text
from clraw.gl._compute.building import OLDER_VERSIONS, compile_and_link, with_version
from clraw.gl._thread.queue import CommandQueue

# GLSL's own macros are small numbers, so the length of an array can tell each one's value.
_QUESTION = "#ifdef {name}\nint answer_{number}[({name} + 0) + 1];\n#endif\n"
_PROBE = """\
layout(local_size_x = 1) in;
layout(std430) buffer Answers {{ int first;
{questions}}};
void main() {{ first = 1; }}
"""


def ask(queue: CommandQueue, names: Sequence[str], version: str) -> dict[str, str | None]:
    """The value of each macro under a `#version` line, or None if it is undefined."""
    questions = (_QUESTION.format(name=name, number=number) for number, name in enumerate(names))
    heading = f"{version}\n{OLDER_VERSIONS * (not queue.device.es)}"
    [part] = from_text("glsl", heading + _PROBE.format(questions="".join(questions))).parts
    try:
        linked = queue.build(compile_and_link, queue, with_version(part.source, queue.device))
    except BuildError:  # the driver refuses this version, as the build that asked will report
        return dict.fromkeys(names)
    members = linked.actives[0].variables
    values = {member.path[0]: str(member.array_size - 1) for member in members}
    return {name: values.get(f"answer_{number}") for number, name in enumerate(names)}
