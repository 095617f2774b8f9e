"""Compute shaders as kernels, and the way from a launch's checked values to the context."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

from clraw._base.errors import BuildError, Unsupported
from clraw._base.messages import WRONG_ARGUMENT, blame
from clraw._runtime.launch import kernel
from clraw._runtime.launch.generator import Launcher, Shortcut
from clraw._runtime.launch.kernel import Launch, Step, call_each
from clraw._runtime.signature import Resign
from clraw._source.text import Source
from clraw._types.arguments import Local
from clraw._types.dtypes import void
from clraw._types.grid import Extent, Grid, as_extent, in_three_axes
from clraw.gl._buffer import Buffer
from clraw.gl._compute.building import Linked, link, restore, specialised
from clraw.gl._compute.guard import Guard
from clraw.gl._compute.indirect import Indirect
from clraw.gl._compute.replay import post_each
from clraw.gl._compute.variant import Variant
from clraw.gl._event import Event
from clraw.gl._glsl.params import make_signature
from clraw.gl._glsl.scanner import Declaration, scan
from clraw.gl._glsl.types import shared_dtype
from clraw.gl._thread.runner import MOST_JOBS

if TYPE_CHECKING:
    from clraw.gl._context import Context

Saved: TypeAlias = tuple[bytes, Any] | None  # a binary, and the sizes that it was built with

# Sizes to build with before any is known. A shader's constants may be invalid with some.
_TRIAL_GROUPS = ((64, 1, 1), (8, 8, 1), (4, 4, 4), (1, 1, 1))
_TRIAL_LENGTHS = (64, 1024, 1)


class Kernel(kernel.Kernel):
    """A compute shader. Each group size, and size of shared memory, is compiled once."""

    context: Context
    _guard_type = Guard

    def __init__(
        self,
        context: Context,
        name: str,
        source: Source,
        saved: Saved = None,
        resign: Resign | None = None,
    ) -> None:
        shader = scan(source.text)
        self._source = source
        self._unsized = {it.name: it for it in shader.declarations if it.unsized_at is not None}
        if saved:
            blob, (axes, lengths) = saved
            group, linked = axes and tuple(axes), context._call(restore, context, source, blob)
        else:
            (group, lengths), linked = self._first_build(context, shader.has_local_size)
        self._first_sizes = group, lengths
        signature, self._keys = make_signature(
            name, shader.declarations, linked.actives, context.device
        )
        if resign:
            signature, positions = resign(signature.params)
            self._keys = [self._keys[position] for position in positions]
        shared = (it for it in shader.declarations if it.storage == "shared" and it.is_certain)
        limits = context._limits._replace(
            required_group=None if group else linked.group,
            local_nbytes=context._limits.local_nbytes - sum(map(_least_nbytes, shared)),
        )
        super().__init__(linked.handle, context, signature, limits)
        self._locals = [index for index, it in enumerate(self.params) if it.kind == "local"]
        self._variants = {(group, *sorted(lengths.items())): self._adopt(linked)}

    def _first_build(
        self, context: Context, has_local_size: bool | None
    ) -> tuple[tuple[Extent | None, dict[str, int]], Linked]:
        """Build now, so that errors and parameters are known before any launch."""
        groups: list[Extent | None] = [] if has_local_size is False else [None]
        groups += () if has_local_size else _TRIAL_GROUPS
        errors = []
        for length in _TRIAL_LENGTHS if self._unsized else (0,):
            for group in groups:
                sizes = group, dict.fromkeys(self._unsized, length)
                try:
                    return sizes, context._call(link, context, self._text_for(*sizes))
                except BuildError as error:
                    errors.append(error)
        raise errors[0]

    def _text_for(self, group: Extent | None, lengths: Mapping[str, int]) -> Source:
        return specialised(self._source, group, lengths) if group or lengths else self._source

    def _adopt(self, linked: Linked) -> Variant:
        variant = self.context._call(
            Variant, self.context, linked, self._signature, self._keys, submit
        )
        self._own(variant)
        return variant

    def _variant(self, group: Extent | None, lengths: Mapping[str, int]) -> Variant:
        key = group, *sorted(lengths.items())
        if key not in self._variants:
            # A job, since jobs run one at a time: threads that race here compile once.
            self.context._call(self._add_variant, key, self._text_for(group, lengths))
        return self._variants[key]

    def _add_variant(self, key: Any, source: Source) -> None:
        if key not in self._variants:
            self._variants[key] = self._adopt(link(self.context, source))

    def over(
        self,
        size: Any = None,
        group: int | Sequence[int] | None = None,
        *,
        groups: int | Sequence[int] | Buffer | None = None,
        offset: int | Sequence[int] | None = None,
        pad: bool = False,
    ) -> Launch:
        """A launch of `size` work-items, or of `groups` groups, to call with the arguments.

        `size` is an int, up to three, or an image. `pad=True` rounds it up to whole groups.
        `groups` may be a buffer of three uint32, which the device reads when the launch runs.
        """
        if not isinstance(groups, Buffer):
            return self._over(size, group, groups, offset, pad)
        try:
            axes = None if group is None else in_three_axes(as_extent("group", group))
            indirect = Indirect(self.context, self.name, groups)
        except WRONG_ARGUMENT as error:
            raise blame(f"kernel {self.name!r}", error) from None
        plan = self._make_plan(self._grid(size, axes, (1, 1, 1), offset, pad))
        plan.indirect, plan.variant, plan.launcher = indirect, None, self._general_launcher
        return self._launch(plan)

    @cached_property
    def _general_launcher(self) -> Launcher:
        return Shortcut(self._signature, self.context).launcher()

    def _make_plan(self, grid: Grid) -> _Plan:
        if grid.offset and any(grid.offset):
            detail = "GLSL's ids start at 0, so add a uniform to them"
            raise Unsupported("offset= on a shader", self.context.device.name, detail)
        if grid.group is None:
            raise ValueError(f"kernel {self.name!r} declares no local_size, so it needs group=")
        group = None if self._limits.required_group else in_three_axes(grid.group)
        counts = (size // step for size, step in zip(grid.size, grid.group, strict=True))
        counts_3d = (0, 0, 0) if grid.is_empty else in_three_axes(tuple(counts))
        variant = None if self._locals else self._variant(group, {})
        launcher = variant.launcher if variant else self._general_launcher
        return _Plan(launcher, grid, group, counts_3d, variant)

    def _step(self, plan: _Plan, values: Sequence[Any]) -> Step:
        variant = plan.variant or self._variant(plan.group, self._lengths(values))
        if plan.indirect:
            return call_each, submit, (self, plan, values, False)
        job = self.context._dispatch_compute, plan.counts, variant._live(), *values
        return post_each, self.context._runner, variant, job

    def _used_by(self, plan: _Plan) -> Sequence[Buffer]:
        return [plan.indirect.counts] if plan.indirect else ()

    def _lengths(self, values: Sequence[Any]) -> dict[str, int]:
        lengths = {}
        for index in self._locals:
            param, local = self.params[index], values[index]
            inner = math.prod(length or 1 for length in self._unsized[param.name].lengths)
            count = 0
            if isinstance(local, Local):
                element = local.dtype if param.dtype is void else param.dtype
                count = -(-local.nbytes // (element.itemsize * inner))
            lengths[param.name] = max(count, 1)
        return lengths


@dataclass(slots=True)
class _Plan:
    launcher: Launcher
    grid: Grid
    group: Extent | None
    counts: Extent
    variant: Variant | None  # None if each launch has more to work out
    indirect: Indirect | None = None
    after_wait: Callable[[], object] | None = None


def submit(
    kernel: Any, plan: _Plan, values: Sequence[Any], with_event: bool, post: Any = None
) -> Event | None:
    """A trace gives its own `post`, in place of the runner's."""
    variant = plan.variant or kernel._variant(plan.group, kernel._lengths(values))
    start: Any = kernel.context._dispatch_compute
    where: Any = plan.counts
    if plan.indirect:
        start, where = plan.indirect.start, (plan.indirect.check(),)
    alive = variant._handle or kernel._live()  # until it has run, even if it is closed meanwhile
    runner = kernel.context._runner
    (post or runner.post)(variant.dispatch, start, where, alive, *values)
    if runner.jobs.qsize() > MOST_JOBS:
        runner.wait_for_jobs()
    return Event(kernel.context) if with_event else None


def _least_nbytes(declared: Declaration) -> int:
    return shared_dtype(declared).itemsize * math.prod(length or 0 for length in declared.lengths)
