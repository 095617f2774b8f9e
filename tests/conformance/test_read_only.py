"""Read-only data passes for a parameter that is not const, unless the kernel does write it."""

import mmap

import numpy as np
import pytest
from conformance.helpers import assert_holds, counting, recorded, refused
from kernels import GLSL_VERSIONS, Source, block, uniform

from clraw import u32
from clraw._runtime.launch import host_arguments

# It writes b[at], unless `at` is negative.
POKE = Source(
    1,
    "global uint *dst, global uint *a, global uint *b, int at",
    "".join(block(at, "uint", name) for at, name in enumerate(["dst", "a", "b"]))
    + uniform(3, "int", "at"),
    "dst[i] = a[i] + b[i]; if (i == 3u && at >= 0) b[at] = 99u;",
)


@pytest.fixture(scope="module")
def poke(ctx, backend):
    if backend == "cl":
        return ctx.build(POKE.opencl("poke")).poke.over(4)
    return ctx.build(POKE.glsl("poke", GLSL_VERSIONS[backend])).poke.over(4)


def frozen(values):
    view = values.view()
    view.flags.writeable = False
    return view


class OnlyArray:
    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values.copy()


@pytest.fixture(
    params=["array", "strided", "broadcast", "bytes", "mmap", "memmap", "__array__", "mirror"]
)
def fives(request, ctx, tmp_path):
    values = np.full(8, 5, "uint32")
    values.tofile(path := tmp_path / "fives")
    with path.open("rb") as file:
        return {
            "array": lambda: frozen(values),
            "strided": lambda: frozen(values.repeat(2).astype(">u4")[::2]),
            "broadcast": lambda: np.broadcast_to(np.uint32(5), 8),
            "bytes": values.tobytes,
            "mmap": lambda: mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ),
            "memmap": lambda: np.memmap(path, "uint32", "r"),
            "__array__": lambda: OnlyArray(values),
            "mirror": lambda: ctx.mirror(frozen(values)),
        }[request.param]()


def test_it_passes_until_the_kernel_writes_it_and_then_nothing_is_copied_back(poke, fives):
    for _ in range(2):
        poke(out := np.zeros(4, "uint32"), counting(4), fives, -1)
        assert out.tolist() == [5, 6, 7, 8]
        with refused(ValueError, "wrote to parameter 'b'", "read-only"):
            poke.enqueue(out := np.zeros(4, "uint32"), counting(4), fives, 3)
        assert not out.any()


def test_read_only_arrays_may_overlap_each_other_but_not_an_output(poke):
    values, out = counting(5), np.zeros(4, "uint32")
    poke(out, frozen(values[1:]), frozen(values[:-1]), -1)
    assert out.tolist() == [1, 3, 5, 7]
    with refused(ValueError, "'a' or 'b'"):
        poke(out, *[frozen(values)] * 2, 4)
    with refused(ValueError, "overlap", "'a' and 'b'"):
        poke(out, values, frozen(values), 4)
    assert_holds(values, counting(5))


@pytest.mark.parametrize("at", [4, 1023, 1024, 2499])
def test_large_data_is_compared_to_its_end(ctx, poke, monkeypatch, at):
    monkeypatch.setattr(host_arguments, "_COMPARED_NBYTES", 4096)
    out, values = ctx.zeros(4, u32), frozen(counting(2500))
    poke(out, values[:4], values, -1)
    with refused(ValueError, "'b'"):
        poke(out, values[:4], values, at)


def test_a_nan_is_no_change(poke):
    poke(out := np.zeros(4, "uint32"), bytes(16), b"\xff" * 16, -1)
    assert out.tolist() == [2**32 - 1] * 4


def test_a_recording_cannot_check_it(ctx, poke, data):
    with refused(TypeError, "'b'", "recording"):
        recorded(ctx, poke, data, data, ctx.mirror(bytes(16)), -1)


def test_a_write_only_block_is_refused_before_the_launch(gl_ctx):
    version = "310 es" if "OpenGL ES" in gl_ctx.device.version else "430"
    blocks = block(0, "uint", "seen") + block(1, "uint", "dst", "writeonly")
    text = Source(1, "", blocks, "seen[0] = 1u; dst[0] = 0u;").glsl("both", version)
    seen = gl_ctx.zeros(1, u32)
    with refused(ValueError, "'dst'", "read-only", sparing=[seen]):
        gl_ctx.build(text).both.over(1)(seen, bytes(4))
