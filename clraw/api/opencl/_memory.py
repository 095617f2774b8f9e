"""OpenCL's functions that make and describe buffers, images, pipes, samplers and shared memory."""

# mypy: disable-error-code="empty-body"
# ruff: noqa: F403, F405
from __future__ import annotations

from clraw.api._declare import Pointer, Returned
from clraw.api._table import FunctionTable
from clraw.api.opencl._types import *


class Memory(FunctionTable):
    # Any memory object

    def clRetainMemObject(self, memobj: cl_mem) -> cl_int: ...
    def clReleaseMemObject(self, memobj: cl_mem) -> cl_int: ...
    def clGetMemObjectInfo(
        self,
        memobj: cl_mem,
        param_name: cl_mem_info,
        param_value_size: size_t,
        param_value: Pointer[void],
        param_value_size_ret: Pointer[size_t],
    ) -> cl_int: ...
    def clSetMemObjectDestructorCallback(
        self, memobj: cl_mem, pfn_notify: Pointer[MemDestructorCallback], user_data: Pointer[void]
    ) -> cl_int: ...

    # Buffers

    def clCreateBuffer(
        self,
        context: cl_context,
        flags: cl_mem_flags,
        size: size_t,
        host_ptr: Pointer[void],
        errcode_ret: Pointer[cl_int],
    ) -> Returned[cl_mem]: ...
    def clCreateBufferWithProperties(
        self,
        context: cl_context,
        properties: Pointer[cl_mem_properties],
        flags: cl_mem_flags,
        size: size_t,
        host_ptr: Pointer[void],
        errcode_ret: Pointer[cl_int],
    ) -> Returned[cl_mem]: ...
    def clCreateSubBuffer(
        self,
        buffer: cl_mem,
        flags: cl_mem_flags,
        buffer_create_type: cl_buffer_create_type,
        buffer_create_info: Pointer[void],
        errcode_ret: Pointer[cl_int],
    ) -> Returned[cl_mem]: ...

    # Images

    def clCreateImage(
        self,
        context: cl_context,
        flags: cl_mem_flags,
        image_format: Pointer[cl_image_format],
        image_desc: Pointer[cl_image_desc],
        host_ptr: Pointer[void],
        errcode_ret: Pointer[cl_int],
    ) -> Returned[cl_mem]: ...
    def clCreateImageWithProperties(
        self,
        context: cl_context,
        properties: Pointer[cl_mem_properties],
        flags: cl_mem_flags,
        image_format: Pointer[cl_image_format],
        image_desc: Pointer[cl_image_desc],
        host_ptr: Pointer[void],
        errcode_ret: Pointer[cl_int],
    ) -> Returned[cl_mem]: ...
    def clGetSupportedImageFormats(
        self,
        context: cl_context,
        flags: cl_mem_flags,
        image_type: cl_mem_object_type,
        num_entries: cl_uint,
        image_formats: Pointer[cl_image_format],
        num_image_formats: Pointer[cl_uint],
    ) -> cl_int: ...
    def clGetImageInfo(
        self,
        image: cl_mem,
        param_name: cl_image_info,
        param_value_size: size_t,
        param_value: Pointer[void],
        param_value_size_ret: Pointer[size_t],
    ) -> cl_int: ...

    # Pipes

    def clCreatePipe(
        self,
        context: cl_context,
        flags: cl_mem_flags,
        pipe_packet_size: cl_uint,
        pipe_max_packets: cl_uint,
        properties: Pointer[cl_pipe_properties],
        errcode_ret: Pointer[cl_int],
    ) -> Returned[cl_mem]: ...
    def clGetPipeInfo(
        self,
        pipe: cl_mem,
        param_name: cl_pipe_info,
        param_value_size: size_t,
        param_value: Pointer[void],
        param_value_size_ret: Pointer[size_t],
    ) -> cl_int: ...

    # Shared virtual memory

    def clSVMAlloc(
        self, context: cl_context, flags: cl_svm_mem_flags, size: size_t, alignment: cl_uint
    ) -> Returned[Pointer[void]]: ...
    def clSVMFree(self, context: cl_context, svm_pointer: Pointer[void]) -> None: ...

    # Samplers

    def clCreateSamplerWithProperties(
        self,
        context: cl_context,
        sampler_properties: Pointer[cl_sampler_properties],
        errcode_ret: Pointer[cl_int],
    ) -> Returned[cl_sampler]: ...
    def clRetainSampler(self, sampler: cl_sampler) -> cl_int: ...
    def clReleaseSampler(self, sampler: cl_sampler) -> cl_int: ...
    def clGetSamplerInfo(
        self,
        sampler: cl_sampler,
        param_name: cl_sampler_info,
        param_value_size: size_t,
        param_value: Pointer[void],
        param_value_size_ret: Pointer[size_t],
    ) -> cl_int: ...

    # Deprecated

    def clCreateImage2D(
        self,
        context: cl_context,
        flags: cl_mem_flags,
        image_format: Pointer[cl_image_format],
        image_width: size_t,
        image_height: size_t,
        image_row_pitch: size_t,
        host_ptr: Pointer[void],
        errcode_ret: Pointer[cl_int],
    ) -> Returned[cl_mem]: ...
    def clCreateImage3D(
        self,
        context: cl_context,
        flags: cl_mem_flags,
        image_format: Pointer[cl_image_format],
        image_width: size_t,
        image_height: size_t,
        image_depth: size_t,
        image_row_pitch: size_t,
        image_slice_pitch: size_t,
        host_ptr: Pointer[void],
        errcode_ret: Pointer[cl_int],
    ) -> Returned[cl_mem]: ...
    def clCreateSampler(
        self,
        context: cl_context,
        normalized_coords: cl_bool,
        addressing_mode: cl_addressing_mode,
        filter_mode: cl_filter_mode,
        errcode_ret: Pointer[cl_int],
    ) -> Returned[cl_sampler]: ...
