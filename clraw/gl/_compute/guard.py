"""Guard zones on GL, where a driver may drop any write outside the range that is bound."""

from __future__ import annotations

import functools
import re
from typing import Any

from clraw._runtime.interceptors import guard
from clraw._runtime.interceptors.guard import Copy
from clraw._runtime.memory.buffer import Buffer
from clraw._runtime.signature import Param
from clraw._source.text import blank_comments
from clraw.gl._event import Event
from clraw.gl._glsl.scanner import scan


class Guard(guard.Guard):
    word_nbytes = 4

    def _between(self, copies: list[Copy], kernel: Any, plan: Any, values: list[Any]) -> Event:
        for stand_in, original in copies:
            stand_in._copy(original)
        self._submit(kernel, plan, values, False)
        for stand_in, original in copies:
            original._copy(stand_in)
        return Event(kernel.context)

    def _has_run(self, event: Any, *, hurry: bool) -> bool:
        return True  # as far as a read can tell: it comes after, and nothing can hold it back

    def _read(self, zones: Buffer, packed: memoryview) -> None:
        zones._download(packed)

    def _can_reach_past(self, kernel: Any, param: Param) -> bool:
        if not (param.space == "SHADER_STORAGE" and param.layout and param.layout.tail):
            return False
        measured = _measured(kernel._source.text)
        return measured is not None and param.layout.fields[-1].name not in measured


@functools.lru_cache(64)
def _measured(text: str) -> set[str] | None:
    """The blocks' members that a shader calls `length()` on, or None if it might be any."""
    code = blank_comments(text).replace("\\\n", "")
    for line in code.split("\n"):
        if re.match(r"\s*#\s*define\b", line) and re.search(r"##|\blength\b(?!\s*\(\s*\w)", line):
            return None
    words = re.findall(r"\w+|\S", code)
    triples = zip(words, words[1:], words[2:], strict=False)
    names = {name for name, dot, word in triples if (dot, word) == (".", "length")}
    members = {member.name for it in scan(text).declarations for member in it.members}
    return names if names <= members else None
