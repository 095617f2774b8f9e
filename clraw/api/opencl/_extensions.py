"""The functions of OpenCL's extensions: sharing with GL, and a few others."""

# mypy: disable-error-code="empty-body"
# ruff: noqa: F403, F405
from __future__ import annotations

from clraw.api._declare import Pointer, Returned
from clraw.api._table import FunctionTable
from clraw.api.opencl._types import *


class GLSharing(FunctionTable):
    """The part of cl_gl.h that every loader exports."""

    def clCreateFromGLBuffer(
        self,
        context: cl_context,
        flags: cl_mem_flags,
        bufobj: cl_GLuint,
        errcode_ret: Pointer[cl_int],
    ) -> Returned[cl_mem]: ...
    def clCreateFromGLTexture(
        self,
        context: cl_context,
        flags: cl_mem_flags,
        target: cl_GLenum,
        miplevel: cl_GLint,
        texture: cl_GLuint,
        errcode_ret: Pointer[cl_int],
    ) -> Returned[cl_mem]: ...
    def clCreateFromGLRenderbuffer(
        self,
        context: cl_context,
        flags: cl_mem_flags,
        renderbuffer: cl_GLuint,
        errcode_ret: Pointer[cl_int],
    ) -> Returned[cl_mem]: ...
    def clGetGLObjectInfo(
        self,
        memobj: cl_mem,
        gl_object_type: Pointer[cl_gl_object_type],
        gl_object_name: Pointer[cl_GLuint],
    ) -> cl_int: ...
    def clGetGLTextureInfo(
        self,
        memobj: cl_mem,
        param_name: cl_gl_texture_info,
        param_value_size: size_t,
        param_value: Pointer[void],
        param_value_size_ret: Pointer[size_t],
    ) -> cl_int: ...
    def clEnqueueAcquireGLObjects(
        self,
        command_queue: cl_command_queue,
        num_objects: cl_uint,
        mem_objects: Pointer[cl_mem],
        num_events_in_wait_list: cl_uint,
        event_wait_list: Pointer[cl_event],
        event: Pointer[cl_event],
    ) -> cl_int: ...
    def clEnqueueReleaseGLObjects(
        self,
        command_queue: cl_command_queue,
        num_objects: cl_uint,
        mem_objects: Pointer[cl_mem],
        num_events_in_wait_list: cl_uint,
        event_wait_list: Pointer[cl_event],
        event: Pointer[cl_event],
    ) -> cl_int: ...

    # Deprecated

    def clCreateFromGLTexture2D(
        self,
        context: cl_context,
        flags: cl_mem_flags,
        target: cl_GLenum,
        miplevel: cl_GLint,
        texture: cl_GLuint,
        errcode_ret: Pointer[cl_int],
    ) -> Returned[cl_mem]: ...
    def clCreateFromGLTexture3D(
        self,
        context: cl_context,
        flags: cl_mem_flags,
        target: cl_GLenum,
        miplevel: cl_GLint,
        texture: cl_GLuint,
        errcode_ret: Pointer[cl_int],
    ) -> Returned[cl_mem]: ...


class GLSharingExtras(FunctionTable):
    """The rest of cl_gl.h, which a loader need not export: prefer `extensions(platform)`."""

    def clGetGLContextInfoKHR(
        self,
        properties: Pointer[cl_context_properties],
        param_name: cl_gl_context_info,
        param_value_size: size_t,
        param_value: Pointer[void],
        param_value_size_ret: Pointer[size_t],
    ) -> cl_int: ...
    def clCreateEventFromGLsyncKHR(
        self, context: cl_context, sync: cl_GLsync, errcode_ret: Pointer[cl_int]
    ) -> Returned[cl_event]: ...
    def clGetSupportedGLTextureFormatsINTEL(
        self,
        context: cl_context,
        flags: cl_mem_flags,
        image_type: cl_mem_object_type,
        num_entries: cl_uint,
        gl_formats: Pointer[cl_GLenum],
        num_texture_formats: Pointer[cl_uint],
    ) -> cl_int: ...


class KhronosExtras(FunctionTable):
    """From cl_ext.h: the loader's entry point, and OpenCL 2 features for older platforms."""

    def clIcdGetPlatformIDsKHR(
        self,
        num_entries: cl_uint,
        platforms: Pointer[cl_platform_id],
        num_platforms: Pointer[cl_uint],
    ) -> cl_int: ...
    def clCreateProgramWithILKHR(
        self, context: cl_context, il: Pointer[void], length: size_t, errcode_ret: Pointer[cl_int]
    ) -> Returned[cl_program]: ...
    def clCreateCommandQueueWithPropertiesKHR(
        self,
        context: cl_context,
        device: cl_device_id,
        properties: Pointer[cl_queue_properties_khr],
        errcode_ret: Pointer[cl_int],
    ) -> Returned[cl_command_queue]: ...
    def clGetKernelSubGroupInfoKHR(
        self,
        in_kernel: cl_kernel,
        in_device: cl_device_id,
        param_name: cl_kernel_sub_group_info,
        input_value_size: size_t,
        input_value: Pointer[void],
        param_value_size: size_t,
        param_value: Pointer[void],
        param_value_size_ret: Pointer[size_t],
    ) -> cl_int: ...
