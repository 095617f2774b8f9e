"""A Python prompt that keeps the source of what is typed, so that kernels there compile."""

import ast
import code
import codeop
import contextlib
import importlib.util
import linecache
import os
import rlcompleter
import sys
import traceback
from collections.abc import Iterator
from itertools import takewhile
from types import ModuleType
from typing import Any

import clraw
from clraw._jit.unbound import UnboundKernel
from clraw._runtime.launch.kernel import Kernel

_HISTORY = "~/.clraw_history"
_HISTORY_LINES = 1000
_PIPED = "<stdin>"
_PACKAGE = os.path.dirname(clraw.__file__) + os.sep


def run_prompt() -> int:
    """Run an interactive prompt on a terminal, or else what is piped in. Return the status."""
    # As at Python's own prompt, what is typed is `__main__`, and can import from this folder.
    main = sys.modules["__main__"] = ModuleType("__main__")
    sys.path.insert(0, "")
    names = vars(main)
    names.update(clraw=clraw, cl=clraw.cl, gl=clraw.gl)
    try:
        names["ctx"] = clraw.default_context()
        ready = f"clraw, cl, gl and ctx are ready: ctx is {names['ctx']!r}"
    except clraw.Error as error:
        print(f"There is no ctx: {error}\n`clraw doctor` may tell more.", file=sys.stderr)
        ready = "clraw, cl and gl are ready"
    if not sys.stdin.isatty():
        return _run_script(sys.stdin.buffer.read(), names)
    banner = f"clraw {clraw.__version__} on Python {sys.version.split()[0]}\n{ready}"
    with _line_editing(names):
        _Console(names).interact(banner, exitmsg="")
    return 0


class _Console(code.InteractiveConsole):
    """Each statement is a file of its own, whose lines count from 1."""

    _number = 1

    def runsource(self, source: str, filename: str = "", symbol: str = "single") -> bool:
        filename = f"<prompt {self._number}>"
        _cache_source(filename, source)
        is_incomplete = super().runsource(source, filename, symbol)
        if source.strip() and not is_incomplete:
            self._number += 1
        return is_incomplete

    def showtraceback(self) -> None:
        if isinstance(error := sys.exception(), clraw.Error):
            _show(error)
        else:
            super().showtraceback()


def _run_script(data: bytes, names: dict[str, Any]) -> int:
    """Run as a file, where a blank line ends no block, but print each expression's value."""
    try:
        _cache_source(_PIPED, source := importlib.util.decode_source(data))
        compiler: Any = codeop.Compile()  # which carries `from __future__` over to later statements
        steps = [
            compiler(ast.Interactive([node]), _PIPED, "single")
            if isinstance(node, ast.Expr)
            else compiler(ast.Module([node], []), _PIPED, "exec")
            for node in ast.parse(source, _PIPED).body
        ]
    except (SyntaxError, ValueError) as error:
        traceback.print_exception(error, limit=0)
        return 1
    try:
        for step in steps:
            exec(step, names)
    except BrokenPipeError:
        raise
    except Exception as error:
        _show(error)
        return 1
    return 0


def _show(error: BaseException) -> None:
    """clraw's own errors say what is wrong, so their traceback ends at the user's last line."""
    frames = error.__traceback__ and error.__traceback__.tb_next  # the first frame is ours
    trace = traceback.TracebackException(type(error), error, frames)
    if isinstance(error, clraw.Error):
        trace.stack[:] = takewhile(lambda call: not call.filename.startswith(_PACKAGE), trace.stack)
    sys.stdout.flush()
    trace.print(file=sys.stderr)


def _cache_source(filename: str, source: str) -> None:
    """Put source in `linecache`. With no modification time, it never looks for the file."""
    lines = [f"{line}\n" for line in source.split("\n")]
    linecache.cache[filename] = len(source), None, lines, filename


@contextlib.contextmanager
def _line_editing(names: dict[str, Any]) -> Iterator[None]:
    try:
        import readline
    except ImportError:
        yield
        return
    readline.set_completer(_Completer(names).complete)
    is_libedit = "libedit" in (readline.__doc__ or "")
    readline.parse_and_bind("bind ^I rl_complete" if is_libedit else "tab: complete")
    readline.set_history_length(_HISTORY_LINES)
    history = os.path.expanduser(_HISTORY)
    with contextlib.suppress(OSError):
        readline.read_history_file(history)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            readline.write_history_file(history)


class _Completer(rlcompleter.Completer):
    def _callable_postfix(self, value: object, word: str) -> str:
        if isinstance(value, Kernel | UnboundKernel):  # what follows is `.over`, and not a call
            return word
        return super()._callable_postfix(value, word)  # type: ignore[misc, no-any-return]
