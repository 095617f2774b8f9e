"""A kernel's parameters, and which argument of a call goes to which."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from clraw._base.messages import suggestion, with_subject
from clraw._types.dtypes import Block, DType, void
from clraw._types.image_kinds import Kind, kind_named, kind_of_type

OMITTED: Any = object()  # the argument for an optional parameter that a call leaves out
MISSING: Any = object()  # the argument for a required one


class Param(NamedTuple):
    """One parameter of a kernel, with its `name`, `kind`, `dtype` and whether it is `writable`.

    For a buffer or local memory, `dtype` is that of an element. A GLSL block has a `layout`.
    An image has an `image_kind`, as `ctx.image` names it, and may need a depth format: `is_depth`.
    """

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
    extents: tuple[int, ...] = ()  # the axes whose lengths are hidden arguments
    has_start: bool = False  # whether the index of a slice's first element is one too
    # Whether it is read after another parameter is written, and so cannot be a copy.
    sees_writes: bool = False
    keeps_elements: bool = False  # whether data must have the same elements here as in NumPy
    image_kind: str = ""  # if empty, a plain one with `ndim` axes, or any if that is 0
    is_depth: bool = False  # of an image, or of a shadow sampler's

    @property
    def _image_kind(self) -> Kind:
        return kind_named(self.image_kind or None, self.ndim)

    def _of_image_type(self, type_name: str) -> Param:
        """This, with all that a built-in image or sampler type says about its kind of image."""
        if not (found := kind_of_type(type_name)):
            return self
        return self._replace(ndim=found[0].ndim, image_kind=found[0].name, is_depth=found[1])

    @property
    def _takes_memory(self) -> bool:
        return self.kind in ("buffer", "image") or (self.kind == "sampler" and self.ndim > 0)

    def _requirements(self) -> Param:
        """This without its names: all that decides which memory will do, and how it is passed."""
        return self._replace(name="", declaration=self.declaration and "known", aliases=())

    def __str__(self) -> str:
        return self.declaration or f"{self.kind} {self.name}"

    def __repr__(self) -> str:
        access = "writable " if self.writable else ""
        return f"<Param {self.name}: {access}{self.kind} of {self.dtype}>"


class Signature:
    """The first `positional` parameters may be given by position, and all of them by name.

    The `hidden` ones follow, and no call gives them. First come the `extents` and the start of each
    parameter in turn, which its argument decides, and then those that are fixed for a launch.
    """

    # Pairs of buffers that must not overlap, each with whether they may be the very same bytes.
    apart: Sequence[tuple[int, int, bool]] = ()

    def __init__(
        self,
        name: str,
        params: Iterable[Param],
        positional: int | None = None,
        hidden: Iterable[Param] = (),
    ) -> None:
        self.name = name
        self.params = tuple(params)
        self.all_params = (*self.params, *hidden)
        self.has_images = any(param.kind == "image" for param in self.params)
        self.positional = len(self.params) if positional is None else positional
        self.defaults = [OMITTED if param.optional else MISSING for param in self.params]
        self.text = f"{name}({', '.join(map(str, self.params))})"
        self._indices: dict[str, int] = {}

    def bind_call(self, args: Sequence[Any], named: dict[str, Any]) -> list[Any]:
        """One argument for each parameter, of which some may be MISSING."""
        given = args[: self.positional]
        return self.bind([*given, *self.defaults[len(given) :]], args[len(given) :], named)

    def bind(self, bound: Sequence[Any], more: Sequence[Any], named: dict[str, Any]) -> list[Any]:
        """Add to the arguments that Python has bound those that it left in `more` and `named`."""
        if more:
            raise self._call_error(self._too_many(self.positional + len(more)))
        args = list(bound)
        for name, value in named.items():
            if (index := self._indices.get(name)) is None:
                index = self._indices[name] = self._index_of(name)
            if args[index] is not MISSING and args[index] is not OMITTED:
                raise self._call_error(f"got two arguments for {self.params[index].name!r}")
            args[index] = value
        return args

    def require_all(self, args: Sequence[Any]) -> None:
        pairs = zip(self.params, args, strict=True)
        if missing := [repr(param.name) for param, value in pairs if value is MISSING]:
            raise self._call_error(f"is missing {', '.join(missing)}")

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
            raise self._call_error(f"has several parameters that go by {name!r}: use {candidates}")
        names = [known for param in self.params for known in (param.name, *param.aliases)]
        is_for_over = name in ("group", "groups", "offset", "pad", "queue", "after", "on")
        hint = f": {name}= goes in .over(...)" if is_for_over else suggestion(name, names)
        raise self._call_error(f"has no parameter {name!r}{hint}")

    def with_parameter(self, param: Param, error: Exception) -> Exception:
        """An error of the form "needs this, got that", with the kernel and parameter before it."""
        named = with_subject(f"kernel {self.name!r}: parameter {param.name!r}", error)
        return type(named)(f"{named}\n  {self}")

    def _call_error(self, what: str) -> TypeError:
        return TypeError(f"kernel {self.name!r} {what}\n  {self}")

    def __str__(self) -> str:
        return self.text


# Takes the parameters that the driver found in generated text. Gives the signature to check its
# launches against, and where each of that signature's `all_params` stands among the driver's.
SignatureRewriter: TypeAlias = Callable[[Sequence[Param]], tuple[Signature, Sequence[int]]]
