"""Multiply matrices with a Python kernel, a tile at a time through shared memory."""

import sys

import numpy as np

import clraw
from clraw import Array, f32, global_id, local_id

TILE = 16
ROWS, INNER, COLUMNS = 200, 300, 250


@clraw.function
def element_or_zero(matrix: Array[f32, 2], row: int, column: int) -> f32:
    return matrix[row, column] if row < matrix.shape[0] and column < matrix.shape[1] else 0


@clraw.kernel
def multiply(product: Array[f32, 2], a: Array[f32, 2], b: Array[f32, 2]) -> None:
    a_tile, b_tile = clraw.shared((TILE, TILE), f32), clraw.shared((TILE, TILE), f32)
    row, column, y, x = global_id(0), global_id(1), local_id(0), local_id(1)
    total = 0.0
    for k in range(0, a.shape[1], TILE):
        a_tile[y, x] = element_or_zero(a, row, k + x)
        b_tile[y, x] = element_or_zero(b, k + y, column)
        clraw.barrier()
        for i in range(TILE):
            total += a_tile[y, i] * b_tile[i, x]
        clraw.barrier()
    if row < product.shape[0] and column < product.shape[1]:
        product[row, column] = total


def main() -> None:
    random = np.random.default_rng(0)
    a = random.random((ROWS, INNER), np.float32)
    b = random.random((INNER, COLUMNS), np.float32)
    product = np.zeros((ROWS, COLUMNS), np.float32)

    # A barrier needs whole groups, so the work-items past the edges run too.
    multiply.over(product.shape, (TILE, TILE), pad=True)(product, a, b)

    if not np.allclose(product, a @ b, rtol=1e-4):
        sys.exit("The device's products are wrong.")
    print(f"Multiplied {a.shape} by {b.shape} on {clraw.default_context().device.name}.")


if __name__ == "__main__":
    main()
