"""Add two vectors on an OpenCL device, and report the memory bandwidth that this reaches."""

import argparse
import sys
from array import array

from clraw import Error, cl, f32

SOURCE = """
kernel void add(global float *sum, global const float *a, global const float *b) {
    size_t i = get_global_id(0);
    sum[i] = a[i] + b[i];
}
"""
REPEATS = 20
PERIOD = 1009


def ramp(length: int, step: int) -> "array[float]":
    """0, step, 2 * step and so on, over and over: whole numbers, whose sums are exact."""
    period = array("f", range(0, PERIOD * step, step))
    return (period * (length // PERIOD + 1))[:length]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--length", type=int, default=1 << 24, help="elements in each vector")
    cl.Facade.add_arguments(parser)
    args = parser.parse_args()
    if args.length < 1:
        parser.error("--length must be at least 1")

    with cl.Facade.from_args(args, SOURCE) as app:
        print(f"Device: {app.device.name} ({app.device.platform.name})")
        a, b = app.buffer(ramp(args.length, 1)), app.buffer(ramp(args.length, 2))
        total = app.context.zeros(args.length, f32)

        add = app.kernels["add"].over(args.length)
        add(total, a, b)  # a warm-up, since a driver may still have compiling to do
        with app.context.timer() as timer:
            for _ in range(REPEATS):
                add(total, a, b)

        if total.read() != ramp(args.length, 3).tobytes():
            sys.exit("The device's sums are wrong.")

    nbytes = REPEATS * (a.nbytes + b.nbytes + total.nbytes)
    print(f"All {args.length:,} sums are right.")
    print(f"Bandwidth: {nbytes / timer.seconds / 1e9:.2f} GB/s")


if __name__ == "__main__":
    try:
        main()
    except Error as error:
        sys.exit(str(error))
