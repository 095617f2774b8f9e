"""Mix a picture with a pattern on an OpenCL device. A sampler repeats the pattern's one tile."""

import argparse
import sys
from array import array
from collections.abc import Callable
from pathlib import Path

from clraw import Error, Sampler, cl

SOURCE = """
kernel void mix_images(write_only image2d_t mixed, read_only image2d_t picture,
                       read_only image2d_t tile, sampler_t repeating, float weight) {
    int2 pixel = (int2)(get_global_id(0), get_global_id(1));
    float2 on_tile = (convert_float2(pixel) + 0.5f) / convert_float2(get_image_dim(tile));
    float4 below = read_imagef(picture, pixel);
    float4 above = read_imagef(tile, repeating, on_tile);
    write_imagef(mixed, pixel, mix(below, above, weight));
}
"""
WIDTH, HEIGHT, TILE = 320, 200, 32
WEIGHT = 0.25

Colour = tuple[int, int, int]


def gradient(x: int, y: int) -> Colour:
    return 255 * x // WIDTH, 255 * y // HEIGHT, 160


def dots(x: int, y: int) -> Colour:
    is_inside = (x % TILE - 16) ** 2 + (y % TILE - 16) ** 2 < 100
    return (255, 255, 255) if is_inside else (0, 0, 0)


def paint(colour_at: Callable[[int, int], Colour], width: int, height: int) -> memoryview:
    """Opaque RGBA pixels, shaped as images are on the host: rows, columns, channels."""
    pixels = ((*colour_at(x, y), 255) for y in range(height) for x in range(width))
    channels = array("B", (channel for pixel in pixels for channel in pixel))
    return memoryview(channels).cast("B", (height, width, 4))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", nargs="?", type=Path, help="a PPM file to write")
    cl.Facade.add_arguments(parser)
    args = parser.parse_args()

    picture = paint(gradient, WIDTH, HEIGHT)
    with cl.Facade.from_args(args, SOURCE) as app:
        inputs = app.context.image(picture), app.context.image(paint(dots, TILE, TILE))
        mixed = app.context.empty_image((HEIGHT, WIDTH), "rgba8")
        repeating = Sampler(address="repeat", normalized=True)
        app.run("mix_images", mixed, mixed, *inputs, repeating, WEIGHT)
        pixels = mixed.read()

    pattern = paint(dots, WIDTH, HEIGHT)
    for got, below, above in zip(pixels, picture.tobytes(), pattern.tobytes(), strict=True):
        if abs(got - (below + (above - below) * WEIGHT)) > 1:  # devices differ in their rounding
            sys.exit("The device's pixels are wrong.")
    if args.output:
        del pixels[3::4]  # PPM has no alpha
        args.output.write_bytes(b"P6 %d %d 255\n" % (WIDTH, HEIGHT) + pixels)
    print(f"Mixed {WIDTH} x {HEIGHT} pixels on {app.device.name}.")


if __name__ == "__main__":
    try:
        main()
    except (Error, OSError) as error:
        sys.exit(str(error))
