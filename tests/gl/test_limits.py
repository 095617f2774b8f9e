"""Each limit is checked before the call, since GL would only ignore the dispatch."""

import numpy as np
import pytest
from gl.helpers import DOUBLE, shader, works

from clraw import BuildError, Local, StateError, f32, i32, u8, u32

COUNT = """
layout(std430, binding = 0) buffer Count { uint count; };
void main() { atomicAdd(count, 1u); }
"""
SHARING = """
layout(local_size_x = 1) in;
layout(std430, binding = 0) buffer O { float o; };
shared float fixed_[256];
shared float tile[];
void main() { int i = int(o); tile[i] = 1.0; fixed_[i] = 2.0; barrier(); o = tile[0] + fixed_[0]; }
"""


@pytest.fixture(scope="module")
def count(gl_ctx):
    return gl_ctx.build(COUNT).main


def items_run(launch):
    total = np.zeros(1, u32)
    launch(total)
    return total[0]


def along(axis, number):
    return tuple(number if it == axis else 1 for it in range(3))


@pytest.mark.fault
@pytest.mark.parametrize("axis", range(3))
def test_groups_on_an_axis(gl_ctx, count, axis):
    limit = gl_ctx.device.max_compute_work_group_count[axis]
    with pytest.raises(ValueError, match=rf"{limit}.*{limit + 1}"):
        count.over(groups=along(axis, limit + 1), group=(1, 1, 1))
    assert items_run(count.over(groups=along(axis, 65535), group=(1, 1, 1))) == 65535


@pytest.mark.fault
@pytest.mark.parametrize("axis", range(3))
def test_items_on_an_axis_of_a_group(gl_ctx, count, axis):
    device = gl_ctx.device
    limit = min(device.max_compute_work_group_size[axis], device.max_compute_work_group_invocations)
    with pytest.raises(ValueError, match=rf"{limit}.*{limit + 1}"):
        count.over(groups=(1, 1, 1), group=along(axis, limit + 1))
    assert items_run(count.over(groups=(1, 1, 1), group=along(axis, limit))) == limit


@pytest.mark.fault
def test_items_in_a_group(gl_ctx, count):
    limit = gl_ctx.device.max_compute_work_group_invocations
    with pytest.raises(ValueError, match=f"at most {limit} work-items"):
        count.over(groups=(1, 1), group=(limit // 2 + 1, 2))
    with pytest.raises(BuildError):
        gl_ctx.build(DOUBLE.replace("x = 1", f"x = {limit}, local_size_y = 2"))


@pytest.mark.fault
def test_shared_memory_counts_what_the_shader_declares(gl_ctx):
    room = gl_ctx.device.max_compute_shared_memory_size - 1024
    launch, out = gl_ctx.build(SHARING).main.over(1), np.float32([0])
    with pytest.raises(ValueError, match=f"{room} bytes.*{room + 4} bytes"):
        launch(out, tile=Local(room // 4 + 1, f32))
    launch(out, tile=Local(room // 4, f32))
    assert out[0] == 3
    with pytest.raises(BuildError):
        gl_ctx.build(SHARING.replace("256", str(room)))


@pytest.mark.parametrize(
    ("limit", "declaration", "read"),
    [
        ("shader_storage_blocks", "buffer B# { float v#; };", "v#"),
        ("uniform_blocks", "uniform B# { float v#; };", "v#"),
        ("image_uniforms", "layout(r32f) uniform image2D v#;", "imageLoad(v#, ivec2(0)).r"),
        ("texture_image_units", "uniform sampler2D v#;", "texture(v#, vec2(0)).r"),
    ],
)
def test_too_many_parameters_of_a_kind(gl_ctx, limit, declaration, read):
    numbers = [str(it) for it in range(getattr(gl_ctx.device, f"max_compute_{limit}") + 1)]
    declarations = "".join(declaration.replace("#", it) for it in numbers)
    total = "+".join(read.replace("#", it) for it in numbers)
    with pytest.raises(BuildError):
        shader(gl_ctx, declarations + "buffer O { float o; };", f"o = {total};")


@pytest.mark.fault
def test_a_storage_block_past_the_limit(gl_ctx):
    limit = gl_ctx.device.max_shader_storage_block_size
    launch, vast = gl_ctx.build(DOUBLE).main.over(1), limit - limit % 4 + 4
    with pytest.raises(ValueError, match=f"at most {limit} bytes.*{vast} bytes"):
        launch(np.broadcast_to(np.int32(0), vast // 4))
    numbers = gl_ctx.empty(vast // 4, i32)
    with pytest.raises(ValueError, match=f"at most {limit} bytes.*{vast} bytes"):
        launch(numbers)
    numbers[-1:].fill(21)
    launch(numbers[-1:])
    assert numbers[-1:].tolist() == [42]


def test_a_uniform_block_past_the_limit(gl_ctx):
    length = gl_ctx.device.max_uniform_block_size // 16 + 1
    declarations = f"layout(std140) uniform U {{ vec4 u[{length}]; }}; buffer O {{ vec4 o; }};"
    with pytest.raises(BuildError):
        shader(gl_ctx, declarations, "o = u[int(o.x)];")


def test_group_counts_are_read_from_a_buffer_when_the_launch_runs(gl_ctx, count):
    numbers = gl_ctx.buffer([9, 1, 2, 3], u32)
    launch = count.over(groups=numbers[1:], group=5)
    assert items_run(launch) == 30
    gl_ctx.build(DOUBLE).main.over(4)(numbers.view(i32))
    assert items_run(launch) == 240
    numbers[2:3].fill(0)
    assert items_run(launch) == 0


@pytest.mark.parametrize("group", [4, (2, 2), [1, 2, 2], np.int64(4), np.array([2, 2])], ids=repr)
def test_counts_in_a_buffer_go_with_any_spelling_of_a_group(gl_ctx, count, group):
    assert items_run(count.over(groups=gl_ctx.buffer([3, 1, 1], u32), group=group)) == 12


@pytest.mark.parametrize("axis", range(3))
def test_too_many_groups_in_a_buffer_run_nothing_and_raise_at_the_next_wait(gl_ctx, count, axis):
    counts = along(axis, gl_ctx.device.max_compute_work_group_count[axis] + 1)
    total = gl_ctx.zeros(1, u32)
    count.over(groups=gl_ctx.buffer(counts, u32), group=1)(total)
    with pytest.raises(ValueError, match=f"{counts[axis]}.*did not run"):
        gl_ctx.finish()
    assert total.tolist() == [0]
    assert works(gl_ctx)


def test_a_buffer_that_holds_no_group_counts(gl_ctx, other_ctx, count):
    for counts, error in [
        (gl_ctx.zeros(3, f32), TypeError),
        (gl_ctx.zeros(12, u8), TypeError),
        (gl_ctx.zeros(2, u32), ValueError),
        (other_ctx.zeros(3, u32), StateError),
    ]:
        with pytest.raises(error):
            count.over(groups=counts, group=1)
    with gl_ctx.buffer([1, 1, 1], u32) as counts:
        launch = count.over(groups=counts, group=1)
    with pytest.raises(StateError):
        items_run(launch)
