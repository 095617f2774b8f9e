"""Warp one image and blend it over another, with one kernel file for both OpenCL and CUDA."""

import argparse
import math
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import clraw

KERNEL_FILE = Path(__file__).with_suffix(".gpu")
WIDTH, HEIGHT = 500, 300
GROUP = 16, 16
ONE = 256  # places in an image are in 256ths of a pixel

Pixels = NDArray[np.uint8]
Matrix = NDArray[np.int32]


def pictures() -> tuple[Pixels, Pixels]:
    """An opaque gradient, and a chequerboard that fades towards its left edge."""
    y, x = np.indices((HEIGHT, WIDTH))
    across, down, squares = 255 * x // WIDTH, 255 * y // HEIGHT, (x // 25 + y // 25) % 2 * 255
    below = np.dstack([across, down, 255 - across, np.full_like(x, 255)])
    above = np.dstack([squares, squares, down, across])
    return below.astype(np.uint8), above.astype(np.uint8)


def turned(degrees: float, scale: float) -> Matrix:
    """The warp that turns and scales an image about its middle."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    linear, middle = np.array([[cos, -sin], [sin, cos]]) / scale, np.array([WIDTH, HEIGHT]) / 2
    matrix: Matrix = np.rint(ONE * np.c_[linear, middle - linear @ middle]).astype(np.int32)
    return matrix


def with_clraw(ctx: clraw.cl.Context, below: Pixels, above: Pixels, warp: Matrix) -> Pixels:
    out = np.empty_like(below)
    launch = ctx.load(KERNEL_FILE).warp_blend.over((WIDTH, HEIGHT), GROUP, pad=True)
    launch(out, below, above, warp, WIDTH, HEIGHT)
    return out


def with_cupy(below: Pixels, above: Pixels, warp: Matrix) -> Pixels:
    import cupy

    module = cupy.RawModule(code=KERNEL_FILE.read_text(), options=(f"-I{clraw.include_dir()}",))
    out, inputs = cupy.empty(below.shape, np.uint8), map(cupy.asarray, (below, above, warp))
    groups = math.ceil(WIDTH / GROUP[0]), math.ceil(HEIGHT / GROUP[1])
    arguments = out, *inputs, np.int32(WIDTH), np.int32(HEIGHT)
    module.get_function("warp_blend")(groups, GROUP, arguments)
    return np.asarray(out.get())


def with_numpy(below: Pixels, above: Pixels, warp: Matrix) -> Pixels:
    def between(a: Any, b: Any, part: Any, whole: int) -> Any:
        return (a * (whole - part[..., None]) + b * part[..., None] + whole // 2) // whole

    def pixel_at(x: Any, y: Any) -> Any:
        return framed[y.clip(-1, HEIGHT) + 1, x.clip(-1, WIDTH) + 1]

    framed = np.pad(above, ((1, 1), (1, 1), (0, 0)))  # with transparent pixels
    rows, columns = np.indices((HEIGHT, WIDTH))
    (x, across), (y, down) = (divmod(a * columns + b * rows + c, ONE) for a, b, c in warp)
    upper = between(pixel_at(x, y), pixel_at(x + 1, y), across, ONE)
    lower = between(pixel_at(x, y + 1), pixel_at(x + 1, y + 1), across, ONE)
    top = between(upper, lower, down, ONE)
    out: Pixels = between(below, top, top[..., 3], 255).astype(np.uint8)
    out[..., 3] = 255
    return out


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", nargs="?", type=Path, help="a PPM file to write")
    parser.add_argument("--device", help="part of the name of an OpenCL device")
    parser.add_argument("--cupy", action="store_true", help="also run the file through CuPy")
    args = parser.parse_args()

    inputs = *pictures(), turned(degrees=20, scale=0.8)
    with clraw.cl.Context(args.device) as ctx:
        results = {f"clraw on {ctx.device.name}": (pixels := with_clraw(ctx, *inputs))}
    if args.cupy:
        results["CuPy"] = with_cupy(*inputs)
    expected = with_numpy(*inputs)
    for name, result in results.items():
        if not np.array_equal(result, expected):
            sys.exit(f"The pixels from {name} are wrong.")
        print(f"{name}: all {WIDTH} x {HEIGHT} pixels are the same as NumPy's.")
    if args.output:
        args.output.write_bytes(b"P6 %d %d 255\n" % (WIDTH, HEIGHT) + pixels[..., :3].tobytes())


if __name__ == "__main__":
    try:
        main()
    except (clraw.Error, ImportError, OSError) as error:
        sys.exit(str(error))
