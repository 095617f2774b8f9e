"""Memory that only OpenCL has: sub-buffers, SVM, constant, local and null pointers, samplers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import output_of

import clraw
from clraw import Local, Sampler, f32, i32, u8, u64
from clraw.api import opencl as c


def test_an_aligned_slice_is_a_sub_buffer(cl_ctx, prog):
    step = cl_ctx.device.mem_base_addr_align // 32
    whole = cl_ctx.zeros(3 * step, i32)
    part = whole[step:][:2]
    assert (part.associated_memobject, part.offset) == (whole.handle, 4 * step)
    assert (part.info()["size"], part.handle != whole.handle) == (8, True)
    prog.inc.over(2)(part)
    assert np.flatnonzero(whole.numpy()).tolist() == [step, step + 1]


def test_an_unaligned_slice_has_no_handle_and_still_works(cl_ctx, prog, counts):
    with pytest.raises(clraw.Unsupported, match="multiple of"):
        _ = counts[1:3].handle
    prog.inc.over(2, queue=cl_ctx.new_queue())(counts[1:3])
    assert counts.tolist() == [0, 1, 1, 0]


def test_a_kernel_follows_pointers_stored_in_shared_memory(cl_ctx):
    if not cl_ctx.device.info().get("svm_capabilities", 0) & c.CL_DEVICE_SVM_COARSE_GRAIN_BUFFER:
        with pytest.raises(clraw.Unsupported, match="shared virtual memory"):
            cl_ctx.svm(4, u64)
        return
    walk = cl_ctx.build("""kernel void walk(global ulong *nodes) {
        ulong digits = 0;
        for (global ulong *at = nodes; at; at = (global ulong *)at[0]) digits = 10 * digits + at[1];
        nodes[1] = digits;
    }""").walk
    nodes = cl_ctx.svm((3, 2), u64)
    links = [[nodes[2:].address, 1], [0, 3], [nodes[1:].address, 2]]
    with nodes.map() as memory:
        array = np.asarray(memory)
        assert array.ctypes.data == links[2][0] - 16
        array[:] = links
    walk.over(1)(nodes)
    assert nodes.tolist()[0][1] == 123


def test_null_reaches_the_kernel_and_none_does_not(cl_ctx, counts):
    source = "kernel void f(global int *out, global int *a) { *out = a ? 1 : 2; }"
    launch, out = cl_ctx.build(source).f.over(1), cl_ctx.zeros(1, i32)
    for pointer, wanted in ((counts, 1), (clraw.NULL, 2), (counts, 1)):
        launch(out, pointer)
        assert out.tolist() == [wanted]
    with pytest.raises(TypeError, match=r"clraw\.NULL"):
        launch(out, None)


def test_constant_memory_is_read_only_and_limited(cl_ctx):
    source = "kernel void f(global uchar *out, constant uchar *table) { *out = table[2]; }"
    kernel, out = cl_ctx.build(source).f, np.zeros(1, u8)
    assert [param.writable for param in kernel.params] == [True, False]
    kernel.over(1)(out, b"abc")
    assert out.tobytes() == b"c"
    limit = cl_ctx.device.max_constant_buffer_size
    with pytest.raises(ValueError, match=f"at most {limit} bytes"):
        kernel.over(1)(out, cl_ctx.empty(limit + 1, u8))


@pytest.mark.fault
def test_local_memory_counts_the_kernels_own_and_all_arguments(cl_ctx):
    flip = cl_ctx.build("""kernel void flip(global int *data, local int *a, local int *b) {
        local int own[256];
        int i = get_local_id(0);
        own[i] = a[i] = b[i] = data[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        data[i] = own[3 - i] + a[3 - i] + b[3 - i];
    }""").flip.over(4, 4)
    data, room = cl_ctx.buffer([1, 2, 3, 4], i32), cl_ctx.device.local_mem_size // 4
    flip(data, Local(4, i32), Local(room // 2, i32))
    for a, b in ((room + 1, 4), (room // 2 + 1, room // 2), (room - 8, 4)):
        with pytest.raises(ValueError, match="bytes of Local memory"):
            flip(data, Local(a, i32), Local(b, i32))
    assert data.tolist() == [12, 9, 6, 3]


@pytest.mark.fault
def test_a_kernel_whose_own_local_memory_is_too_large_is_refused():
    code = """
        import clraw
        ctx = clraw.cl.Context()
        source = '''kernel void f(global int *a) {
            local int own[N];
            own[a[0]] = 1; barrier(CLK_LOCAL_MEM_FENCE); a[0] = own[a[1]];
        }'''
        data = ctx.zeros(2, clraw.i32)
        ctx.build(source, defines={"N": 4}).f.over(1)(data)  # which passes the same checks
        try:
            ctx.build(source, defines={"N": ctx.device.local_mem_size}).f.over(1)(data)
        except clraw.BuildError:
            print("refused")
        except ValueError as error:
            assert f"room for {ctx.device.local_mem_size} bytes" in str(error), error
            print("refused")
    """
    assert output_of(code) == "refused\n"


@pytest.fixture(scope="module")
def sample(cl_ctx):
    source = """kernel void sample(global float *out, read_only image2d_t image, sampler_t how,
                                   float2 at) { *out = read_imagef(image, how, at).x; }"""
    launch, out = cl_ctx.build(source).sample.over(1), cl_ctx.zeros(1, f32)
    pixels = np.array([[10, 20, 30, 40]], f32)[..., None].repeat(4, axis=2)
    image = cl_ctx.image(pixels)
    return lambda sampler, x: launch(out, image, sampler, (x, 0.5)) or out.tolist()[0]


@pytest.mark.parametrize(
    ("sampler", "x", "wanted"),
    [
        (Sampler(), 1.9, 20),
        (Sampler(), 9, 40),
        (Sampler(address="none"), 2.5, 30),
        (Sampler(address="clamp"), -2, 0),
        (Sampler("linear"), 2, 25),
        (Sampler(normalized=True), 0.6, 30),
        (Sampler(address="repeat", normalized=True), 1.1, 10),
        (Sampler(address="mirrored_repeat", normalized=True), 1.1, 40),
    ],
)
def test_samplers(sample, sampler, x, wanted):
    assert sample(sampler, x) == pytest.approx(wanted, abs=0.1)


def test_wrong_samplers(sample):
    with pytest.raises(ValueError, match="normalized=True"):
        sample(Sampler(address="repeat"), 0)
    with pytest.raises(TypeError, match=r"'how' needs a clraw\.Sampler"):
        sample(0, 0)


def test_a_sub_buffer_outlives_the_newer_ones_of_its_buffer(cl_ctx, monkeypatch):
    whole = cl_ctx.zeros(8192, f32)
    older, newer = whole[:4096], whole[1024:2048]
    handles, released, release = [older.handle, newer.handle], [], c.api.clReleaseMemObject
    monkeypatch.setattr(c.api, "clReleaseMemObject", lambda it: release(it) or released.append(it))
    assert whole[:4096].handle == older.handle
    del older
    assert not released
    del newer
    assert released == handles[::-1]


def test_a_sliding_window_leaves_no_trail_of_sub_buffers(cl_ctx):
    step = cl_ctx._capabilities.range_alignment
    whole, window = cl_ctx.empty(1000 * step, u8), []
    for at in range(0, whole.nbytes, step):
        window = [*window[-1:], whole[at : at + step]._memory_object()]
        assert len(whole._handle.sub_buffers()._made) < 8


@pytest.mark.parametrize("first", ["buffer", "array", "null", "mirror", "unaligned"])
def test_a_window_that_overlaps_its_last_position_leaves_a_bounded_trail(
    cl_ctx, monkeypatch, first
):
    monkeypatch.setattr("clraw._runtime.memory.buffer._MOST_DROPPED_VIEWS", 64)
    source = """kernel void carry(global const int *unused, global const int *old, global int *to) {
        *to = *old + 1;
    }"""
    carry, step = cl_ctx.build(source).carry.over(1), cl_ctx._capabilities.range_alignment // 4
    unused = {  # all but the first have the launch staged
        "buffer": cl_ctx.zeros(1, i32),
        "array": np.zeros(1, "int32"),
        "null": clraw.NULL,
        "mirror": cl_ctx.mirror(np.zeros(1, "int32")),
        "unaligned": cl_ctx.zeros(2, i32)[1:],
    }[first]
    whole = cl_ctx.zeros(501 * step, i32)
    window = whole[: 2 * step]
    for at in range(step, 500 * step, step):
        previous, window = window, whole[at : at + 2 * step]
        carry(unused, previous, window)
        assert len(whole._handle.sub_buffers()._made) < 100
    assert whole.tolist()[::step] == [*range(500), 0]


def test_a_trail_that_a_recording_holds_leaves_other_slices_the_fast_way(cl_ctx, prog):
    step, inc = cl_ctx._capabilities.range_alignment // 4, prog.inc.over(1)
    whole = cl_ctx.zeros(203 * step, i32)
    windows = [whole[at : at + 2 * step] for at in range(0, 200 * step, step)]
    for window in windows:
        inc(window)
    with cl_ctx.record() as steps:
        inc(window)
    del windows, window
    last = whole[202 * step :]
    for _ in range(10):
        inc(last)
    steps.run()
    assert whole.tolist()[::step] == [1] * 199 + [2, 0, 0, 10]
    assert last._bindings


def test_a_slice_keeps_the_handle_that_it_gave_out_beside_a_trail(cl_ctx, prog, monkeypatch):
    monkeypatch.setattr("clraw._runtime.memory.buffer._MOST_DROPPED_VIEWS", 64)
    step = cl_ctx._capabilities.range_alignment // 4
    whole = cl_ctx.zeros(402 * step, i32)
    shared, window = whole[400 * step :], []
    handle = shared.handle
    for at in range(0, 399 * step, step):
        window = [*window[-1:], whole[at : at + 2 * step]]
        prog.inc.over(1)(window[-1])
    assert shared._exported.value == handle


def test_the_cost_of_dropping_slices_grows_with_their_number_and_no_faster(cl_ctx, monkeypatch):
    step = cl_ctx._capabilities.range_alignment
    whole, visited = cl_ctx.empty(2001 * step, u8), []
    parts = whole._handle.sub_buffers()
    sweep = parts._sweep
    monkeypatch.setattr(parts, "_sweep", lambda: visited.append(len(parts._made)) or sweep())
    slices = [whole[at * step : (at + 2) * step]._memory_object() for at in range(2000)]
    while slices:
        del slices[0]
    assert not parts._made
    assert sum(visited) < 4 * 2000


@given(st.lists(st.tuples(st.integers(0, 8), st.integers(1, 4)), max_size=40))
def test_no_sub_buffer_goes_before_a_newer_one_that_overlaps_it(cl_ctx, toggled):
    step, release = cl_ctx._capabilities.range_alignment, c.api.clReleaseMemObject
    whole, slices, alive, too_soon = cl_ctx.empty(12 * step, u8), {}, {}, []

    def checked(value):
        units, *newer = list(alive.values())[list(alive).index(value) :]
        too_soon.extend(it for it in newer if it & units)
        del alive[value]
        return release(value)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(c.api, "clReleaseMemObject", checked)
        for at, count in toggled:
            if not slices.pop((at, count), None):
                slices[at, count] = whole[at * step : (at + count) * step]._memory_object()
                alive.setdefault(slices[at, count].value, set(range(at, at + count)))
        slices.clear()
    assert (too_soon, alive) == ([], {})
