"""The reprs of types, modules, executors and events."""

import pytest
from kernels import Kernels

import clraw
from clraw import Array, Image, f32, lang, vec


@pytest.mark.parametrize(
    "text",
    [
        "Array[f32]",
        "Array[vec(f32, 3), 2]",
        "Array(f32, (4, 4), 'shared')",
        "Image['rgba8']",
        "Image['r32f', 3]",
    ],
)
def test_a_type_reads_as_it_is_written(text):
    assert repr(eval(text, {"Array": Array, "Image": Image, "f32": f32, "vec": vec})) == text


def test_a_module_names_its_kernels():
    assert repr(lang.Module()) == "<lang.Module of no kernels>"
    kernels = [lang.Kernel(name, (), ()) for name in ("first", "second")]
    assert repr(lang.Module(kernels)) == "<lang.Module of first, second>"


def test_an_executor_names_its_context(ctx):
    with clraw.DeviceExecutor(ctx) as executor:
        assert repr(executor) == f"<DeviceExecutor on {ctx!r}>"
    assert repr(executor).endswith(", shut down>")


def test_an_event_tells_its_state(ctx, backend):
    event = ctx.user_event() if backend == "cl" else Kernels(ctx, backend).keep_busy(0.3).event
    assert repr(event).endswith("Event pending>")
    if backend == "cl":
        event.complete()
    event.wait()
    assert repr(event).endswith("Event done>")
    event.close()
    assert repr(event).endswith("Event (closed)>")


def test_a_user_event_has_no_times_to_wait_for(cl_ctx):
    with cl_ctx.user_event() as event, pytest.raises(clraw.StateError, match="no times"):
        _ = event.seconds


def test_an_option_of_over_is_not_taken_for_an_argument(cl_ctx):
    launch = cl_ctx.build("kernel void f(int a) {}").f.over(1)
    with pytest.raises(TypeError, match=r"after= goes in .over"):
        launch.enqueue(1, after=[])
