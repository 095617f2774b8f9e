"""Every info query, in one table. A query's name is its constant's, in lower case."""

from __future__ import annotations

import ctypes
import struct
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from clraw._base.errors import DriverError, Unsupported
from clraw.api import opencl as c
from clraw.cl._driver import call

Version = tuple[int, int]


def _text(reply: bytes) -> str:
    return reply.partition(b"\0")[0].decode(errors="replace").strip()


def _many(code: str) -> Callable[[bytes], Any]:
    return lambda reply: tuple(value for (value,) in struct.iter_unpack(code, reply))


def _number(reply: bytes) -> int:
    # Of any width, since drivers do not always reply with the one that the spec gives.
    return int.from_bytes(reply, sys.byteorder)


def _version(packed: int) -> tuple[int, int, int]:
    return c.CL_VERSION_MAJOR(packed), c.CL_VERSION_MINOR(packed), c.CL_VERSION_PATCH(packed)


_READERS: dict[str, Callable[[bytes], Any]] = {
    "text": _text,
    "words": lambda reply: set(_text(reply).split()),
    "names": lambda reply: tuple(filter(None, _text(reply).split(";"))),
    "bytes": bytes,
    "bool": any,
    "number": _number,
    "handle": _number,
    "status": lambda reply: int.from_bytes(reply, sys.byteorder, signed=True),
    "uints": _many("I"),
    "ulongs": _many("Q"),
    "sizes": _many("N"),
    "handles": _many("P"),
    "intptrs": _many("n"),
    "version": lambda reply: _version(_number(reply)),
    "versions": lambda reply: [
        (_text(name), _version(packed)) for packed, name in struct.iter_unpack("I64s", reply)
    ],
}

# For each function and the prefix of its constants: the OpenCL version that brought a query, the
# type of its reply, and the names.
_TABLE = {
    ("clGetPlatformInfo", "CL_PLATFORM_"): """
        1.0 text     profile version name vendor
        1.0 words    extensions
        2.1 number   host_timer_resolution
        3.0 version  numeric_version
        3.0 versions extensions_with_version""",
    ("clGetDeviceInfo", "CL_DEVICE_"): """
        1.0 text     name vendor driver_version profile version opencl_c_version
        1.0 words    extensions
        1.0 handle   platform
        1.0 bool     available compiler_available endian_little error_correction_support
        1.0 bool     image_support host_unified_memory
        1.0 number   vendor_id max_compute_units max_clock_frequency max_work_item_dimensions
        1.0 number   address_bits mem_base_addr_align min_data_type_align_size max_constant_args
        1.0 number   max_read_image_args max_write_image_args max_samplers local_mem_type
        1.0 number   global_mem_cache_type global_mem_cacheline_size
        1.0 number   preferred_vector_width_char preferred_vector_width_short
        1.0 number   preferred_vector_width_int preferred_vector_width_long
        1.0 number   preferred_vector_width_float preferred_vector_width_double
        1.0 number   type execution_capabilities queue_properties
        1.0 number   single_fp_config double_fp_config half_fp_config
        1.0 number   max_mem_alloc_size global_mem_size global_mem_cache_size local_mem_size
        1.0 number   max_constant_buffer_size
        1.0 number   max_work_group_size max_parameter_size profiling_timer_resolution
        1.0 number   image2d_max_width image2d_max_height
        1.0 number   image3d_max_width image3d_max_height image3d_max_depth
        1.0 sizes    max_work_item_sizes
        1.1 number   preferred_vector_width_half native_vector_width_half
        1.1 number   native_vector_width_char native_vector_width_short native_vector_width_int
        1.1 number   native_vector_width_long native_vector_width_float native_vector_width_double
        1.2 names    built_in_kernels
        1.2 handle   parent_device
        1.2 bool     linker_available preferred_interop_user_sync
        1.2 number   partition_max_sub_devices reference_count partition_affinity_domain
        1.2 number   image_max_buffer_size image_max_array_size printf_buffer_size
        1.2 intptrs  partition_properties partition_type
        2.0 number   image_pitch_alignment image_base_address_alignment max_read_write_image_args
        2.0 number   queue_on_device_preferred_size queue_on_device_max_size
        2.0 number   max_on_device_queues max_on_device_events
        2.0 number   max_pipe_args pipe_max_active_reservations pipe_max_packet_size
        2.0 number   preferred_platform_atomic_alignment preferred_global_atomic_alignment
        2.0 number   preferred_local_atomic_alignment
        2.0 number   queue_on_host_properties queue_on_device_properties svm_capabilities
        2.0 number   max_global_variable_size global_variable_preferred_total_size
        2.1 text     il_version
        2.1 bool     sub_group_independent_forward_progress
        2.1 number   max_num_sub_groups
        3.0 text     latest_conformance_version_passed
        3.0 bool     non_uniform_work_group_support work_group_collective_functions_support
        3.0 bool     generic_address_space_support pipe_support
        3.0 number   atomic_memory_capabilities atomic_fence_capabilities
        3.0 number   device_enqueue_capabilities preferred_work_group_size_multiple
        3.0 version  numeric_version
        3.0 versions extensions_with_version ils_with_version built_in_kernels_with_version
        3.0 versions opencl_c_all_versions opencl_c_features""",
    ("clGetContextInfo", "CL_CONTEXT_"): """
        1.0 number   reference_count num_devices
        1.0 handles  devices
        1.0 intptrs  properties""",
    ("clGetCommandQueueInfo", "CL_QUEUE_"): """
        1.0 handle   context device
        1.0 number   reference_count properties
        2.0 number   size
        2.1 handle   device_default
        3.0 ulongs   properties_array""",
    ("clGetMemObjectInfo", "CL_MEM_"): """
        1.0 number   type map_count reference_count flags size offset
        1.0 handle   host_ptr context associated_memobject
        2.0 bool     uses_svm_pointer
        3.0 ulongs   properties""",
    ("clGetImageInfo", "CL_IMAGE_"): """
        1.0 uints    format
        1.0 number   element_size row_pitch slice_pitch width height depth
        1.2 number   array_size
        1.2 handle   buffer
        1.2 number   num_mip_levels num_samples""",
    ("clGetProgramInfo", "CL_PROGRAM_"): """
        1.0 number   reference_count num_devices
        1.0 handle   context
        1.0 handles  devices
        1.0 text     source
        1.0 sizes    binary_sizes
        1.2 number   num_kernels
        1.2 names    kernel_names
        2.1 bytes    il
        2.2 bool     scope_global_ctors_present scope_global_dtors_present""",
    ("clGetProgramBuildInfo", "CL_PROGRAM_"): """
        1.0 status   build_status
        1.0 text     build_options build_log
        1.2 number   binary_type
        2.0 number   build_global_variable_total_size""",
    ("clGetKernelInfo", "CL_KERNEL_"): """
        1.0 text     function_name
        1.0 number   num_args reference_count
        1.0 handle   context program
        1.2 text     attributes""",
    ("clGetKernelWorkGroupInfo", "CL_KERNEL_"): """
        1.0 number   work_group_size preferred_work_group_size_multiple
        1.0 sizes    compile_work_group_size
        1.0 number   local_mem_size private_mem_size
        1.2 sizes    global_work_size""",
    ("clGetKernelArgInfo", "CL_KERNEL_ARG_"): """
        1.2 text     name type_name
        1.2 number   address_qualifier access_qualifier type_qualifier""",
    ("clGetEventInfo", "CL_EVENT_"): """
        1.0 handle   command_queue context
        1.0 number   command_type reference_count
        1.0 status   command_execution_status""",
    ("clGetEventProfilingInfo", "CL_PROFILING_"): """
        1.0 number   command_queued command_submit command_start command_end
        2.0 number   command_complete""",
}

# How a driver says that a query does not apply to this object.
_NOT_APPLICABLE = (
    c.CL_INVALID_VALUE,
    c.CL_INVALID_COMMAND_QUEUE,
    c.CL_INVALID_OPERATION,
    c.CL_INVALID_PROGRAM_EXECUTABLE,
    c.CL_PROFILING_INFO_NOT_AVAILABLE,
    c.CL_KERNEL_ARG_INFO_NOT_AVAILABLE,
)


class Query(NamedTuple):
    function: str
    constant: int
    read: Callable[[bytes], Any]
    since: Version

    def ask(self, *subject: object) -> Any:
        function, nbytes = getattr(c.api, self.function), ctypes.c_size_t()
        call(function, *subject, self.constant, 0, None, ctypes.byref(nbytes))
        reply = ctypes.create_string_buffer(nbytes.value)
        if nbytes.value:
            call(function, *subject, self.constant, nbytes.value, reply, None)
        return self.read(reply.raw)


def _rows(function: str, prefix: str, rows: str) -> Iterator[tuple[str, Query]]:
    for since, reader, *names in map(str.split, rows.strip().splitlines()):
        for name in names:
            constant = "CL_DRIVER_VERSION" if name == "driver_version" else prefix + name.upper()
            yield name, Query(function, getattr(c, constant), _READERS[reader], version_in(since))


def version_in(text: str) -> Version:
    """The version in "3.0" or "OpenCL 3.0 PoCL"."""
    major, minor = text.removeprefix("OpenCL").split()[0].split(".")[:2]
    return int(major), int(minor)


QUERIES = {key[0]: dict(_rows(*key, rows)) for key, rows in _TABLE.items()}


class Queried:
    """Gives a class `info()`, and an attribute for each query whose name it does not use itself.

    A subclass names its functions: `class Device(Queried, queries=["clGetDeviceInfo"])`.
    """

    _queries: ClassVar[dict[str, Query]]

    def __init_subclass__(
        cls, queries: tuple[str, ...] = (), hidden: tuple[str, ...] | None = ("context",)
    ) -> None:
        """With `hidden=None`, all of the queries are in `info()` alone."""
        super().__init_subclass__()
        if queries:
            cls._queries = dict(item for key in queries for item in QUERIES[key].items())
            for name in cls._queries if hidden is not None else ():
                if name not in (hidden or ()) and not hasattr(cls, name):
                    setattr(cls, name, _attribute(name))

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def _subject(self, function: str) -> tuple[object, ...]:
        """The arguments that come before the query's constant."""
        return (self._live(),)

    def _driver(self) -> tuple[str, Version]:
        """The name of the device that answers the queries, and its OpenCL version."""
        device = self.context.device
        return device.name, device._opencl

    def _ask(self, name: str) -> Any:
        query = self._queries[name]
        subject = self._subject(query.function)
        if query.since > (1, 0) and query.since > self._driver()[1]:
            detail = "it came with OpenCL {}.{}".format(*query.since)
        else:
            try:
                return query.ask(*subject)
            except DriverError as error:
                if error.code not in _NOT_APPLICABLE:
                    raise
                detail = f"the driver says {error.name} for {self!r}"
        raise Unsupported(f"the query {name}", self._driver()[0], detail)

    def info(self) -> dict[str, Any]:
        """Return every query that the driver answers, by name. Other objects appear as handles."""
        answers = {}
        for name in self._queries:
            try:
                answers[name] = self._ask(name)
            except Unsupported:
                continue
        return answers


def _attribute(name: str) -> property:
    return property(lambda self: self._ask(name), doc=f"The driver's answer for {name.upper()}.")
