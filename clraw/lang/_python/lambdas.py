"""Lambdas in a kernel. Each becomes a helper that also takes the variables which it closes over."""

import ast
import copy
import inspect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from clraw.lang._python.definition import Definition, Helper, as_def
from clraw.lang._python.weak import translator

_COMPREHENSIONS = ast.GeneratorExp, ast.ListComp


class Closure(Helper):
    """A lambda, in the function that wrote it or was given it.

    As in Python, its variables are read when it is called, and its `defaults` when it is made.
    """

    def __init__(
        self, definition: Definition, variables: dict[str, str], defaults: dict[str, Any]
    ) -> None:
        self._definition, self.__name__ = definition, definition.name
        self.variables, self.defaults = variables, defaults  # both by its parameters' names

    def outside(self) -> dict[str, Any]:
        """What it has for its parameters, unless a call gives them."""
        return self.defaults | {param: _variable(name) for param, name in self.variables.items()}

    def check_acyclic(self, above: tuple["Closure", ...] = ()) -> None:
        if self in above:
            raise TypeError("this lambda calls itself, which no device can: write a loop")
        for value in self.outside().values():
            if type(value) is Closure:
                value.check_acyclic((*above, self))

    def keywords(self, args: Sequence[Any], named: dict[str, Any]) -> dict[str, Any]:
        given = self._definition.tree.args
        positional = [param.arg for param in (*given.posonlyargs, *given.args)][: len(args)]
        outside = self.outside()
        return {name: outside[name] for name in outside if name not in positional} | named


@dataclass(frozen=True)
class PassedClosure:
    """A lambda on its way to a helper, with the values that it has from outside itself."""

    definition: Definition
    names: tuple[str, ...]
    values: tuple[Any, ...]


def translate_lambda(routine: Any, node: ast.Lambda) -> Closure:
    definition, names = _lifted(routine.definition, node)
    defaults = {name: routine.visit(value) for name, value in _defaults_of(node).items()}
    kept = {name: routine.evaluated(value, always=True) for name, value in defaults.items()}
    return Closure(definition, dict(zip(names, names, strict=True)), kept)


def _variable(name: str) -> Any:
    if name not in (variables := translator().variables):
        raise NameError(f"a lambda reads {name!r} before it has a value: give it one further up")
    return variables.read(name)


def _defaults_of(node: ast.Lambda) -> dict[str, ast.expr]:
    given = node.args
    last = zip([*given.posonlyargs, *given.args][::-1], given.defaults[::-1], strict=False)
    pairs = *list(last)[::-1], *zip(given.kwonlyargs, given.kw_defaults, strict=True)
    return {param.arg: default for param, default in pairs if default}


def _lifted(owner: Definition, node: ast.Lambda) -> tuple[Definition, list[str]]:
    """A lambda's definition, whose last parameters are the owner's variables that it uses."""
    if node not in owner.lambdas:
        own = owner.assignments.keys() | owner.parameters.keys()
        names = [name for name in dict.fromkeys(_free_in(node, set())) if name in own]
        _check_scopes(owner, node, names)
        tree = as_def(node)
        tree.args = copy.copy(given := node.args)
        added = [ast.copy_location(ast.arg(name), node) for name in names]
        tree.args.kwonlyargs = [*given.kwonlyargs, *added]
        tree.args.defaults, tree.args.kw_defaults = [], []
        kinds = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
        groups = zip(([*given.posonlyargs, *given.args], tree.args.kwonlyargs), kinds, strict=True)
        params = [inspect.Parameter(param.arg, kind) for group, kind in groups for param in group]
        owner.lambdas[node] = owner.inner(tree, inspect.Signature(params)), names
    return owner.lambdas[node]


def _free_in(node: ast.AST, bound: set[str]) -> Iterator[str]:
    """The names in an expression that it does not bind itself."""
    if isinstance(node, ast.Name):
        yield from {node.id} - bound
    elif isinstance(node, ast.Lambda):
        params = {param.arg for param in ast.walk(node.args) if type(param) is ast.arg}
        for default in _defaults_of(node).values() if bound else ():
            yield from _free_in(default, bound)
        yield from _free_in(node.body, {"", *bound, *params})
    else:
        if isinstance(node, _COMPREHENSIONS):
            yield from _free_in(node.generators[0].iter, bound)
            bound = bound | _targets_of(node)
        for child in ast.iter_child_nodes(node):
            yield from _free_in(child, bound)


def _targets_of(node: ast.GeneratorExp | ast.ListComp) -> set[str]:
    parts = (part for loop in node.generators for part in ast.walk(loop.target))
    return {part.id for part in parts if type(part) is ast.Name}


def _check_scopes(owner: Definition, node: ast.Lambda, names: list[str]) -> None:
    """Variables are found by name, so one must not mean another where the lambda is called."""
    nodes = list(ast.walk(owner.tree))
    calls = (call for call in nodes if type(call) is ast.Call)
    if any(node in (call.func, *call.args, *(k.value for k in call.keywords)) for call in calls):
        return
    for inner in nodes:
        for name in _targets_of(inner) & {*names} if isinstance(inner, _COMPREHENSIONS) else ():
            raise TypeError(
                f"this lambda is kept for later, and a comprehension also sets its {name!r}: "
                f"give it the value as a default, as in lambda x, {name}={name}: ..."
            )
