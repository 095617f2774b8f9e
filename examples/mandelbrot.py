"""Draw the Mandelbrot set with a Python kernel, and write it to a PPM file."""

import argparse
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import clraw
from clraw import Array, f32, global_id, i32, u8

HEIGHT, WIDTH, MOST_TURNS = 480, 640, 255
LEFT, TOP, PIXEL = -2.25, -1.171875, 5 / 1024  # exact in an f32, and so is every pixel's place
TINT = (9, 5, 13)


@clraw.function
def escape_time(real: f32, imaginary: f32) -> i32:
    x = y = 0.0
    for turn in range(MOST_TURNS):
        x, y = x * x - y * y + real, 2 * x * y + imaginary
        if x * x + y * y > 4:
            return turn
    return MOST_TURNS


# Near the set's edge one rounding changes the count. Without fusing, every rounding is NumPy's.
@clraw.kernel(fuse=False)
def draw(picture: Array[u8, 3]) -> None:
    row, column = global_id(0), global_id(1)
    turns = escape_time(LEFT + column * PIXEL, TOP + row * PIXEL)
    for channel, tint in enumerate(TINT):
        picture[row, column, channel] = min(turns * tint, 255) if turns < MOST_TURNS else 0


def draw_on_host() -> NDArray[np.int64]:
    rows, columns = np.indices((HEIGHT, WIDTH), np.float32)
    real, imaginary = LEFT + columns * PIXEL, TOP + rows * PIXEL
    x = y = np.zeros_like(real)
    turns = np.zeros((HEIGHT, WIDTH), np.int64)
    is_inside = np.ones((HEIGHT, WIDTH), bool)
    with np.errstate(over="ignore", invalid="ignore"):
        for _ in range(MOST_TURNS):
            x, y = x * x - y * y + real, 2 * x * y + imaginary
            is_inside &= x * x + y * y <= 4
            turns += is_inside
    return np.where(is_inside[..., None], 0, np.minimum(turns[..., None] * TINT, 255))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", nargs="?", type=Path, default=Path("mandelbrot.ppm"))
    output = parser.parse_args().output

    picture = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    draw.over((HEIGHT, WIDTH))(picture)

    if not np.array_equal(picture, draw_on_host()):
        sys.exit("The device's pixels are wrong.")
    output.write_bytes(f"P6 {WIDTH} {HEIGHT} 255\n".encode() + picture.tobytes())
    print(f"Drew {output} on {clraw.default_context().device.name}.")


if __name__ == "__main__":
    main()
