"""Kernels that leave their types open, and default values."""

import inspect
import numbers
import pickle
import sys
from typing import Annotated, Any, TypeVar

import numpy as np
import pytest
from lang.helpers import run_on_zeros

import clraw
from clraw import Array, Const, f32, global_id, i16, i32, u8, u32, vec
from clraw._cli.check import check

T, U = TypeVar("T"), TypeVar("U")
Particle = clraw.Struct("Particle", mass=f32, hits=i32)


@clraw.kernel
def axpy(y: Array[T], x: Array[T], a: T = 2):
    i = global_id(0)
    y[i] += a * x[i] + T(1)


@clraw.kernel
def copy(out: Array[T], source: Array[T]):
    out[global_id(0)] = source[global_id(0)]


@clraw.kernel
def count_up(out: Array):
    out[global_id(0)] = global_id(0)


@clraw.kernel
def describe(out: Array[i32], a: Array):
    out[0], out[1], out[2] = a.ndim, a.shape[-1], a.dtype.itemsize


def test_one_kept_launch_follows_the_types_of_each_call(ctx, texts):
    launch = axpy.over(5)
    for _ in range(2):
        for dtype in (f32, i32, u8, i16):
            x = np.arange(5).astype(dtype) * 30
            y, on_device = ctx.buffer(x), ctx.buffer(x)
            for _ in range(4):
                launch(y, on_device, a=3)
            assert y.tolist() == (x + 4 * (3 * x + 1)).tolist()
    assert len(texts) == 4


def test_a_kept_launch_stays_on_the_fast_route(ctx, monkeypatch):
    launch, y, x = axpy.over(4), ctx.zeros(4, f32), ctx.buffer(np.ones(4, f32))
    for _ in range(4):
        launch(y, x)
    monkeypatch.setattr(type(axpy), "_for_call", None)
    launch(y, x)
    launch(y, x, 0.5)
    launch(x=x, a=1, y=y)
    assert y.tolist() == [5 * 3 + 1.5 + 2] * 4


def test_vectors_are_not_taken_for_their_lanes(ctx):
    launch, lanes = copy.over(2), np.arange(8, dtype=f32).reshape(2, 4)
    flat, vectors = ctx.zeros((2, 4), f32), ctx.zeros(2, vec(f32, 4))
    given = ctx.buffer(lanes), ctx.buffer(lanes, vec(f32, 4))
    copy.specialize(T=f32).over(1)(vectors, given[1])  # which binds them as numbers
    for _ in range(4):
        launch(flat, given[0])
    launch(vectors, given[1])
    assert flat.tolist() == [[0, 1, 0, 0], [0] * 4]
    assert vectors.tolist() == lanes.tolist()
    launch(host := np.zeros((2, 4), f32), vectors)
    assert host.tolist() == lanes.tolist()
    axpy.over(2)(vectors, given[1], 0.5)
    assert vectors.tolist() == (1.5 * lanes + 1).tolist()


def test_structs_as_elements(ctx):
    @clraw.kernel
    def weigh(a: Array):
        a[global_id(0)].mass += a[global_id(0)].hits

    host = np.array([(1, 2), (3, 4)], [("mass", "f4"), ("hits", "i4")])
    out = ctx.zeros(2, Particle)
    copy.over(2)(out, host)
    weigh.over(2)(out)
    weigh.over(2, on=ctx)(host)
    assert out.numpy()["mass"].tolist() == host["mass"].tolist() == [3, 7]


def test_mirrors_slices_events_and_recordings(ctx):
    mirror, whole = ctx.mirror(np.zeros(3, u32)), ctx.zeros(6, f32)
    count_up.over(3).enqueue(mirror).wait()
    with ctx.record() as recording:
        count_up.over(3)(whole[1:4])
        axpy.over(6)(whole, whole)
    recording.run()
    assert (mirror.host().tolist(), whole.tolist()) == ([0, 1, 2], [1, 1, 4, 7, 1, 1])


def test_a_bare_array_has_its_arguments_axes(ctx):
    launch, out = describe.over(1), ctx.zeros(3, i32)
    for shape, dtype in [((6,), f32), ((2, 3), f32), ((1, 3, 2), f32), ((6,), u8)]:
        a = ctx.zeros(shape, dtype)
        for _ in range(3):
            launch(out, a)
        assert out.tolist() == [len(shape), shape[-1], dtype.itemsize]
    count_up.over(2, on=ctx)(rows := np.ones((2, 3), i32))
    assert rows.tolist() == [[0, 0, 0], [1, 1, 1]]


def test_a_bare_image_has_its_arguments_format(ctx):
    @clraw.kernel
    def corner(out: Array[f32], picture: clraw.Image):
        out[0] = picture[0, 0]

    out = ctx.zeros(1, f32)
    for data in np.float32([[0.5]]), np.int32([[7]]):
        picture = ctx.image(data, format="r32f" if data.dtype == f32 else "r32i")
        for _ in range(3):
            corner.over(1)(out, picture)
        assert out.tolist() == [data[0, 0]]


@clraw.function
def halve_down(x: U, by: U) -> U:
    return U(x / by)


def test_types_in_the_body_and_in_helpers(ctx):
    @clraw.kernel
    def reverse(a: Array[T, 1], b: Array, n: Const):
        tile, i = clraw.shared(n, T), global_id(0)
        own: T = halve_down(a[i], 2)
        tile[i] = own
        clraw.barrier()
        a[i] = tile[n - 1 - i]
        b[i] = b.dtype(halve_down(f32(i), 2)) + halve_down(7, 2)

    for launch in reverse.over(4, 4, on=ctx), reverse.simulate(4, 4):
        launch(a := np.int32([1, 3, 5, 7]), b := np.zeros(4, f32), 4)
        assert (a.tolist(), b.tolist()) == ([3, 2, 1, 0], [3, 3.5, 4, 4.5])


def test_a_helpers_bare_array_is_a_view(ctx):
    kernel = clraw.kernel("def clear(a: Array): a[0] = 0\ndef run(a: Array): clear(a[1:3])")
    for launch in kernel.over(1, on=ctx), kernel.simulate(1):
        launch(a := np.ones(4, f32))
        assert a.tolist() == [1, 0, 1, 1]


def test_numbers_alone_fix_a_type(ctx):
    @clraw.kernel
    def double(out: Array[f32], a: T, b: T):
        out[0] = T(1.5) * (a + b)

    launch, out = double.over(1), ctx.zeros(1, f32)
    for a, b, wanted in [(1, 2, 3), (1, 2.0, 4.5), (np.uint8(200), 100, 44), (1, 2, 3)]:
        for _ in range(3):
            launch(out, a, b)
        assert out.tolist() == [wanted]


@pytest.mark.parametrize(
    ("variable", "good", "bad"),
    [
        (TypeVar("V", f32, i32), i32, u32),
        (TypeVar("V", np.float32, np.int32), f32, u32),
        (TypeVar("V", bound=np.integer), u8, f32),
        (TypeVar("V", bound=float), f32, i32),
        (TypeVar("V", bound="np.floating | np.signedinteger"), i32, u32),
        (TypeVar("V", bound=numbers.Real), u32, vec(f32, 2)),
    ],
)
def test_bounds_and_constraints(variable, good, bad):
    kernel = clraw.kernel("def clear(a: Array[variable]): a[0] = 0")
    assert kernel.specialize(V=good).params[0].dtype == good
    with pytest.raises(TypeError, match=r"needs a V that is .* for 'a', got"):
        kernel.specialize(V=bad)


@pytest.mark.skipif(sys.version_info < (3, 12), reason="this syntax is newer")
def test_type_parameters(ctx):
    aliased = clraw.kernel("type Pair = vec[f32, 2]\ndef put(a: Array[Pair], x: Pair): a[0] = x")
    assert [param.dtype for param in aliased.params] == [vec(f32, 2)] * 2
    kernel = clraw.kernel("def fill[V: (f32, i32)](a: Array[V], x: V): a[0] = V(1.5) + x")
    kernel.over(1, on=ctx)(a := np.zeros(1, i32), 2)
    assert a[0] == 3
    with pytest.raises(TypeError, match="float32 or int32"):
        kernel.over(1, on=ctx)(np.zeros(1, u32), 2)


def test_wrong_arguments(ctx):
    floats, ints = ctx.zeros(4, f32), ctx.zeros(4, i32)
    for _ in range(3):
        axpy.over(4)(floats, floats)
    for call, words in [
        (lambda: axpy.over(4)(floats, ints), "'y' and 'x', got float32 and int32"),
        (lambda: axpy.over(4)(ints, ints, 0.5), "'a'"),
        (lambda: axpy.over(4)(floats), "missing 'x'"),
        (lambda: axpy.over(4)(floats, floats, y=1), "'y'"),
        (lambda: count_up.over(4)([1, 2]), r"'out'.*ctx.buffer"),
        (lambda: count_up.over(4)(floats.view(clraw.void)), r"\.view\(dtype\)"),
        (lambda: count_up.over(1)(np.zeros(())), r"reshape\(1\)"),
    ]:
        with pytest.raises(TypeError, match=words):
            call()


def test_a_build_error_names_the_case(ctx):
    kernel = clraw.kernel("def shift(a: Array): a[0] <<= 1")
    with pytest.raises(clraw.BuildError) as caught:
        kernel.over(1)(ctx.zeros(1, f32))
    assert caught.value.__notes__ == ["in kernel 'shift', for a=Array[float32, 1]"]


def test_naming_the_types():
    for ask in (lambda: axpy.ir, lambda: axpy.params, lambda: axpy.source("glsl")):
        with pytest.raises(TypeError, match=r"axpy\.specialize\(T=f32\)"):
            ask()
    plain = axpy.specialize(T=np.uint32)
    assert plain is axpy.specialize(T=u32) is axpy.specialize(x=np.zeros(1, u32))
    assert "uint a" in plain.source("opencl")
    assert [param.dtype for param in plain.params] == [u32] * 3
    assert count_up.specialize(out=Array[f32, 1]).params[0].ndim == 1
    assert list(inspect.signature(axpy.over(1)).parameters) == ["y", "x", "a"]
    with pytest.raises(TypeError, match="only T, y, x, a open"):
        axpy.specialize(V=f32)


def test_the_check_command(tmp_path, capsys):
    text = "from clraw import *\n@kernel\ndef shift(a: Array): a[0] <<= 1\n"
    (path := tmp_path / "shifts.py").write_text(text)
    assert check([str(path)], {}, []) == 0
    assert "3:1: warning: not checked" in capsys.readouterr().out
    for dtype, status in ("i32", 0), ("f32", 1):
        path.write_text(f"{text}shift.specialize(a=Array[{dtype}, 1])")
        assert check([str(path)], {}, []) == status
        assert bool(capsys.readouterr().out) == status


def test_pickling(monkeypatch):
    assert run_on_zeros(pickle.loads(pickle.dumps(count_up)), 3) == [0, 1, 2]
    plain, a = pickle.loads(pickle.dumps(axpy.specialize(T=i32))), np.ones(1, i32)
    plain.over(1)(a, np.ones(1, i32))
    assert a[0] == 4
    with pytest.raises(TypeError, match="specialize"):
        pickle.dumps(clraw.kernel("def local(a: Array): pass"))
    data = pickle.dumps(count_up)
    monkeypatch.delitem(globals(), "count_up")
    with pytest.raises(pickle.UnpicklingError, match="specialize"):
        pickle.loads(data)


def test_defaults_of_a_plain_kernel(ctx):
    @clraw.kernel
    def fill(out: Array[f32], plan: f32 = 1, *, by: Annotated[Any, vec(f32, 2)] = (2, 3)):
        out[0] = plan + by.x * by.y

    launch, out = fill.over(1), ctx.zeros(1, f32)
    for _ in range(3):
        for args, named, wanted in [
            ((), {}, 7),
            ((4,), {}, 10),
            ((), {"plan": 0, "by": (1, 2)}, 2),
        ]:
            launch(out, *args, **named)
            assert out.tolist() == [wanted]


@pytest.mark.parametrize("lost", [1e-60, -1e-60, 1e60, 10**50])
def test_a_python_float_is_not_lost_in_32_bits(ctx, lost):
    @clraw.kernel
    def scale(out: Array[f32], by: float):
        out[0] = by

    launch, out = scale.over(1), ctx.zeros(1, f32)
    for kept in (0, -2.0, np.inf, 0.5):
        launch(out, kept)
        assert out.tolist() == [kept]
    with pytest.raises(OverflowError, match=r"'by'.*annotate it as f64"):
        launch(out, lost)
