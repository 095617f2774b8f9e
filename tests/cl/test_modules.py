"""What only OpenCL's modules have: offsets, samplers, macros and the portable dialect."""

import time

import numpy as np
import pytest

import clraw

SOURCE = """
#define DEFINE(T) kernel void set_##T(global T *y) { y[get_global_id(0)] = 1; }
DEFINE(int)
__kernel __attribute__((vec_type_hint(float))) void
sample(global float *y, read_only image2d_t image, sampler_t how) {
    y[0] = read_imagef(image, how, (float2)(1.0f, 0.5f)).x;
}
"""


@pytest.fixture
def module(tmp_path):
    (tmp_path / "k.cl").write_text(SOURCE)
    return clraw.module(tmp_path / "k.cl")


def test_a_pasted_name_an_offset_and_a_queue(cl_ctx, module):
    y = np.zeros(4, "int32")
    module.set_int.over(2, offset=1, queue=cl_ctx.new_queue())(y)
    assert y.tolist() == [0, 1, 1, 0]
    with pytest.raises(AttributeError, match="did you mean 'set_int'"):
        module.set_uint.over(2, on=cl_ctx)(y)


def test_a_sampler(cl_ctx, module):
    y, image = np.zeros(1, "float32"), cl_ctx.image(np.array([[2, 4]], "float32"))
    module.sample.over(1)(y, image, clraw.Sampler("linear"))
    assert y[0] == 3
    assert "sample" in dir(module)
    with cl_ctx.as_default():
        assert [it.kind for it in module.sample.params] == ["buffer", "image", "sampler"]


@pytest.mark.parametrize(
    ("start", "defines"),
    [
        ("", {"CL_ARGS_WORKAROUND": None, "w": 640, "bits": 8}),  # names that the prelude uses
        ("#define CL_ARGS_WORKAROUND", {}),
        ("#define CL_ARGS_WORKAROUND\n#include <clraw/portable.h>", {}),
    ],
)
def test_a_gpu_file_gets_the_prelude(cl_ctx, tmp_path, start, defines):
    path = tmp_path / "k.gpu"
    path.write_text(f"""{start}
        #ifdef GPU_CL_ARGS_WORKAROUND
        __global__ void limit(global_mem int32_t *y) {{
            y[get_global_id_x()] = Image_clamp8(y[get_global_id_x()]);
        }}
        #endif""")
    module = clraw.module(path, defines=defines)
    assert list(module) == ["limit"]
    assert not hasattr(module, "limti")
    for kernel in (module.limit, cl_ctx.load(path, defines=defines).limit):
        y = cl_ctx.buffer([-5, 7, 300], clraw.i32)
        kernel.over(3)(y)
        assert y.tolist() == [0, 7, 255]


def test_a_plain_file_has_its_kernels_and_no_other_words(tmp_path):
    (tmp_path / "k.cl").write_text("""
        #define JOIN(a, b) a##b
        int helper(int a) { return a; }
        void kernel first(global int *y) { y[0] = helper(1); }
        kernel void second(global int *y) {}""")
    module = clraw.module(tmp_path / "k.cl")
    assert list(module) == ["first", "second"]
    assert not any(hasattr(module, word) for word in ("a", "int", "helper", "other"))


@pytest.mark.parametrize(
    ("start", "settings"),
    [
        ("#define ENTRY kernel void\nENTRY put", {}),
        ("#define NOTHING void\nkernel NOTHING put", {}),
        ("#define JOIN(a, b) a##b\nkernel void JOIN(p, ut)", {}),
        ("kernel void NAME", {"defines": {"NAME": "put"}}),
        ("kernel void NAME", {"options": "-DNAME=put"}),
    ],
)
def test_a_kernel_that_a_macro_hides_is_found(cl_ctx, tmp_path, start, settings):
    (tmp_path / "k.cl").write_text(start + "(global int *y) { y[0] = 1; }")
    y = cl_ctx.zeros(1, clraw.i32)
    clraw.module(tmp_path / "k.cl", **settings).put.over(1)(y)
    assert y.tolist() == [1]


@clraw.kernel
def set_int(y: clraw.Array[clraw.i32]):
    y[clraw.global_id(0)] = 1


@pytest.mark.parametrize("spell", [iter, set, list])
@pytest.mark.parametrize("is_python", [False, True])
def test_a_launch_keeps_the_events_that_it_was_given(cl_ctx, module, spell, is_python):
    kernel = set_int if is_python else module.set_int
    first, second = cl_ctx.zeros(1, clraw.i32), cl_ctx.zeros(1, clraw.i32)
    kernel.over(1).enqueue(first).wait()  # so that nothing below waits for a compiler
    queue, gate = cl_ctx.new_queue(out_of_order=True), cl_ctx.user_event()
    launch = kernel.over(1, queue=queue, after=(given := spell([gate])))
    if spell is not iter:
        given.clear()
    events = [launch.enqueue(first), launch.enqueue(second)]
    time.sleep(0.1)
    were_done = [event.done for event in events]
    gate.complete()
    cl_ctx.finish()
    assert (were_done, second.tolist()) == ([False, False], [1])
