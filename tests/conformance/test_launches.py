"""Grids, and arguments of every kind that a launch accepts."""

import gc

import numpy as np
import pytest
from conformance.helpers import assert_holds, counting, refused
from kernels import build

import clraw
from clraw import BuildError, Local, f32, u32, vec


def ids_in(size, group_width):
    """What the `ids` kernel stores: x, y, z and the group's x."""
    z, y, x = np.indices((*size, 1, 1)[2::-1], "uint32")
    return np.stack([x, y, z, x // group_width], axis=-1).reshape(-1, 4)


@pytest.mark.parametrize(
    ("how", "size"),
    [
        ({"size": 12, "group": 4}, (12,)),
        ({"size": np.int64(12), "group": np.int32(4)}, (12,)),
        ({"size": [8, 6], "group": [4, 2]}, (8, 6)),
        ({"size": (8, 6, 3), "group": (4, 2, 1)}, (8, 6, 3)),
        ({"groups": 3, "group": 4}, (12,)),
        ({"groups": (2, 3), "group": (4, 2)}, (8, 6)),
        ({"size": 9, "group": 4, "pad": True}, (12,)),
        ({"size": 12, "group": 4, "pad": True}, (12,)),
        ({"size": (5, 3), "group": (4, 2), "pad": True}, (8, 4)),
    ],
    ids=str,
)
def test_a_grid_runs_exactly_its_work_items(ctx, kernels, how, size):
    expected = ids_in(size, 4)
    ids = ctx.zeros(len(expected) + 64, vec(u32, 4))
    kernels.ids.over(**how)(ids)
    assert_holds(ids[:-64], expected)
    assert not ids[-64:].numpy().any()


def test_size_counts_work_items_even_where_the_kernel_declares_its_group(ctx, kernels):
    result = ctx.zeros(256, u32)
    kernels.stir.over(128)(result, ctx.zeros(256, u32), 1)
    assert result.tolist() == [1] * 128 + [0] * 128


@pytest.mark.fault
@pytest.mark.parametrize("size", [0, (0, 4), (4, 0), (4, 1, 0)])
def test_size_zero_does_nothing(ctx, kernels, size):
    data, host = ctx.zeros(4, u32), np.zeros(4, "uint32")
    for _ in range(2):
        kernels.add.over(size)(data, 1)
        kernels.add.over(size)(host, 1)
    kernels.add.over(size).enqueue(data, 1).wait()
    assert data.tolist() == host.tolist() == [0] * 4


@pytest.mark.fault
def test_empty_memory_is_an_argument_like_any_other(ctx, kernels):
    data = ctx.zeros(4, u32)
    for nothing in (ctx.empty(0, u32), data[2:2], data[4:], np.zeros(0, "uint32")):
        assert kernels.add.over(0)(nothing, 1) is None
    assert data.tolist() == [0] * 4


def test_arguments_go_by_position_or_by_name(ctx, kernels):
    y, x, launch = ctx.zeros(2, f32), ctx.buffer([1, 2], f32), kernels.saxpy.over(2)
    assert launch(y, x, 1) is None
    launch(y, x, a=10)
    launch(y, a=100, x=x)
    launch(a=1000, x=x, y=y)
    assert y.tolist() == [1111, 2222]


def test_a_launch_takes_new_arguments_each_time(ctx, kernels):
    first, second, launch = ctx.zeros(1, u32), ctx.zeros(1, u32), kernels.add.over(1)
    for data, amount in [(first, 1), (second, 1), (second, 10), (first, 10), (first, 10)]:
        launch(data, amount)
    assert (first.tolist(), second.tolist()) == ([21], [11])


def test_kernels_in_turn_each_keep_their_arguments(ctx, kernels):
    words, floats = ctx.zeros(2, u32), ctx.buffer([1], f32)
    launches = kernels.add.over(1), kernels.scale.over(1), kernels.add.over(2)
    for _ in range(3):
        for launch, data in zip(launches, (words, floats, words), strict=True):
            launch(data, 2)
    assert (words.tolist(), floats.tolist()) == ([12, 6], [8])


@pytest.mark.fault
@pytest.mark.parametrize(
    "two", [2, 2.0, np.int32(2), np.uint8(2), np.float16(2), np.float64(2), np.array(2.0)], ids=repr
)
def test_any_number_converts_to_a_float_parameter(ctx, kernels, two):
    y = ctx.buffer([1], f32)
    for _ in range(2):
        kernels.saxpy.over(1)(y, ctx.buffer([1], f32), two)
        kernels.scale.over(1)(y, two)  # through a typedef
    assert y.tolist() == [16]


def test_bytes_of_the_exact_size_pass_as_they_are(ctx, kernels):
    y = ctx.buffer([1], f32)
    kernels.scale.over(1)(y, np.float32(2.5).tobytes())
    assert y.tolist() == [2.5]


@pytest.mark.fault
def test_a_parameter_that_the_kernel_never_uses_is_accepted(ctx, kernels):
    data = ctx.zeros(3, u32)
    kernels.ignore.over(2)(data, 5)
    kernels.ignore.over(3)(data, unused=5)
    assert data.tolist() == [0, 1, 2]


def test_scalars_serve_a_pointer_to_vectors_in_whole_strides(ctx, kernels):
    sums = ctx.empty(2, f32)
    for points in (counting(8, "float32"), counting((2, 4), "float32")):
        sums.fill(0)
        kernels.sum_lanes.over(2)(sums, points)
        assert sums.tolist() == [3, 15]


def test_host_arrays_are_copied_back_only_if_the_kernel_may_write_them(kernels, transfers):
    y, x = np.ones(4, "float32"), counting(4, "float32")
    x.flags.writeable = False
    kernels.saxpy.over(4)(y, x, 2)
    assert y.tolist() == [1, 3, 5, 7]
    assert transfers.count("download") == 1


def test_what_a_kernel_leaves_alone_in_a_host_array_is_kept(kernels):
    host = np.full(4, 9, "uint32")
    kernels.copy.over(2)(host, counting(2))
    assert host.tolist() == [0, 1, 9, 9]


@pytest.mark.fault
def test_one_host_array_passed_twice_is_one_buffer(kernels):
    host = np.zeros(4, "uint32")
    kernels.bump_both.over(4)(host, host)
    kernels.bump_both.over(4)(host, host.reshape(2, 2))
    kernels.bump_both.over(2)(host[::2], host[::2])
    assert host.tolist() == [33, 22, 33, 22]


def test_columns_of_one_host_array_do_not_overlap(kernels):
    host = np.zeros((3, 2), "uint32")
    kernels.bump_both.over(3)(host[:, 0], host[:, 1])
    assert host.tolist() == [[1, 10]] * 3


@pytest.mark.parametrize(("group", "room"), [(4, 4), (32, 32), (4, 100)])
def test_each_group_has_its_own_local_memory(ctx, kernels, group, room):
    data, launch = ctx.buffer(counting(96)), kernels.reverse_groups.over(96, group)
    for _ in range(3):
        launch(data, scratch=Local(room, u32))
    assert_holds(data, counting((96 // group, group))[:, ::-1].ravel())


def test_params_describe_the_signature(kernels):
    def described(kernel):
        return [(it.name, it.kind, it.dtype, it.writable) for it in kernel.params]

    assert described(kernels.saxpy) == [
        ("y", "buffer", f32, True),
        ("x", "buffer", f32, False),
        ("a", "value", f32, False),
    ]
    assert described(kernels.sum_lanes)[1] == ("points", "buffer", vec(f32, 3), False)
    assert described(kernels.reverse_groups)[1][:3] == ("scratch", "local", u32)
    images = [(it.name, it.kind, it.writable) for it in kernels.invert.params]
    assert images == [("dst", "image", True), ("src", "image", False)]


def test_a_program_gives_the_same_kernel_each_time(ctx, backend):
    program = build(ctx, backend, "saxpy")
    assert program["saxpy"] is program["saxpy"] is program.saxpy
    with refused(KeyError, "saxby", "saxpy"):
        program["saxby"]
    with refused(AttributeError, "saxby", "saxpy"):
        _ = program.saxby


def test_a_build_error_points_at_its_line(ctx, backend):
    start = {
        "cl": "\n\nkernel void broken() {",
        "gl": "#version 430\nlayout(local_size_x = 1) in;\nvoid main() {",
        "gles": "#version 310 es\nlayout(local_size_x = 1) in;\nvoid main() {",
    }[backend]
    with refused(BuildError, "nonsense") as caught:
        ctx.build(start + "\nint x = nonsense;\n}\n")
    assert caught.value.diagnostics[0].line == 4
    assert "nonsense" in caught.value.log


def test_parameters_may_have_the_names_that_a_launch_uses_inside(ctx, backend):
    names = ["plan", "context", "more", "named", "launch", "given0", "a1", "self", "twin", "lambda"]
    total = " + ".join(f"{1 << at} * {name}" for at, name in enumerate(names))
    if backend == "cl":
        parameters = ", ".join(f"int {name}" for name in names)
        kernel = ctx.build(f"kernel void f(global int *y, {parameters}) {{ *y = {total}; }}").f
    else:
        kernel = ctx.build(f"""layout(local_size_x = 1) in; buffer Y {{ int y; }};
            uniform int {", ".join(names)}; void main() {{ y = {total}; }}""").main
    y = ctx.zeros(1, "int32")
    for at, name in enumerate(names):
        kernel.over(1)(y=y, **dict.fromkeys(names, 0) | {name: 1})
        assert y.tolist() == [1 << at]


def test_an_array_scalar_that_changes_in_place_is_read_again(ctx, kernels):
    y, step, launch = ctx.zeros(1, "uint32"), np.zeros((), "uint32"), kernels.add.over(1)
    for step[()] in range(5):
        launch(y, step)
        ctx.finish()
    assert y.tolist() == [10]


def test_a_launch_outlives_its_program_and_then_frees_it_at_once(other_ctx, backend):
    launch, y = build(other_ctx, backend, "add").add.over(1), other_ctx.zeros(1, "uint32")
    assert isinstance(launch, clraw.cl.Launch)
    assert "add(" in repr(launch)
    launch(y, 3)
    assert y.tolist() == [3]
    gc.disable()
    try:
        del launch
        assert not [it for it in other_ctx._dependents() if hasattr(it, "over")]
    finally:
        gc.enable()
