"""Which context a fresh process makes for itself."""

import pytest
from conformance.helpers import KernelFiles
from support import output_of, run_python

WHICH = "import clraw; print(type(clraw.default_context()).__module__.split('.')[1])"
NO_OPENCL = {"CLRAW_OPENCL_LIBRARY": "/no/such/library.so", "CLRAW_CL_DEVICE": ""}


def test_opencl_comes_first_and_then_gl():
    assert output_of(WHICH) == "cl\n"
    assert output_of(WHICH, **NO_OPENCL) == "gl\n"


@pytest.mark.parametrize(
    ("environment", "words"),
    [
        ({"CLRAW_CL_DEVICE": "abacus"}, ["abacus"]),
        (NO_OPENCL | {"CLRAW_GL_DEVICE": "abacus"}, ["OpenCL:", "library.so", "GL:", "abacus"]),
    ],
)
def test_no_device_is_explained(environment, words):
    message = run_python(WHICH, **environment).stderr
    assert all(word in message for word in ["Unavailable", *words]), message


def test_threads_share_one_and_a_closed_one_is_replaced():
    code = """
        import clraw
        from concurrent.futures import ThreadPoolExecutor
        (ctx,) = set(ThreadPoolExecutor(8).map(lambda _: clraw.default_context(), range(8)))
        ctx.close()
        print(clraw.default_context().zeros(1, "int32").tolist())
    """
    assert output_of(code) == "[0]\n"


def test_a_shader_runs_where_opencl_is_the_default(tmp_path):
    code = """
        import sys, clraw, conformance.helpers as helpers
        assert isinstance(clraw.default_context(), clraw.cl.Context)
        print(helpers.stored(clraw.module(sys.argv[1])))
    """
    assert output_of(code, KernelFiles("gl", tmp_path).kernel("5")) == "5\n"


@pytest.mark.fault
def test_a_forked_child_is_refused_at_once():
    code = """
        import os, clraw
        executor = clraw.DeviceExecutor()
        executor.submit(int).result()
        if not os.fork():
            for use in (clraw.default_context, lambda: executor.submit(int)):
                try:
                    use()
                except clraw.StateError as error:
                    print("spawn" in str(error), flush=True)
            os._exit(0)
        os.wait()
    """
    assert output_of(code).split() == ["True", "True"]
