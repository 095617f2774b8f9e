"""Multiply matrices in a GL compute shader, a tile at a time through shared memory."""

import sys

import numpy as np

from clraw import gl

SHADER = """
layout(local_size_x = TILE, local_size_y = TILE) in;
layout(std430, binding = 0) writeonly buffer Product { float product[]; };
layout(std430, binding = 1) readonly buffer A { float a[]; };
layout(std430, binding = 2) readonly buffer B { float b[]; };
uniform int rows, inner, columns;

shared float a_tile[TILE][TILE], b_tile[TILE][TILE];

void main() {
    int column = int(gl_GlobalInvocationID.x), x = int(gl_LocalInvocationID.x);
    int row = int(gl_GlobalInvocationID.y), y = int(gl_LocalInvocationID.y);
    float sum = 0.0;
    for (int k = 0; k < inner; k += TILE) {
        // Each work-item fetches one number of each tile. Past an edge, that is a zero.
        a_tile[y][x] = row < rows && k + x < inner ? a[row * inner + k + x] : 0.0;
        b_tile[y][x] = k + y < inner && column < columns ? b[(k + y) * columns + column] : 0.0;
        barrier();
        for (int i = 0; i < TILE; i++) sum += a_tile[y][i] * b_tile[i][x];
        barrier();
    }
    if (row < rows && column < columns) product[row * columns + column] = sum;
}
"""
ROWS, INNER, COLUMNS = 200, 300, 250


def main() -> None:
    random = np.random.default_rng(0)
    a = random.random((ROWS, INNER), np.float32)
    b = random.random((INNER, COLUMNS), np.float32)
    product = np.zeros((ROWS, COLUMNS), np.float32)

    with gl.Context() as ctx:
        kernel = ctx.build(SHADER, defines={"TILE": 16}).main
        multiply = kernel.over((COLUMNS, ROWS), pad=True)
        multiply(product, a, b, rows=ROWS, inner=INNER, columns=COLUMNS)

    if not np.allclose(product, a @ b, rtol=1e-4):
        sys.exit("The device's products are wrong.")
    print(f"Multiplied {a.shape} by {b.shape} on {ctx.device.name}.")


if __name__ == "__main__":
    main()
