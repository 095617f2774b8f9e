"""Which images a hand-written OpenCL kernel takes."""

import functools

import numpy as np
import pytest
from support import output_of

from clraw import NULL, Unsupported, f32, i32, u32
from clraw.api import opencl as c

SOURCE = """
#define AT (int2)(0, 0)
uint helper(read_only image2d_t a) { return read_imageui(a, AT).x; }
kernel void floats(read_only image2d_t a, global float *out) {
    if (get_image_width(a)) *out = read_imagef(a, AT).x; // read_imagei(a, AT)
}
kernel void mixed(read_only image2d_t a, write_only image2d_t b) {
    write_imageui(b, AT, convert_uint4(read_imagei(a, AT)));
}
kernel void either(read_only image2d_t a, global float *out, int is_float) {
    *out = is_float ? read_imagef(a, AT).x : helper(a);
}
"""


@pytest.fixture(scope="module")
def prog(cl_ctx):
    return cl_ctx.build(SOURCE)


def pixel(value, dtype):
    return np.full((1, 1, 4), value, dtype)


def test_the_function_that_a_kernel_calls_gives_an_image_its_type(cl_ctx, prog, tmp_path):
    prog.save(tmp_path / "saved")
    for it in (prog, cl_ctx.load(tmp_path / "saved")):
        params = [it.floats.params[0], *it.mixed.params]
        assert [param.dtype for param in params] == [f32, i32, u32]


def test_a_host_array_gets_the_format_that_the_kernel_needs(prog):
    out, written = np.zeros(1, f32), pixel(0, "uint8")
    prog.floats.over(1)(pixel(65535, "uint16"), out)
    prog.mixed.over(1)(pixel(7, "int8"), written)
    assert (out.tolist(), written.tolist()) == ([1], [[[7] * 4]])


@pytest.mark.fault
def test_an_image_of_another_type_is_refused(cl_ctx, prog):
    with pytest.raises(TypeError, match=r"'a' needs .*rgba32f, got rgba32i"):
        prog.floats.over(1)(pixel(1, i32), np.zeros(1, f32))
    with pytest.raises(TypeError, match=r"'b' needs .*rgba8ui.*, got rgba8"):
        prog.mixed.over(1)(pixel(1, i32), cl_ctx.image(pixel(0, "uint8")))


def test_a_kernel_that_may_read_in_two_ways_takes_both(prog):
    out = np.zeros(2, f32)
    prog.either.over(1)(pixel(3, f32), out[:1], 1)
    prog.either.over(1)(pixel(4, u32), out[1:], 0)
    assert out.tolist() == [3, 4]


def test_a_macro_may_rename_the_function(cl_ctx):
    out, renamed = np.zeros(1, f32), cl_ctx.build(SOURCE, defines={"read_imagef": "read_imageui"})
    renamed.floats.over(1)(pixel(5, u32), out)
    assert out.tolist() == [5]


def test_r16f_is_right_or_unsupported(cl_ctx, prog):
    launch, half, out = prog.floats.over(1), np.full((1, 1), 3, "float16"), np.zeros(1, f32)
    if "r16f" in cl_ctx.image_formats():
        launch(half, out)
        assert out.tolist() == [3]
    else:
        with pytest.raises(Unsupported, match="format r16f"):
            launch(half, out)


def test_a_kernel_reads_and_writes_images_of_one_axis(cl_ctx):
    source = """kernel void flip(write_only image1d_t to, read_only image1d_t from) {
        write_imagef(to, (int)get_global_id(0), read_imagef(from, 2 - (int)get_global_id(0))); }"""
    host = np.arange(12, dtype=f32).reshape(3, 4)
    flipped = cl_ctx.empty_image(host.shape, "rgba32f", ndim=1)
    cl_ctx.build(source).flip.over(flipped)(flipped, cl_ctx.image(host, ndim=1))
    assert flipped.tolist() == host[::-1].tolist()


@pytest.mark.parametrize("shape", [(90, 4), (11, 3, 4), (7, 2, 3, 4), (2, 9, 5, 4)])
def test_a_large_image_moves_in_bands_so_that_ctrl_c_is_heard(cl_ctx, monkeypatch, shape):
    monkeypatch.setattr("clraw.cl._backend.heap.CHUNK_NBYTES", 100)
    monkeypatch.setattr("clraw.cl._backend.images.CHUNK_NBYTES", 100)
    calls = []
    for name in ("clEnqueueWriteImage", "clEnqueueReadImage"):
        move = getattr(c.api, name)
        counted = functools.wraps(move)(lambda *it, move=move: calls.append(move) or move(*it))
        monkeypatch.setattr(c.api, name, counted)
    first, second = np.random.default_rng(1).integers(256, size=(2, *shape), dtype="uint8")
    image = cl_ctx.image(first, ndim=len(shape) - 1)
    bands = len(calls)
    assert np.array_equal(image.numpy(), first)
    image.write(second)
    assert np.array_equal(image.numpy(), second)
    assert len(calls) == 4 * bands > 4


@pytest.mark.parametrize("on_other_queue", [False, True])
def test_a_buffer_image_may_be_dropped_before_its_launch_runs(on_other_queue):
    code = """
        import sys
        import numpy as np
        import clraw
        from conformance.image_kinds import shifted, shifter

        ctx, host = clraw.cl.Context(), np.ones((7, 4), "float32")
        queue = ctx.new_queue() if sys.argv[1] == "True" else None
        gate, result = ctx.user_event(), ctx.buffer(host)
        launch = shifter(ctx, "buffer").over(7, queue=queue, after=[gate])
        event = launch.enqueue(result, ctx.image(host, kind="buffer"))
        gate.complete()
        event.wait()
        print((result.numpy() == shifted(host)).all())
    """
    # With this, glibc overwrites freed memory.
    assert output_of(code, on_other_queue, MALLOC_PERTURB_="165") == "True\n"


@pytest.mark.parametrize("length", [3, 1 << 17])
def test_a_buffer_image_may_be_all_the_memory_of_a_launch(cl_ctx, length):
    launch = cl_ctx.build("""
        kernel void count(write_only image1d_buffer_t a, global char *unused) {
            write_imagei(a, (int)get_global_id(0), (int4)(get_global_id(0)));
        }""").count.over(length)
    host = np.zeros(length, i32)
    for counts in (cl_ctx.image(host, kind="buffer"), cl_ctx.buffer(host), host):
        if length > cl_ctx._runtime.images.widest_lone_view:
            with pytest.raises(Unsupported, match="give kernel 'count' a buffer too"):
                launch(counts, NULL)
            launch(counts, cl_ctx.empty(1, "int8"))
        else:
            launch(counts, NULL)
        assert np.array_equal(counts, np.arange(length))


def test_a_kernel_asks_about_buffer_images(cl_ctx):
    helper = "int width(read_only image1d_buffer_t a) { return get_image_width(a); }"
    kernel = """
        int width(read_only image1d_buffer_t a);
        kernel void ask(write_only image1d_buffer_t out, read_only image1d_buffer_t a) {
            int order = get_image_channel_order(a), type = get_image_channel_data_type(out);
            write_imagei(out, 0, (int4)(width(a), get_image_width(out), order, type));
        }"""
    linked = cl_ctx.link([cl_ctx.compile(helper), cl_ctx.compile(kernel)])
    for program in (cl_ctx.build(helper + kernel), linked):
        out = np.zeros((2, 4), i32)
        program.ask.over(1)(out, np.zeros(5, f32))
        assert out[0].tolist() == [5, 2, c.CL_R, c.CL_SIGNED_INT32]
