"""Blur an image in a GL compute shader: along its rows, and then along its columns."""

import sys

import numpy as np
from numpy.typing import NDArray

from clraw import gl

SHADER = """
layout(local_size_x = 8, local_size_y = 8) in;
layout(rgba8, binding = 0) writeonly uniform image2D blurred;
layout(binding = 1) uniform sampler2D sharp;  // which repeats its edges, unless told otherwise
uniform float weights[2 * RADIUS + 1];
uniform ivec2 stride;

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID), size = imageSize(blurred);
    if (any(greaterThanEqual(at, size))) return;
    vec4 sum = vec4(0);
    for (int tap = -RADIUS; tap <= RADIUS; tap++) {
        vec2 centre = vec2(at + tap * stride) + 0.5;
        sum += weights[tap + RADIUS] * texture(sharp, centre / vec2(size));
    }
    imageStore(blurred, at, sum);
}
"""
WEIGHTS = np.array([1, 4, 6, 4, 1]) / 16
RADIUS = len(WEIGHTS) // 2


def blur_on_host(pixels: NDArray[np.uint8]) -> NDArray[np.float64]:
    padded = np.pad(pixels, [(RADIUS, RADIUS), (RADIUS, RADIUS), (0, 0)], mode="edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (len(WEIGHTS),) * 2, axis=(0, 1))
    return np.asarray(windows @ WEIGHTS @ WEIGHTS)


def main() -> None:
    pixels = np.random.default_rng(0).integers(0, 256, (150, 250, 4), np.uint8)

    with gl.Context() as ctx:
        image, halfway = ctx.image(pixels), ctx.empty_image(pixels.shape, "rgba8")
        blur = ctx.build(SHADER, defines={"RADIUS": RADIUS}).main.over(image, pad=True)
        blur(halfway, image, weights=WEIGHTS, stride=(1, 0))
        blur(image, halfway, weights=WEIGHTS, stride=(0, 1))
        blurred = image.numpy()

    if not np.allclose(blurred, blur_on_host(pixels), atol=1.5):  # each pass rounds to 8 bits
        sys.exit("The device's pixels are wrong.")
    print(f"Blurred {image.extent} pixels on {ctx.device.name}.")


if __name__ == "__main__":
    main()
