"""What the OpenCL spec allows a driver to do, and PoCL never does."""

import ctypes
import threading

import numpy as np

from clraw import cl
from clraw._base.lifetime import Handle
from clraw.api import opencl as c
from clraw.cl._backend.commands import status_of


def test_a_blocking_write_may_return_before_it_has_run(monkeypatch):
    """In OpenCL 1.2 it promises only to have taken a copy."""
    write, kept = c.api.clEnqueueWriteBuffer, []

    def clEnqueueWriteBuffer(queue, memory, blocking, at, nbytes, address, count, waits, event):
        assert blocking
        assert not count
        copy = ctypes.string_at(address, nbytes)
        gate = ctypes.c_void_p(c.api.clCreateUserEvent(ctx.handle, None))
        timer = threading.Timer(0.2, c.api.clSetUserEventStatus, (gate, c.CL_COMPLETE))
        kept.append((copy, gate, timer))
        code = write(queue, memory, False, at, nbytes, copy, 1, ctypes.byref(gate), event)
        timer.start()
        return code

    with cl.Context() as ctx:
        monkeypatch.setattr(ctx.device, "kind", "gpu")  # whose new buffers are written on the side
        monkeypatch.setattr(c.api, "clEnqueueWriteBuffer", clEnqueueWriteBuffer)
        numbers = np.arange(1000, 1100, dtype=np.int32)
        buffer = ctx.buffer(numbers)
        [(_, gate, timer)] = kept
        status = status_of(Handle(gate.value))  # PoCL would order a read behind it unasked
        timer.join()
        c.api.clReleaseEvent(gate)
        assert status == c.CL_COMPLETE
        assert buffer.tolist() == numbers.tolist()
