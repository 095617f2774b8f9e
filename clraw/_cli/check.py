"""`clraw check`: a compiler's messages for kernel files, in the form that editors read."""

import contextlib
import gc
import itertools
import logging
import os
import runpy
import sys
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from clraw._base.errors import BuildError, Diagnostic, Error
from clraw._jit.default import default_for
from clraw._source.reading import Defines, Folders, from_file
from clraw._source.text import read_file

_numbers = itertools.count()


def check(files: Sequence[str], defines: Defines, include_dirs: Folders) -> int:
    """Print each file's messages, and return the exit status."""
    with printed_warnings():
        return max(_check(file, defines, include_dirs) for file in files)


@contextlib.contextmanager
def printed_warnings() -> Iterator[None]:
    logger, warnings = logging.getLogger("clraw.build"), _Warnings(logging.WARNING)
    logger.addHandler(warnings)
    try:
        yield
    finally:
        logger.removeHandler(warnings)


def _check(file: str, defines: Defines, include_dirs: Folders) -> int:
    found = []
    try:
        if file.lower().endswith(".py"):
            found = _in_python(file)
        else:
            code = from_file(file, None, defines, include_dirs, "")
            default_for(code.language)._build(code).close()
    except BuildError as error:
        found = error.diagnostics
    except (OSError, ValueError, Error) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        print(f"cannot check {file!r}: {reason}", file=sys.stderr)
        return 1
    for diagnostic in dict.fromkeys(found):  # kernels may share a faulty helper
        print(diagnostic, flush=True)
    return int(any(diagnostic.severity == "error" for diagnostic in found))


class _Warnings(logging.Handler):
    """Prints the first line of each build warning, without the source line that follows it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage().partition("\n")[0])


def _in_python(file: str) -> list[Diagnostic]:
    """Check a file's Python kernels. It is imported, since kernels use the names around them."""
    from clraw._jit.python_kernel import PythonKernel  # loads the compiler, so only for .py files

    read_file(file)  # to tell a file that cannot be read from one that raises OSError
    root, name = Path(file).absolute().parent, f"__clraw_check_{next(_numbers)}__"
    while (root / "__init__.py").exists() and root.name:
        root, name = root.parent, f"{root.name}.{name}"
    try:
        with _as_script(file, root):
            names = runpy.run_path(file, run_name=name)
    except (Exception, SystemExit) as error:
        return _diagnostics(file, error)
    # The kernels that it defines, wherever it keeps them, and those that it imports by name.
    made = (obj for obj in gc.get_objects() if type(obj) is PythonKernel and obj.__module__ == name)
    named = (value for value in names.values() if isinstance(value, PythonKernel))
    kernels, found = dict.fromkeys([*named, *made]), []
    if not kernels:
        found.append(Diagnostic(file, 0, 0, "it makes no @clraw.kernel when imported", "warning"))
    for kernel in kernels:
        try:
            if not kernel._cases:
                _ = kernel.ir
            elif not kernel._cases.has_compiled():
                found += _in_generic(kernel)
        except BuildError as error:
            found += error.diagnostics
    return found


def _in_generic(kernel: Any) -> list[Diagnostic]:
    """Only defaults can tell its types, or the file itself, and a guess could show false errors."""
    try:
        kernel.specialize()
    except TypeError as error:
        file, line, column, _ = kernel._definition.where(kernel._definition.tree)[:4]
        return [Diagnostic(file, line, column, f"not checked: {error}", "warning")]
    return []


@contextlib.contextmanager
def _as_script(file: str, root: Path) -> Iterator[None]:
    """Let the file import its neighbours and its package, and send what it prints to stderr."""
    before = sys.path, sys.argv
    sys.path, sys.argv = [str(root), os.path.dirname(file), *sys.path], [file]
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        sys.path, sys.argv = before


def _diagnostics(file: str, error: BaseException) -> list[Diagnostic]:
    if isinstance(error, BuildError):
        return error.diagnostics
    if isinstance(error, SyntaxError):
        return [Diagnostic(error.filename or file, error.lineno or 0, error.offset or 0, error.msg)]
    line = column = 0
    for frame in traceback.extract_tb(error.__traceback__):
        if frame.filename == file:
            line, column = frame.lineno or 0, (frame.colno or 0) + 1
    return [Diagnostic(file, line, column, f"importing it raised {type(error).__name__}: {error}")]
