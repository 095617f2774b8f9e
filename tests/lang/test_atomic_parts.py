"""Atomics on a vector's lane, a matrix's entry, a complex number's part and a struct's member."""

import numpy as np
import pytest

import clraw
from clraw import Array, BuildError, atomic_add, atomic_max, c64, f32, global_id, i32, mat, vec

vec2, vec4, mat2 = vec(f32, 2), vec(f32, 4), mat(f32, 2, 2)
N = 64


@clraw.struct
class Cell:
    velocity: vec2
    wave: c64
    stress: mat2
    mass: f32
    count: i32
    bins: (f32, 2)

    def take(self, mass):
        atomic_add(self, "mass", mass)


@clraw.kernel
def to_lanes(grid: Array[vec4, 2], counts: Array[vec(i32, 2)], m: Array[mat2], z: Array[c64]):
    i = global_id()
    atomic_add(grid[0, 0], 0, 1)
    atomic_add(grid, (0, 0, -1), 2)
    atomic_add(grid[0, 1], i % 4, i % 4)
    atomic_add(grid, (1, 0), vec4(1, 2, 3, 4))
    cell = grid[1, 1]
    atomic_add(cell, 1, 1)
    atomic_max(counts, (0, i % 2), i)
    clraw.atomic_sub(counts, 1, 1)
    atomic_add(m[0], (0, 1), 1)
    atomic_add(m, (0, 1, i % 2), 2)
    atomic_add(m[1], i % 2, (1, 2))
    atomic_add(m, 2, mat2([[1, 2], [3, 4]]))
    atomic_add(z, 0, 1 - 2j)
    atomic_add(z[1], "imag", 1)
    atomic_add(z.real, 1, 3)


def test_lanes_entries_and_parts(ctx):
    for launch in to_lanes.over(N, on=ctx), to_lanes.simulate(N):
        grid, counts = np.zeros((2, 2, 4), f32), np.zeros((2, 2), i32)
        launch(grid, counts, m := np.zeros((3, 2, 2), f32), z := np.zeros(2, c64))
        assert (grid / N).tolist() == [
            [[1, 0, 0, 2], [0, 0.25, 0.5, 0.75]],
            [[1, 2, 3, 4], [0, 1, 0, 0]],
        ]
        assert counts.tolist() == [[N - 2, N - 1], [-N, -N]]
        assert (m / N).tolist() == [[[0, 1], [1, 1]], [[0.5, 1], [0.5, 1]], [[1, 2], [3, 4]]]
        assert (z / N).tolist() == [1 - 2j, 3 + 1j]


@clraw.function
def scatter(cells, i):
    atomic_add(cells[0], "mass", 1)
    atomic_add(cells["mass"], 0, 2)
    cells[0].take(4)
    atomic_add(cells, (0, "count"), 1)
    atomic_add(cells[0].velocity, 1, 1)
    atomic_add(cells[0], "velocity", vec2(2, 3))
    atomic_add(cells[0].bins, i % 2, 1)
    atomic_max(cells[0].stress, (1, 0), i)
    atomic_add(cells[0], "wave", 1j)


@clraw.kernel
def to_members(cells: Array[Cell]):
    i = global_id()
    tile = clraw.shared(1, Cell)
    if i == 0:
        tile[0] = cells[1]
    clraw.barrier()
    scatter(cells, i)
    scatter(tile, i)
    clraw.barrier()
    if i == 0:
        cells[1] = tile[0]


def test_members_in_buffers_and_shared_memory(ctx):
    for launch in to_members.over(N, N, on=ctx), to_members.simulate(N, N):
        launch(cells := np.zeros(2, Cell))
        stress = [[0, 0], [N - 1, 0]]
        expected = ([2 * N, 4 * N], N * 1j, stress, 7 * N, N, [N / 2] * 2)
        np.testing.assert_array_equal(cells, np.array([expected] * 2, Cell))


def test_the_old_values_are_returned_and_lanes_are_checked(ctx):
    @clraw.kernel
    def swap(a: Array[vec2], k: int):
        a[1] = clraw.atomic_exchange(a, 0, vec2(5, 6))
        a[2].x = atomic_add(a[0], k, 1)

    swap.over(1, on=ctx)(a := np.array([[1, 2], [0, 0], [0, 0]], f32), -1)
    assert a.tolist() == [[5, 7], [1, 2], [6, 0]]
    with pytest.raises(clraw.KernelError, match="index 2"):
        swap.over(1, on=ctx)(a, 2)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("atomic_add(a, 0, a[1])", "name its lane or member"),
        ("atomic_max(a[0], 'wave', 1j)", "name its lane or member"),
        ("atomic_add(a[0].mass, 0, 1)", "for the array"),
        ("v = vec2(0); atomic_add(v, 0, 1)", "a kernel's array or of a shared one"),
        ("v = a[0].velocity.copy(); atomic_add(v, 0, 1)", "a kernel's array or of a shared one"),
    ],
)
def test_refusals(line, words):
    with pytest.raises(BuildError, match=words):
        clraw.kernel(f"def refused(a: Array[Cell]):\n    {line}").source("opencl")
