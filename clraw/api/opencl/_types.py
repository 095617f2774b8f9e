"""OpenCL's typedefs, structs and callback types."""

from __future__ import annotations

import ctypes
from typing import Annotated

from clraw.api._declare import Address, Callback, Pointer, String
from clraw.api._declare import char as char
from clraw.api._declare import size_t as size_t
from clraw.api._declare import unsigned_char as unsigned_char
from clraw.api._declare import void as void

cl_int = Annotated[int, ctypes.c_int32]
cl_uint = Annotated[int, ctypes.c_uint32]
cl_ulong = Annotated[int, ctypes.c_uint64]
_intptr = Annotated[int, ctypes.c_ssize_t]

cl_bool = cl_uint
cl_bitfield = cl_ulong
cl_properties = cl_ulong
cl_version = cl_uint
cl_khronos_vendor_id = cl_uint

cl_platform_id = Address
cl_platform_info = cl_uint

cl_device_id = Address
cl_device_info = cl_uint
cl_device_type = cl_bitfield
cl_device_affinity_domain = cl_bitfield
cl_device_atomic_capabilities = cl_bitfield
cl_device_device_enqueue_capabilities = cl_bitfield
cl_device_exec_capabilities = cl_bitfield
cl_device_fp_config = cl_bitfield
cl_device_local_mem_type = cl_uint
cl_device_mem_cache_type = cl_uint
cl_device_partition_property = _intptr
cl_device_svm_capabilities = cl_bitfield

cl_context = Address
cl_context_info = cl_uint
cl_context_properties = _intptr

cl_command_queue = Address
cl_command_queue_info = cl_uint
cl_command_queue_properties = cl_bitfield
cl_queue_properties = cl_properties
cl_queue_properties_khr = cl_properties

cl_mem = Address
cl_mem_info = cl_uint
cl_mem_flags = cl_bitfield
cl_mem_migration_flags = cl_bitfield
cl_mem_object_type = cl_uint
cl_mem_properties = cl_properties
cl_map_flags = cl_bitfield
cl_svm_mem_flags = cl_bitfield
cl_buffer_create_type = cl_uint
cl_image_info = cl_uint
cl_channel_order = cl_uint
cl_channel_type = cl_uint
cl_pipe_info = cl_uint
cl_pipe_properties = _intptr

cl_sampler = Address
cl_sampler_info = cl_uint
cl_sampler_properties = cl_properties
cl_addressing_mode = cl_uint
cl_filter_mode = cl_uint

cl_program = Address
cl_program_info = cl_uint
cl_program_build_info = cl_uint
cl_program_binary_type = cl_uint
cl_build_status = cl_int

cl_kernel = Address
cl_kernel_info = cl_uint
cl_kernel_exec_info = cl_uint
cl_kernel_work_group_info = cl_uint
cl_kernel_sub_group_info = cl_uint
cl_kernel_arg_info = cl_uint
cl_kernel_arg_access_qualifier = cl_uint
cl_kernel_arg_address_qualifier = cl_uint
cl_kernel_arg_type_qualifier = cl_bitfield

cl_event = Address
cl_event_info = cl_uint
cl_command_type = cl_uint
cl_profiling_info = cl_uint

cl_GLenum = cl_uint
cl_GLint = cl_int
cl_GLuint = cl_uint
cl_GLsync = Address
cl_gl_context_info = cl_uint
cl_gl_object_type = cl_uint
cl_gl_platform_info = cl_uint
cl_gl_texture_info = cl_uint


class cl_image_format(ctypes.Structure):
    _fields_ = (
        ("image_channel_order", ctypes.c_uint32),
        ("image_channel_data_type", ctypes.c_uint32),
    )


class _BackingMemory(ctypes.Union):
    _fields_ = (("buffer", ctypes.c_void_p), ("mem_object", ctypes.c_void_p))


class cl_image_desc(ctypes.Structure):
    _anonymous_ = ("_backing",)
    _fields_ = (
        ("image_type", ctypes.c_uint32),
        ("image_width", ctypes.c_size_t),
        ("image_height", ctypes.c_size_t),
        ("image_depth", ctypes.c_size_t),
        ("image_array_size", ctypes.c_size_t),
        ("image_row_pitch", ctypes.c_size_t),
        ("image_slice_pitch", ctypes.c_size_t),
        ("num_mip_levels", ctypes.c_uint32),
        ("num_samples", ctypes.c_uint32),
        ("_backing", _BackingMemory),
    )


class cl_buffer_region(ctypes.Structure):
    _fields_ = (("origin", ctypes.c_size_t), ("size", ctypes.c_size_t))


class cl_name_version(ctypes.Structure):
    _fields_ = (("version", ctypes.c_uint32), ("name", ctypes.c_char * 64))


class ContextErrorCallback(Callback):
    """For clCreateContext and clCreateContextFromType."""

    def signature(
        self,
        errinfo: String[char],
        private_info: Pointer[void],
        cb: size_t,
        user_data: Pointer[void],
    ) -> None: ...


class ContextDestructorCallback(Callback):
    """For clSetContextDestructorCallback."""

    def signature(self, context: cl_context, user_data: Pointer[void]) -> None: ...


class MemDestructorCallback(Callback):
    """For clSetMemObjectDestructorCallback."""

    def signature(self, memobj: cl_mem, user_data: Pointer[void]) -> None: ...


class ProgramCallback(Callback):
    """For building, compiling and linking, and for clSetProgramReleaseCallback."""

    def signature(self, program: cl_program, user_data: Pointer[void]) -> None: ...


class EventCallback(Callback):
    """For clSetEventCallback."""

    def signature(self, event: cl_event, status: cl_int, user_data: Pointer[void]) -> None: ...


class NativeKernelCallback(Callback):
    """For clEnqueueNativeKernel."""

    def signature(self, args: Pointer[void]) -> None: ...


class SVMFreeCallback(Callback):
    """For clEnqueueSVMFree."""

    def signature(
        self,
        queue: cl_command_queue,
        num_svm_pointers: cl_uint,
        svm_pointers: Pointer[Pointer[void]],
        user_data: Pointer[void],
    ) -> None: ...
