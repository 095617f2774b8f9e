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
from clraw.cl._buffer import Buffer
from clraw.cl._context import Context
from clraw.cl._device import Device, devices
from clraw.cl._kernel import Kernel

_STANDARDS = ("1.0", "1.1", "1.2", "2.0", "3.0")


class KernelInfo(NamedTuple):
    """The largest group that a kernel can run in, and what its size should be a multiple of."""

    work_group_size: int
    preferred_work_group_size_multiple: int


class Facade:
    """A device, a context, its queue, and `source` built there. Closing it frees them all.

    `kernels` names the kernels that must be there, and defaults to all. `cl_std` is the version
    of OpenCL C, such as "1.2".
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
        names = (
            self.program if kernels is None else [kernels] if isinstance(kernels, str) else kernels
        )
        self.kernels = {name: self.program[name] for name in names}

    @staticmethod
    def add_arguments(parser: argparse.ArgumentParser) -> None:
        """Give a parser --list-devices, --device and --cl-std."""
        group = parser.add_argument_group("OpenCL")
        group.add_argument("--list-devices", action=_ListDevices, nargs=0, help="list and exit")
        group.add_argument("--device", help='an index, "gpu", "cpu" or part of a name')
        group.add_argument("--cl-std", type=standard, help="the OpenCL C version, such as 1.2")

    @classmethod
    def from_args(
        cls, args: argparse.Namespace, source: str, kernels: Iterable[str] | None = None
    ) -> Self:
        """A facade with the choices that a parser from `add_arguments` has read."""
        return cls(source, kernels, device=args.device, cl_std=args.cl_std)

    def buffer(self, host: Any, dtype: DTypeLike | None = None) -> Buffer:
        """A buffer with a copy of host data. It is freed with this, if not before."""
        return self.context.buffer(host, dtype)

    def kernel_info(self, name: str) -> KernelInfo:
        """The largest group for a kernel on this device, and the preferred multiple."""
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
        """Run a kernel over `size` work-items, and wait for it."""
        # Where these two come by position, their keywords are left for the kernel's parameters.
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
