"""What `help` and `inspect.signature` show of a kernel: its own parameters."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Self

from clraw._runtime.signature import Param, Signature

if TYPE_CHECKING:
    import inspect

USAGE = "A kernel. Launch it with `.over(size)(arguments)`, which go by position or by name."


class _OnInstances:
    """Not a property, which `inspect.signature` of the class would take for the class's own."""

    def __get__(self, instance: Described | None, owner: type) -> inspect.Signature | None:
        return None if instance is None else instance._python_signature()


class Described(ABC):
    """Passes for a function that has a kernel's parameters."""

    __slots__ = ()
    __signature__ = _OnInstances()

    @abstractmethod
    def _python_signature(self) -> inspect.Signature:
        """Tab completion asks for this, so it must not raise, wait or build."""

    def __get__(self, instance: object, owner: type | None = None) -> Self:
        # With this, `help` sees a function and prints its signature, rather than the whole class.
        return self


def python_signature(signature: Signature | None) -> inspect.Signature:
    """With None, for parameters that are not known, it takes any arguments."""
    import inspect

    if signature is None:
        return inspect.signature(lambda *args, **kwargs: None)
    params = [
        _parameter(param, index < signature.positional)
        for index, param in enumerate(signature.params)
    ]
    # Unlike Python, GLSL may have an optional parameter before a required one.
    return inspect.Signature(params, __validate_parameters__=False)


def _parameter(param: Param, has_position: bool) -> inspect.Parameter:
    from inspect import Parameter

    name = re.escape(param.name)
    without_name = re.sub(rf"\b{name}$|^{name}: ", "", str(param)).rstrip()
    made: Any = Parameter(
        "_",
        Parameter.POSITIONAL_OR_KEYWORD if has_position else Parameter.KEYWORD_ONLY,
        default=_Unquoted("...") if param.optional else Parameter.empty,
        annotation=_Unquoted(without_name),
    )
    made._name = param.name  # the constructor refuses names that kernels have, such as `in`
    parameter: Parameter = made
    return parameter


def with_plain_types(signature: inspect.Signature) -> inspect.Signature:
    """A Python kernel's signature, whose types read as they were written."""
    params = (
        param
        if isinstance(param.annotation, type)
        else param.replace(annotation=_Unquoted(param.annotation))
        for param in signature.parameters.values()
    )
    return signature.replace(parameters=list(params), return_annotation=signature.empty)


class _Unquoted(str):
    __repr__ = str.__str__
