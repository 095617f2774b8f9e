"""Whether a function's text, as its file has it now, is the code that Python imported."""

import __future__

import ast
import contextlib
import copy
import dis
import functools
import os
import re
import sys
import time
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from types import CodeType, FrameType, FunctionType
from typing import Any

from clraw._base import started

# These differ with the rest of the file, such as with whether `x` in `x.f()` is an import.
_INCIDENTAL = ("EXTENDED_ARG", "NOP", "PUSH_NULL")
_JUMPS = {*dis.hasjrel, *dis.hasjabs}

_texts: dict[str, tuple[object, str]] = {}  # by file, each with the loader that read it


def imported_text(function: FunctionType, lines: list[str], caller: FrameType | None) -> str | None:
    """A function's file as it was imported, or "" if that text is lost, or None if it is unknown.

    Only this can vouch for a variable's annotation, of which the code has no trace.
    """
    names, file = function.__globals__, function.__code__.co_filename
    if type(loader := names.get("__loader__")) is not SourceFileLoader or loader.path != file:
        return None
    is_importing = caller and caller.f_locals is names and names.get("__name__") != "__main__"
    if is_importing or file not in _texts or _texts[file][0] is not loader:
        is_lost = not is_importing and _was_saved_since_import(loader, names.get("__cached__"))
        _texts[file] = loader, "" if is_lost else "".join(lines)
    return _texts[file][1]


def _was_saved_since_import(loader: SourceFileLoader, bytecode_file: str | None) -> bool:
    with contextlib.suppress(OSError):
        if not started.TIME < (saved := os.path.getmtime(loader.path)) <= time.time():
            return False
        if any(loader is early for early in started.LOADERS):
            return True
        if bytecode_file and not sys.dont_write_bytecode and os.access(bytecode_file, os.W_OK):
            return saved > os.path.getmtime(bytecode_file)  # which an import brings up to date
    return False


def is_as_imported(function: FunctionType, text: str) -> bool:
    code = function.__code__
    try:
        status = os.stat(code.co_filename)
    except (OSError, ValueError):  # such as a notebook's cell, which cannot be edited in place
        return True
    try:
        made = _compiled_like(function, text).replace(co_firstlineno=code.co_firstlineno)
        if made == code or _instructions(made) == _instructions(code):  # the first is quicker
            return True
    except SyntaxError:
        pass
    # An import hook may have rewritten it, or another release of Python compiled it.
    return max(status.st_mtime, status.st_ctime) < started.TIME and _would_import_again(function)


def imported_lambda(function: FunctionType, text: str) -> ast.Lambda | None:
    """The lambda in a file's text that has a function's code. One line may have several."""
    code, found = function.__code__, []
    for node in _lambdas_in(text):
        if node.lineno == code.co_firstlineno:
            bare = ast.Lambda(copy.copy(node.args), node.body)
            bare.args.defaults, bare.args.kw_defaults = [], [None] * len(bare.args.kwonlyargs)
            source = f"def _({', '.join(code.co_freevars)}): return {ast.unparse(bare)}"
            _, _, made, *_ = codes_in(compile(source, code.co_filename, "exec"))
            found += [node] * (_instructions(made) == _instructions(code))
    columns = {column for _, _, column, _ in code.co_positions()}
    return max(found, key=lambda node: node.body.col_offset in columns, default=None)


@functools.lru_cache(8)
def _lambdas_in(text: str) -> list[ast.Lambda]:
    try:
        return [node for node in ast.walk(ast.parse(text)) if type(node) is ast.Lambda]
    except SyntaxError:
        return []


def _compiled_like(function: FunctionType, text: str) -> CodeType:
    code, indent = function.__code__, text[: len(text) - len(text.lstrip())]
    if indent:
        own = "pass" if code.co_name in code.co_freevars else f"global {code.co_name}"
        text = f"def _({', '.join(code.co_freevars)}):\n{indent}{own}\n{text}"
    source: Any = text
    pytest = sys.modules.get("_pytest.assertion.rewrite")
    if pytest and any("@pytest_ar" in inner.co_names for inner in codes_in(code)):
        config = getattr(function.__globals__.get("__loader__"), "config", None)
        pytest.rewrite_asserts(source := ast.parse(text), text.encode(), code.co_filename, config)
    flags = code.co_flags & __future__.annotations.compiler_flag
    module = compile(source, code.co_filename, "exec", flags, dont_inherit=True)
    _, *made = codes_in(module)
    return next(inner for inner in made[bool(indent) :] if inner.co_name == code.co_name)


def _would_import_again(function: FunctionType) -> bool:
    """For a file that has not changed since clraw was imported, but may have before that."""
    code, loader = function.__code__, function.__globals__.get("__loader__")
    if getattr(loader, "path", None) != code.co_filename or not hasattr(loader, "get_code"):
        return True
    try:
        return code in codes_in(loader.get_code(loader.name))  # type: ignore[union-attr]
    except SyntaxError:
        return False


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """Some code, and then that of all the functions, lambdas and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


def _instructions(code: CodeType) -> list[object]:
    """What some code does, in a form that is equal wherever its text is compiled."""
    kept, positions = list[dis.Instruction](), {}
    for step in dis.get_instructions(code):
        positions[step.offset] = len(kept)
        kept += [step] * (step.opname not in _INCIDENTAL)
    found: list[object] = [
        *map(_plain, code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
    ]
    for step in kept:
        if step.opcode in dis.hasconst:
            operand = _constant(code.co_consts[step.arg or 0])
        else:
            operand = positions[step.argval] if step.opcode in _JUMPS else _plain(step.argval)
        found.append((step.opname.replace("_METHOD", "_ATTR").replace("_BORROW", ""), operand))
    return found


def _constant(value: Any) -> object:
    if isinstance(value, CodeType):  # a kernel has only comprehensions and lambdas
        return _instructions(value) if value.co_name.startswith("<") else value.co_name
    if isinstance(value, tuple):
        return [*map(_constant, value)]
    return type(value), repr(value) if isinstance(value, float | complex) else value


def _plain(operand: Any) -> object:
    """Without the prefix that a class gives to a name such as `__x`."""
    if isinstance(operand, tuple):
        return [*map(_plain, operand)]
    return re.sub(r"^_[^_]\w*?(?=__)", "", operand) if isinstance(operand, str) else operand
