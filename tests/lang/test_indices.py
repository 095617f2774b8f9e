"""Every index is NumPy's or a KernelError, whether the host or the device finds that out."""

import contextlib

import numpy as np
import pytest

import clraw
from clraw import Array, Image, KernelError, f32, global_id, i32, u8, vec
from clraw._runtime.launch.launcher import PreparedLaunch


def of_line(line, params="a: Array[i32], grid: Array[u8, 2]", **options):
    return clraw.kernel(f"def f({params}):\n    i = global_id(0)\n    {line}", **options)


@pytest.mark.fault
@pytest.mark.parametrize(
    ("line", "item", "message"),
    [
        ("a[i + 1] = 7", 3, "index 4 is outside a, of length 4"),
        ("a[i - 5] = 7", 0, "index -5 is outside a, of length 4"),
        ("if i == 2: a[-5] = 7", 2, "index -5 is outside a"),
        ("a[u32(i) - 1] = 7", 0, "index 4294967295 is outside a"),
        ("grid[0, i] += 0", 3, "index 3 is outside axis 1 of grid, of length 3"),
        ("atomic_add(a, i * i // 2, 0)", 3, "index 4 is outside a"),
        ("own = local_array(3, i32); a[i] = own[i]", 3, "outside own, of length 3"),
        ("a[i] = (1, 2, 3)[i]", 3, "index 3 is outside"),
        ("a[0] = a[i // 3 : i // 3 + 4].w * 0", 3, "slice 1:5 is outside a"),
        ("j = -2 * (i == 1); a[0] = a[j : j + 2].x * 0", 1, "slice -2:0 is outside a"),
        ("a[0] = a[vec(i32, 2)(-4, i + 1)].x * 0", 3, "index 4 is outside a"),
        ("a[0] = a[i // 3 * 4] // a[i // 3 * 5 + 0] * 0", 3, "index 4 is outside a"),
    ],
)
def test_an_index_out_of_range_touches_no_other_memory(ctx, line, item, message):
    whole, grid = ctx.buffer([9] * 12, i32), ctx.zeros((2, 3), u8)
    of_line(line).over(4)(whole[4:8], grid)
    with pytest.raises(KernelError, match=f"<kernel>:3: .*work-item {item}: .*{message}") as caught:
        ctx.finish()
    assert (caught.value.line, caught.value.work_item) == (3, (item,))
    assert whole.tolist()[:4] == whole.tolist()[8:] == [9] * 4


@pytest.mark.parametrize("check", [True, False])
def test_a_negative_index_counts_from_the_end(ctx, check):
    @clraw.kernel(check=check)
    def ends(out: Array[i32, 2], a: Array[i32], grid: Array[i32, 2], places: Array[clraw.i8]):
        i, last, own = global_id(0), -1, [10, 20, 30, 40]
        out[0, i], out[1, i], out[2, i] = a[i - 1], a[last], a[places[i]]
        out[3, i], out[4, i], out[5, i] = grid[-i, i - 4], own[-i], (1, 2, 3, 4)[i - 4]
        out[6, i], out[-1, ~i] = vec(i32, 4)(5, 6, 7, 8)[-i], a[i - 5 : i - 3].y if i < 3 else 0

    a, grid, places = (
        np.int32([1, 2, 3, 4, 5]),
        np.arange(12, dtype=i32).reshape(3, 4),
        [-5, 4, -1, 0],
    )
    out, i = np.zeros((8, 4), i32), np.arange(4)
    ends.over(4)(out, ctx.buffer([99] * 64 + list(a), i32)[64:], grid, np.int8(places))
    wanted = [a[i - 1], [5] * 4, a[places], grid[-i, i - 4], [10, 40, 30, 20], i + 1, [5, 8, 7, 6]]
    np.testing.assert_array_equal(out, [*wanted, [0, 4, 3, 2]])


def test_wide_indices(cl_ctx):
    launch = of_line("a[i] = a[at]", "a: Array[i32], at: i64").over(1, on=cl_ctx)
    launch(a := np.int32([1, 2, 3]), -1)
    assert a[0] == 3
    for at, shown in (2**32, "2147483647 or more"), (-(2**32), "-2147483648 or less"), (3, "3 is"):
        with pytest.raises(KernelError, match=f"index {shown}"):
            launch(a, at)


def test_a_kept_launch_tests_each_call(ctx):
    launch = of_line("a[i * step + first] += 1", "a: Array[i32], step: i32, first: i32").over(4)
    whole = ctx.zeros(16, i32)
    for _ in range(3):
        for length, step, first, is_inside in [
            (8, 2, 1, True),
            (7, 2, 1, False),
            (8, 2, 2, False),
            (8, -2, -1, True),
            (8, -3, -1, False),
            (8, np.int32(2**30), np.int32(0), False),
            (8, np.array(2), True, True),
        ]:
            launch(whole[:length], step, first=first)
            with contextlib.nullcontext() if is_inside else pytest.raises(KernelError):
                ctx.finish()
    assert whole.tolist()[8:] == [0] * 8


@pytest.mark.parametrize(
    "line",
    [
        "if i + n < 4: a[i] = 1",
        "if n + n + i < 2: a[i] = 1",
        "a[max(n + 1 + i, 0) - 9] = 1",
        "a[(n + 2) // 2**29] = 1",
        "for k in range(n + 2, n + 3): a[i] = 1",
        "j = i\n    while j > 5 or j < 0:\n"
        "        if j < 0: a[min(j, 0)] = 1; break\n        j += n",
        "a[u8(i * 255) + u8(1) - u8(2)] = 1",
        "a[i64(n + n) // 2**30 - 5] = 1",
        "x = 0\n    for _ in range(4):\n        first = y = x + n // 2\n"
        "        for _ in range(2):\n"
        "            if x < 10 and y <= first: a[y - first] = 0\n"
        "            if x < 10 and y < 0: y += x\n        x = y",
    ],
)
def test_a_proof_allows_for_integers_that_wrap(cl_ctx, line):
    whole = cl_ctx.zeros(400, i32)
    of_line(line, "a: Array[i32], n: i32").over(8)(whole[99:102], 2**31 - 1)
    with pytest.raises(KernelError, match="outside a"):
        cl_ctx.finish()
    assert not whole.numpy()[:99].any() | whole.numpy()[102:].any()


@pytest.mark.parametrize("kind", ["host", "buffer", "mirror", "view", "recorded", "keyword"])
def test_a_launch_larger_than_its_array(ctx, kind):
    @clraw.kernel
    def fill(a: Array[vec(f32, 2), 2]):
        a[global_id(0), global_id(1)] = 1

    def run(shape):
        host = np.zeros((*shape, 2), f32)
        makers = {"host": np.asarray, "mirror": ctx.mirror, "view": lambda it: ctx.buffer(it)[:]}
        memory, launch = makers.get(kind, ctx.buffer)(host), fill.over((3, 4), on=ctx)
        if kind == "recorded":
            with ctx.record() as steps:
                launch(memory)
            steps.run()
        else:
            launch(a=memory) if kind == "keyword" else launch(memory)
        return np.asarray(memory).sum()

    for shape in (3, 4), (4, 4), (2, 6), (3, 4), (4, 3), (0, 4):
        if shape[0] >= 3 and shape[1] >= 4:
            assert run(shape) == 24
        else:
            with pytest.raises(KernelError):
                run(shape)


def test_the_pixels_of_an_image(ctx):
    @clraw.kernel
    def shift(out: Array[f32], image: Image("r32f"), by: int):
        out[global_id(0)] = image[-1, global_id(0) + by]

    image, out = ctx.image(np.float32([[1, 2, 3], [4, 5, 6]])), ctx.zeros(3, f32)
    for by, wanted in (0, [4, 5, 6]), (-1, [6, 4, 5]), (0, [4, 5, 6]):
        shift.over(3)(out, image, by)
        assert out.tolist() == wanted
    shift.over(3)(out, image, 1)
    with pytest.raises(KernelError, match="index 3 is outside axis 1 of image"):
        ctx.finish()


@pytest.mark.fault
def test_nothing_is_read_from_an_empty_array(ctx):
    Big = clraw.Struct("Big", rest=(f32, 100), last=f32)

    @clraw.kernel
    def pick(out: Array[f32], big: Array[Big], flat: Array[f32], at: Array[i32]):
        out[0] = big[at[0]].last + big[at[0]].rest[at[0]] + flat[at[0] : at[0] + 4].w

    out, at = ctx.zeros(1, f32), ctx.zeros(1, i32)
    empties = [ctx.zeros(0, Big), *[clraw.NULL] * isinstance(ctx, clraw.cl.Context)]
    for big, length in *((empty, 4) for empty in empties), (ctx.zeros(1, Big), 3):
        pick.over(1)(out, big, ctx.zeros(length, f32), at)
        with pytest.raises(KernelError, match=f"of length {length % 4}"):
            ctx.finish()


RUNAWAYS = [
    "k = 0\n    while a[k] != 7:\n        k += 1",
    "for k in range(2**31 - 1):\n        if a[k] == 7: break",
    "for k in range(a[0], 2**31 - 1):\n        a[i] += a[k]",
    "for _ in range(2**31 - 1):\n        for k in range(5): a[i] += a[k]",
    "k = 0\n    while a[k] != 7:\n        k += 1\n        barrier()",
    "k = 0\n    while a[k] != 7:\n        k += 1\n    for _ in range(k): barrier()",
    "for k in range(2**31 - 1):\n        barrier()\n        if a[k] == 7: break",
    # A work-item's own loop, beside one that decides how many barriers run.
    "while a[i] != 7:\n        i += 1\n    n = 1\n    while n < len(a): n *= 2\n"
    "    for _ in range(n): barrier()",
    # The group waits for the one work-item that has failed to take the next job.
    "job = shared(1, i32)\n    while True:\n"
    "        if i == 0: job[0] = atomic_add(a, 0, a[4] + 1)\n"
    "        barrier()\n        mine = job[0]\n        barrier()\n        if mine > 5: break",
]


@pytest.mark.parametrize("line", RUNAWAYS)
def test_a_loop_that_runs_off_its_array_ends(ctx, line):
    of_line(line, "a: Array[i32]").over(4, 4)(ctx.zeros(4, i32))
    with pytest.raises(KernelError, match="index 4 is outside a"):
        ctx.finish()


def test_a_loop_between_bounds_from_memory(ctx):
    @clraw.kernel
    def row_sums(out: Array[i32], ends: Array[i32], values: Array[i32, 2]):
        row, total = global_id(0), 0
        for k in range(ends[row], ends[row + 1]):
            total += values[ends[0], k + 1]
        out[row] = total

    values, out = np.arange(10, dtype=i32).reshape(2, 5), np.zeros(3, i32)
    launch = row_sums.over(3, on=ctx)
    for ends, wanted in ([1, 1, 3, 4], [0, 15, 9]), ([-2, 1, 0, 0], [5, 0, 0]):
        launch(out, np.int32(ends), values)
        assert out.tolist() == wanted
    for ends in [0, 1, 2, 5], [2, 3, 3, 3], [0, -7, 0, 0]:
        with pytest.raises(KernelError):
            launch(out, np.int32(ends), values)


def test_a_loop_whose_index_wraps_into_range(ctx):
    line = "first = at[0]\n    for j in range(first, at[1]): a[j + first] = 1"
    a, at = np.zeros(64, i32), np.int32([-(2**31), 40 - 2**31])
    of_line(line, "a: Array[i32], at: Array[i32]").over(1, on=ctx)(a, at)
    assert a.tolist() == [1] * 40 + [0] * 24


def test_slices_of_short_arrays_and_from_narrow_starts(ctx):
    short = of_line("own = local_array(2, i32); own[i : i + 4] = a[0:4]", "a: Array[i32]")
    with pytest.raises(clraw.KernelError, match="lengths that differ"):
        short.over(1, on=ctx)(np.zeros(4, i32))
    line, grid = "if j >= 0: grid[1, j : j + 4] = 7", np.zeros((2, 200), i32)
    of_line(line, "grid: Array[i32, 2], j: i8").over(1, on=ctx)(grid, 126)
    assert np.flatnonzero(grid).tolist() == [326, 327, 328, 329]


def test_long_integer_arithmetic_is_no_burden_to_the_proofs(cl_ctx):
    lines = ["h = u32(i) + 3", *["h = h * 1664525 + 1"] * 500, *["h *= h"] * 30, "a[h % 4] = 1"]
    assert of_line("\n    ".join(lines), "a: Array[i32]")._builds.chooser(False)._bounds.conditions


PROVED = [
    "a[i] = b[min(max(i // w - 1, 0), n // w - 1) * w + min(max(i % w + 1, 0), w - 1)]",
    "t, s = shared(8, i32), 4\n    while s > 0:\n        barrier()\n"
    "        if local_id(0) < s: t[local_id(0)] += t[local_id(0) + s]\n        s //= 2",
    "a[i] = b[i - local_id(0) + 7]",
    "a[i] += b[i]",
    "if 0 < i < len(b) - 1: a[i] = b[i - 1] + b[i + 1]",
    "a[i] = b[max(i - 1, 0)] + b[min(i + 1, n - 1)] + b[(i + 1) % n] + b[-1] + b[i - 1]",
    "a[i // w * w + i % w] = b[(i & 3) + 4 * (i >> 2)]",
    "for j in range(n): a[i] += b[j] + b[n - 1 - j]",
    "for j in range(0, n, 4): a[i] += b[j + 3]",
    "for j in range(n - 1, i, -1): a[i] += b[j]",
    "for j in range(i, n, global_size(0)): a[j] += 1",
    "while i < n:\n        a[i] += 1\n        i += global_size(0)",
    "j = i + w\n    if j >= n: j = n - 1\n    a[i] = b[j]",
    "if i == 0: return\n    a[i] = b[2 * (i // 2)] + (1, 2, 3)[i % 3]",
    "t, s = shared(8, i32), 4\n    while s:\n        if local_id(0) < s: t[local_id(0) + s] = 1\n"
    "        s >>= 1",
]


@pytest.mark.parametrize("line", PROVED)
def test_what_the_host_can_test_costs_the_device_nothing(ctx, texts, monkeypatch, line):
    launch = of_line(line, "a: Array[i32], b: Array[i32], n: int, w: int").over(16, 8)
    args = ctx.zeros(16, i32), ctx.zeros(16, i32), 16, 4
    for _ in range(2):
        launch(*args)
        ctx.finish()
    assert "failure" not in texts[0]
    monkeypatch.delattr(PreparedLaunch, "run")  # so that only the fast route works
    launch(*args)


def test_unchecked_kernels_have_no_checks_unless_the_environment_asks(ctx, texts, monkeypatch):
    kernel = of_line("a[i] = a[b[i]]", "a: Array[i32], b: Array[i32]", check=False)
    kernel.over(1)(ctx.zeros(4, i32), ctx.zeros(1, i32))
    assert "status" not in texts[0]
    monkeypatch.setenv("CLRAW_CHECK", "1")
    with pytest.raises(KernelError, match="index 4"):
        kernel.over(1, on=ctx)(np.zeros(4, i32), np.int32([4]))


def test_a_users_helper_is_checked_inside_an_algorithm(ctx):
    wanted = (True, False, True)

    @clraw.function
    def is_wanted(label):
        return wanted[label]

    assert clraw.algorithms.compact(ctx.buffer([0, 1, -1], i32), is_wanted).tolist() == [0, -1]
    with pytest.raises(KernelError, match="index 3 is outside wanted"):
        clraw.algorithms.compact(ctx.buffer([0, 3], i32), is_wanted)


@pytest.mark.fault
@pytest.mark.parametrize(
    ("index", "size", "message"),
    [
        ("global_id(0)", (3, 4), "no id on axis 1"),
        ("global_id(1)", (3, 4), "no id on axis 0"),
        ("global_id(0) + local_id(1)", 3, "an id on axis 1"),
        ("group_id(2) + global_id(0)", (3, 1), "an id on axis 2"),
        ("global_id(1)", (1, 4, 1), None),
        ("0", (2, 2), None),
    ],
)
def test_the_axes_of_a_launch_are_those_whose_ids_it_reads(ctx, index, size, message):
    launch, a = (
        clraw.kernel(f"def f(a: Array[i32]): a[{index}] = 1").over(size, on=ctx),
        np.zeros(12, i32),
    )
    if message:
        with pytest.raises(ValueError, match=f"kernel 'f' reads {message}"):
            launch(a)
    else:
        launch(a)
    assert a.any() == (message is None)
