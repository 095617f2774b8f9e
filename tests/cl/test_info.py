"""Info queries: that the table is whole, and that it reads what the raw layer does."""

import ctypes

import pytest

import clraw
from clraw import f32
from clraw.api import opencl as c
from clraw.cl._info import QUERIES

# The numbers that Khronos has set aside for each function's queries.
BLOCKS = {
    "clGetPlatformInfo": ("CL_PLATFORM_", range(0x900, 0x920)),
    "clGetDeviceInfo": (("CL_DEVICE_", "CL_DRIVER_"), range(0x1000, 0x1080)),
    "clGetContextInfo": ("CL_CONTEXT_", range(0x1080, 0x1084)),
    "clGetCommandQueueInfo": ("CL_QUEUE_", range(0x1090, 0x10B0)),
    "clGetMemObjectInfo": ("CL_MEM_", range(0x1100, 0x1110)),
    "clGetImageInfo": ("CL_IMAGE_", range(0x1110, 0x1120)),
    "clGetProgramInfo": ("CL_PROGRAM_", range(0x1160, 0x1180)),
    "clGetProgramBuildInfo": ("CL_PROGRAM_", range(0x1180, 0x1190)),
    "clGetKernelInfo": ("CL_KERNEL_", range(0x1190, 0x1196)),
    "clGetKernelArgInfo": ("CL_KERNEL_ARG_", range(0x1196, 0x119B)),
    "clGetKernelWorkGroupInfo": ("CL_KERNEL_", range(0x11B0, 0x11B6)),
    "clGetEventInfo": ("CL_EVENT_", range(0x11D0, 0x11E0)),
    "clGetEventProfilingInfo": ("CL_PROFILING_", range(0x1280, 0x1290)),
}


@pytest.mark.parametrize("function", BLOCKS)
def test_the_table_has_every_query(function):
    prefix, block = BLOCKS[function]
    declared = {it for name, it in vars(c).items() if name.startswith(prefix) and it in block}
    declared.discard(c.CL_PROGRAM_BINARIES)  # fetched in another way
    assert {query.constant for query in QUERIES[function].values()} == declared


@pytest.mark.parametrize(
    ("name", "ctype", "read"),
    [
        ("max_compute_units", ctypes.c_uint32, lambda it: it.value),
        ("max_mem_alloc_size", ctypes.c_uint64, lambda it: it.value),
        ("max_work_group_size", ctypes.c_size_t, lambda it: it.value),
        ("max_work_item_sizes", ctypes.c_size_t * 3, tuple),
        ("image_support", ctypes.c_uint32, lambda it: bool(it.value)),
        ("vendor", ctypes.c_char * 999, lambda it: it.value.decode().strip()),
        ("extensions", ctypes.c_char * 9999, lambda it: set(it.value.decode().split())),
    ],
)
def test_a_device_answers_as_the_raw_layer_does(cl_ctx, name, ctype, read):
    device, raw = cl_ctx.device, ctype()
    query = getattr(c, f"CL_DEVICE_{name.upper()}"), ctypes.sizeof(raw), ctypes.byref(raw), None
    assert c.api.clGetDeviceInfo(device.handle, *query) == c.CL_SUCCESS
    assert getattr(device, name) == device.info()[name] == read(raw)
    assert type(getattr(device, name)) is type(read(raw))


def test_each_query_is_answered_or_unsupported(cl_ctx):
    device = cl_ctx.device
    for subject, function in ((device, "clGetDeviceInfo"), (device.platform, "clGetPlatformInfo")):
        info = subject.info()
        for name in QUERIES[function].keys() - {"platform", "reference_count", "global_mem_size"}:
            if name in info:
                assert getattr(subject, name) == info[name]
            else:
                with pytest.raises(clraw.Unsupported, match=name):
                    getattr(subject, name)
        if "numeric_version" in info:
            assert "OpenCL {}.{}".format(*info["numeric_version"]) in info["version"]
            assert {name for name, _ in info["extensions_with_version"]} & info["extensions"]


@pytest.mark.fault
def test_a_query_newer_than_the_driver_is_not_asked():
    device = clraw.cl.devices()[0]
    device._opencl = (1, 2)
    assert "svm_capabilities" not in device.info()
    with pytest.raises(clraw.Unsupported, match=r"came with OpenCL 2\.0"):
        _ = device.svm_capabilities


def test_objects_name_each_other_by_handle(cl_ctx, prog, counts):
    event = prog.inc.over(4).enqueue(counts)
    event.wait()
    for subject in (cl_ctx.queue, prog, prog.inc, counts, event):
        assert subject.context is cl_ctx
        assert subject.info()["context"] == cl_ctx.handle
    assert cl_ctx.devices == (cl_ctx.device.handle,)
    assert cl_ctx.device.info()["platform"] == cl_ctx.device.platform.handle
    assert cl_ctx.queue.info()["device"] == cl_ctx.device.handle
    assert event.command_queue == cl_ctx.queue.handle
    assert event.command_type == c.CL_COMMAND_NDRANGE_KERNEL
    assert event.command_execution_status == c.CL_COMPLETE


def test_programs_and_kernels(prog):
    assert set(prog.info()["kernel_names"]) == {"inc", "twice"}
    assert prog.info()["build_status"] == c.CL_BUILD_SUCCESS
    assert (prog.inc.function_name, prog.inc.num_args) == ("inc", 1)
    assert prog.inc.info()["compile_work_group_size"] == (0, 0, 0)


def test_a_query_hides_no_kernel(cl_ctx):
    assert cl_ctx.build("kernel void source(int a) {}").source.name == "source"


def test_size_counts_elements_and_the_query_bytes(cl_ctx):
    buffer = cl_ctx.empty(10, f32)
    assert (buffer.size, buffer.info()["size"]) == (10, 40)


def test_images(cl_ctx):
    image = cl_ctx.empty_image((3, 5), "rgba8")
    assert (image.width, image.height, image.element_size, image.format) == (5, 3, 4, "rgba8")
    assert image.info()["format"] == (c.CL_RGBA, c.CL_UNORM_INT8)


def test_a_closed_object_answers_nothing(counts):
    counts.close()
    with pytest.raises(clraw.StateError):
        counts.info()
