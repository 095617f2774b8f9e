"""Kernels for the fake back end, and ways to read its log."""

import struct

import clraw
from clraw import Array, i32


def build(context, declaration, body=None):
    """The kernel with a declaration such as "f(int n)", whose body is a Python function."""
    name = declaration.partition("(")[0]
    if body:
        context.device.bodies[name] = body
    return context.build(f"kernel void {declaration};")[name]


def adder(context):
    def add(size, y, n):
        for i in range(size):
            y[i] += n

    return build(context, "add(global int *y, int n)", add)


def asserting(context, number):
    """A Python kernel that fails if its `n` is not positive, as its generated code would."""

    def body(size, /, status, slot, n, **others):
        if n <= 0 and not status[slot]:
            status[slot], status[slot + 6] = 1, status[0]
            status[0] += 1

    context.device.bodies[f"positive{number}"] = body
    return clraw.kernel(f"def positive{number}(y: Array[i32], n: i32):\n    assert n > y[0]")


@clraw.kernel
def measure(y: Array[i32, 2], x: Array[i32]):
    y[y.shape[0] - 1, 0] = len(x)


def launches(context):
    """The values of each launch since the log was last read."""
    return [call[2:] for call in context.device.take_calls("launch")]


def names(context, *wanted):
    """The names of the calls since the log was last read."""
    return [call[0] for call in context.device.take_calls(*wanted)]


def word(number):
    return struct.pack("i", number)
