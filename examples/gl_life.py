"""Play Conway's Life in a GL compute shader. The cells stay on the device between steps."""

import sys

import numpy as np
from numpy.typing import NDArray

from clraw import gl

SHADER = """
layout(local_size_x = 8, local_size_y = 8) in;
layout(r32ui, binding = 0) writeonly uniform uimage2D next;
layout(r32ui, binding = 1) readonly uniform uimage2D cells;

uint cell(int right, int down) {  // the edges wrap around
    ivec2 size = imageSize(cells);
    return imageLoad(cells, (ivec2(gl_GlobalInvocationID) + ivec2(right, down) + size) % size).r;
}

void main() {
    uint neighbours = cell(-1, -1) + cell(0, -1) + cell(1, -1)
                    + cell(-1,  0)               + cell(1,  0)
                    + cell(-1,  1) + cell(0,  1) + cell(1,  1);
    bool lives = neighbours == 3u || (neighbours == 2u && cell(0, 0) == 1u);
    imageStore(next, ivec2(gl_GlobalInvocationID), uvec4(lives));
}
"""
STEPS = 500


def play_on_host(cells: NDArray[np.uint32]) -> NDArray[np.uint32]:
    for _ in range(STEPS):
        columns = cells + np.roll(cells, 1, 0) + np.roll(cells, -1, 0)
        neighbours = columns + np.roll(columns, 1, 1) + np.roll(columns, -1, 1) - cells
        cells = ((neighbours == 3) | ((neighbours == 2) & (cells == 1))).astype(np.uint32)
    return cells


def main() -> None:
    start = np.random.default_rng(0).integers(0, 2, (96, 128), np.uint32)

    with gl.Context() as ctx:
        cells, spare = ctx.image(start), ctx.empty_image(start.shape, "r32ui")
        step = ctx.build(SHADER).main.over(cells)
        for _ in range(STEPS):
            step(spare, cells)  # clraw puts the memory barrier between one step and the next
            cells, spare = spare, cells
        end = cells.numpy()

    if not np.array_equal(end, play_on_host(start)):
        sys.exit("The device's cells are wrong.")
    print(f"After {STEPS} steps on {ctx.device.name}, {end.sum()} cells are alive.")


if __name__ == "__main__":
    main()
