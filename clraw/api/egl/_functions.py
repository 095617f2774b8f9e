"""EGL's functions for displays, configs, pbuffers, contexts and devices."""

# mypy: disable-error-code="empty-body"
# ruff: noqa: F403, F405
from __future__ import annotations

from clraw.api._declare import Pointer, Returned, String, char, function_pointer, void
from clraw.api._table import FunctionTable
from clraw.api.egl._types import *


class EGL(FunctionTable):
    """EGL 1.5, less windows, pixmaps, images and syncs.

    `EGL(get_proc_address)` takes its functions from any lookup of a name, given as a str.
    """

    def eglGetError(self) -> EGLint: ...
    def eglGetProcAddress(self, name: Pointer[char]) -> Returned[function_pointer]: ...

    # Displays

    def eglGetDisplay(self, native_display: EGLNativeDisplayType) -> Returned[EGLDisplay]: ...
    def eglGetPlatformDisplay(
        self, platform: EGLenum, native_display: Pointer[void], attributes: Pointer[EGLAttrib]
    ) -> Returned[EGLDisplay]: ...
    def eglInitialize(
        self, display: EGLDisplay, major: Pointer[EGLint], minor: Pointer[EGLint]
    ) -> EGLBoolean: ...
    def eglTerminate(self, display: EGLDisplay) -> EGLBoolean: ...
    def eglQueryString(self, display: EGLDisplay, name: EGLint) -> String[char]: ...

    # Configs

    def eglGetConfigs(
        self,
        display: EGLDisplay,
        configs: Pointer[EGLConfig],
        capacity: EGLint,
        count: Pointer[EGLint],
    ) -> EGLBoolean: ...
    def eglChooseConfig(
        self,
        display: EGLDisplay,
        attributes: Pointer[EGLint],
        configs: Pointer[EGLConfig],
        capacity: EGLint,
        count: Pointer[EGLint],
    ) -> EGLBoolean: ...
    def eglGetConfigAttrib(
        self, display: EGLDisplay, config: EGLConfig, attribute: EGLint, value: Pointer[EGLint]
    ) -> EGLBoolean: ...

    # Pbuffers

    def eglCreatePbufferSurface(
        self, display: EGLDisplay, config: EGLConfig, attributes: Pointer[EGLint]
    ) -> Returned[EGLSurface]: ...
    def eglDestroySurface(self, display: EGLDisplay, surface: EGLSurface) -> EGLBoolean: ...
    def eglQuerySurface(
        self, display: EGLDisplay, surface: EGLSurface, attribute: EGLint, value: Pointer[EGLint]
    ) -> EGLBoolean: ...
    def eglSurfaceAttrib(
        self, display: EGLDisplay, surface: EGLSurface, attribute: EGLint, value: EGLint
    ) -> EGLBoolean: ...
    def eglBindTexImage(
        self, display: EGLDisplay, surface: EGLSurface, buffer: EGLint
    ) -> EGLBoolean: ...
    def eglReleaseTexImage(
        self, display: EGLDisplay, surface: EGLSurface, buffer: EGLint
    ) -> EGLBoolean: ...

    # Contexts

    def eglCreateContext(
        self,
        display: EGLDisplay,
        config: EGLConfig,
        share_context: EGLContext,
        attributes: Pointer[EGLint],
    ) -> Returned[EGLContext]: ...
    def eglDestroyContext(self, display: EGLDisplay, context: EGLContext) -> EGLBoolean: ...
    def eglQueryContext(
        self, display: EGLDisplay, context: EGLContext, attribute: EGLint, value: Pointer[EGLint]
    ) -> EGLBoolean: ...

    # The calling thread's state

    def eglBindAPI(self, api: EGLenum) -> EGLBoolean: ...
    def eglQueryAPI(self) -> EGLenum: ...
    def eglMakeCurrent(
        self, display: EGLDisplay, draw: EGLSurface, read: EGLSurface, context: EGLContext
    ) -> EGLBoolean: ...
    def eglGetCurrentContext(self) -> Returned[EGLContext]: ...
    def eglGetCurrentDisplay(self) -> Returned[EGLDisplay]: ...
    def eglGetCurrentSurface(self, read_or_draw: EGLint) -> Returned[EGLSurface]: ...
    def eglWaitClient(self) -> EGLBoolean: ...
    def eglWaitGL(self) -> EGLBoolean: ...
    def eglWaitNative(self, engine: EGLint) -> EGLBoolean: ...
    def eglReleaseThread(self) -> EGLBoolean: ...


class Extensions(FunctionTable):
    """Finding devices with no window system. Check `eglQueryString(None, EGL_EXTENSIONS)` first."""

    def eglQueryDevicesEXT(
        self, capacity: EGLint, devices: Pointer[EGLDeviceEXT], count: Pointer[EGLint]
    ) -> EGLBoolean: ...
    def eglQueryDeviceStringEXT(self, device: EGLDeviceEXT, name: EGLint) -> String[char]: ...
    def eglQueryDisplayAttribEXT(
        self, display: EGLDisplay, attribute: EGLint, value: Pointer[EGLAttrib]
    ) -> EGLBoolean: ...
    def eglGetPlatformDisplayEXT(
        self, platform: EGLenum, native_display: Pointer[void], attributes: Pointer[EGLint]
    ) -> Returned[EGLDisplay]: ...
