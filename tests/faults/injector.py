"""Stands between clraw and its drivers: fails calls on demand, and counts the driver's objects."""

import re
import sys
import threading
from collections import Counter
from pathlib import Path

import clraw
from clraw.api import egl
from clraw.api import opencl as c
from clraw.api import opengl as g
from clraw.api._table import FunctionTable

PACKAGE = str(Path(clraw.__file__).parent)

# Nothing can be done about a release that fails, and the rest have no way to fail here.
INFALLIBLE = re.compile(
    r"clRelease|clSVMFree|glDelete|eglDestroy|eglRelease|e?glGetError|eglGetCurrent|glX"
    r"|eglGetProcAddress|glFlush|glGetString|glGetIntegerv|glIs|glGetDebugMessageLog"
)
CL_MAKERS = re.compile(r"clCreate(?!KernelsInProgram)|clLinkProgram|clEnqueueMap")
ALLOCATORS = re.compile(r"clCreate(Buffer|Image)|glBuffer(Data|Storage)|glTexStorage")
RETURNS_OBJECT = re.compile(r"(?:cl|gl|egl)(?:Create|Link|Fence)(\w+)|cl(SVM)Alloc")
REFERENCES = [
    (RETURNS_OBJECT, 1),
    (re.compile(r"(?:clRetain|glGen)(\w+)"), 1),
    (re.compile(r"(?:clRelease|glDelete|eglDestroy)(\w+)|cl(SVM)Free"), -1),
]


class Injector:
    """While `is_armed`, it fails the next call that comes by a way that has not failed yet.

    It must be made before any driver function is used, and lasts as long as the process.
    """

    def __init__(self):
        self.is_armed = False
        self.failed = []  # functions' names
        self.objects = Counter()  # references, by kind
        self.ways = set()  # that have failed: each a function, and the lines that led to it
        self._lock = threading.RLock()
        self._thread = threading.local()
        bind = FunctionTable._bind
        FunctionTable._bind = lambda *args, **named: self._wrapped(bind(*args, **named))

    def _wrapped(self, function):
        name = function.__name__
        can_fail = not INFALLIBLE.match(name)

        def call(*args):
            if name.endswith("glGetError") and (code := vars(self._thread).pop(name, 0)):
                return code
            if self.is_armed and can_fail and self._is_due(name):
                return self._fail(name, args)
            result = function(*args)
            self._count(name, args, result)
            return result

        call.__name__ = name
        return call

    def _is_due(self, name):
        way, frame = [name], sys._getframe()
        while frame := frame.f_back:
            if frame.f_code.co_filename.startswith((PACKAGE, "<clraw")):
                way.append((frame.f_code.co_filename, frame.f_lineno))
        with self._lock:
            if not self.is_armed or tuple(way) in self.ways:
                return False
            self.ways.add(tuple(way))
            self.failed.append(name)
            self.is_armed = False
            return True

    def _fail(self, name, args):
        is_full = ALLOCATORS.match(name)
        if name.startswith("egl"):
            self._thread.eglGetError = egl.EGL_BAD_ALLOC
            return None if name == "eglQueryString" else 0
        if name.startswith("gl"):
            self._thread.glGetError = g.GL_OUT_OF_MEMORY if is_full else g.GL_INVALID_OPERATION
            return 0
        code = c.CL_MEM_OBJECT_ALLOCATION_FAILURE if is_full else c.CL_OUT_OF_RESOURCES
        if CL_MAKERS.match(name):
            args[-1]._obj.value = code
        return None if CL_MAKERS.match(name) or name == "clSVMAlloc" else code

    def _count(self, name, args, result):
        with self._lock:
            for kind, change in _changes(name, args, result):
                self.objects[kind] += change


def _changes(name, args, result):
    """How a call changes the number of references, for each kind of object."""
    if name == "clCreateKernelsInProgram":
        yield "Kernel", args[1]
    elif name.startswith("clEnqueue"):
        yield "Event", bool(args[-1] and not result and not CL_MAKERS.match(name))
    # The first keeps for good an event that PoCL has cancelled, and GL ignores a null fence.
    elif name != "clRetainEvent" and (name != "glDeleteSync" or args[0]):
        for pattern, change in REFERENCES:
            if (match := pattern.match(name)) and (result or not RETURNS_OBJECT.match(name)):
                kind = re.sub(r"With.*|^User|EXT$", "", match[match.lastindex])
                yield "MemObject" if kind in ("Buffer", "SubBuffer", "Image") else kind, change
