"""Reverse the bits of each byte of a file on an OpenCL device."""

import argparse
import random
import sys
from pathlib import Path

from clraw import Error, cl

SOURCE = """
kernel void reverse_bits(global uchar *data) {
    size_t i = get_global_id(0);
    uchar bits = data[i];
    bits = (bits & 0xF0) >> 4 | (bits & 0x0F) << 4;
    bits = (bits & 0xCC) >> 2 | (bits & 0x33) << 2;
    data[i] = (bits & 0xAA) >> 1 | (bits & 0x55) << 1;
}
"""
REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", nargs="?", type=Path, help="random bytes if left out")
    parser.add_argument("output", nargs="?", type=Path, help="where to write the result")
    cl.Facade.add_arguments(parser)
    args = parser.parse_args()
    original = args.input.read_bytes() if args.input else random.randbytes(1_000_000)

    data = bytearray(original)
    with cl.Facade.from_args(args, SOURCE) as app:
        app.run("reverse_bits", len(data), data)  # host memory goes to the device and comes back

    if data != original.translate(REVERSED):
        sys.exit("The device's bytes are wrong.")
    if args.output:
        args.output.write_bytes(data)
    print(f"Reversed the bits of {len(data):,} bytes on {app.device.name}.")


if __name__ == "__main__":
    try:
        main()
    except (Error, OSError) as error:
        sys.exit(str(error))
