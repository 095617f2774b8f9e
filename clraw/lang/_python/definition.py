"""A Python function as the compiler reads it: its source, and the outside names that it can see."""

import ast
import builtins
import contextlib
import dis
import functools
import inspect
import linecache
import re
import sys
import textwrap
from collections import ChainMap, Counter
from collections.abc import Callable, Iterator, Mapping
from types import FrameType, FunctionType
from typing import Any

from clraw._base.errors import BuildError
from clraw._base.messages import describe
from clraw._types.dtypes import DType
from clraw.lang._ir.node import Where, recursion_guard

_TEXT = "<kernel>"
# What the front end and the IR raise for an error in the user's source.
_MISTAKES = (TypeError, ValueError, ArithmeticError, LookupError, NameError, AttributeError)


class Definition:
    """A function for kernels. Names from outside keep the values that they had at its `def`."""

    def __init__(self, function: FunctionType, lines: list[str], names: Mapping[str, Any]) -> None:
        code = function.__code__
        self.function, self.name, self.file = function, code.co_name, code.co_filename
        self._lines, self._line, self.names = lines, code.co_firstlineno, names

    @functools.cached_property
    def tree(self) -> ast.FunctionDef:
        block = "".join(inspect.getblock(self._lines[self._line - 1 :]))
        # Under an `if`, an indented definition keeps its columns. Blank lines keep its rows.
        is_indented = block[:1].isspace()
        heading = "\n" * (self._line - 1 - is_indented) + "if 1:\n" * is_indented
        found = None
        with contextlib.suppress(SyntaxError, IndexError):
            found = ast.parse(heading + block, self.file).body[0]
        found = found.body[0] if isinstance(found, ast.If) else found
        if not isinstance(found, ast.FunctionDef) or found.name != self.name:
            raise Where(self.file, self._line)._error(
                f"`def {self.name}` is not here. Kernels and their helpers are written with a "
                "plain def, in a file that has not changed since it was imported"
            )
        return found

    @functools.cached_property
    def _targets(self) -> list[Any]:
        return _targets_in(self.tree)

    @functools.cached_property
    def assignments(self) -> Counter[str]:
        """How often the body assigns each name."""
        return Counter(target.id for target in self._targets if type(target) is ast.Name)

    @functools.cached_property
    def changed(self) -> set[str]:
        """The names that are assigned, whole or in part."""
        return set(map(_root_name, self._targets))

    def reads_after(self, name: str, statement: ast.stmt) -> bool:
        end = statement.end_lineno or 0, statement.end_col_offset or 0
        uses = (node for node in ast.walk(self.tree) if type(node) is ast.Name and node.id == name)
        return any((use.lineno, use.col_offset) >= end for use in uses)

    def where(self, at: Any) -> Where:
        text = self._lines[at.lineno - 1].rstrip("\r\n")
        column = len(text.encode()[: at.col_offset].decode(errors="ignore")) + 1
        return Where(self.file, at.lineno, column, text)

    @contextlib.contextmanager
    def errors_at(self, at: ast.AST) -> Iterator[None]:
        """Turn an exception about the user's code into a BuildError that points at a node."""
        try:
            yield
        except _MISTAKES as error:
            raise self.where(at)._error(str(error)) from None

    @property
    def parameters(self) -> dict[str, ast.arg]:
        given = self.tree.args
        if rest := given.vararg or given.kwarg:
            raise self.where(rest)._error("name each parameter, in place of *args and **kwargs")
        return {param.arg: param for param in (*given.posonlyargs, *given.args, *given.kwonlyargs)}

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    def annotation(self, name: str, written: ast.expr | None) -> Any:
        """What a parameter, "return" or a variable is annotated with, or else None."""
        found = self.function.__annotations__.get(name)
        found = found if found is not None or written is None else ast.unparse(written)
        for _ in range(2):  # a quoted annotation, where all are postponed, is quoted twice
            if isinstance(found, str):
                try:
                    found = eval(found, {}, self.names)
                except Exception as error:
                    raise self.where(written)._error(f"in this annotation: {error}") from None
        return None if found is Any else found


def changed_by(statement: ast.AST) -> set[str]:
    return set(map(_root_name, _targets_in(statement)))


def _targets_in(tree: ast.AST) -> list[Any]:
    return [node for node in ast.walk(tree) if type(getattr(node, "ctx", None)) is ast.Store]


def _root_name(target: ast.expr) -> str:
    while isinstance(target, ast.Attribute | ast.Subscript):
        target = target.value
    return getattr(target, "id", "")


class Helper:
    """A function that kernels can call. Python can still call it too."""

    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self.__wrapped__ = definition.function
        functools.update_wrapper(self, definition.function)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.__wrapped__(*args, **kwargs)

    def __reduce__(self) -> str:
        return self.__wrapped__.__qualname__

    def __repr__(self) -> str:
        return f"<clraw.function {self._definition.name}>"


def function(python_function: Callable[..., Any], /) -> Helper:
    """A decorator that lets kernels call a function. Python can still call the result too.

    A parameter with no annotation takes any type. Raises TypeError unless the function is written
    with `def`, and BuildError if Python has not kept its source.
    """
    frame = inspect.currentframe()
    return Helper(define(python_function, frame and frame.f_back))


def define(function: object, caller: FrameType | None) -> Definition:
    if not isinstance(function, FunctionType):
        raise TypeError(f"this needs a function written with def, got {describe(function)}")
    code, file = function.__code__, function.__code__.co_filename
    linecache.checkcache(file)
    lines = linecache.getlines(file, function.__globals__)
    if not lines:
        with contextlib.suppress(OSError):  # where the prompt of Python 3.13 keeps them
            lines = inspect.findsource(function)[0]
    if len(lines) < code.co_firstlineno:
        raise Where(file, code.co_firstlineno)._error(
            f"Python has not kept the source of {code.co_name}. Define it in a file, in a "
            "notebook's plain cell or at the prompt of `python -m clraw`, or pass its text to "
            "clraw.kernel"
        )
    cells = _Cells(dict(zip(code.co_freevars, function.__closure__ or (), strict=True)))
    # A helper that is defined further down is found later, through the live names.
    live: Any = ChainMap(cells, function.__globals__, vars(builtins))  # type: ignore[arg-type]
    early = _values_now(code, live)
    if caller and caller.f_locals is not caller.f_globals:
        # A postponed annotation makes no closure, though it may name the caller's variables.
        texts = [hint for hint in function.__annotations__.values() if isinstance(hint, str)]
        words = set(re.findall(r"\w+", " ".join(texts)))
        around = caller.f_locals.items()
        early = {k: v for k, v in around if k in words or isinstance(v, DType)} | early
    return Definition(function, lines, live.new_child(early))


def _values_now(code: Any, names: Mapping[str, Any]) -> dict[str, Any]:
    """Copies of the values of the outside names that a function mentions."""
    found: dict[str, Any] = {}
    for inner in filter(inspect.iscode, code.co_consts):
        found |= _values_now(inner, names)
    for name in (*code.co_names, *code.co_freevars):
        # The x of `v.x` must not cost a copy of some vast array of that name.
        if name in names and (not _is_array(names[name]) or _is_read(name, code)):
            found[name] = _copied(names[name])
    return found


def _is_read(name: str, code: Any) -> bool:
    uses = (step.opname for step in dis.get_instructions(code) if step.argval == name)
    return any(not opname.endswith(("ATTR", "METHOD")) for opname in uses)


def _is_array(value: Any) -> bool:
    numpy = sys.modules.get("numpy")
    return bool(numpy) and isinstance(value, numpy.ndarray)  # type: ignore[union-attr]


def _copied(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_copied, value))
    if type(value) is dict:
        return {key: _copied(item) for key, item in value.items()}
    return value.copy() if _is_array(value) else value


class _Cells(Mapping[str, Any]):
    """The variables of enclosing functions that have a value by now."""

    def __init__(self, cells: dict[str, Any]) -> None:
        self._cells = cells

    def __getitem__(self, name: str) -> Any:
        try:
            return self._cells[name].cell_contents
        except ValueError:
            raise KeyError(name) from None

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._cells if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def define_text(text: str, names: Mapping[str, Any]) -> Definition:
    """Run a module's text. Its kernel is the function marked as one, or else the last."""
    text = textwrap.dedent(text)
    lines, scope = text.splitlines(keepends=True), {**vars(builtins), **names}
    try:
        with recursion_guard(Where(_TEXT, 1)):
            statements = ast.parse(text, _TEXT).body
    except SyntaxError as error:
        place = Where(_TEXT, error.lineno or 0, error.offset or 0, (error.text or "").rstrip())
        raise place._error(error.msg) from None
    definitions, marked, outside, snapshots = [], [], dict(scope), []
    for statement in statements:
        if not isinstance(statement, ast.FunctionDef):
            _run(statement, lines, scope)
            continue
        decorators, statement.decorator_list = statement.decorator_list, []
        _run(statement, lines, scope)
        made, early = scope[statement.name], dict[str, Any]()
        definition = Definition(made, lines, ChainMap(early, scope))
        definition.tree, scope[statement.name] = statement, Helper(definition)
        early |= scope | _values_now(made.__code__, scope)
        snapshots.append((early, {name for name in outside if scope.get(name) is outside[name]}))
        definitions.append(definition)
        if any("kernel" in ast.unparse(decorator) for decorator in decorators):
            marked.append(definition)
    # What the text defines, even further down, hides the caller's name.
    hidden = {name for name in outside if scope.get(name) is not outside[name]}
    for early, callers in snapshots:
        for name in hidden & callers:
            del early[name]
    if len(marked) > 1 or not definitions:
        raise Where(_TEXT, 1)._error("the text must define one kernel, as `def name(...):`")
    return (marked or definitions)[-1]


def _run(statement: ast.stmt, lines: list[str], scope: dict[str, Any]) -> None:
    import __future__

    module, postponed = ast.Module([statement], []), __future__.annotations.compiler_flag
    try:
        with recursion_guard(Where(_TEXT, statement.lineno)):
            code = compile(module, _TEXT, "exec", postponed)
        exec(code, scope)
    except BuildError:
        raise
    except Exception as error:
        line = getattr(error, "lineno", None) or statement.lineno
        place = Where(_TEXT, line, 0, lines[line - 1].rstrip())
        raise place._error(getattr(error, "msg", None) or str(error)) from None
