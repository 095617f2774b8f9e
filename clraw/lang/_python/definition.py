"""A Python function as the compiler reads it: its source, and the outside names that it can see."""

import ast
import builtins
import contextlib
import copy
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
from typing import Any, get_args

from clraw._base.errors import BuildError
from clraw._base.messages import describe
from clraw._base.simulated import simulated
from clraw._types.dtypes import DType
from clraw.lang._ir.node import Where, recursion_guard
from clraw.lang._python.imported import imported_text, is_as_imported
from clraw.lang._python.mentions import Mentions
from clraw.lang._python.outside import Root, Step, Use, current_reads

_TEXT = "<kernel>"
# What the front end and the IR raise for an error in the user's source.
MISTAKES = (TypeError, ValueError, ArithmeticError, LookupError, NameError, AttributeError)


class Definition:
    """A function for kernels. Names from outside keep the values that they had at its `def`."""

    def __init__(self, function: FunctionType, lines: list[str], names: Mapping[str, Any]) -> None:
        code = function.__code__
        self.function, self.name, self.file = function, code.co_name, code.co_filename
        self._lines, self._line, self._values = lines, code.co_firstlineno, names
        # For text: the caller's globals, by each name that comes from there.
        self.inherited: dict[str, dict[str, Any]] = {}
        self.imported_text: str | None = None
        self._place: Where | None = None
        self._uses: dict[str, Use] = {}

    @functools.cached_property
    def names(self) -> Mapping[str, Any]:
        """The outside names. One that a kernel's translation looks up is watched from then on."""
        return _Names(self._values, self._note_read)

    def _note_read(self, name: str, value: Any) -> None:
        reads, function = current_reads(), self.function
        # The algorithms' own constants never change, and their launches need no test.
        if reads is None or function.__globals__.get("__name__", "").startswith("clraw."):
            return
        if (root := reads.roots.get((self, name))) and root.taken.value is value:
            return
        home: Any = self.inherited.get(name, function.__globals__)
        step = Step("item", name)
        if cell := _cells_of(function).get(name):
            home, step = cell, Step("attribute", "cell_contents")
        elif name not in home:
            home = ChainMap(home, vars(builtins))
        taken = reads.take(value, self._use_of(name))
        reads.roots.setdefault((self, name), Root(self.name, name, home, step, taken))

    def _use_of(self, name: str) -> Use:
        """A name may be only measured, as in `len(a)`, or only taken apart, as in `a[0]`."""
        if name not in self._uses:
            uses = (_use_by(parent, node) for node, parent in self.mentions.with_parents(name))
            self._uses[name] = max(uses, key=get_args(Use).index, default="whole")
        return self._uses[name]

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
        is_unproven = self.imported_text is not None and block not in self.imported_text
        has_annotations = is_unproven and ast.AnnAssign in map(type, ast.walk(found))
        if has_annotations or not is_as_imported(self.function, block):
            raise Where(self.file, self._line)._error(
                f"this file has changed since it was imported, and the text of {self.name} may not "
                "be what Python read. Reload the module, or start the program again"
            )
        return found

    @functools.cached_property
    def mentions(self) -> Mentions:
        return Mentions(self.tree)

    @functools.cached_property
    def assignments(self) -> Counter[str]:
        """How often the body assigns each name."""
        return Counter(target.id for target in self.mentions.targets if type(target) is ast.Name)

    @property
    def changed(self) -> set[str]:
        """The names that are assigned, whole or in part."""
        return self.mentions.changed_by(self.tree)

    def reads_after(self, name: str, statement: ast.stmt) -> bool:
        end = statement.end_lineno or 0, statement.end_col_offset or 0
        uses = (node for node, _ in self.mentions.with_parents(name))
        return any((use.lineno, use.col_offset) >= end for use in uses)

    def placed_at(self, place: Where) -> "Definition":
        """The same function, with `place` as the position of all that is in it."""
        _ = self.mentions, self._signature  # for all copies to share
        placed = copy.copy(self)
        placed._place = place
        return placed

    def where(self, at: Any) -> Where:
        if self._place:
            return self._place
        text = self._lines[at.lineno - 1].rstrip("\r\n")
        column = at.col_offset + 1
        if not text.isascii():
            column = len(text.encode()[: at.col_offset].decode(errors="ignore")) + 1
        return Where(self.file, at.lineno, column, text)

    def errors_at(self, at: ast.AST) -> contextlib.AbstractContextManager[None]:
        """Turn an exception about the user's code into a BuildError that points at a node."""
        return _ErrorsAt(self, at)

    @property
    def parameters(self) -> dict[str, ast.arg]:
        given = self.tree.args
        if rest := given.vararg or given.kwarg:
            raise self.where(rest)._error("name each parameter, in place of *args and **kwargs")
        return {param.arg: param for param in (*given.posonlyargs, *given.args, *given.kwonlyargs)}

    @functools.cached_property
    def _signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    @property
    def signature(self) -> inspect.Signature:
        if reads := current_reads():  # a default value can change in place
            for name, param in self._signature.parameters.items():
                if param.default is not param.empty and (self, name) not in reads.roots:
                    step, taken = Step("attribute", "default"), reads.take(param.default)
                    reads.roots[self, name] = Root(self.name, name, param, step, taken)
        return self._signature

    def annotation(self, name: str, written: ast.expr | None) -> Any:
        """What a parameter, "return" or a variable, named "", is annotated with, or else None."""
        found = (
            self.function.__annotations__.get(name) if name else written and ast.unparse(written)
        )
        for _ in range(2):  # a quoted annotation, where all are postponed, is quoted twice
            if isinstance(found, str):
                try:
                    found = eval(found, {}, self._values)
                except Exception as error:
                    raise self.where(written or self.tree)._error(
                        f"in this annotation: {error}"
                    ) from None
        return None if found is Any else found


def _use_by(parent: ast.AST, name: ast.Name) -> Use:
    match parent:
        case ast.Attribute(attr="shape" | "size" | "ndim" | "dtype") | ast.Call(ast.Name("len")):
            return "size"
        case ast.Attribute(value) | ast.Subscript(value) if value is name:
            return "parts"
    return "whole"


class _ErrorsAt:
    """A class, since it is entered for each node, and `contextmanager` takes longer."""

    def __init__(self, definition: Definition, at: ast.AST) -> None:
        self._definition, self._at = definition, at

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if kind and isinstance(error, MISTAKES):
            raise self._definition.where(self._at)._error(str(error)) from None


class Helper:
    """A function that kernels can call. Python can still call it too."""

    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self.__wrapped__ = definition.function
        functools.update_wrapper(self, definition.function)

    @simulated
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
            f"Python has not kept the source of {code.co_name}, or its file has changed since it "
            "was imported. Define it in a file, in a notebook's plain cell or at the prompt of "
            "`python -m clraw`, or pass its text to clraw.kernel"
        )
    # A helper that is defined further down is found later, through the live names.
    live: Any = ChainMap(_Cells(_cells_of(function)), function.__globals__, vars(builtins))  # type: ignore[arg-type]
    early, words = _values_now(code, live), _words_in_annotations(function)
    if caller and caller.f_locals is not caller.f_globals:
        # A postponed annotation makes no closure, though it may name the caller's variables.
        around = caller.f_locals.items()
        early = {k: v for k, v in around if k in words or isinstance(v, DType)} | early
    early = {word: live[word] for word in words if word in live} | early
    definition = Definition(function, lines, live.new_child(early))
    definition.imported_text = imported_text(function, lines, caller)
    return definition


def _words_in_annotations(function: FunctionType) -> set[str]:
    """Of those that are text. From Python 3.14, asking is also what evaluates the others."""
    try:
        texts = [hint for hint in function.__annotations__.values() if isinstance(hint, str)]
    except NameError:  # a type that is defined further down
        return set()
    return set(re.findall(r"\w+", " ".join(texts)))


def _cells_of(function: FunctionType) -> dict[str, Any]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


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


class _Names(Mapping[str, Any]):
    """A mapping that reports each value which is looked up."""

    def __init__(self, values: Mapping[str, Any], note: Callable[[str, Any], None]) -> None:
        self._values, self._note = values, note

    def __getitem__(self, name: str) -> Any:
        self._note(name, value := self._values[name])
        return value

    def __contains__(self, name: object) -> bool:
        return name in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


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


def define_text(text: str, names: Mapping[str, Any], caller: FrameType | None) -> Definition:
    """Run a module's text. Its kernel is the function marked as one, or else the last."""
    text = textwrap.dedent(text)
    outer, own = (caller.f_globals, caller.f_locals) if caller else ({}, {})
    own = {} if own is outer else own
    lines, scope = text.splitlines(keepends=True), {**vars(builtins), **names, **outer, **own}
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
    plain = (each for each in statements if type(each) is not ast.FunctionDef)
    assigned = {name for each in plain for name in Mentions(each).changed_by(each)}
    inherited = dict.fromkeys(outer.keys() - own.keys() - hidden - assigned, outer)
    for definition in definitions:
        definition.inherited = inherited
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
