"""All the state of a small OpenCL program, in one object."""

from __future__ import annotations

import argparse
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, NoReturn, Self

from clraw._base.errors import Unavailable
from clraw._base.messages import suggestion
from clraw._runtime.devices import listing
from clraw._runtime.signature import MISSING
from clraw._types.dtypes import DTypeLike
from clraw.cl._context import Context
from clraw.cl._device import Device, devices
from clraw.cl._memory import Buffer
from clraw.cl._program import Kernel

_STANDARDS = ("1.0", "1.1", "1.2", "2.0", "3.0")


class KernelInfo(NamedTuple):
    """The largest group that a kernel can run in, and what its size should be a multiple of."""

    work_group_size: int
    preferred_work_group_size_multiple: int


class Facade:
    """Opens a context and builds the OpenCL C `source` there. Closing it frees everything.

    `kernels` names the kernels to keep, and defaults to all. `device` is as for `Context`, and
    `cl_std` is a version of OpenCL C, such as "1.2". Raises Unavailable if no device matches,
    BuildError if the source does not compile, and KeyError if it lacks one of `kernels`.
    """

    def __init__(
        self,
        source: str,
        kernels: Iterable[str] | None = None,
        *,
        device: Device | int | str | None = None,
        cl_std: str | None = None,
    ) -> None:
        options = "" if cl_std is None else f"-cl-std=CL{standard(cl_std)}"
        self.context = Context(device)
        self.device = self.context.device
        self.queue = self.context.queue
        self.compute_units: int = self.device.max_compute_units
        self.max_work_group_size: int = self.device.max_work_group_size
        self.program = self.context.build(source, options=options)
        wanted = self.program if kernels is None else kernels
        names = [wanted] if isinstance(wanted, str) else wanted
        self.kernels = {name: self.program[name] for name in names}

    @staticmethod
    def add_arguments(parser: argparse.ArgumentParser) -> None:
        """Add the options --list-devices, --device and --cl-std to a parser, for `from_args`."""
        group = parser.add_argument_group("OpenCL")
        group.add_argument("--list-devices", action=_ListDevices, nargs=0, help="list and exit")
        group.add_argument("--device", help='an index, "gpu", "cpu" or part of a name')
        group.add_argument("--cl-std", type=standard, help="the OpenCL C version, such as 1.2")

    @classmethod
    def from_args(
        cls, args: argparse.Namespace, source: str, kernels: Iterable[str] | None = None
    ) -> Self:
        """Make a Facade with the options in `args`, from a parser given to `add_arguments`."""
        return cls(source, kernels, device=args.device, cl_std=args.cl_std)

    def buffer(self, host: Any, dtype: DTypeLike | None = None) -> Buffer:
        """Return a buffer with a copy of `host`, as `Context.buffer` does. `close` frees it."""
        return self.context.buffer(host, dtype)

    def kernel_info(self, name: str) -> KernelInfo:
        """Return a kernel's largest group size and preferred multiple, or raise KeyError."""
        kernel = self._kernel(name)
        return KernelInfo(kernel.work_group_size, kernel.preferred_work_group_size_multiple)

    def run(
        self,
        name: str = MISSING,
        size: Any = MISSING,
        /,
        *args: Any,
        group: int | Sequence[int] | None = None,
        offset: int | Sequence[int] | None = None,
        **named: Any,
    ) -> None:
        """Run the kernel `name` over `size` work-items with these arguments, and wait for it.

        `group` and `offset` are as for `Kernel.over`. Raises KeyError for an unknown kernel.
        """
        # If these two come by position, `name=` and `size=` are left for the kernel's parameters.
        name = named.pop("name", MISSING) if name is MISSING else name
        size = named.pop("size", MISSING) if size is MISSING else size
        if name is MISSING or size is MISSING:
            raise TypeError("run needs a kernel's name and a size")
        kernel = self._kernel(name)
        if "pad" in named and all(param.name != "pad" for param in kernel.params):
            raise TypeError(f"run does not pad: use .kernels[{name!r}].over(size, group, pad=True)")
        kernel.over(size, group, offset=offset).enqueue(*args, **named).wait()

    def _kernel(self, name: str) -> Kernel:
        if name not in self.kernels:
            hint = suggestion(name, self.kernels)
            raise KeyError(f"there is no kernel {name!r}{hint} among {', '.join(self.kernels)}")
        return self.kernels[name]

    def close(self) -> None:
        """Free the context, and all that was made in it."""
        self.context.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<cl.Facade of {', '.join(self.kernels)} on {self.device.name}>"


def standard(given: str) -> str:
    """The number in "1.2" or "CL1.2". Nothing else may reach the compiler's flags."""
    number = str(given).upper().removeprefix("CL")
    if number not in _STANDARDS:
        raise ValueError(f"cl_std is one of {', '.join(_STANDARDS)}, got {given!r}")
    return number


class _ListDevices(argparse.Action):
    # Acts while parsing, as --help does, so that required arguments need not be there.
    def __call__(self, parser: argparse.ArgumentParser, *rest: object) -> NoReturn:
        try:
            print(listing(devices()))
        except Unavailable as error:
            parser.exit(1, f"{error}\n")
        parser.exit()
