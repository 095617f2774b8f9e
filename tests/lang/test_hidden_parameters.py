"""The parameters that lowering adds, in text that is built and launched by hand."""

import numpy as np
import pytest
from lang.helpers import validate

import clraw
from clraw import Array, f16, f32, global_id, i16, i32, u8, u32, vec
from clraw import lang as ir
from clraw._source import features
from clraw.lang._bounds.decisions import IndexWork
from clraw.lang._lower.target import STATUS_WORDS, Supplied, Target
from clraw.lang._module import compile_kernel

Pair = clraw.Struct("Pair", key=i32, more=(i32, 2))


def target_of(language, **fields):
    assumed = features.ASSUMED[language]
    return Target(language, assumed, "a device", group=(1,), is_device=True)._replace(**fields)


def launch(ctx, kernel, size, args, hidden, **fields):
    """Run `kernel` with the values of its hidden parameters."""
    is_opencl = isinstance(ctx, clraw.cl.Context)
    language = "opencl" if is_opencl else "gles" if ctx.device.es else "glsl"
    compiled = compile_kernel(kernel.ir, target_of(language, **fields))
    built = getattr(ctx.build(compiled.text), compiled.name)
    values = [*args, *(hidden[key] for key in compiled.supplied)]
    built.over(size, 1)(**dict(zip(compiled.params, values, strict=True)))


def on_slices(ctx, kernel, size, *slices, **fields):
    """Each slice is a buffer, a start and a length."""
    hidden = {Supplied("slot"): 1, Supplied("status"): ctx.zeros(STATUS_WORDS + 2, i32)}
    for position, (_, start, length) in enumerate(slices):
        hidden[Supplied("start", param=position)] = start
        hidden[Supplied("extent", param=position)] = length
    launch(ctx, kernel, size, [memory for memory, *_ in slices], hidden, has_starts=True, **fields)
    return np.asarray(hidden[Supplied("status")])[1:-1]


@pytest.mark.parametrize("lanes", [1, 2, 3, 4])
@pytest.mark.parametrize("scalar", [u8, i16, f16, f32])
def test_loads_and_stores_begin_at_the_start_and_spare_the_neighbours(ctx, scalar, lanes):
    element = scalar if lanes == 1 else vec(scalar, lanes)

    @clraw.function
    def doubled(x, i):
        return x[i] + x[i]

    @clraw.kernel
    def reverse(y: Array[element], x: Array[element]):
        i = global_id(0)
        y[u32(i)] = doubled(x, len(x) - 1 - i)

    slots = element.itemsize // scalar.itemsize
    host = np.arange(12 * slots).astype(scalar.dtype).reshape(12, slots)
    # GLSL sees narrow numbers as words, and OpenCL C sees halves as their bits.
    is_packed = scalar is not f32 and not isinstance(ctx, clraw.cl.Context)
    stored = u32 if is_packed else element
    if scalar is f16 and not is_packed:
        stored = clraw.u16 if lanes == 1 else vec(clraw.u16, lanes)
    y, x = (ctx.buffer(host.ravel(), scalar) for _ in "yx")
    on_slices(ctx, reverse, 5, (y.view(stored), 1, 5), (x.view(stored), 3, 5))
    wanted = host.copy()
    wanted[1:6] = 2 * host[3:8][::-1]
    assert np.array_equal(np.asarray(y).reshape(12, slots)[:, :lanes], wanted[:, :lanes])


def test_atomics_lanes_and_members_begin_at_the_start(ctx):
    @clraw.kernel
    def mixed(n: Array[i32], x: Array[f32], v: Array[vec(i32, 2)], pairs: Array[Pair]):
        clraw.atomic_add(n, 0, 1)
        clraw.atomic_max(x, 1, 5.0)
        v[0].y = 7
        pairs[1].more[1] = 8

    n, x, v, pairs = (ctx.zeros(4, dtype) for dtype in (i32, f32, vec(i32, 2), Pair))
    on_slices(ctx, mixed, 3, (n, 1, 2), (x.view(u32), 2, 2), (v, 3, 1), (pairs, 1, 2))
    assert np.asarray(n).tolist() == [0, 3, 0, 0]
    assert np.asarray(x).tolist() == [0, 0, 0, 5]
    assert np.asarray(v).tolist() == [[0, 0]] * 3 + [[0, 7]]
    assert np.asarray(pairs)["more"].tolist() == [[0, 0], [0, 0], [0, 8], [0, 0]]


@pytest.mark.parametrize("stride", [1, 2])
def test_wide_loads_and_gathers_begin_at_the_start(ctx, stride):
    y, x = (ir.Var(name, Array[i32]) for name in "yx")
    dense, strided = (ir.Ramp(ir.Const(i32, 1), ir.Const(i32, step), 4) for step in (1, stride))
    copy = ir.Kernel("copy", [y, x], [ir.Store(ir.Load(y, [dense]), ir.Load(x, [strided]))])
    out = ctx.zeros(8, i32)
    on_slices(ctx, clraw.kernel(copy), 1, (out, 1, 5), (ctx.buffer(range(12), i32), 3, 9))
    assert np.asarray(out).tolist() == [0, 0, *range(4, 4 + 4 * stride, stride), 0, 0]


def test_bounds_are_those_of_the_slice(ctx):
    @clraw.kernel
    def fill(y: Array[i32]):
        y[global_id(0)] = 1

    out = ctx.zeros(8, i32)
    work = IndexWork(check=frozenset((load, 0) for load in fill.ir._all(ir.Load)))
    status = on_slices(ctx, fill, 4, (out, 2, 3), index_work=work)
    assert np.asarray(out).tolist() == [0, 0, 1, 1, 1, 0, 0, 0]
    assert status.tolist() == [1, 3, 0, 0, 3, 3]


@pytest.mark.parametrize("language", ["opencl", "glsl", "gles"])
def test_each_array_has_its_extents_then_its_start(language, tmp_path):
    @clraw.kernel
    def several(a: Array[f32, 2], k: i32, unused: Array[u8], b: Array[f32]):
        assert k > 0
        b[len(b) - 1] = a[a.shape[0] - 1, clraw.global_size(0)]

    compiled = compile_kernel(several.ir, target_of(language, has_starts=True))
    assert compiled.supplied == (
        ("extent", 0, 0),
        ("extent", 1, 0),
        ("start", 0, 0),
        ("start", 0, 2),
        ("extent", 0, 3),
        ("start", 0, 3),
        *map(Supplied, ["size", "status", "slot"]),
    )
    assert "_start" not in several.source(language)
    assert "slot" not in several.source(language)
    validate([compiled.text] * (language != "opencl"), tmp_path)


@pytest.mark.parametrize(
    ("earlier", "two", "wanted"), [(0, 2, 1), (7, 2, 7), (0, -1, 2), (1, -1, 2)]
)
def test_a_failure_goes_to_the_kernels_own_slot(ctx, earlier, two, wanted):
    """With a `two` of -1, the last loop runs until llvmpipe ends it."""
    if two < 0 and "llvmpipe" not in ctx.device.name:
        pytest.skip("only llvmpipe ends loops")

    @clraw.kernel
    def count(y: Array[i32]):
        for _ in range(y[0]):
            y[0] += 1
        assert y[0] < 0

    status = ctx.buffer([5, 0, 0, earlier] + [0] * STATUS_WORDS, i32)
    hidden = {Supplied("status"): status, Supplied("slot"): 3, Supplied("two"): two}
    hidden[Supplied("zero")] = 0
    quirks = frozenset({features.LLVMPIPE_LIMITS})
    launch(ctx, count, 1, [ctx.zeros(1, i32)], hidden, quirks=quirks)
    if two < 0:  # text that is built by hand has a check of its own
        with pytest.raises(clraw.KernelError, match="65535 turns"):
            ctx.finish()
    count, order = (5, 0) if earlier else (6, 5)
    assert status.tolist() == [count, 0, 0, wanted, 0, 0, 0, 0, 0, order]
