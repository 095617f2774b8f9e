"""Add two vectors in a GL compute shader, with no window, and report the memory bandwidth."""

import sys
from array import array

from clraw import Error, f32, gl

SHADER = """
layout(local_size_x = 256) in;
layout(std430, binding = 0) writeonly buffer Sum { float sum[]; };
layout(std430, binding = 1) readonly buffer A { float a[]; };
layout(std430, binding = 2) readonly buffer B { float b[]; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    sum[i] = a[i] + b[i];
}
"""
LENGTH = 1 << 20
REPEATS = 20


def ramp(step: int) -> "array[float]":
    """0, step, 2 * step and so on: whole numbers, whose sums are exact."""
    return array("f", range(0, LENGTH * step, step))


def main() -> None:
    with gl.Context() as ctx:
        print(f"Device: {ctx.device.name} ({ctx.device.version})")
        a, b, total = ctx.buffer(ramp(1)), ctx.buffer(ramp(2)), ctx.zeros(LENGTH, f32)

        add = ctx.build(SHADER).main.over(LENGTH)
        add(total, a, b)  # a warm-up, since a driver may still have compiling to do
        with ctx.timer() as timer:
            for _ in range(REPEATS):
                add(total, a, b)

        if total.read() != ramp(3).tobytes():
            sys.exit("The device's sums are wrong.")

    nbytes = REPEATS * (a.nbytes + b.nbytes + total.nbytes)
    print(f"All {LENGTH:,} sums are right.")
    print(f"Bandwidth: {nbytes / timer.seconds / 1e9:.2f} GB/s")


if __name__ == "__main__":
    try:
        main()
    except Error as error:
        sys.exit(str(error))
