"""Spread heat over a plate with a 2D stencil, written as a Python kernel."""

import sys

import numpy as np
from numpy.typing import NDArray

import clraw
from clraw import Array, f32, global_id

SHAPE, STEPS, RATE = (150, 250), 100, 0.2


@clraw.kernel
def spread(after: Array[f32, 2], before: Array[f32, 2], rate: f32) -> None:
    i, j = global_id(0), global_id(1)
    around = before[i - 1, j] + before[i + 1, j] + before[i, j - 1] + before[i, j + 1]
    after[i, j] = before[i, j] + rate * (around - 4 * before[i, j])


def spread_on_host(start: NDArray[np.float32]) -> NDArray[np.float64]:
    plate = start.astype(np.float64)
    for _ in range(STEPS):
        around = plate[:-2, 1:-1] + plate[2:, 1:-1] + plate[1:-1, :-2] + plate[1:-1, 2:]
        plate[1:-1, 1:-1] += RATE * (around - 4 * plate[1:-1, 1:-1])
    return plate


def main() -> None:
    start = np.random.default_rng(0).random(SHAPE, np.float32)

    ctx = clraw.default_context()
    plate, spare = ctx.buffer(start), ctx.buffer(start)
    # The launch leaves out the rim, which keeps its temperature.
    step = spread.over((SHAPE[0] - 2, SHAPE[1] - 2), offset=(1, 1))
    for _ in range(STEPS):
        step(spare, plate, RATE)
        plate, spare = spare, plate

    if not np.allclose(plate.numpy(), spread_on_host(start), atol=1e-5):
        sys.exit("The device's temperatures are wrong.")
    print(f"Spread heat over {SHAPE} cells for {STEPS} steps on {ctx.device.name}.")


if __name__ == "__main__":
    main()
