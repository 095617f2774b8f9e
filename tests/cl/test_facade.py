"""cl.Facade and its command-line options."""

import argparse

import pytest

import clraw
from clraw import cl, i32

SOURCE = """
kernel void put(global int *a, int b) { a[get_global_id(0)] = b + get_local_size(0); }
kernel void version(global int *a) { *a = __OPENCL_C_VERSION__; }
"""


@pytest.fixture
def parser():
    parser = argparse.ArgumentParser()
    parser.add_argument("required")
    cl.Facade.add_arguments(parser)
    return parser


def test_it_holds_a_whole_programs_state(cl_ctx):
    with cl.Facade(SOURCE, device=cl_ctx.device) as app:
        assert app.device == app.context.device == cl_ctx.device
        assert app.queue is app.context.queue
        assert app.kernels == {"put": app.program.put, "version": app.program.version}
        assert app.compute_units == app.device.max_compute_units
        largest, multiple = app.kernel_info("put")
        assert 1 <= multiple <= largest <= app.max_work_group_size


def test_run_takes_a_group_an_offset_and_names():
    with cl.Facade(SOURCE) as app:
        data = app.buffer([0] * 6, i32)
        app.run("put", 4, data, b=10, group=2, offset=1)
        assert data.tolist() == [0, 12, 12, 12, 12, 0]


def test_closing_frees_all_that_it_made():
    with cl.Facade(SOURCE) as app:
        data = app.buffer([0], i32)
    app.close()
    for made in (data, app.context, app.queue, app.program, app.kernels["put"]):
        with pytest.raises(clraw.StateError, match="closed"):
            _ = made.handle


def test_kernels_names_the_ones_that_must_be_there():
    app = cl.Facade(SOURCE, ["put"])
    assert list(app.kernels) == list(cl.Facade(SOURCE, "put").kernels) == ["put"]
    with pytest.raises(KeyError, match="no kernel 'version'"):
        app.run("version", 1)
    with pytest.raises(KeyError, match="did you mean 'put'"):
        cl.Facade(SOURCE, ["putt"])


def test_options_choose_the_device_and_the_standard(parser):
    args = parser.parse_args(["x", "--device", "0", "--cl-std", "CL1.2"])
    with cl.Facade.from_args(args, SOURCE) as app:
        assert app.device == cl.devices()[0]
        assert "-cl-std=CL1.2" in app.program.info()["build_options"]
        out = app.buffer([0], i32)
        app.run("version", 1, out)
        assert out.tolist() == [120]


def test_a_standard_is_never_a_flag(parser):
    with pytest.raises(ValueError, match="cl_std is one of"):
        cl.Facade(SOURCE, cl_std="1.2 -w")
    with pytest.raises(SystemExit, match="2"):
        parser.parse_args(["x", "--cl-std", "9"])


def test_listing_devices_needs_no_other_argument(parser, capsys):
    with pytest.raises(SystemExit, match="0"):
        parser.parse_args(["--list-devices"])
    lines = capsys.readouterr().out.splitlines()
    for index, (line, device) in enumerate(zip(lines, cl.devices(), strict=True)):
        assert f"{index}: {device.name}" in line


def test_run_takes_its_own_arguments_by_name_and_so_does_a_kernel():
    source = "kernel void f(global int *name, int size, int pad) { *name = size + pad; }"
    with cl.Facade(SOURCE + source) as app:
        data = app.buffer([0, 0], i32)
        app.run("put", size=1, a=data, b=1)
        app.run(name="put", size=1, a=data, b=2, offset=1)
        assert data.tolist() == [2, 3]
        app.run("f", 1, name=data, size=4, pad=5)
        assert data.tolist() == [9, 3]
        with pytest.raises(TypeError, match="a size"):
            app.run("put", a=data, b=1)
        with pytest.raises(TypeError, match=r"use \.kernels\['put'\]\.over"):
            app.run("put", 3, data, 1, group=2, pad=True)
