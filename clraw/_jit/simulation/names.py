"""Two names for one vector or plain struct, which in a kernel are two variables."""

import ast
import ctypes
import sys
from collections.abc import Callable
from typing import Any

from clraw._jit.simulation.syntax import root_name, running


def part_from_other_names(copied: Callable[[Any], Any], is_copied: Callable[[Any], bool]) -> None:
    """`w = v` is a copy. Python makes none, so it is made now that one of them may change."""
    frame, syntax = running()
    node = syntax.node_at(frame)
    name = root_name(node.target if isinstance(node, ast.AugAssign) else node)
    if not name or name in syntax.items:
        return
    variables = frame.f_locals
    changed: Any = variables.get(name)
    if not is_copied(changed):
        return
    place = changed._place
    is_view = bool(place.homes or (place.origin and place.origin.is_linked))

    def parted(value: Any) -> Any:
        if type(value) is list and any(item is changed for item in value):
            value[:] = map(parted, value)
        if type(value) is tuple and any(item is changed for item in value):
            return tuple(map(parted, value))
        return copied(value) if value is changed else value

    for other, value in list(variables.items()):
        is_kept = other == name or (is_view and other in syntax.changed)
        if not is_kept and (new := parted(value)) is not value:
            variables[other] = new
            if sys.version_info < (3, 13):
                ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), 0)
