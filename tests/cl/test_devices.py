"""Choosing a device, platforms and sub-devices."""

from types import SimpleNamespace

import numpy as np
import pytest
from support import output_of

import clraw
from clraw import cl
from clraw._runtime.devices import choose_device
from clraw.api import opencl as c


@pytest.fixture(autouse=True)
def no_choice_in_the_environment(cl_ctx, monkeypatch):
    monkeypatch.delenv("CLRAW_CL_DEVICE", raising=False)


def fake(kind, name):
    return SimpleNamespace(kind=kind, name=name, version="3.0", _names=lambda: [name])


FAKES = [fake("cpu", "Acme Core"), fake("gpu", "Acme RTX 4090"), fake("gpu", "Other")]


@pytest.mark.parametrize(
    ("wanted", "index"),
    [
        *[(None, 1), ("", 1), ("gpu", 1), (" GPU ", 1), ("cpu", 0)],
        *[("acme", 1), ("CORE", 0), ("other", 2), ("4090", 1)],
        *[(0, 0), ("2", 2), (np.int64(2), 2)],
    ],
)
def test_each_spelling_takes_the_best_match(wanted, index):
    assert choose_device(FAKES, wanted, "CLRAW_CL_DEVICE") is FAKES[index]


def test_the_default_is_the_first_gpu_if_there_is_one():
    gpus = [device for device in cl.devices() if device.type & c.CL_DEVICE_TYPE_GPU]
    assert cl.Context().device == (gpus or cl.devices())[0]


def test_a_real_device_answers_to_all_its_names():
    for index, device in enumerate(cl.devices()):
        assert cl.Context(device).device == cl.Context(index).device == device
        assert cl.Context(device.name.swapcase()).device.name == device.name
        assert cl.Context(device.kind).device.kind == device.kind
        for text in (device.platform.name, device.platform.version):
            assert cl.Context(text.upper()).device.platform == device.platform


def test_the_variable_counts_only_when_no_device_is_named(monkeypatch):
    monkeypatch.setenv("CLRAW_CL_DEVICE", "0")
    assert cl.Context().device == cl.devices()[0]
    monkeypatch.setenv("CLRAW_CL_DEVICE", "abacus")
    assert cl.Context(0).device == cl.devices()[0]
    with pytest.raises(clraw.Unavailable, match=r"abacus.*CLRAW_CL_DEVICE"):
        cl.Context()


@pytest.mark.parametrize("wanted", ["abacus", 99, -1])
def test_no_match_lists_the_devices(wanted):
    with pytest.raises(clraw.Unavailable) as caught:
        cl.Context(wanted)
    assert f"0: {cl.devices()[0].name}" in str(caught.value)


@pytest.mark.parametrize("wanted", [0.0, True, b"cpu", [0]])
def test_other_types_name_no_device(wanted):
    with pytest.raises(TypeError, match="a device is"):
        cl.Context(wanted)


def test_devices_are_those_of_the_platforms_in_order():
    pairs = [(platform, device) for platform in cl.platforms() for device in platform.devices()]
    assert [(device.platform, device) for device in cl.devices()] == pairs
    assert len({*cl.devices(), *cl.devices()}) == len(pairs)


def test_a_listed_device_outlives_close():
    with cl.devices()[0] as device:
        pass
    assert device.max_compute_units > 0


@pytest.mark.fault
def test_sub_devices_run_kernels_or_are_unsupported():
    for device in cl.devices():
        check_sub_devices(device)


def check_sub_devices(device):
    if c.CL_DEVICE_PARTITION_EQUALLY not in device.partition_properties:
        with pytest.raises(clraw.Unsupported, match="sub-devices"):
            device.partition(1)
        return
    for units in (0, [], [1, 0], device.max_compute_units + 1):
        with pytest.raises(ValueError, match="compute units"):
            device.partition(units)
    assert [part.max_compute_units for part in device.partition([1])] == [1]
    parts = device.partition(1)
    assert len(set(parts)) == device.max_compute_units
    assert parts[-1].parent_device == device.handle
    with cl.Context(parts[-1]) as ctx:
        out = np.zeros(3, np.int32)
        ctx.build("kernel void f(global int *a) { a[get_global_id(0)] = 7; }").f.over(3)(out)
    assert out.tolist() == [7, 7, 7]
    parts[0].close()
    with pytest.raises(clraw.StateError, match="closed"):
        cl.Context(parts[0])


def test_a_child_process_gets_the_whole_list_of_drivers():
    code = """
        import os, clraw
        os.putenv("OCL_ICD_FILENAMES", "cut")  # as Khronos's loader leaves it
        clraw.cl.platforms()
        os.system("echo $OCL_ICD_FILENAMES")
    """
    assert output_of(code, OCL_ICD_FILENAMES="liba.so:libb.so").split() == ["liba.so:libb.so"]
