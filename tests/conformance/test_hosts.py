"""Whatever holds host data, its logical values count."""

import array
import ctypes
import mmap
import tracemalloc

import numpy as np
import pytest
from conformance.helpers import assert_holds, counting, refused
from support import output_of

from clraw import u32, vec, void

WORDS = counting(4)


class OnlyDLPack:
    """A tensor of a library that has no buffer protocol."""

    def __init__(self, values):
        self.values = values

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.values.__dlpack_device__()


def mapped(packed):
    memory = mmap.mmap(-1, len(packed))
    memory.write(packed)
    return memory


UNTYPED = {
    "bytearray": lambda: bytearray(WORDS),
    "mmap": lambda: mapped(WORDS.tobytes()),
}
TYPED = {
    "array": lambda: array.array("I", range(4)),
    "ctypes": lambda: (ctypes.c_uint32 * 4)(*range(4)),
    "big-endian ctypes": lambda: (ctypes.c_uint32.__ctype_be__ * 4)(*range(4)),
    "strided memoryview": lambda: memoryview(array.array("I", [0, 9, 1, 9, 2, 9, 3]))[::2],
    "DLPack": lambda: OnlyDLPack(WORDS.copy()),
    "strided DLPack": lambda: OnlyDLPack(WORDS.repeat(2)[::2]),
}
HOSTS = UNTYPED | TYPED


def test_bytes_are_untyped(ctx):
    buffer = ctx.buffer(b"odd")
    assert (buffer.dtype, buffer.shape, buffer.read()) == (void, (3,), b"odd")


@pytest.mark.parametrize("kind", HOSTS)
def test_a_host_gives_its_type_and_values(ctx, kind):
    buffer = ctx.buffer(HOSTS[kind]())
    assert buffer.dtype == (u32 if kind in TYPED else void)
    assert buffer.read() == WORDS.tobytes()


@pytest.mark.parametrize("kind", HOSTS)
def test_a_host_can_be_read_into_and_written_from(ctx, kind):
    host, buffer = HOSTS[kind](), ctx.zeros(4, u32)
    ctx.buffer(WORDS + 5).read(into=host)
    buffer.write(host)
    assert_holds(buffer, WORDS + 5)


@pytest.mark.parametrize("kind", HOSTS)
def test_a_kernel_changes_a_host_in_place(ctx, kernels, kind):
    host = HOSTS[kind]()
    kernels.add.over(4)(host, 10)
    assert_holds(ctx.buffer(host, u32), WORDS + 10)


def test_clraw_lets_go_of_a_host_when_the_call_returns(ctx, kernels):
    host = bytearray(WORDS)
    buffer = ctx.buffer(host)
    buffer.write(host)
    buffer.read(into=host)
    kernels.add.over(4)(host, 1)
    host += b"more"  # a BufferError while anything still has a view of it
    assert host == (WORDS + 1).tobytes() + b"more"


@pytest.mark.parametrize("data", [None, 5, "text", {1, 2}, np.array(["a"]), np.array([None])])
def test_what_is_not_numbers_in_memory_is_refused(ctx, data):
    with refused(TypeError, "buffer"):
        ctx.buffer(data)


@pytest.mark.parametrize("verb", ["buffer", "write", "read", "launch"])
def test_contiguous_data_is_not_copied_on_the_host(ctx, kernels, verb):
    host = counting(2**20)
    buffer, launch = ctx.buffer(host), kernels.add.over(1)
    transfer = {
        "buffer": ctx.buffer,
        "write": buffer.write,
        "read": buffer.read,
        "launch": lambda host: launch(host, 1),
    }[verb]
    tracemalloc.start()
    try:
        transfer(host)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < host.nbytes / 8


def test_numpy_is_never_needed(backend):
    code = """
        import array, sys
        from clraw import f32, vec
        from kernels import Kernels
        from support import open_context

        ctx = open_context(sys.argv[1])
        kernels = Kernels(ctx, sys.argv[1])
        points, sums = ctx.buffer([[1, 2, 3], [4, 5, 6]], vec(f32, 3)), ctx.zeros(2, f32)
        kernels.sum_lanes.over(2)(sums, points)
        host = array.array("f", [1, 1])
        kernels.saxpy.over(2)(host, sums, 2)
        assert host.tolist() == [13, 31]

        points.write(array.array("f", range(6)))
        points[1:].fill((7, 8, 9))
        assert points.tolist() == [[0, 1, 2], [7, 8, 9]]
        with sums.map() as memory:
            memory[0] = 0.5
        assert sums.tolist() == [0.5, 15]

        image = ctx.empty_image((1, 2), "rgba8")
        image.fill((1, 2, 3, 4))
        assert image.read() == bytes([1, 2, 3, 4] * 2)
        print("numpy" in sys.modules)
    """
    assert output_of(code, backend).strip() == "False"


@pytest.mark.parametrize(
    "fields",
    [
        [("padding0", "f4"), ("s0", "f4"), ("s1", "f4")],
        {"names": ["s0", "s1"], "formats": ["f4", "f4"], "offsets": [4, 0]},
        {"names": ["s0", "s1"], "formats": ["f4", "f4"], "offsets": [0, 8]},
        [("s0", "f4"), ("s1", "i4")],
    ],
)
def test_records_pass_for_vectors_only_if_their_lanes_are_in_place(ctx, fields):
    buffer = ctx.zeros(2, vec("float32", 2))
    with pytest.raises(TypeError, match="needs float32 data, got record"):
        buffer.write(np.ones(2, fields))
