"""OpenCL's functions that put a command in a queue."""

# mypy: disable-error-code="empty-body"
# ruff: noqa: F403, F405
from __future__ import annotations

from clraw.api._declare import Pointer, Returned
from clraw.api._table import FunctionTable
from clraw.api.opencl._types import *


class Commands(FunctionTable):
    # Kernels and ordering

    def clEnqueueNDRangeKernel(
        self,
        command_queue: cl_command_queue,
        kernel: cl_kernel,
        work_dim: cl_uint,
        global_work_offset: Pointer[size_t],
        global_work_size: Pointer[size_t],
        local_work_size: Pointer[size_t],
        num_events_in_wait_list: cl_uint,
        event_wait_list: Pointer[cl_event],
        event: Pointer[cl_event],
    ) -> cl_int: ...
    def clEnqueueNativeKernel(
        self,
        command_queue: cl_command_queue,
        user_func: Pointer[NativeKernelCallback],
        args: Pointer[void],
        cb_args: size_t,
        num_mem_objects: cl_uint,
        mem_list: Pointer[cl_mem],
        args_mem_loc: Pointer[Pointer[void]],
        num_events_in_wait_list: cl_uint,
        event_wait_list: Pointer[cl_event],
        event: Pointer[cl_event],
    ) -> cl_int: ...
    def clEnqueueMarkerWithWaitList(
        self,
        command_queue: cl_command_queue,
        num_events_in_wait_list: cl_uint,
        event_wait_list: Pointer[cl_event],
        event: Pointer[cl_event],
    ) -> cl_int: ...
    def clEnqueueBarrierWithWaitList(
        self,
        command_queue: cl_command_queue,
        num_events_in_wait_list: cl_uint,
        event_wait_list: Pointer[cl_event],
        event: Pointer[cl_event],
    ) -> cl_int: ...

    # Buffers

    def clEnqueueReadBuffer(
        self,
        command_queue: cl_command_queue,
        buffer: cl_mem,
        blocking_read: cl_bool,
        offset: size_t,
        size: size_t,
        ptr: Pointer[void],
        num_events_in_wait_list: cl_uint,
        event_wait_list: Pointer[cl_event],
        event: Pointer[cl_event],
    ) -> cl_int: ...
    def clEnqueueWriteBuffer(
        self,
        command_queue: cl_command_queue,
        buffer: cl_mem,
        blocking_write: cl_bool,
        offset: size_t,
        size: size_t,
        ptr: Pointer[void],
        num_events_in_wait_list: cl_uint,
        event_wait_list: Pointer[cl_event],
        event: Pointer[cl_event],
    ) -> cl_int: ...
    def clEnqueueCopyBuffer(
        self,
        command_queue: cl_command_queue,
        src_buffer: cl_mem,
        dst_buffer: cl_mem,
        src_offset: size_t,
        dst_offset: size_t,
        size: size_t,
        num_events_in_wait_list: cl_uint,
        event_wait_list: Pointer[cl_event],
        event: Pointer[cl_event],
    ) -> cl_int: ...
    def clEnqueueFillBuffer(
        self,
        command_queue: cl_command_queue,
        buffer: cl_mem,
        pattern: Pointer[void],
        pattern_size: size_t,
        offset: size_t,
        size: size_t,
        num_events_in_wait_list: cl_uint,
        event_wait_list: Pointer[cl_event],
        event: Pointer[cl_event],
    ) -> cl_int: ...
    def clEnqueueReadBufferRect(
        self,
        command_queue: cl_command_queue,
        buffer: cl_mem,
        blocking_read: cl_bool,
        buffer_origin: Pointer[size_t],
        host_origin: Pointer[size_t],
        region: Pointer[size_t],
        buffer_row_pitch: size_t,
        buffer_slice_pitch: size_t,
        host_row_pitch: size_t,
        host_slice_pitch: size_t,
        ptr: Pointer[void],
        num_events_in_wait_list: cl_uint,
        event_wait_list: Pointer[cl_event],
        event: Pointer[cl_event],
    ) -> cl_int: ...
    def clEnqueueWriteBufferRect(
        self,
        command_queue: cl_command_queue,
        buffer: cl_mem,
        blocking_write: cl_bool,
        buffer_origin: Pointer[size_t],
        host_origin: Pointer[size_t],
        region: Pointer[size_t],
        buffer_row_pitch: size_t,
        buffer_slice_pitch: size_t,
        host_row_pitch: size_t,
        host_slice_pitch: size_t,
        ptr: Pointer[void],
        num_events_in_wait_list: cl_uint,
        event_wait_list: Pointer[cl_event],
        event: Pointer[cl_event],
    ) -> cl_int: ...
    def clEnqueueCopyBufferRect(
        self,
        command_queue: cl_command_queue,
        src_buffer: cl_mem,
        dst_buffer: cl_mem,
        src_origin: Pointer[size_t],
        dst_origin: Pointer[size_t],
        region: Pointer[size_t],
        src_row_pitch: size_t,
        src_slice_pitch: size_t,
        dst_row_pitch: size_t,
        dst_slice_pitch: size_t,
        num_events_in_wait_list: cl_uint,
        event_wait_list: Pointer[cl_event],
        event: Pointer[cl_event],
    ) -> cl_int: ...

    # Images

    def clEnqueueReadImage(
        self,
        command_queue: cl_command_queue,
        image: cl_mem,
        blocking_read: cl_bool,
        origin: Pointer[size_t],
        region: Pointer[size_t],
        row_pitch: size_t,
        slice_pitch: size_t,
        ptr: Pointer[void],
        num_events_in_wait_list: cl_uint,
        event_wait_list: Pointer[cl_event],
        event: Pointer[cl_event],
    ) -> cl_int: ...
    def clEnqueueWriteImage(
        self,
        command_queue: cl_command_queue,
        image: cl_mem,
        blocking_write: cl_bool,
        origin: Pointer[size_t],
        region: Pointer[size_t],
        input_row_pitch: size_t,
        input_slice_pitch: size_t,
        ptr: Pointer[void],
        num_events_in_wait_list: cl_uint,
        event_wait_list: Pointer[cl_event],
        event: Pointer[cl_event],
    ) -> cl_int: ...
    def clEnqueueCopyImage(
        self,
        command_queue: cl_command_queue,
        src_image: cl_mem,
        dst_image: cl_mem,
        src_origin: Pointer[size_t],
        dst_origin: Pointer[size_t],
        region: Pointer[size_t],
        num_events_in_wait_list: cl_uint,
        event_wait_list: Pointer[cl_event],
        event: Pointer[cl_event],
    ) -> cl_int: ...
    def clEnqueueFillImage(
        self,
        command_queue: cl_command_queue,
        image: cl_mem,
        fill_color: Pointer[void],
        origin: Pointer[size_t],
        region: Pointer[size_t],
        num_events_in_wait_list: cl_uint,
        event_wait_list: Pointer[cl_event],
        event: Pointer[cl_event],
    ) -> cl_int: ...
    def clEnqueueCopyImageToBuffer(
        self,
        command_queue: cl_command_queue,
        src_image: cl_mem,
        dst_buffer: cl_mem,
        src_origin: Pointer[size_t],
        region: Pointer[size_t],
        dst_offset: size_t,
        num_events_in_wait_list: cl_uint,
        event_wait_list: Pointer[cl_event],
        event: Pointer[cl_event],
    ) -> cl_int: ...
    def clEnqueueCopyBufferToImage(
        self,
        command_queue: cl_command_queue,
        src_buffer: cl_mem,
        dst_image: cl_mem,
        src_offset: size_t,
        dst_origin: Pointer[size_t],
        region: Pointer[size_t],
        num_events_in_wait_list: cl_uint,
        event_wait_list: Pointer[cl_event],
        event: Pointer[cl_event],
    ) -> cl_int: ...

    # Mapping and migration

    def clEnqueueMapBuffer(
        self,
        command_queue: cl_command_queue,
        buffer: cl_mem,
        blocking_map: cl_bool,
        map_flags: cl_map_flags,
        offset: size_t,
        size: size_t,
        num_events_in_wait_list: cl_uint,
        event_wait_list: Pointer[cl_event],
        event: Pointer[cl_event],
        errcode_ret: Pointer[cl_int],
    ) -> Returned[Pointer[void]]: ...
    def clEnqueueMapImage(
        self,
        command_queue: cl_command_queue,
        image: cl_mem,
        blocking_map: cl_bool,
        map_flags: cl_map_flags,
        origin: Pointer[size_t],
        region: Pointer[size_t],
        image_row_pitch: Pointer[size_t],
        image_slice_pitch: Pointer[size_t],
        num_events_in_wait_list: cl_uint,
        event_wait_list: Pointer[cl_event],
        event: Pointer[cl_event],
        errcode_ret: Pointer[cl_int],
    ) -> Returned[Pointer[void]]: ...
    def clEnqueueUnmapMemObject(
        self,
        command_queue: cl_command_queue,
        memobj: cl_mem,
        mapped_ptr: Pointer[void],
        num_events_in_wait_list: cl_uint,
        event_wait_list: Pointer[cl_event],
        event: Pointer[cl_event],
    ) -> cl_int: ...
    def clEnqueueMigrateMemObjects(
        self,
        command_queue: cl_command_queue,
        num_mem_objects: cl_uint,
        mem_objects: Pointer[cl_mem],
        flags: cl_mem_migration_flags,
        num_events_in_wait_list: cl_uint,
        event_wait_list: Pointer[cl_event],
        event: Pointer[cl_event],
    ) -> cl_int: ...

    # Shared virtual memory

    def clEnqueueSVMFree(
        self,
        command_queue: cl_command_queue,
        num_svm_pointers: cl_uint,
        svm_pointers: Pointer[Pointer[void]],
        pfn_free_func: Pointer[SVMFreeCallback],
        user_data: Pointer[void],
        num_events_in_wait_list: cl_uint,
        event_wait_list: Pointer[cl_event],
        event: Pointer[cl_event],
    ) -> cl_int: ...
    def clEnqueueSVMMemcpy(
        self,
        command_queue: cl_command_queue,
        blocking_copy: cl_bool,
        dst_ptr: Pointer[void],
        src_ptr: Pointer[void],
        size: size_t,
        num_events_in_wait_list: cl_uint,
        event_wait_list: Pointer[cl_event],
        event: Pointer[cl_event],
    ) -> cl_int: ...
    def clEnqueueSVMMemFill(
        self,
        command_queue: cl_command_queue,
        svm_ptr: Pointer[void],
        pattern: Pointer[void],
        pattern_size: size_t,
        size: size_t,
        num_events_in_wait_list: cl_uint,
        event_wait_list: Pointer[cl_event],
        event: Pointer[cl_event],
    ) -> cl_int: ...
    def clEnqueueSVMMap(
        self,
        command_queue: cl_command_queue,
        blocking_map: cl_bool,
        flags: cl_map_flags,
        svm_ptr: Pointer[void],
        size: size_t,
        num_events_in_wait_list: cl_uint,
        event_wait_list: Pointer[cl_event],
        event: Pointer[cl_event],
    ) -> cl_int: ...
    def clEnqueueSVMUnmap(
        self,
        command_queue: cl_command_queue,
        svm_ptr: Pointer[void],
        num_events_in_wait_list: cl_uint,
        event_wait_list: Pointer[cl_event],
        event: Pointer[cl_event],
    ) -> cl_int: ...
    def clEnqueueSVMMigrateMem(
        self,
        command_queue: cl_command_queue,
        num_svm_pointers: cl_uint,
        svm_pointers: Pointer[Pointer[void]],
        sizes: Pointer[size_t],
        flags: cl_mem_migration_flags,
        num_events_in_wait_list: cl_uint,
        event_wait_list: Pointer[cl_event],
        event: Pointer[cl_event],
    ) -> cl_int: ...

    # Deprecated

    def clEnqueueTask(
        self,
        command_queue: cl_command_queue,
        kernel: cl_kernel,
        num_events_in_wait_list: cl_uint,
        event_wait_list: Pointer[cl_event],
        event: Pointer[cl_event],
    ) -> cl_int: ...
    def clEnqueueMarker(
        self, command_queue: cl_command_queue, event: Pointer[cl_event]
    ) -> cl_int: ...
    def clEnqueueBarrier(self, command_queue: cl_command_queue) -> cl_int: ...
    def clEnqueueWaitForEvents(
        self, command_queue: cl_command_queue, num_events: cl_uint, event_list: Pointer[cl_event]
    ) -> cl_int: ...
