"""What lies between a Python kernel's call and its build: defaults, constants and Python floats."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from clraw._runtime.launch.generator import CallForm
from clraw._runtime.signature import MISSING, Signature
from clraw._types.dtypes import f32

# An f32 rounds all up to the first to 0, and all from the second to infinity.
_TINY, _HUGE = 2.0**-150, 2.0**128 - 2.0**103


class Declared(NamedTuple):
    """What a kernel's `def` says about its parameters, and its IR does not."""

    defaults: Mapping[str, Any] = {}
    floats: tuple[str, ...] = ()  # those that take a Python float

    def completed(self, signature: Signature, args: Sequence[Any], named: Any) -> list[Any]:
        """One argument for each parameter."""
        given = signature.bind_call(args, named)
        for at, param in enumerate(signature.params):
            if given[at] is MISSING:
                given[at] = self.defaults.get(param.name, MISSING)
        signature.require_all(given)
        return given

    def _narrowed(self, built: Signature) -> list[int]:
        pairs = enumerate(built.params)
        return [at for at, param in pairs if param.name in self.floats and param.dtype is f32]

    def check_floats(self, built: Signature, args: Sequence[Any]) -> None:
        for at in self._narrowed(built):
            size = abs(args[at]) if isinstance(args[at], int | float) else 0
            if 0 < size <= _TINY or _HUGE <= size < math.inf:
                error = OverflowError(
                    f"is a float, which has 32 bits in this kernel, where {args[at]!r} would "
                    f"become {0 if size < 1 else 'infinite'}: annotate it as f64, or scale it"
                )
                raise built.with_parameter(built.params[at], error)

    def form(
        self,
        called: Signature,
        built: Signature,
        probes: Sequence[str] = (),
        recheck: Callable[[list[Any]], None] | None = None,
    ) -> CallForm:
        """The same steps for the fast route.

        While the `probes` give the objects that they last gave, the arguments suit this build.
        Otherwise `recheck` gets the arguments, and raises unless they do.
        """
        names = [param.name for param in called.params]
        passed = tuple(names.index(param.name) for param in built.params)
        optional = [at for at, name in enumerate(names) if name in self.defaults]
        lines = [f"if @{at} is default{at}: @{at} = fallback{at}" for at in optional]
        values = {f"fallback{at}": self.defaults[names[at]] for at in optional}
        for at in self._narrowed(built):
            number = f"@{passed[at]}"
            is_tiny = f"{number} <= {_TINY} and {number} and {number} >= -{_TINY}"
            lines.append(f"if {is_tiny}: raise ValueError")
        if probes:
            kept = [f"probed{at}" for at in range(len(probes))]
            values |= {"recheck": recheck, **dict.fromkeys(kept, MISSING)}
            lines += (
                f"nonlocal {', '.join(kept)}",
                f"if {' or '.join(map('{} is not {}'.format, probes, kept))}:",
                f"    recheck([{', '.join(f'@{at}' for at in range(len(names)))}])",
                f"    {', '.join(kept)} = {', '.join(probes)}",
            )
        return CallForm(called, passed, "\n".join(lines), values)
