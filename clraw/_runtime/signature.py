"""A kernel's parameters, and which argument of a call goes to which."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from clraw._base.messages import blame, suggestion
from clraw._types.dtypes import Block, DType, void

OMITTED: Any = object()  # the argument for an optional parameter that a call leaves out
MISSING: Any = object()  # and for any other


class Param(NamedTuple):
    """One parameter of a kernel. For a buffer or local memory, `dtype` is that of an element."""

    name: str
    kind: Literal["value", "buffer", "local", "image", "sampler"]
    dtype: DType = void
    writable: bool = False
    declaration: str = ""  # as the source has it; empty if the driver does not say
    aliases: tuple[str, ...] = ()
    optional: bool = False
    layout: Block | None = None  # of a GLSL block: its members, with their offsets and strides
    min_nbytes: int = 0  # of a buffer
    max_nbytes: int | None = None
    ndim: int = 0  # of an image
    format: str | None = None  # of an image, if the kernel fixes it
    space: str = ""  # the back end's word for where a buffer or image is bound

    def _need(self) -> Param:
        """All that decides which memory will do."""
        return self._replace(name="", declaration=self.declaration and "known", aliases=())

    def __str__(self) -> str:
        return self.declaration or f"{self.kind} {self.name}"

    def __repr__(self) -> str:
        access = "writable " if self.writable else ""
        return f"<Param {self.name}: {access}{self.kind} of {self.dtype}>"


class Signature:
    """The first `positional` parameters may be given by position, and all of them by name."""

    def __init__(self, name: str, params: Iterable[Param], positional: int | None = None) -> None:
        self.name = name
        self.params = tuple(params)
        self.positional = len(self.params) if positional is None else positional
        self._indices: dict[str, int] = {}

    def bind(self, bound: Sequence[Any], more: Sequence[Any], named: dict[str, Any]) -> list[Any]:
        """Finish what Python has `bound`. It leaves aliases and mistakes in `more` and `named`."""
        if more:
            raise self._mistake(self._too_many(self.positional + len(more)))
        args = list(bound)
        for name, value in named.items():
            if (index := self._indices.get(name)) is None:
                index = self._indices[name] = self._index_of(name)
            if args[index] is not MISSING and args[index] is not OMITTED:
                raise self._mistake(f"got two arguments for {self.params[index].name!r}")
            args[index] = value
        for value in args:
            if value is MISSING:
                missing = (
                    repr(p.name) for p, it in zip(self.params, args, strict=True) if it is MISSING
                )
                raise self._mistake(f"is missing {', '.join(missing)}")
        return args

    def _too_many(self, count: int) -> str:
        named = ", ".join(param.name for param in self.params[self.positional :])
        if not named:
            return f"takes {self.positional} arguments, got {count}"
        return (
            f"takes {self.positional} arguments by position, got {count}. These must be named, "
            f"since their binding or location numbers clash or are missing: {named}"
        )

    def _index_of(self, name: str) -> int:
        found = [index for index, param in enumerate(self.params) if name == param.name]
        found = found or [index for index, param in enumerate(self.params) if name in param.aliases]
        if len(found) == 1:
            return found[0]
        if found:
            candidates = " or ".join(repr(self.params[index].name) for index in found)
            raise self._mistake(f"has several parameters that go by {name!r}: use {candidates}")
        names = [known for param in self.params for known in (param.name, *param.aliases)]
        is_for_over = name in ("group", "groups", "offset", "pad", "queue", "after", "on")
        hint = f": {name}= goes in .over(...)" if is_for_over else suggestion(name, names)
        raise self._mistake(f"has no parameter {name!r}{hint}")

    def blamed(self, param: Param, error: Exception) -> Exception:
        """An error that reads "needs this, got that", with the parameter that it is about."""
        blamed = blame(f"kernel {self.name!r}: parameter {param.name!r}", error)
        return type(blamed)(f"{blamed}\n  {self}")

    def _mistake(self, what: str) -> TypeError:
        return TypeError(f"kernel {self.name!r} {what}\n  {self}")

    def __str__(self) -> str:
        return f"{self.name}({', '.join(map(str, self.params))})"


# From a generated kernel's parameters, the signature to check its launches against instead, and the
# position that each parameter of that had.
Resign: TypeAlias = Callable[[Sequence[Param]], tuple[Signature, Sequence[int]]]
