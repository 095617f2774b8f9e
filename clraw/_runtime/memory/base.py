"""What buffers and images share: a shape, a type, and whole transfers to and from the host."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from clraw._base.errors import DriverError, StateError
from clraw._base.lifetime import Handle, Resource
from clraw._base.messages import WRONG_ARGUMENT, blame, describe
from clraw._types.conversion import as_lanes, contents_of
from clraw._types.dtypes import DType, Record, nbytes_of, unwrap, void
from clraw._types.host import DLPACK_CPU, Host, as_host, blank_bytes
from clraw._types.layout import compact, repack, same_bytes, same_values, with_lanes
from clraw._types.values import unpack_all

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from clraw._runtime.context import AnyContext
    from clraw._runtime.signature import Param

# What a back end passes for some memory, and the Handle that must outlive the call. The first is
# new for each object, so a reused handle value never passes for an argument that is already set.
Binding: TypeAlias = tuple[Any, Handle | None]

_DLPACK_DEVICE_TYPES = {"opencl": 4, "glsl": 12}  # GL has none of its own, so it is "other"


class Memory(Resource, ABC):
    """An array on a device."""

    def __init__(
        self,
        handle: Handle,
        context: AnyContext,
        dtype: DType,
        shape: tuple[int, ...],
        owner: Resource | None = None,
    ) -> None:
        self.context = context
        self.dtype = dtype
        self.shape = shape
        self.nbytes = nbytes_of(dtype, shape)
        # The needs that this has passed the checks for, so that a launch need not repeat them.
        self._vetted: dict[object, Binding] = {}
        super().__init__(handle, context if owner is None else owner)

    @abstractmethod
    def _upload(self, packed: memoryview) -> None: ...

    @abstractmethod
    def _download(self, packed: memoryview) -> None: ...

    @abstractmethod
    def _bind(self, param: Param) -> Binding | None:
        """How to pass this to a kernel, or None if the driver cannot reach it where it lies."""

    def _vet(self, key: object, value: Any) -> None:
        """Note what a launch has found out about this, for the next."""
        self._vetted[key] = value
        if self._handle is None:  # another thread has closed it meanwhile
            self._vetted.clear()

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError(f"{self!r} has no axes, so no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        return True

    def write(self, host: Any) -> None:
        """Replace the contents with host data of the same scalar type and count, in any shape."""
        self._live()
        try:
            if isinstance(host, list | tuple | range | dict):
                packed = contents_of(host, self.dtype).packed
                self._check_nbytes(packed.nbytes, self.nbytes)
            else:
                view = self._host_view(host)
                layout = self._host_layout(view)
                packed = repack(view.gather(), layout, self.dtype) if layout else view.gather()
        except WRONG_ARGUMENT as error:
            raise blame(f"write to {self!r}", error) from None
        self._transfer(self._upload, packed)

    def read(self, into: Any = None) -> Any:
        """Wait for earlier work, and return the bytes as a bytearray.

        With `into`, fill and return that host array, of the same scalar type and count.
        """
        self._live()
        if into is None:
            packed = blank_bytes(self.nbytes)
            self._fetch(memoryview(packed))
            return packed
        try:
            view = self._host_view(into)
            layout = self._host_layout(view)
            if view.readonly:
                raise ValueError("needs memory that it can write, got read-only data")
        except WRONG_ARGUMENT as error:
            raise blame(f"read from {self!r}", error) from None
        if layout is None:
            view.receive(self._fetch)
        else:
            view.scatter(repack(memoryview(self.read()), self.dtype, layout))
        return into

    def numpy(self) -> NDArray[Any]:
        """The contents as a new NumPy array. A vector's lanes are its last axis."""
        import numpy as np

        base, shape = unwrap(compact(self.dtype), self.shape)
        values: NDArray[Any] = self.read(into=np.empty(shape, base.dtype))
        return values

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError(f"{self!r} is on a device, so NumPy cannot have it without a copy")
        return self.numpy() if dtype is None else self.numpy().astype(dtype, copy=False)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_DEVICE_TYPES[self.context._language], 0

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """A copy on the host, as a DLPack capsule. It is complete, so no stream has to wait."""
        if copy is False or (dl_device and dl_device[0] != DLPACK_CPU):
            raise BufferError(
                f"{self!r} is on a device, and DLPack can give only a copy on the CPU"
            )
        # A capsule of our own would need a destructor in Python, which could not run at exit.
        return self.numpy().__dlpack__(max_version=max_version)

    def tolist(self) -> Any:
        """The contents as nested lists of Python values. Needs no NumPy."""
        return unpack_all(self.dtype, self.shape, self.read())

    def _fetch(self, packed: memoryview) -> None:
        try:
            self._transfer(self._download, packed)
        except DriverError:
            self.context._waited()  # a kernel before it may be the real cause
            raise
        self.context._waited()

    def _transfer(self, move: Callable[..., None], *args: Any) -> None:
        if self.nbytes:
            self.context._transfer(move, *args)

    def _host_view(self, data: Any) -> Host:
        host = as_host(as_lanes(data, self.dtype))
        if host is None:
            advice = ": use .copy_from for device memory" if isinstance(data, Memory) else ""
            raise TypeError(f"needs an array in host memory, got {describe(data)}{advice}")
        return host

    def _host_layout(self, host: Host) -> DType | None:
        """Check host data against this. Return its layout of one element, if that differs."""
        if host.dtype is self.dtype or host.dtype is void or self.dtype is void:
            self._check_nbytes(host.nbytes, self.nbytes)
            return None
        base, lanes = unwrap(self.dtype)
        check_same_type(base, host.dtype, "convert it with .astype")
        layout = with_lanes(host.dtype, lanes)
        self._check_nbytes(host.nbytes, nbytes_of(layout, self.shape))
        return None if same_bytes(layout, self.dtype) else layout

    @staticmethod
    def _check_nbytes(given: int, wanted: int) -> None:
        if given != wanted:
            raise ValueError(f"needs {wanted} bytes, got {given} bytes")

    def _check_source(self, source: object) -> Memory:
        """Check that `source` can be copied from, whatever its size."""
        self._live()
        if not isinstance(source, Memory):
            advice = ": use .write for host data" if as_host(source) else ""
            raise TypeError(f"needs a buffer or an image, got {describe(source)}{advice}")
        source._check_context(self.context)
        if self.dtype is not void and source.dtype is not void:
            (base, _), (source_base, _) = unwrap(self.dtype), unwrap(source.dtype)
            check_same_type(base, source_base, "reinterpret it with .view")
            is_dense = all(same_bytes(d, compact(d)) for d in (self.dtype, source.dtype))
            if not same_bytes(*((base, source_base) if is_dense else (self.dtype, source.dtype))):
                raise TypeError(
                    f"needs the layout of {self.dtype}, got that of {source.dtype}, and a copy on "
                    "the device adds or drops no padding: use .write(source.numpy())"
                )
        return source

    def _check_context(self, context: AnyContext) -> None:
        self._live()
        if self.context is not context:
            raise StateError(
                f"{self!r} belongs to another context, {self.context!r}, and not to {context!r}"
            )

    def close(self) -> None:
        super().close()
        self._vetted.clear()

    def _summary(self) -> str:
        return f"{self.dtype} {self.shape}"


def check_same_type(wanted: DType, given: DType, advice: str) -> None:
    are_records = isinstance(wanted, Record) and isinstance(given, Record)
    if not (same_values(wanted, given) if are_records else wanted is given):
        sizes = f" ({wanted.itemsize} and {given.itemsize} bytes each)" if are_records else ""
        raise TypeError(f"needs {wanted} data, got {given}{sizes}: {advice}")
