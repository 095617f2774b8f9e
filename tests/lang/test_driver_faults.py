"""Kernels that some driver gets wrong, or crashes on, unless the compiler works around that."""

import math

import numpy as np
import pytest
from lang.helpers import DTYPES, require

import clraw
from clraw import Array, barrier, f32, global_id, i32, local_array, local_id, shared

checked_or_not = pytest.mark.parametrize("check", [True, False])


@checked_or_not
def test_a_median_by_insertion_sort(ctx, check):
    @clraw.kernel(check=check)
    def despeckle(out: Array[f32], a: Array[f32, 2], t: f32):
        r = global_id(0)
        v = [a[r, 0], a[r, 1], a[r, 2]]
        for p in range(1, 3):
            q = p
            while q > 0 and v[q - 1] > v[q]:
                v[q - 1], v[q] = v[q], v[q - 1]
                q -= 1
        out[r] = v[1] if abs(a[r, 0] - v[1]) > t else a[r, 0]

    a, out = np.random.default_rng(0).random((50, 3), np.float32), np.zeros(50, np.float32)
    despeckle.over(50, on=ctx)(out, a, 0)
    assert out.tolist() == np.median(a, 1).tolist()


@checked_or_not
def test_a_value_from_a_loop_that_neighbours_leave_later(ctx, check):
    @clraw.kernel(check=check)
    def first_above(out: Array[i32], a: Array[i32, 2]):
        i, k = global_id(0), 0
        while True:
            found = a[i, k]
            if found > 80:
                break
            k += 1
        out[i] = found

    a, out = np.random.default_rng(0).integers(0, 100, (16, 8), np.int32), np.zeros(16, np.int32)
    a[:, -1] = 99
    first_above.over(16, on=ctx)(out, a)
    assert out.tolist() == [row[row > 80][0] for row in a]


@pytest.mark.parametrize("name", ["i64", "u64"])
def test_64_bit_integers_between_constants(ctx, name):
    require(ctx, name)
    text = f"""def clamp(a: Array[{name}, 2]):
        i = global_id(0)
        a[i, 0] = np.clip(a[i, 0], 1, 255)
        a[i, 1] = max(max(a[i, 1], 2**40), 7)
        a[i, 2] = min(3, min(a[i, 2], 2**40))
        a[i, 3] = np.clip(vec({name}, 2)(a[i, 3], 0), 1, 255)[0]"""
    values = np.array([0, 5, 999, 2**50], DTYPES[name])
    a = np.stack([values] * 4, 1)
    clraw.kernel(text).over(4, on=ctx)(a)
    clipped = [1, 5, 255, 255]
    assert a.T.tolist() == [clipped, [2**40] * 3 + [2**50], [0, 3, 3, 3], clipped]


@checked_or_not
@pytest.mark.parametrize("group", [(1, 1), (64, 1), (2, 3)])
def test_a_loop_that_its_own_stores_end_in_a_small_group(ctx, check, group):
    @clraw.kernel(check=check)
    def count(y: Array[i32, 2]):
        i, j = global_id(0), global_id(1)
        while y[i, j] < 3:
            y[i, j] += 1

    y = np.zeros((4, 9), np.int32)
    count.over(y.shape, group, on=ctx)(y)
    assert (y == 3).all()


@checked_or_not
def test_a_load_stays_before_its_barrier(ctx, check):
    @clraw.kernel(check=check)
    def reverse(y: Array[i32]):
        i, tile = local_id(0), shared(64, i32)
        tile[i] = i
        barrier()
        opposite = tile[63 - i]
        barrier()
        y[i] = opposite
        tile[i] = 0
        barrier()
        y[i] += tile[63 - i]

    y = np.zeros(64, np.int32)
    reverse.over(64, 64, on=ctx)(y)
    assert y.tolist() == list(range(64))[::-1]


@checked_or_not
def test_a_shared_flag_ends_every_work_items_loop(ctx, check):
    @clraw.kernel(check=check)
    def wait(turns: Array[i32]):
        flag, count = shared(1, i32), 0
        flag[0] = 0
        barrier()
        while count < 1000:
            if local_id(0) == 0:
                flag[0] = 1
            barrier()
            count += 1
            if flag[0]:
                break
        turns[global_id(0)] = count

    turns = np.zeros(4, np.int32)
    wait.over(4, 4, on=ctx)(turns)
    assert turns.tolist() == [1] * 4


def with_table(length):
    @clraw.function
    def through_table(i, value):
        table = local_array(length, f32)
        table[i % length] = value
        return table[i * 7 % length]

    @clraw.kernel
    def look_up(y: Array[f32]):
        i = global_id(0)
        y[i] = through_table(i, y[i]) + 1

    return look_up


def test_large_local_arrays_run_in_smaller_groups(cl_ctx):
    y = cl_ctx.buffer(np.full(8192, 2), f32)
    with_table(10_000).over(8192)(y)
    assert y.tolist() == [3 if i % 10_000 == i * 7 % 10_000 else 1 for i in range(8192)]


def test_a_group_whose_local_arrays_do_not_fit_is_refused(cl_ctx):
    if not (cl_ctx.device._is_pocl and cl_ctx.device.kind == "cpu"):
        pytest.skip("only PoCL keeps a whole group's arrays on one stack")
    with pytest.raises(ValueError, match=r"400000 bytes of local arrays.* those of \d+ in a group"):
        with_table(100_000).over(1024, 1024)(cl_ctx.zeros(1024, f32))


def test_a_local_array_that_fits_no_group_is_refused(ctx):
    if ctx.device.kind != "cpu" or "Oclgrind" in ctx.device.name:
        pytest.skip("this driver keeps local arrays on no stack")
    with pytest.raises(ValueError, match="400000000 bytes of local arrays in each work-item"):
        with_table(100_000_000).over(1)(ctx.zeros(1, f32))


# Each has operands that an optimiser can work out: `j` and `zero` are 0, and `one` is 1.
WITH_KNOWN_OPERANDS = [
    *("x * j", "zero * x + one", "x * (one - 1)", "x * -0.0", "x * (1.0, 0.0)[j + 1]"),
    *("x * (j > 0)", "x * zeros[j]", "x * u32(j).view(f32)", "x + zero", "x + 0.0", "zero - x"),
    *("0.0 / x", "x / 0.0", "x / zero", "zero // x", "x / math.inf", "x - x", "x / x"),
    *("x * zero == 0", "np.ceil(x)", "np.trunc(x)", "np.rint(x)"),
]


@pytest.mark.parametrize("name", ["f32", "f64"])
def test_a_zero_that_the_optimiser_can_work_out_keeps_nans_and_signs(ctx, backend, name):
    require(ctx, name)
    if backend != "cl" and "Mesa" not in ctx.device.version:
        pytest.skip("GLSL promises neither, and only Mesa's compiler is kept to them")
    lines = [
        f"def each(out: Array[{name}, 2], a: Array[{name}]):",
        f"  i, zeros = global_id(0), local_array(2, {name})",
        "  for j in range(1):",
        f"    x, zero, one = a[i], {name}(j), {name}(j + 1)",
        *(f"    out[{row}, i] = {text}" for row, text in enumerate(WITH_KNOWN_OPERANDS)),
    ]
    x = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 2.5, -0.25], DTYPES[name])
    out = np.zeros((len(WITH_KNOWN_OPERANDS), len(x)), x.dtype)
    clraw.kernel("\n".join(lines)).over(len(x), on=ctx)(out, x)
    names = {"np": np, "math": math, "u32": np.uint32, "f32": np.float32, "x": x, "zeros": [0.0]}
    for text, found in zip(WITH_KNOWN_OPERANDS, out, strict=True):
        with np.errstate(all="ignore"):
            wanted = eval(text, names, {"j": 0, "zero": 0.0, "one": 1.0}).astype(x.dtype)
        assert repr(found.tolist()) == repr(wanted.tolist()), text
