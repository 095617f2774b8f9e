"""Asserts, bounds checks and loops that a driver cuts short all raise KernelError."""

import linecache

import numpy as np
import pytest

import clraw
from clraw import Array, KernelError, f32, global_id, i32, u8


@clraw.function
def checked(value):
    assert value != 13, "unlucky {value}"
    return value


@clraw.kernel
def double(a: Array[i32]):
    i = global_id(0)
    assert a[i] >= 0
    a[i] = 2 * checked(a[i])


@pytest.mark.parametrize(("bad", "message"), [(-1, "assert a[i] >= 0"), (13, "unlucky {value}")])
@pytest.mark.parametrize("wait", ["finish", "read", "event", "host"])
def test_an_assert_raises_once_at_the_next_wait(ctx, wait, bad, message):
    host = np.int32([1, 2, bad, 4])
    a, launch = ctx.buffer(host), double.over(4, on=ctx)
    event = None if wait == "host" else launch.enqueue(a)
    waits = {"finish": ctx.finish, "read": a.read, "event": lambda: event.wait()}
    with pytest.raises(KernelError) as caught:
        waits.get(wait, lambda: launch(host))()
    error = caught.value
    assert message in str(error)
    assert f"{__file__}:{error.line}" in str(error)
    assert linecache.getline(error.file, error.line).split()[0] == "assert"
    assert (error.kernel, error.work_item) == ("double", (2,))
    assert a.tolist() == ([1, 2, bad, 4] if wait == "host" else [2, 4, bad, 8])
    launch(ctx.zeros(4, i32))
    ctx.finish()


def test_a_failure_in_a_long_run_of_launches_is_kept(ctx):
    good, bad, launch = ctx.zeros(1, i32), ctx.buffer([13], i32), double.over(1)
    for _ in range(2):
        for buffer in (good, good, bad, good):
            launch(buffer)
        with pytest.raises(KernelError, match="unlucky"):
            ctx.finish()


def test_an_assert_before_a_barrier_does_not_hang_its_group(ctx):
    @clraw.kernel
    def meet(a: Array[i32, 2]):
        assert (global_id(0), global_id(1)) != (1, 5)
        clraw.barrier()
        a[global_id(0), global_id(1)] = 1

    a = ctx.zeros((2, 8), i32)
    meet.over(a.shape, (2, 4))(a)
    with pytest.raises(KernelError, match=r"work-item \(1, 5\)"):
        ctx.finish()
    assert np.argwhere(a.numpy() == 0).tolist() == [[1, 5]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a[i + 1] = 7", "index 4 is outside a, of length 4"),
        ("a[0] = a[i - 1] * 0", "index -1 is outside a"),
        ("grid[0, i] += 0", "index 3 is outside axis 1 of grid, of length 3"),
        ("atomic_add(a, i * i // 2, 0)", "index 4 is outside a"),
        ("own = local_array(3, i32); a[i] = own[i]", "outside own, of length 3"),
        ("a[0] = a[i // 3 : i // 3 + 4].w * 0", "index 4 is outside a"),
    ],
)
def test_bounds_are_checked_on_request(ctx, monkeypatch, line, message):
    monkeypatch.setenv("CLRAW_CHECK", "1")
    text = f"def f(a: Array[i32], grid: Array[u8, 2]):\n    i = global_id(0)\n    {line}"
    whole, grid = ctx.zeros(8, i32), ctx.zeros((2, 3), u8)
    clraw.kernel(text).over(4)(whole[:4], grid)
    with pytest.raises(KernelError, match=f"<kernel>:3: .*{message}"):
        ctx.finish()
    assert whole.tolist()[4:] == [0] * 4


def test_a_checked_kernel_that_stays_in_bounds_is_right(ctx, monkeypatch):
    monkeypatch.setenv("CLRAW_CHECK", "1")
    a = np.arange(1, 6, dtype=i32)
    text = """
        def f(a: Array[i32]):
            i = global_id(0)
            if i + 5 < len(a) and a[i + 5]:
                return
            a[i] = a[i + 9] if i < 0 else a[i] * 2
    """
    clraw.kernel(text).over(5, on=ctx)(a)
    assert a.tolist() == [2, 4, 6, 8, 10]


LOOPS = {
    "for": "for _ in range(n): x = x * 3 + 1",
    "nested": "for _ in range(n // 100):\n        for _ in range(100): x = x * 3 + 1",
    "while": "while n: x, n = x * 3 + 1, n - 1",
    "return": "for k in range(n + 1):\n        if k == n: a[0] = x; return\n        x = x * 3 + 1",
    "helper": "x = spin(x, n)",
}
SPIN = "def spin(x, n):\n    for _ in range(n): x = x * 3 + 1\n    return x\n"


@pytest.mark.parametrize("loop", LOOPS)
def test_a_long_loop_is_right_or_raises(ctx, loop):
    text = f"{SPIN}def f(a: Array[u32], n: i32):\n    x = a[0]\n    {LOOPS[loop]}\n    a[0] = x"
    launch = clraw.kernel(text).over(1, on=ctx)

    def is_right(turns):
        a = np.zeros(1, np.uint32)
        launch(a, turns)
        return a[0] == (3**turns - 1) // 2 % 2**32

    if "llvmpipe" in ctx.device.name:
        with pytest.raises(KernelError, match="65535 turns"):
            is_right(100_000)
    else:
        assert is_right(100_000)
    assert is_right(30_000)


def test_a_kernel_that_needs_no_check_pays_for_none(ctx, monkeypatch):
    texts, build = [], type(ctx)._build_generated

    def noting(context, recipe, *rest):
        texts.append(recipe.parts[0].source.text)
        return build(context, recipe, *rest)

    @clraw.kernel
    def plain(a: Array[f32]):
        for _ in range(100):
            a[global_id(0)] += 1

    monkeypatch.setattr(type(ctx), "_build_generated", noting)
    ctx.finish()
    plain.over(512)(ctx.zeros(512, f32))
    assert not ctx._after_next_wait
    assert [
        word for word in ("status", "if", "while", "size_0", "length") if word in texts[0]
    ] == []
