"""Kernels that fail, and ways to see who is told."""

import threading

import clraw
from clraw import Array, KernelError, global_id, i32


@clraw.kernel
def halve(a: Array[i32]):
    i = global_id(0)
    assert a[i] % 2 == 0, "odd"
    a[i] //= 2


@clraw.kernel
def expect_one(a: Array[i32]):
    assert a[0] == 1


def outcome(function, *args):
    """The result, or the name of the kernel that failed."""
    try:
        return function(*args)
    except KernelError as error:
        return error.kernel


def elsewhere(function, *args):
    """The outcome on a thread that has ended when this returns."""
    found = []
    thread = threading.Thread(target=lambda: found.append(outcome(function, *args)))
    thread.start()
    thread.join()
    return found[0]
