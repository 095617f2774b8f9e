"""Some drivers crash in a call that they lack, so a device is asked first."""

import pytest
from support import output_of

import clraw
from clraw.api import opencl as c

pytestmark = pytest.mark.fault

SOURCE = "kernel void f(sampler_t how) {}"
# A feature, the query that denies it, the call that must then not be made, and a use of it.
FEATURES = [
    ("shared virtual memory", "svm_capabilities", "clSVMAlloc", lambda it: it.svm(4, "int32")),
    (
        "out-of-order queues",
        "queue_properties",
        "clCreateCommandQueue",
        lambda it: it.new_queue(out_of_order=True),
    ),
    (
        "sub-devices",
        "partition_max_sub_devices",
        "clCreateSubDevices",
        lambda it: it.device.partition(1),
    ),
    ("compiling", "compiler_available", "clCreateProgramWithSource", lambda it: it.build(SOURCE)),
    ("linking", "linker_available", "clLinkProgram", lambda it: it.link([it.compile(SOURCE)])),
    ("rgba8", "image_support", "clCreateImage", lambda it: it.empty_image((1, 1), "rgba8")),
    (
        "samplers",
        "image_support",
        "clCreateSampler",
        lambda it: it.build(SOURCE).f.over(1)(clraw.Sampler()),
    ),
]


@pytest.mark.parametrize(
    ("feature", "query", "function", "use"), FEATURES, ids=[row[0] for row in FEATURES]
)
def test_what_a_device_denies_is_never_asked_of_its_driver(
    monkeypatch, feature, query, function, use
):
    with clraw.cl.Context() as ctx:
        ask = ctx.device._ask
        monkeypatch.setattr(ctx.device, "_ask", lambda name: 0 if name == query else ask(name))
        monkeypatch.setitem(vars(c.api), function, lambda *_: pytest.fail(f"{function} was called"))
        with pytest.raises(clraw.Unsupported, match=feature) as caught:
            use(ctx)
        monkeypatch.undo()
        assert ctx.device.name in str(caught.value)
        assert ctx.buffer([1, 2], "int32").tolist() == [1, 2]


def test_each_optional_feature_works_or_is_unsupported():
    code = """
        import clraw
        from clraw import f64, i32

        ctx = clraw.cl.Context()
        device, info = ctx.device, ctx.device.info()
        put = ctx.build("kernel void put(global int *y) { *y = 7; }").put
        put_double = clraw.kernel("def put(y: clraw.Array[clraw.f64]): y[0] = 7")

        def run(kernel, y, **how):
            kernel.over(1, **how).enqueue(y).wait()
            return y.tolist()

        for is_there, use in [
            (info.get("svm_capabilities"), lambda: run(put, ctx.svm(1, i32))),
            ("cl_khr_fp64" in device.extensions, lambda: run(put_double, ctx.empty(1, f64))),
            (
                device.queue_properties & 1,
                lambda: run(put, ctx.empty(1, i32), queue=ctx.new_queue(out_of_order=True)),
            ),
        ]:
            try:
                print(use() == [7] and bool(is_there))
            except clraw.Unsupported as error:
                print(device.name in str(error) and not is_there)
    """
    assert output_of(code).split() == ["True"] * 3
