"""Operations over a work-group, against NumPy."""

import math
import shutil
import subprocess

import numpy as np
import pytest
from lang.helpers import DTYPES, require, validate
from support import need

import clraw
from clraw import (
    Array,
    f32,
    global_id,
    group_broadcast,
    group_max,
    group_scan,
    group_sum,
    i32,
    lang,
    local_id,
    vec,
)
from clraw._source.features import ASSUMED, INLINE_PTX, NVIDIA_COMPILER, SUBGROUPS
from clraw.lang._lower.target import Target
from clraw.lang._module import compile_kernel


def all_five(element, ndim=1):
    ids = ", ".join(f"global_id({axis})" for axis in range(ndim))
    return clraw.kernel(f"""
def all_five(out: Array[{element}, {ndim + 1}], x: Array[{element}, {ndim}], item: int):
    own = x[{ids}]
    out[0, {ids}] = group_sum(own)
    out[1, {ids}] = group_min(own)
    out[2, {ids}] = group_max(own)
    out[3, {ids}] = group_scan(own)
    out[4, {ids}] = group_broadcast(own, item)
""")


def in_numpy(x, group, item):
    out = np.zeros((5, *x.shape), x.dtype)
    for ids in np.ndindex(*np.floor_divide(x.shape[: len(group)], group)):
        part = tuple(
            slice(at * size, at * size + size) for at, size in zip(ids, group, strict=True)
        )
        rows = x[part].reshape(math.prod(group), *x.shape[len(group) :])
        results = rows.sum(0), rows.min(0), rows.max(0), rows.cumsum(0).reshape(x[part].shape)
        for row, result in zip(out, (*results, rows[item]), strict=True):
            row[part] = np.asarray(result).astype(x.dtype)
    return out


@pytest.mark.parametrize("group", [(1,), (7,), (32,), (100,), (256,), (5, 9), (3, 4, 6)], ids=str)
def test_a_group_of_any_shape(ctx, group):
    size, item = tuple(2 * length for length in group), math.prod(group) * 2 // 3
    x = np.random.default_rng(0).integers(-(2**31), 2**31, size, "i4")
    out = np.zeros((5, *size), "i4")
    all_five("i32", len(group)).over(size, group, on=ctx)(out, x, item)
    np.testing.assert_array_equal(out, in_numpy(x, group, item))


@pytest.mark.parametrize(
    ("name", "lanes", "size"),
    [
        *((name, 1, 40) for name in ("u8", "i16", "u32", "i64", "f16", "f32", "f64")),
        ("i32", 2, 40),
        ("f64", 4, 130),
    ],
)
def test_any_type(ctx, name, lanes, size):
    require(ctx, name)
    shape = (3 * size, lanes)[: 1 + (lanes > 1)]
    x = np.random.default_rng(1).integers(-9, 10, shape).astype(DTYPES[name])
    x *= 2**33 + 1 if name.endswith("64") else 1
    if x.dtype.kind == "f":
        x[size + 35], x[2 * size + 3] = np.nan, -np.inf
    element = getattr(clraw, name) if lanes == 1 else vec(getattr(clraw, name), lanes)
    out = ctx.zeros((5, 3 * size), element)
    kernel = all_five(name if lanes == 1 else f"vec({name}, {lanes})")
    kernel.over(3 * size, size, on=ctx)(out, ctx.buffer(x, element), 33)
    np.testing.assert_array_equal(np.asarray(out), in_numpy(x, (size,), 33))


def test_complex_numbers_and_matrices(ctx):
    @clraw.kernel
    def each(z: Array[clraw.c64], m: Array[clraw.mat(f32, 2, 2)]):
        i = global_id(0)
        z[i] = group_scan(z[i]) + group_broadcast(z[i], 2)
        m[i] = group_sum(m[i]) - group_max(m[i])

    for launch in each.over(3, 3, on=ctx), each.simulate(3, 3):
        z, m = np.complex64([1j, 2 + 3j, -5]), np.arange(12, dtype="f4").reshape(3, 2, 2)
        wanted = z.cumsum() + z[2], [m.sum(0) - m.max(0)] * 3
        launch(z, m)
        np.testing.assert_equal((z, m), tuple(map(np.array, wanted)))


@clraw.function
def centred(x):
    return x - group_sum(x) / clraw.group_size(0)


@clraw.kernel
def halve_until_small(out: Array[f32, 2], x: Array[f32], small: Array[clraw.u8]):
    i = global_id(0)
    value, turns = x[i], 0
    while group_max(value) > 1:  # which is the same for all, so the barrier may be inside
        value /= 2
        turns += 1
        clraw.barrier()
    out[0, i] = turns
    out[1, i] = centred(centred(x[i]) + 1)
    out[2, i] = group_sum(x[i] > 20) + group_scan(1)
    out[3, i] = group_sum(small[i])
    out[4, i] = group_broadcast(i, (local_id(0) + 1) % 16) + group_max(i == 3)


def test_loops_helpers_and_counts(ctx):
    x, small = np.arange(32, dtype="f4"), np.full(32, 200, "u1")
    wanted = [
        np.repeat([4, 5], 16),
        np.tile(np.arange(16) - 7.5, 2),
        np.repeat([0, 11], 16) + np.tile(np.arange(1, 17), 2),
        np.full(32, 3200),
        np.roll(x.reshape(2, 16), -1, 1).ravel() + (x < 16),
    ]
    for launch in halve_until_small.over(32, 16, on=ctx), halve_until_small.simulate(32, 16):
        launch(out := np.zeros((5, 32), "f4"), x, small)
        np.testing.assert_array_equal(out, wanted)


@clraw.kernel
def total(out: Array[f32], x: Array[f32]):
    i = global_id(0)
    out[i] = group_sum(x[i] if i < len(x) else 0)


def test_float_sums_are_alike_in_every_item_and_run(ctx):
    x = np.random.default_rng(2).normal(size=1000).astype("f4")
    outs = np.zeros((3, 1024), "f4")
    for out in outs:
        total.over(1000, 128, pad=True, on=ctx)(out, x)
    assert (outs.reshape(3, 8, 128) == outs[0, ::128, None]).all()
    wanted = np.add.reduceat(x.astype("f8"), range(0, 1000, 128))
    np.testing.assert_allclose(outs[0, ::128], wanted, atol=2e-5)


def test_a_launch_needs_whole_groups(ctx):
    x = ctx.zeros(128, f32)
    with pytest.raises(ValueError, match="group operation, so it needs group="):
        total.over(64, on=ctx)(x, x)
    with pytest.raises(ValueError, match="pad=True"):
        total.over(100, 64, on=ctx)(x, x)


def test_a_failed_work_item_ends_its_group(ctx):
    @clraw.kernel
    def drain(left: Array[i32], at: Array[i32]):
        i = global_id(0)
        while group_sum(left[i]) > 0:
            left[at[i]] -= 1

    with pytest.raises(clraw.KernelError, match="work-item 5: the index 99"):
        drain.over(40, 40, on=ctx)(
            np.eye(40, dtype="i4")[5] * 50, np.int32([*range(5), 99] + [0] * 34)
        )


def test_a_broadcast_checks_its_item(ctx):
    @clraw.kernel
    def pick(out: Array[i32, 2], row: int, column: int):
        i, j = global_id(0), global_id(1)
        out[i, j] = group_broadcast(10 * i + j, (row, column))

    pick.over((3, 4), (3, 4), on=ctx)(out := np.zeros((3, 4), "i4"), 2, 1)
    assert (out == 21).all()
    with pytest.raises(clraw.KernelError, match="outside a group of 3 by 4"):
        pick.over((3, 4), (3, 4), on=ctx)(out, 0, 4)
    with pytest.raises(clraw.KernelError, match="outside a group of 8"):
        all_five("i32").over(8, 8, on=ctx)(np.zeros((5, 8), "i4"), np.zeros(8, "i4"), -1)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("if i < 3: out[i] = group_sum(i)", "must reach this group_sum"),
        ("out[i] = i > 3 and group_max(i)", "must reach this group_max"),
        ("if group_scan(1) > 3: barrier()", "must reach this barrier"),
        ("if group_broadcast(1, i): barrier()", "must reach this barrier"),
        ("if i: return\n    out[i] = group_min(i)", "wait for them at the group_min"),
        ("out[i] = group_min(1j * i).real", "group_min takes"),
        ("out[i] = group_sum(out)", "one element at a time"),
        ("out[i] = group_broadcast(i, 0.5)", "index is an integer"),
    ],
)
def test_mistakes(line, message):
    with pytest.raises(clraw.BuildError, match=message):
        clraw.kernel(f"def f(out: Array[i32]):\n    i = global_id(0)\n    {line}").source("glsl")


def test_the_ir_keeps_the_check_of_an_index_that_has_a_group(ctx):
    out, one = lang.Var("out", Array[i32]), lang.Const(i32, 1)
    store = lang.Store(lang.Load(out, (lang.Group("scan", one),)), lang.Group("sum", one))
    kernel = lang.Kernel("count", (out,), (store,))
    assert "reqd_work_group_size(256, 1, 1)" in lang.Module([kernel]).source("opencl")
    launch = clraw.kernel(kernel).over(6, 6, on=ctx)
    launch(result := np.zeros(7, "i4"))
    assert result.tolist() == [0, *[6] * 6]
    with pytest.raises(clraw.KernelError, match="the index 6 is outside out"):
        launch(result[:6])


def test_glsl_with_subgroups_is_valid(tmp_path):
    target = Target("glsl", ASSUMED["glsl"] | {SUBGROUPS}, "", group=(100,), is_device=True)
    kernel, nvidia = all_five("vec(f32, 2)").ir, frozenset({NVIDIA_COMPILER})
    shaders = [compile_kernel(kernel, one).text for one in (target, target._replace(quirks=nvidia))]
    assert all("subgroupAdd(" in text for text in shaders)
    assert ["subgroupInclusiveAdd(" in text for text in shaders] == [False, True]
    validate(shaders, tmp_path)


@pytest.mark.parametrize(
    ("feature", "options", "instruction"),
    [
        (INLINE_PTX, "-target nvptx64--nvidiacl -Dasm=__asm__", "shfl.sync.up.b32"),
        (SUBGROUPS, "-target spir64 -cl-std=CL2.0 -emit-llvm", "sub_group_reduce_add"),
    ],
)
def test_opencl_with_subgroups_compiles(feature, options, instruction):
    need(shutil.which("clang-15"), "clang-15")
    target = Target("opencl", ASSUMED["opencl"] | {feature}, "", group=(100,), is_device=True)
    text = compile_kernel(all_five("vec(f64, 2)").ir, target).text
    command = f"clang-15 {options} -S -x cl -o - -".split()
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=60)
    assert instruction in done.stdout, done.stderr


def test_work_items_that_leave_a_loop_apart_all_count(ctx):
    @clraw.kernel
    def collatz(out: Array[i32, 2]):
        i = global_id(0)
        number, steps = i + 1, 0
        while number != 1:
            number = 3 * number + 1 if number % 2 else number // 2
            steps += 1
        out[0, i], out[1, i], out[2, i] = steps, group_sum(steps), group_scan(steps)

    collatz.over(100, 100, on=ctx)(out := np.zeros((3, 100), "i4"))
    assert out[0, 26] == 111
    np.testing.assert_array_equal(out[1:], [np.full(100, out[0].sum()), out[0].cumsum()])


def test_pythons_ints_get_64_bits_where_the_result_does(ctx):
    require(ctx, "i64")

    @clraw.kernel
    def long_sums(out: Array[clraw.i64, 2]):
        i = global_id(0)
        out[0, i] = group_sum(i * 300000000)
        running = group_scan(i + 2**30)
        out[1, i] = running + 1
        out[2, i] = clraw.i64(group_max(i << 31)) + group_broadcast(i << 32, 3)

    long_sums.over(8, 8, on=ctx)(out := np.zeros((3, 8), "i8"))
    running = np.cumsum(np.arange(8) + 2**30)
    assert out.tolist() == [[28 * 300000000] * 8, list(running + 1), [13 << 31] * 8]
