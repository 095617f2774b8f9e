"""Narrow arrays, vectors, structs, images, shared memory and atomics."""

import numpy as np
import pytest
from lang.helpers import DTYPES, has, require

import clraw
from clraw import Array, Image, Struct, f32, global_id, i32, u8, u32, vec

NARROW = ["u8", "i8", "u16", "i16", "f16", "bool"]
vec3, vec4 = vec(f32, 3), vec(f32, 4)


@pytest.mark.parametrize("name", NARROW)
def test_narrow_neighbours_are_left_alone_at_any_length_and_offset(ctx, name):
    dtype = DTYPES[name]

    @clraw.kernel
    def copy(out: Array[dtype], given: Array[dtype]):
        out[global_id(0)] = given[len(given) - 1 - global_id(0)]

    random = np.random.default_rng(0)
    for start, length in [(0, 1), (0, 3), (1, 1), (3, 6), (16, 5), (256, 7), (5, 100_001)]:
        before, given = random.integers(0, 2 if name == "bool" else 120, (2, 101_000)).astype(dtype)
        out, part = ctx.buffer(before), slice(start, start + length)
        copy.over(length)(out[part], ctx.buffer(given)[part])
        before[part] = given[part][::-1]
        np.testing.assert_array_equal(out.numpy(), before)


def test_narrow_values_as_arguments_and_in_a_groups_memory(ctx):
    @clraw.kernel
    def narrow(out: Array[f32], a: clraw.i8, b: clraw.u16, c: clraw.f16, d: bool, e: vec(u8, 2)):
        common, own = clraw.shared(2, u8), clraw.local_array(2, clraw.i8)
        common[0], own[1] = b, a - 1
        out[0:4] = vec4(a, b, c, d)
        out[4:8] = vec4(common[0], own[1], e + 1)

    out = np.zeros(8, f32)
    narrow.over(1, on=ctx)(out, -128, 65535, 0.1, True, (255, 7))
    assert out.tolist() == [-128, 65535, float(np.float16(0.1)), 1, 255, 127, 0, 8]
    with pytest.raises(OverflowError, match="'a'"):
        narrow.over(1, on=ctx)(out, 128, 0, 0, False, (0, 0))


@pytest.mark.parametrize("name", ["f32", "u8", "i16"])
def test_swizzles(ctx, name):
    four = vec(DTYPES[name], 4)

    @clraw.kernel
    def swizzle(a: Array[four], sums: Array[i32]):
        i = global_id(0)
        v = a[i].wzyx
        v.xz = v.zx
        v[i % 4] += 1
        sums[i] = v @ four(1, 0, 0, 1) + max(v) + v[(i + 1) % 4] + any(v > 30) + v.rg.sum()
        a[i] = four(v.xy, v.b, v[-1])
        a[i].yw = a[i].wy

    a, sums = np.arange(36).astype(DTYPES[name]).reshape(9, 4), np.zeros(9, i32)
    v, rows = a[:, [1, 2, 3, 0]] + np.eye(4, dtype=a.dtype)[np.arange(9) % 4], np.arange(9)
    swizzle.over(9, on=ctx)(a, sums)
    np.testing.assert_array_equal(a, v[:, [0, 3, 2, 1]])
    wanted = v[:, [0, 3, 0, 1]].sum(1) + v.max(1) + v[rows, (rows + 1) % 4] + (v > 30).any(1)
    np.testing.assert_array_equal(sums, wanted)


@pytest.mark.parametrize("name", ["f32", "u8"])
def test_slices_and_gathers(ctx, name):
    dtype = DTYPES[name]

    @clraw.kernel
    def wide(out: Array[dtype, 2], a: Array[dtype]):
        i = global_id(0)
        out[i, 1:5] = a[i : i + 4] + a[vec(i32, 4)(3, 0, i, 2 * i)]

    a, out = np.arange(20).astype(dtype), np.zeros((7, 5), dtype)
    wide.over(7, on=ctx)(out, a)
    assert out.tolist() == [[0, i + 3, i + 1, 2 * i + 2, 3 * i + 3] for i in range(7)]


Spin = Struct("Spin", sign=i32, axis=vec(f32, 2))
Particle = Struct("Particle", mass=f32, position=vec3, hits=(u32, 3), spin=Spin, input=f32)


def test_structs(ctx):
    @clraw.function
    def moved(particle, by):
        particle.position += by
        return particle

    @clraw.kernel
    def step(particles: Array[Particle], wind: Particle):
        i = global_id(0)
        old = particles[i]
        particles[i] = moved(old, wind.position * old.mass)
        particles[i].hits[i % 3] += wind.hits[2]
        particles[i].spin = Spin(-i, axis=old.position.zx)
        particles[i].input = wind.input + wind.spin.axis.y
        clraw.atomic_add(particles[i].hits, 1, 0)

    records = np.zeros(5, Particle.numpy("opencl"))
    records["mass"], records["position"] = np.arange(5), (1, 2, 3)
    particles, spin = ctx.buffer(records, Particle), {"sign": 0, "axis": (0, 0.5)}
    wind = {"mass": 0, "position": (1, 0, -1), "hits": (0, 0, 9), "spin": spin, "input": 2}
    step.over(5)(particles, wind)
    got = particles.numpy()
    assert got["position"].tolist() == [[1 + i, 2, 3 - i] for i in range(5)]
    assert got["hits"].tolist() == (9 * np.eye(3)[[0, 1, 2, 0, 1]]).tolist()
    assert got["spin"]["sign"].tolist() == [0, -1, -2, -3, -4]
    assert (got["spin"]["axis"].tolist(), set(got["input"])) == ([[3, 1]] * 5, {2.5})


@pytest.mark.parametrize(
    ("name", "dtype", "shape"),
    [
        ("rgba8", "uint8", (5, 7, 4)),
        ("r32f", "float32", (5, 7)),
        ("rgba16i", "int16", (5, 7, 4)),
        ("r32ui", "uint32", (5, 7)),
    ],
)
def test_images_go_by_row_and_column(ctx, name, dtype, shape):
    @clraw.kernel
    def flip(out: Image[name], given: Image[name]):
        row, column = global_id(0), global_id(1)
        out[row, column] = given[given.shape[0] - 1 - row, column]

    host = np.arange(np.prod(shape)).astype(dtype).reshape(shape)
    out = ctx.empty_image(shape, name)
    flip.over(out)(out, ctx.image(host, name))
    np.testing.assert_array_equal(out.numpy(), host[::-1])
    copy = np.zeros_like(host)
    flip.over(shape[:2], on=ctx)(copy, host)
    np.testing.assert_array_equal(copy, host[::-1])


def test_a_volume_is_read(ctx):
    @clraw.kernel
    def read(out: Array[f32, 3], volume: Image["r32f", 3]):  # noqa: F821
        at = global_id(0), global_id(1), global_id(2)
        out[at] = volume[at]

    host = np.arange(24, dtype=f32).reshape(2, 3, 4)
    out = ctx.zeros(host.shape, f32)
    read.over(out.shape)(out, ctx.image(host, ndim=3))
    np.testing.assert_array_equal(out.numpy(), host)


def test_a_group_shares_memory_with_its_helpers(ctx):
    @clraw.function
    def group_sum(value):
        partial, me = clraw.shared(64, i32), clraw.local_id(0)
        partial[me] = value
        step = clraw.group_size(0) // 2
        while step:
            clraw.barrier()
            if me < step:
                partial[me] += partial[me + step]
            step //= 2
        clraw.barrier()
        return partial[0]

    @clraw.kernel
    def sums(out: Array[i32], a: Array[i32]):
        i = global_id(0)
        total = group_sum(a[i] if i < len(a) else 0)
        if clraw.local_id(0) == 63:
            out[clraw.group_id(0)] = total

    a, out = np.arange(300, dtype=i32), np.zeros(5, i32)
    sums.over(300, 64, pad=True, on=ctx)(out, a)
    np.testing.assert_array_equal(out, np.add.reduceat(a, range(0, 300, 64)))
    with pytest.raises(ValueError, match="does not divide"):
        sums.over(300, 64, on=ctx)(out, a)
    with pytest.raises(ValueError, match="needs group="):
        sums.over(320, on=ctx)(out, a)


def test_a_barrier_also_orders_a_kernels_arrays(ctx):
    @clraw.kernel
    def rotate(a: Array[i32], out: Array[i32]):
        i = global_id(0)
        a[i] = i
        clraw.barrier()
        out[i] = a[i ^ 127]

    out = np.zeros(512, i32)
    rotate.over(512, 128, on=ctx)(out.copy(), out)
    np.testing.assert_array_equal(out, np.arange(512) ^ 127)


def test_too_much_shared_memory_is_refused(ctx):
    kernel = clraw.kernel("def f(a: Array[f32]):\n    s = shared(2**24, f32)\n    a[0] = s[0]")
    with pytest.raises(ValueError, match=f"{2**26} bytes"):
        kernel.over(1, on=ctx)(np.zeros(1, f32))


def test_a_local_array_starts_at_zero_in_every_turn(ctx):
    @clraw.kernel
    def tally(out: Array[i32]):
        for turn in range(3):
            counts = clraw.local_array((2, 3), i32)
            counts[turn % 2, global_id(0)] += turn + 1
            for row in counts:
                out[global_id(0)] += sum(row)

    out = np.zeros(3, i32)
    tally.over(3, on=ctx)(out)
    assert out.tolist() == [6, 6, 6]


@pytest.mark.parametrize("name", ["i32", "u32", "f32", "i64", "u64", "f64"])
def test_atomics(ctx, name):
    dtype, count = DTYPES[name], 500
    require(ctx, name)
    if name.endswith("64") and not any(
        "atomic" in it and "64" in it for it in ctx.device.extensions
    ):
        pytest.skip("this device has no 64-bit atomics")

    @clraw.kernel
    def change(a: Array[dtype], tickets: Array[dtype, 2]):
        i = global_id(0)
        tickets[0, i] = clraw.atomic_add(a, 0, 1)
        clraw.atomic_sub(a, 1, 2)
        clraw.atomic_min(a, 2, i + 3)
        clraw.atomic_max(a, 3, i)
        tickets[1, i] = clraw.atomic_exchange(a, 4, i)
        tickets[2, i] = clraw.atomic_compare_exchange(a, 5, 9, i + 10) == 9
        if dtype.kind != "f":
            clraw.atomic_and(a, 6, 255 ^ 1 << i % 4)
            clraw.atomic_or(a, 7, 1 << i % 4)
            clraw.atomic_xor(a, 8, i + 1)

    a, tickets = (
        np.array([0, 2000, 99, 7, count, 9, 255, 64, 0], dtype),
        np.zeros((3, count), dtype),
    )
    change.over(count, on=ctx)(a, tickets)
    assert a[:4].tolist() == [count, 1000, 3, count - 1]
    assert sorted(tickets[0]) == list(range(count))
    assert sorted([*tickets[1], a[4]]) == list(range(count + 1))
    assert np.flatnonzero(tickets[2]).tolist() == [a[5] - 10]
    assert a[6:].tolist() == ([255, 64, 0] if dtype.kind == "f" else [240, 79, 500])


@pytest.mark.parametrize("dtype", [u32, f32], ids=str)
def test_a_histogram_in_shared_memory(ctx, dtype):
    @clraw.kernel
    def histogram(counts: Array[dtype, 2], data: Array[u8]):
        own, me = clraw.shared(64, dtype), clraw.local_id(0)
        own[me] = 0
        clraw.barrier()
        clraw.atomic_add(own, data[global_id(0)] >> 2, 1)
        clraw.barrier()
        clraw.atomic_add(counts, (me // 8, me % 8), own[me])

    data, counts = np.random.default_rng(0).integers(0, 256, 6400, u8), np.zeros((8, 8), dtype)
    histogram.over(6400, 64, on=ctx)(counts, data)
    np.testing.assert_array_equal(counts.ravel(), np.bincount(data >> 2))


@pytest.mark.parametrize("name", ["f64", "i64"])
def test_a_type_that_the_device_lacks_is_unsupported(ctx, name):
    launch = clraw.kernel(f"def f(a: Array[i32]): a[0] = {name}(a[0]) * 3").over(1, on=ctx)
    a = np.ones(1, i32)
    if has(ctx, name):
        launch(a)
        assert a[0] == 3
    else:
        with pytest.raises(clraw.Unsupported, match="64-bit"):
            launch(a)


def test_one_array_may_be_passed_twice(ctx):
    @clraw.kernel
    def grow(out: Array[f32], a: Array[f32]):
        i = global_id(0)
        out[i] = a[i] * 2
        out[i] += a[i]

    both = ctx.buffer([1, 2], f32)
    grow.over(2)(both, both)
    assert both.tolist() == [4, 8]


def test_one_local_array_passed_twice_is_one_array(ctx):
    text = """
        def fill(a, b):
            a[0] = 1
            b[1] = a[0] + b[0]

        def f(out: Array[i32]):
            own = local_array(2, i32)
            fill(own, own)
            out[0], out[1] = own[0], own[1]
    """
    out, launch = np.zeros(2, np.int32), clraw.kernel(text).over(1, on=ctx)
    launch(out)
    assert out.tolist() == [1, 2]


def test_a_table_too_long_to_compile_is_refused_on_gl(gl_ctx):
    squares = np.arange(5000, dtype=np.int32) ** 2

    @clraw.kernel
    def square(a: Array[int]):
        a[0] = squares[a[0]]

    with pytest.raises(clraw.Unsupported, match="make squares a parameter"):
        square.over(1)(gl_ctx.zeros(1, "int32"))
