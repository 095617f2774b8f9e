"""The kernels that cases share: in Python, and by hand in OpenCL C and GLSL."""

from typing import Any, TypeVar

import clraw
from clraw import Array, f32, global_id, i32, local_id

from ..devices import Bench

TILE = 16
T = TypeVar("T")


@clraw.kernel
def saxpy(y: Array[f32], x: Array[f32], a: f32) -> None:
    i = global_id(0)
    y[i] += a * x[i]


@clraw.kernel  # its annotations are text, so that `--against` can import this in older code
def axpy(y: "Array[T]", x: "Array[T]", a: T, step: "clraw.Const" = 1) -> None:
    i = global_id(0)
    y[i] += a * x[i] * step


@clraw.kernel
def gather(out: Array[f32], values: Array[f32], places: Array[i32]) -> None:
    i = global_id(0)
    out[i] = values[places[i]]


@clraw.kernel
def stencil(out: Array[f32, 2], grid: Array[f32, 2]) -> None:
    i, j = global_id(0), global_id(1)
    if 0 < i < grid.shape[0] - 1 and 0 < j < grid.shape[1] - 1:
        out[i, j] = 0.25 * (grid[i - 1, j] + grid[i + 1, j] + grid[i, j - 1] + grid[i, j + 1])


@clraw.kernel
def matmul(product: Array[f32, 2], a: Array[f32, 2], b: Array[f32, 2]) -> None:
    a_tile, b_tile = clraw.shared((TILE, TILE), f32), clraw.shared((TILE, TILE), f32)
    row, column, y, x = global_id(0), global_id(1), local_id(0), local_id(1)
    total = 0.0
    for k in range(0, a.shape[1], TILE):
        a_tile[y, x] = a[row, k + x]
        b_tile[y, x] = b[k + y, column]
        clraw.barrier()
        for i in range(TILE):
            total += a_tile[y, i] * b_tile[i, x]
        clraw.barrier()
    product[row, column] = total


BY_HAND = {
    "bounded_saxpy": (
        """
        kernel void bounded_saxpy(global float *y, global const float *x, float a, int n) {
            int i = get_global_id(0);
            if (i < n) y[i] += a * x[i];
        }""",
        """#version 430
        layout(local_size_x = 256) in;
        layout(std430, binding = 0) buffer Y { float y[]; };
        layout(std430, binding = 1) readonly buffer X { float x[]; };
        layout(location = 2) uniform float a;
        layout(location = 3) uniform int n;
        void main() {
            int i = int(gl_GlobalInvocationID.x);
            if (i < n) y[i] += a * x[i];
        }""",
    ),
    "store": (
        "kernel void store(global float *y, float a) { y[get_global_id(0)] = a; }",
        """#version 430
        layout(local_size_x = 256) in;
        layout(std430, binding = 0) buffer Y { float y[]; };
        layout(location = 1) uniform float a;
        void main() { y[gl_GlobalInvocationID.x] = a; }""",
    ),
    "saxpy": (
        """
        kernel void saxpy(global float *y, global const float *x, float a) {
            int i = get_global_id(0);
            y[i] += a * x[i];
        }""",
        """
        layout(local_size_x = 256) in;
        layout(std430, binding = 0) buffer Y { float y[]; };
        layout(std430, binding = 1) readonly buffer X { float x[]; };
        layout(location = 2) uniform float a;
        void main() {
            int i = int(gl_GlobalInvocationID.x);
            y[i] += a * x[i];
        }""",
    ),
    "gather": (
        """
        kernel void gather(global float *out, global const float *x, global const int *places) {
            int i = get_global_id(0);
            out[i] = x[places[i]];
        }""",
        """
        layout(local_size_x = 256) in;
        layout(std430, binding = 0) buffer Y { float y[]; };
        layout(std430, binding = 1) readonly buffer X { float x[]; };
        layout(std430, binding = 2) readonly buffer Places { int places[]; };
        void main() {
            int i = int(gl_GlobalInvocationID.x);
            y[i] = x[places[i]];
        }""",
    ),
    "stencil": (
        """
        kernel void stencil(global float *next, global const float *grid, int rows, int columns) {
            int i = get_global_id(1), j = get_global_id(0), at = i * columns + j;
            if (0 < i && i < rows - 1 && 0 < j && j < columns - 1)
                next[at] = 0.25f
                    * (grid[at - columns] + grid[at + columns] + grid[at - 1] + grid[at + 1]);
        }""",
        """
        layout(std430, binding = 0) writeonly buffer Next { float next[]; };
        layout(std430, binding = 1) readonly buffer Grid { float grid[]; };
        layout(location = 2) uniform int rows;
        layout(location = 3) uniform int columns;
        void main() {
            int i = int(gl_GlobalInvocationID.y), j = int(gl_GlobalInvocationID.x);
            int at = i * columns + j;
            if (0 < i && i < rows - 1 && 0 < j && j < columns - 1)
                next[at] = 0.25
                    * (grid[at - columns] + grid[at + columns] + grid[at - 1] + grid[at + 1]);
        }""",
    ),
    "matmul": (
        """
        kernel void matmul(global float *product, global const float *a, global const float *b,
                           int inner, int columns) {
            local float a_tile[TILE][TILE], b_tile[TILE][TILE];
            int row = get_global_id(1), column = get_global_id(0);
            int y = get_local_id(1), x = get_local_id(0);
            float total = 0;
            for (int k = 0; k < inner; k += TILE) {
                a_tile[y][x] = a[row * inner + k + x];
                b_tile[y][x] = b[(k + y) * columns + column];
                barrier(CLK_LOCAL_MEM_FENCE);
                for (int i = 0; i < TILE; i++) total += a_tile[y][i] * b_tile[i][x];
                barrier(CLK_LOCAL_MEM_FENCE);
            }
            product[row * columns + column] = total;
        }""",
        """
        layout(std430, binding = 0) writeonly buffer Product { float product[]; };
        layout(std430, binding = 1) readonly buffer A { float a[]; };
        layout(std430, binding = 2) readonly buffer B { float b[]; };
        layout(location = 3) uniform int inner;
        layout(location = 4) uniform int columns;
        shared float a_tile[TILE][TILE], b_tile[TILE][TILE];
        void main() {
            int row = int(gl_GlobalInvocationID.y), column = int(gl_GlobalInvocationID.x);
            int y = int(gl_LocalInvocationID.y), x = int(gl_LocalInvocationID.x);
            float total = 0.0;
            for (int k = 0; k < inner; k += TILE) {
                a_tile[y][x] = a[row * inner + k + x];
                b_tile[y][x] = b[(k + y) * columns + column];
                barrier();
                for (int i = 0; i < TILE; i++) total += a_tile[y][i] * b_tile[i][x];
                barrier();
            }
            product[row * columns + column] = total;
        }""",
    ),
}


def source_of(bench: Bench, name: str) -> str:
    opencl, glsl = BY_HAND[name]
    return opencl if bench.backend == "cl" else glsl


def hand_written(bench: Bench, name: str) -> Any:
    program = bench.ctx.build(source_of(bench, name), defines={"TILE": TILE})
    return program[name if bench.backend == "cl" else "main"]
