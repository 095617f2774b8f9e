"""Two parameters that get the same memory behave as they do in Python, or the launch is refused."""

import re

import numpy as np
import pytest

import clraw
from clraw import Array, Image, barrier, f32, global_id, i32, local_id, shared, vec
from clraw._jit import builds

ITEMS = np.arange(64, dtype=np.int32)
PICTURE = Image["r32f"]
# `a` and `b` are one buffer, which starts as ITEMS.
CASES = {
    "write, barrier, read": (
        "t = b[63 - i]; barrier(); a[i] = STORED(100); barrier(); out[i] = b[63 - i] + t",
        163 - ITEMS,
    ),
    "read, barrier, write": (
        "t = b[63 - i]; barrier(); a[i] = STORED(t); barrier(); out[i] = b[i]",
        63 - ITEMS,
    ),
    "write, read": ("t = b[i]; a[i] = STORED(7); out[i] = b[i] + t", 7 + ITEMS),
    "read, write": ("t = b[i]; a[i] = STORED(7); out[i] = t", ITEMS),
    "write, write": ("b[i] = 1; a[i] = STORED(7); out[i] = b[i]", 7 + 0 * ITEMS),
    "write, read, write": ("a[i] = STORED(1); out[i] = b[i]; a[i] = STORED(2)", 1 + 0 * ITEMS),
    "loop": ("for _ in range(5): a[i] = STORED(b[i] + 1)\n    out[i] = b[i]", 5 + ITEMS),
}


@pytest.mark.parametrize(("name", "check"), [("i32", True), ("i32", False), ("f32", False)])
@pytest.mark.parametrize("case", CASES)
def test_accesses_through_two_parameters_keep_their_order(ctx, case, name, check):
    body, wanted = CASES[case]
    body = re.sub(r"STORED(\(.*?\))", rf"i32\1.view({name})", body)
    head = f"def aliased(out: Array[i32], a: Array[{name}], b: Array[i32]):"
    kernel = clraw.kernel(f"{head}\n    i = global_id(0)\n    {body}", check=check)
    both, out = ctx.buffer(ITEMS), ctx.zeros(64, i32)
    kernel.over(64, 64)(out, both.view(getattr(clraw, name)), both)
    assert out.tolist() == wanted.tolist()


@clraw.kernel
def pass_on(out: Array[i32], a: Array[i32], b: Array[i32]):
    i = local_id(0)
    a[i] = 100 + i
    barrier()
    out[i] = b[i]


@pytest.mark.parametrize(("written", "read"), [(1, 0), (0, 1), (3, 5)])
def test_a_barrier_orders_slices_that_overlap(ctx, written, read):
    host, out = np.arange(70, dtype=np.int32), ctx.zeros(64, i32)
    whole = ctx.buffer(host)
    host[written : written + 64] = 100 + ITEMS
    for _ in range(2):  # the second launch finds the bindings of the first
        pass_on.over(64, 64)(out, whole[written : written + 64], whole[read : read + 64])
        assert out.tolist() == host[read : read + 64].tolist()


def test_a_slice_that_needs_a_copy_cannot_see_writes(ctx):
    @clraw.kernel
    def mixed(a: Array[f32], b: Array[vec(f32, 4)]):
        a[1] = 5
        a[0] = b[0][0]

    whole = ctx.zeros(8, f32)
    with pytest.raises(ValueError, match="and then reads the other"):
        mixed.over(1)(whole, whole[1:5].view(vec(f32, 4)))


def test_one_image_is_refused_where_it_is_read_after_it_is_written(ctx):
    @clraw.kernel
    def write_and_read(out: Array[f32], a: PICTURE, b: PICTURE):
        a[0, 0] = 5
        out[0] = b[0, 0]

    one, other = (ctx.image(np.ones((2, 2), np.float32)) for _ in "ab")
    launch, out = write_and_read.over(1), ctx.zeros(1, f32)
    for pair in [(other, one), (one, other)] * 2:
        launch(out, *pair)
    assert out.tolist() == [5]
    with pytest.raises(ValueError, match="reads 'b' after it writes 'a', and got one image"):
        launch(out, one, one)


@pytest.fixture
def texts(monkeypatch):
    found, compile_kernel = [], builds.compile_kernel

    def noting(*args):
        found.append((compiled := compile_kernel(*args)).text)
        return compiled

    monkeypatch.setattr(builds, "compile_kernel", noting)
    return found


def test_only_what_a_barrier_orders_is_coherent(gl_ctx, texts):
    """No CPU has the caches that would show this in a result."""

    @clraw.kernel
    def ordered(first: Array[i32], a: Array[i32], b: Array[i32]):
        a[local_id(0)] = first[local_id(0)]
        barrier()
        a[local_id(0)] = b[0]

    @clraw.kernel
    def tiled(out: Array[i32], x: Array[i32]):
        tile, total = shared(4, i32), 0
        for start in range(0, len(x), 4):
            tile[local_id(0)] = x[x[start]]
            barrier()
            total += tile[3]
            barrier()
        out[global_id(0)] = total

    ordered.over(4, 4)(*(gl_ctx.zeros(4, i32) for _ in "abc"))
    tiled.over(4, 4)(*(gl_ctx.zeros(4, i32) for _ in "ab"))
    assert re.findall(r"coherent buffer (\w+)_block", texts[0]) == ["a", "b"]
    assert "groupMemoryBarrier" in texts[0]
    assert not re.search("coherent|groupMemoryBarrier", texts[1])
