"""A wrong launch names its cause and changes nothing, also once right ones have warmed it up."""

import numpy as np
import pytest
from conformance.helpers import PARTICLE, counting, refused
from kernels import Kernels

from clraw import Local, StateError, f32, i32, u32, vec


class Trial:
    """A launch with right arguments, of which the first is the buffer that it writes."""

    def __init__(self, launch, **right):
        self.launch, self.right = launch, right
        self.output = next(iter(right.values()))

    def refuses(self, error, *words, **wrong):
        """Swap some arguments for wrong ones, and blame the kernel and those parameters."""
        arguments = self.right | wrong
        words = *words, self.launch.__qualname__.partition("(")[0], *map(repr, wrong)
        self.refuses_call(error, words, (), arguments)
        if not isinstance(self.right.get("scratch"), Local):  # which has no position in GLSL
            self.refuses_call(error, words, arguments.values(), {})

    def refuses_call(self, error, words, args, kwargs):
        start, results = self.output.read(), []
        for call in (self.launch, self.launch, self.launch, self.launch.enqueue):
            with refused(error, *words, sparing=[self.output]):
                call(*args, **kwargs)
            self.launch(**self.right)
            results.append(self.output.read())
            self.output.write(start)
        assert start != results[0], "the right arguments no longer work"
        assert results == results[:1] * 4


@pytest.fixture
def saxpy(ctx, kernels):
    return Trial(kernels.saxpy.over(4), y=ctx.zeros(4, f32), x=ctx.buffer(range(4), f32), a=2)


@pytest.fixture(params=["host", "device"])
def place(request, ctx):
    """Leaves an array on the host, or puts it in a buffer."""
    return ctx.buffer if request.param == "device" else np.asarray


@pytest.mark.fault
@pytest.mark.parametrize(
    ("dtype", "value", "error"),
    [
        (i32, 2**31, OverflowError),
        (i32, -(2**31) - 1, OverflowError),
        (i32, np.uint32(2**31), OverflowError),
        (u32, -1, OverflowError),
        (u32, np.int8(-1), OverflowError),
        (u32, 2**32 + 1, OverflowError),
        (f32, 1e39, OverflowError),
        (f32, np.float64(1e39), OverflowError),
        (i32, 2.5, TypeError),
        (i32, 1.0, TypeError),
        (i32, np.float32(1), TypeError),
        (f32, "1", TypeError),
        (f32, None, TypeError),
        (f32, 1j, TypeError),
        (f32, np.complex64(1), TypeError),
        (f32, np.ones(1, "float32"), TypeError),
        (f32, bytes(8), TypeError),
    ],
    ids=repr,
)
def test_a_number_that_does_not_fit(ctx, kernels, dtype, value, error):
    trial = Trial(kernels.echo(dtype).over(1), dst=ctx.zeros(1, dtype), value=1)
    trial.refuses(error, dtype, value=value)


@pytest.mark.fault
@pytest.mark.parametrize(
    ("value", "error"),
    [
        ((1,), TypeError),
        ((1, 2, 3), TypeError),
        (1, TypeError),
        ("12", TypeError),
        ((1.0, 2.0), TypeError),
        ((1, 2**31), OverflowError),
    ],
    ids=repr,
)
def test_a_vector_that_does_not_fit(ctx, kernels, value, error):
    dtype = vec(i32, 2)
    trial = Trial(kernels.echo(dtype).over(1), dst=ctx.zeros(1, dtype), value=(1, 2))
    trial.refuses(error, "int32", value=value)


@pytest.mark.fault
@pytest.mark.parametrize("dtype", ["float64", "float16", "int32", "uint8", "bool"])
def test_data_of_another_type(ctx, kernels, saxpy, place, dtype):
    wrong = place(np.zeros(16, dtype))
    saxpy.refuses(TypeError, "float32", dtype, ".view", x=wrong)
    through_typedef = Trial(kernels.scale.over(1), y=ctx.buffer([1], f32), a=2)
    through_typedef.refuses(TypeError, "float32", dtype, y=wrong)


@pytest.mark.fault
def test_integers_of_the_other_sign(ctx, kernels, place):
    trial = Trial(kernels.add.over(4), data=ctx.zeros(4, u32), amount=1)
    trial.refuses(TypeError, "uint32", " int32", ".view", data=place(np.zeros(4, "int32")))


@pytest.mark.fault
def test_a_buffer_that_another_kernel_has_accepted(ctx, kernels, saxpy):
    words = ctx.zeros(4, u32)
    for _ in range(2):
        kernels.add.over(4)(words, 1)
    saxpy.refuses(TypeError, "float32", "uint32", y=words)


@pytest.mark.fault
@pytest.mark.parametrize("rows", [1, 4, 5])
def test_unpadded_rows_for_three_lane_vectors(ctx, kernels, place, rows):
    points = ctx.buffer([[1, 2, 3]], vec(f32, 3))
    trial = Trial(kernels.sum_lanes.over(1), dst=ctx.zeros(1, f32), points=points)
    trial.refuses(TypeError, "ctx.buffer", points=place(np.ones((rows, 3), "float32")))
    trial.refuses(TypeError, "16 bytes", "28 bytes", points=place(np.ones(7, "float32")))


@pytest.mark.fault
@pytest.mark.parametrize("members", [2, 3, 8])
def test_records_of_another_size(ctx, kernels, place, members):
    items = ctx.buffer(np.ones(4, PARTICLE))
    trial = Trial(kernels.momentum.over(1), dst=ctx.zeros(1, f32), items=items)
    wrong = place(np.zeros(4, ",".join(["f4"] * members)))
    trial.refuses(TypeError, "16 bytes", f"{4 * members} bytes", items=wrong)


@pytest.mark.fault
@pytest.mark.parametrize(
    "frozen",
    [bytes(16), np.frombuffer(bytes(16), "float32"), np.broadcast_to(np.float32(0), 4)],
    ids=["bytes", "array", "broadcast"],
)
def test_read_only_data_that_the_kernel_may_write(saxpy, backend, frozen):
    saxpy.refuses(ValueError, "read-only", "const" if backend == "cl" else "readonly", y=frozen)


@pytest.mark.fault
@pytest.mark.parametrize("second", [np.s_[1:5], np.s_[::2], np.s_[3::-1], np.s_[:]], ids=str)
def test_host_arrays_that_partly_overlap(saxpy, second):
    host = counting(8, "float32")
    saxpy.refuses(ValueError, "overlap", y=host[:4], x=host[second])
    assert host.tolist() == list(range(8))


@pytest.mark.fault
@pytest.mark.parametrize(
    "value", [None, 0, 1.5, np.float32(1), "text", [1.0] * 4, Local(4, f32)], ids=repr
)
def test_something_else_where_a_buffer_belongs(saxpy, value):
    saxpy.refuses(TypeError, "buffer", "saxpy(", x=value)


@pytest.mark.fault
def test_a_buffer_where_a_number_belongs(ctx, saxpy):
    saxpy.refuses(TypeError, "number", "saxpy(", a=ctx.zeros(1, f32))


@pytest.mark.fault
def test_missing_extra_and_misspelt_arguments(saxpy):
    y, x, a = saxpy.right.values()
    for word, args, kwargs in [
        ("missing 'a'", (y, x), {}),
        ("missing 'x'", (y,), {"a": a}),
        ("missing 'y', 'x', 'a'", (), {}),
        ("got 4", (y, x, a, a), {}),
        ("'alpha'", (y, x), {"alpha": a}),
        ("'alpha'", (y, x, a), {"alpha": a}),
        ("for argument 'y'", (y, x, a), {"y": y}),
    ]:
        saxpy.refuses_call(TypeError, [word, "saxpy("], args, kwargs)


@pytest.mark.fault
def test_a_buffer_that_was_closed_after_it_had_been_accepted(ctx, saxpy):
    whole = ctx.zeros(8, f32)
    spare = ctx.zeros(4, f32), whole[:4], whole[1:5]
    for x in spare * 2:
        saxpy.launch(saxpy.output, x, 1)
    spare[0].close()
    whole.close()
    for x in spare:
        saxpy.refuses(StateError, "closed", x=x)


@pytest.mark.fault
def test_a_buffer_that_its_own_context_has_accepted(other_ctx, backend, saxpy):
    foreign, launch = other_ctx.zeros(4, f32), Kernels(other_ctx, backend).saxpy.over(4)
    for _ in range(2):
        launch(foreign, other_ctx.zeros(4, f32), 1)
    saxpy.refuses(StateError, "another context", y=foreign)
    saxpy.refuses(StateError, "another context", y=other_ctx.mirror(np.zeros(4, "float32")))
    with refused(StateError, "another context", sparing=[saxpy.right["x"]]):
        saxpy.right["x"].copy_from(foreign)
    assert foreign.tolist() == [0] * 4


def test_wrong_local_memory(ctx, kernels):
    right = {"data": ctx.buffer(counting(4)), "scratch": Local(4, u32)}
    trial = Trial(kernels.reverse_groups.over(4, 4), **right)
    trial.refuses(TypeError, "uint32", "float32", scratch=Local(4, f32))
    for wrong in (16, None, ctx.zeros(4, u32)):
        trial.refuses(TypeError, "Local", scratch=wrong)


@pytest.mark.fault
@pytest.mark.parametrize(
    ("how", "words"),
    [
        ({"size": 10, "group": 4}, [10, 4, "pad=True"]),
        ({"size": (8, 3), "group": (4, 2)}, [(8, 3), (4, 2), "pad=True"]),
        ({"size": 2**20, "group": 2**20}, [2**20, "at most"]),
        ({"size": (512, 512), "group": (512, 512)}, [512 * 512, "at most"]),
        ({"groups": 2**31, "group": 1}, [2**31, "at most"]),
        ({"groups": (1, 2**32), "group": (1, 1)}, [2**32, "at most"]),
        ({"size": 2**64 + 4, "group": 4}, [2**64 + 4]),
        ({"size": -4, "group": 4}, [-4]),
        ({"size": 4, "group": 0}, ["group", 0]),
        ({"size": (4, 1, 1, 1)}, ["three"]),
        ({"size": (4, 4), "group": 4}, ["group", "each axis"]),
    ],
    ids=str,
)
def test_a_grid_that_cannot_run(ctx, kernels, how, words):
    ids = ctx.zeros(4, vec(u32, 4))
    for _ in range(2):
        with refused(ValueError, "'ids'", *words, sparing=[ids]):
            kernels.ids.over(**how)(ids)
        kernels.ids.over(4, 4)(ids)
    assert ids.tolist()[3] == [3, 0, 0, 0]


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ({"size": 4.0, "group": 4}, {"size": 4, "group": 4}),
        ({"size": 4, "group": 4.0}, {"size": 4, "group": 4}),
        ({"size": (4.0, 2), "group": (4, 2)}, {"size": (4, 2), "group": (4, 2)}),
        ({"groups": 8 / 4, "group": 4}, {"groups": 2, "group": 4}),
    ],
    ids=["size", "group", "axis", "groups"],
)
def test_a_float_in_a_grid_even_after_the_equal_int(kernels, wrong, right):
    for _ in range(2):
        with refused(TypeError, "'ids'", "int"):
            kernels.ids.over(**wrong)
        kernels.ids.over(**right)


@pytest.mark.fault
def test_a_grid_against_the_group_that_the_kernel_declares(kernels):
    kernels.stir.over(100, pad=True)
    with refused(ValueError, 100, 64, "pad=True"):
        kernels.stir.over(100)
    with refused(ValueError, 64, 32):
        kernels.stir.over(128, 32)


def test_a_launch_with_no_grid_or_two(ctx, kernels):
    with refused(TypeError, ".over("):
        kernels.add(ctx.zeros(1, u32), 1)
    for how in ({}, {"size": 4, "groups": 1, "group": 4}):
        with refused(TypeError, "size", "groups="):
            kernels.ids.over(**how)
