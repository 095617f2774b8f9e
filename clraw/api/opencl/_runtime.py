"""OpenCL's functions for platforms, devices, contexts, queues and events."""

# mypy: disable-error-code="empty-body"
# ruff: noqa: F403, F405
from __future__ import annotations

from clraw.api._declare import Pointer, Returned
from clraw.api._table import FunctionTable
from clraw.api.opencl._types import *


class Runtime(FunctionTable):
    # Platforms

    def clGetPlatformIDs(
        self,
        num_entries: cl_uint,
        platforms: Pointer[cl_platform_id],
        num_platforms: Pointer[cl_uint],
    ) -> cl_int: ...
    def clGetPlatformInfo(
        self,
        platform: cl_platform_id,
        param_name: cl_platform_info,
        param_value_size: size_t,
        param_value: Pointer[void],
        param_value_size_ret: Pointer[size_t],
    ) -> cl_int: ...
    def clGetExtensionFunctionAddressForPlatform(
        self, platform: cl_platform_id, func_name: Pointer[char]
    ) -> Returned[Pointer[void]]: ...

    # Devices

    def clGetDeviceIDs(
        self,
        platform: cl_platform_id,
        device_type: cl_device_type,
        num_entries: cl_uint,
        devices: Pointer[cl_device_id],
        num_devices: Pointer[cl_uint],
    ) -> cl_int: ...
    def clGetDeviceInfo(
        self,
        device: cl_device_id,
        param_name: cl_device_info,
        param_value_size: size_t,
        param_value: Pointer[void],
        param_value_size_ret: Pointer[size_t],
    ) -> cl_int: ...
    def clCreateSubDevices(
        self,
        in_device: cl_device_id,
        properties: Pointer[cl_device_partition_property],
        num_devices: cl_uint,
        out_devices: Pointer[cl_device_id],
        num_devices_ret: Pointer[cl_uint],
    ) -> cl_int: ...
    def clRetainDevice(self, device: cl_device_id) -> cl_int: ...
    def clReleaseDevice(self, device: cl_device_id) -> cl_int: ...
    def clGetDeviceAndHostTimer(
        self,
        device: cl_device_id,
        device_timestamp: Pointer[cl_ulong],
        host_timestamp: Pointer[cl_ulong],
    ) -> cl_int: ...
    def clGetHostTimer(self, device: cl_device_id, host_timestamp: Pointer[cl_ulong]) -> cl_int: ...

    # Contexts

    def clCreateContext(
        self,
        properties: Pointer[cl_context_properties],
        num_devices: cl_uint,
        devices: Pointer[cl_device_id],
        pfn_notify: Pointer[ContextErrorCallback],
        user_data: Pointer[void],
        errcode_ret: Pointer[cl_int],
    ) -> Returned[cl_context]: ...
    def clCreateContextFromType(
        self,
        properties: Pointer[cl_context_properties],
        device_type: cl_device_type,
        pfn_notify: Pointer[ContextErrorCallback],
        user_data: Pointer[void],
        errcode_ret: Pointer[cl_int],
    ) -> Returned[cl_context]: ...
    def clRetainContext(self, context: cl_context) -> cl_int: ...
    def clReleaseContext(self, context: cl_context) -> cl_int: ...
    def clGetContextInfo(
        self,
        context: cl_context,
        param_name: cl_context_info,
        param_value_size: size_t,
        param_value: Pointer[void],
        param_value_size_ret: Pointer[size_t],
    ) -> cl_int: ...
    def clSetContextDestructorCallback(
        self,
        context: cl_context,
        pfn_notify: Pointer[ContextDestructorCallback],
        user_data: Pointer[void],
    ) -> cl_int: ...

    # Queues

    def clCreateCommandQueueWithProperties(
        self,
        context: cl_context,
        device: cl_device_id,
        properties: Pointer[cl_queue_properties],
        errcode_ret: Pointer[cl_int],
    ) -> Returned[cl_command_queue]: ...
    def clRetainCommandQueue(self, command_queue: cl_command_queue) -> cl_int: ...
    def clReleaseCommandQueue(self, command_queue: cl_command_queue) -> cl_int: ...
    def clGetCommandQueueInfo(
        self,
        command_queue: cl_command_queue,
        param_name: cl_command_queue_info,
        param_value_size: size_t,
        param_value: Pointer[void],
        param_value_size_ret: Pointer[size_t],
    ) -> cl_int: ...
    def clSetDefaultDeviceCommandQueue(
        self, context: cl_context, device: cl_device_id, command_queue: cl_command_queue
    ) -> cl_int: ...
    def clFlush(self, command_queue: cl_command_queue) -> cl_int: ...
    def clFinish(self, command_queue: cl_command_queue) -> cl_int: ...

    # Events

    def clCreateUserEvent(
        self, context: cl_context, errcode_ret: Pointer[cl_int]
    ) -> Returned[cl_event]: ...
    def clSetUserEventStatus(self, event: cl_event, execution_status: cl_int) -> cl_int: ...
    def clRetainEvent(self, event: cl_event) -> cl_int: ...
    def clReleaseEvent(self, event: cl_event) -> cl_int: ...
    def clWaitForEvents(self, num_events: cl_uint, event_list: Pointer[cl_event]) -> cl_int: ...
    def clSetEventCallback(
        self,
        event: cl_event,
        command_exec_callback_type: cl_int,
        pfn_notify: Pointer[EventCallback],
        user_data: Pointer[void],
    ) -> cl_int: ...
    def clGetEventInfo(
        self,
        event: cl_event,
        param_name: cl_event_info,
        param_value_size: size_t,
        param_value: Pointer[void],
        param_value_size_ret: Pointer[size_t],
    ) -> cl_int: ...
    def clGetEventProfilingInfo(
        self,
        event: cl_event,
        param_name: cl_profiling_info,
        param_value_size: size_t,
        param_value: Pointer[void],
        param_value_size_ret: Pointer[size_t],
    ) -> cl_int: ...

    # Deprecated

    def clGetExtensionFunctionAddress(
        self, func_name: Pointer[char]
    ) -> Returned[Pointer[void]]: ...
    def clCreateCommandQueue(
        self,
        context: cl_context,
        device: cl_device_id,
        properties: cl_command_queue_properties,
        errcode_ret: Pointer[cl_int],
    ) -> Returned[cl_command_queue]: ...
    def clSetCommandQueueProperty(
        self,
        command_queue: cl_command_queue,
        properties: cl_command_queue_properties,
        enable: cl_bool,
        old_properties: Pointer[cl_command_queue_properties],
    ) -> cl_int: ...
