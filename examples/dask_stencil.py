"""Smooth a chunked array on Dask's distributed scheduler, with a Python kernel for each chunk."""

# Much of Dask has no types.
# mypy: disable-error-code="no-untyped-call"

import sys

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster
from numpy.typing import NDArray

import clraw
from clraw import Array, f32, global_id

SHAPE, CHUNK = (1024, 1024), (256, 256)


@clraw.kernel
def smooth(after: Array[f32, 2], before: Array[f32, 2]) -> None:
    i, j = global_id(0), global_id(1)
    around = before[i, j + 1] + before[i + 2, j + 1] + before[i + 1, j] + before[i + 1, j + 2]
    after[i, j] = (before[i + 1, j + 1] + around) / 5


def smooth_chunk(before: NDArray[np.float32]) -> NDArray[np.float32]:
    """Runs in a worker, on its default context. `before` has a rim from the chunks around it."""
    after = np.empty_like(before[1:-1, 1:-1])
    smooth.over(after.shape)(after, before)
    return after


def smooth_on_host(start: NDArray[np.float32]) -> NDArray[np.float32]:
    around = (np.roll(start, step, axis) for step in (1, -1) for axis in (0, 1))
    return sum(around, start) / np.float32(5)


def main() -> None:
    start = np.random.default_rng(0).random(SHAPE, np.float32)
    rimmed = da.overlap.overlap(da.from_array(start, CHUNK), depth=1, boundary="periodic")
    # Without `meta`, Dask would try the function here, on an empty array.
    smoothed = rimmed.map_blocks(smooth_chunk, chunks=CHUNK, meta=start[:0, :0])

    # For many machines, give Client the address of their scheduler instead.
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # or it still takes port 8787
    )
    with cluster, Client(cluster):
        result = smoothed.compute()

    if not np.allclose(result, smooth_on_host(start), atol=1e-6):
        sys.exit("The workers' values are wrong.")
    print(f"Smoothed {SHAPE} cells in {smoothed.npartitions} chunks on two workers.")


if __name__ == "__main__":
    main()
