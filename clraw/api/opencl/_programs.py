"""OpenCL's functions for programs and kernels."""

# mypy: disable-error-code="empty-body"
# ruff: noqa: F403, F405
from __future__ import annotations

from clraw.api._declare import Pointer, Returned
from clraw.api._table import FunctionTable
from clraw.api.opencl._types import *


class Programs(FunctionTable):
    # Programs

    def clCreateProgramWithSource(
        self,
        context: cl_context,
        count: cl_uint,
        strings: Pointer[Pointer[char]],
        lengths: Pointer[size_t],
        errcode_ret: Pointer[cl_int],
    ) -> Returned[cl_program]: ...
    def clCreateProgramWithBinary(
        self,
        context: cl_context,
        num_devices: cl_uint,
        device_list: Pointer[cl_device_id],
        lengths: Pointer[size_t],
        binaries: Pointer[Pointer[unsigned_char]],
        binary_status: Pointer[cl_int],
        errcode_ret: Pointer[cl_int],
    ) -> Returned[cl_program]: ...
    def clCreateProgramWithBuiltInKernels(
        self,
        context: cl_context,
        num_devices: cl_uint,
        device_list: Pointer[cl_device_id],
        kernel_names: Pointer[char],
        errcode_ret: Pointer[cl_int],
    ) -> Returned[cl_program]: ...
    def clCreateProgramWithIL(
        self, context: cl_context, il: Pointer[void], length: size_t, errcode_ret: Pointer[cl_int]
    ) -> Returned[cl_program]: ...
    def clRetainProgram(self, program: cl_program) -> cl_int: ...
    def clReleaseProgram(self, program: cl_program) -> cl_int: ...
    def clGetProgramInfo(
        self,
        program: cl_program,
        param_name: cl_program_info,
        param_value_size: size_t,
        param_value: Pointer[void],
        param_value_size_ret: Pointer[size_t],
    ) -> cl_int: ...

    # Building

    def clSetProgramSpecializationConstant(
        self, program: cl_program, spec_id: cl_uint, spec_size: size_t, spec_value: Pointer[void]
    ) -> cl_int: ...
    def clBuildProgram(
        self,
        program: cl_program,
        num_devices: cl_uint,
        device_list: Pointer[cl_device_id],
        options: Pointer[char],
        pfn_notify: Pointer[ProgramCallback],
        user_data: Pointer[void],
    ) -> cl_int: ...
    def clCompileProgram(
        self,
        program: cl_program,
        num_devices: cl_uint,
        device_list: Pointer[cl_device_id],
        options: Pointer[char],
        num_input_headers: cl_uint,
        input_headers: Pointer[cl_program],
        header_include_names: Pointer[Pointer[char]],
        pfn_notify: Pointer[ProgramCallback],
        user_data: Pointer[void],
    ) -> cl_int: ...
    def clLinkProgram(
        self,
        context: cl_context,
        num_devices: cl_uint,
        device_list: Pointer[cl_device_id],
        options: Pointer[char],
        num_input_programs: cl_uint,
        input_programs: Pointer[cl_program],
        pfn_notify: Pointer[ProgramCallback],
        user_data: Pointer[void],
        errcode_ret: Pointer[cl_int],
    ) -> Returned[cl_program]: ...
    def clGetProgramBuildInfo(
        self,
        program: cl_program,
        device: cl_device_id,
        param_name: cl_program_build_info,
        param_value_size: size_t,
        param_value: Pointer[void],
        param_value_size_ret: Pointer[size_t],
    ) -> cl_int: ...
    def clUnloadPlatformCompiler(self, platform: cl_platform_id) -> cl_int: ...

    # Kernels

    def clCreateKernel(
        self, program: cl_program, kernel_name: Pointer[char], errcode_ret: Pointer[cl_int]
    ) -> Returned[cl_kernel]: ...
    def clCreateKernelsInProgram(
        self,
        program: cl_program,
        num_kernels: cl_uint,
        kernels: Pointer[cl_kernel],
        num_kernels_ret: Pointer[cl_uint],
    ) -> cl_int: ...
    def clCloneKernel(
        self, source_kernel: cl_kernel, errcode_ret: Pointer[cl_int]
    ) -> Returned[cl_kernel]: ...
    def clRetainKernel(self, kernel: cl_kernel) -> cl_int: ...
    def clReleaseKernel(self, kernel: cl_kernel) -> cl_int: ...
    def clSetKernelArg(
        self, kernel: cl_kernel, arg_index: cl_uint, arg_size: size_t, arg_value: Pointer[void]
    ) -> cl_int: ...
    def clSetKernelArgSVMPointer(
        self, kernel: cl_kernel, arg_index: cl_uint, arg_value: Pointer[void]
    ) -> cl_int: ...
    def clSetKernelExecInfo(
        self,
        kernel: cl_kernel,
        param_name: cl_kernel_exec_info,
        param_value_size: size_t,
        param_value: Pointer[void],
    ) -> cl_int: ...
    def clGetKernelInfo(
        self,
        kernel: cl_kernel,
        param_name: cl_kernel_info,
        param_value_size: size_t,
        param_value: Pointer[void],
        param_value_size_ret: Pointer[size_t],
    ) -> cl_int: ...
    def clGetKernelArgInfo(
        self,
        kernel: cl_kernel,
        arg_indx: cl_uint,
        param_name: cl_kernel_arg_info,
        param_value_size: size_t,
        param_value: Pointer[void],
        param_value_size_ret: Pointer[size_t],
    ) -> cl_int: ...
    def clGetKernelWorkGroupInfo(
        self,
        kernel: cl_kernel,
        device: cl_device_id,
        param_name: cl_kernel_work_group_info,
        param_value_size: size_t,
        param_value: Pointer[void],
        param_value_size_ret: Pointer[size_t],
    ) -> cl_int: ...
    def clGetKernelSubGroupInfo(
        self,
        kernel: cl_kernel,
        device: cl_device_id,
        param_name: cl_kernel_sub_group_info,
        input_value_size: size_t,
        input_value: Pointer[void],
        param_value_size: size_t,
        param_value: Pointer[void],
        param_value_size_ret: Pointer[size_t],
    ) -> cl_int: ...

    # Deprecated

    def clSetProgramReleaseCallback(
        self, program: cl_program, pfn_notify: Pointer[ProgramCallback], user_data: Pointer[void]
    ) -> cl_int: ...
    def clUnloadCompiler(self) -> cl_int: ...
