"""Functions that clraw writes as text."""

import itertools
import linecache
from collections.abc import Callable
from types import CodeType
from typing import Any

_MOST_TEXTS = 512

_compiled: dict[str, CodeType] = {}
_text_numbers = itertools.count(1)


def define(text: str, names: dict[str, Any]) -> Callable[..., Any]:
    """Define the function in some text, with `names` as its globals. A debugger can list it."""
    if (code := _compiled.get(text)) is None:
        if len(_compiled) >= _MOST_TEXTS:
            for old in _compiled.copy().values():
                linecache.cache.pop(old.co_filename, None)
            _compiled.clear()
        file = f"<clraw launch {next(_text_numbers)}>"
        linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
        code = _compiled[text] = compile(text, file, "exec")
    defined: dict[str, Callable[..., Any]] = {}  # apart from its globals, which would be a cycle
    exec(code, names, defined)
    return defined.popitem()[1]
