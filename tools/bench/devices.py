"""A case's device, through clraw and through the peer libraries. Each opens on first use."""

from __future__ import annotations

import functools
import importlib
import importlib.util
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

import clraw


@dataclass(frozen=True)
class Bench:
    """What a case is given. A peer is None unless it is wanted, installed and fits the device."""

    backend: str  # "cl", "gl", or "host" for a case that needs no device
    cl_device: str | None
    gl_device: str | None
    is_comparison: bool  # of two checkouts, which leaves out peers and the slowest races
    folder: Path  # for temporary files

    def on(self, backend: str) -> Bench:
        return replace(self, backend=backend)

    @property
    def device_choice(self) -> str | None:
        return self.cl_device if self.backend == "cl" else self.gl_device

    @property
    def ctx(self) -> Any:
        return _context(self.backend, self.device_choice)

    @property
    def device_name(self) -> str:
        if self.backend == "host":
            return "host"
        return f"{'OpenCL' if self.backend == 'cl' else 'GL'}: {self.ctx.device.name}"

    @property
    def is_gpu(self) -> bool:
        return bool(self.ctx.device.kind == "gpu")

    def has_peer(self, package: str) -> bool:
        return not self.is_comparison and importlib.util.find_spec(package) is not None

    @property
    def pyopencl(self) -> PyOpenCL | None:
        is_wanted = self.backend == "cl" and self.has_peer("pyopencl")
        return _pyopencl(self.ctx.device.name) if is_wanted else None

    @property
    def moderngl(self) -> Any:
        """A ModernGL context, which is current."""
        is_wanted = self.backend == "gl" and self.has_peer("moderngl")
        return _moderngl(self.ctx.device.name) if is_wanted else None

    @property
    def cupy(self) -> Any:
        is_wanted = self.backend == "cl" and "NVIDIA" in self.device_name and self.has_peer("cupy")
        return importlib.import_module("cupy") if is_wanted else None


class PyOpenCL:
    """The package as `api`, with a queue and a pool of its own. It may have another loader."""

    def __init__(self, device_name: str) -> None:
        self.api: Any = importlib.import_module("pyopencl")
        for module in ("algorithm", "array", "elementwise", "scan", "tools"):
            importlib.import_module(f"pyopencl.{module}")
        listed = (device for host in self.api.get_platforms() for device in host.get_devices())
        same = next(device for device in listed if device.name.strip() == device_name)
        self.context = self.api.Context([same])
        self.queue = self.api.CommandQueue(self.context)
        self.pool = self.api.tools.MemoryPool(self.api.tools.ImmediateAllocator(self.queue))

    def kernel(self, source: str, *scalar_dtypes: Any) -> Any:
        """The source's only kernel, set up as PyOpenCL advises for fast launches."""
        (kernel,) = self.api.Program(self.context, source).build().all_kernels()
        kernel.set_scalar_arg_dtypes(scalar_dtypes)
        return kernel

    def buffer(self, host: Any) -> Any:
        return self.api.Buffer(self.context, self.api.mem_flags.COPY_HOST_PTR, hostbuf=host)


@dataclass
class PyOpenCLMemory:
    """Gives the start of a PyOpenCL buffer the `read` and `write` that checks use."""

    peer: PyOpenCL
    buffer: Any
    nbytes: int

    def write(self, data: bytes) -> None:
        self.peer.api.enqueue_copy(self.peer.queue, self.buffer, data)

    def read(self) -> Any:
        self.peer.api.enqueue_copy(
            self.peer.queue, data := np.empty(self.nbytes, "u1"), self.buffer
        )
        return data


_pyopencl = functools.cache(PyOpenCL)


@functools.cache
def _context(backend: str, device: str | None) -> Any:
    return getattr(clraw, backend).Context(device)


@functools.cache
def _moderngl(device_name: str) -> Any:
    moderngl = importlib.import_module("moderngl")
    for index in range(len(clraw.gl.devices())):
        peer = moderngl.create_context(430, standalone=True, backend="egl", device_index=index)
        if peer.info["GL_RENDERER"] == device_name:
            return peer
        peer.release()
    raise LookupError(f"ModernGL does not find {device_name}")
