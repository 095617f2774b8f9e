"""CLRAW_CHECK=1 with hand-written kernels."""

import contextlib
import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conformance.helpers import assert_holds, counting, refused
from kernels import Kernels, Source, block, uniform
from support import open_context

import clraw
from clraw import KernelError, u32

POKE = Source(
    1,
    "global uint *first, global uint *second, int at",
    block(0, "uint", "first") + block(1, "uint", "second") + uniform(2, "int", "at"),
    "first[0] += 1u; second[at] += 10u;",
)


@pytest.fixture(scope="module", autouse=True)
def _checking():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CLRAW_CHECK", "1")
        yield


@pytest.fixture(scope="module")
def ctx(backend, _checking):
    with open_context(backend) as context:
        yield context


@pytest.fixture(scope="module")
def kernels(ctx, backend):
    return Kernels(ctx, backend)


def text_of(source, backend):
    version = "310 es" if backend == "gles" else "430"
    return source.opencl("poke") if backend == "cl" else source.glsl("poke", version)


@pytest.fixture(scope="module")
def poke(ctx, backend):
    return ctx.build(text_of(POKE, backend)).poke


@pytest.fixture
def opencl(backend):
    if backend != "cl":
        pytest.skip("only OpenCL has this")


def overrun(name="second", *words):
    return refused(KernelError, f"wrote past the end of {name!r}", *words)


@pytest.mark.parametrize(("length", "at"), [(5, 5), (1024, 1024), (0, 0), (4, 16_000)])
def test_a_write_past_the_end_raises_once_at_the_next_wait(ctx, poke, length, at):
    first, second = ctx.zeros(1, u32), ctx.zeros(length, u32)
    for _ in range(3):
        poke.over(1)(first, second, at)
    with overrun("second", "'poke'", f"byte {4 * at} of its {4 * length}") as caught:
        ctx.finish()
    assert (caught.value.kernel, caught.value.work_item) == ("poke", ())
    assert (first.tolist(), second.tolist()) == ([3], [0] * length)


@pytest.mark.usefixtures("opencl")
def test_a_write_before_the_start(ctx, poke):
    poke.over(1)(ctx.zeros(1, u32), ctx.zeros(4, u32), -2)
    with refused(KernelError, "before the start of 'second'", "byte -8"):
        ctx.finish()


@pytest.mark.parametrize("start", [0, 1, 256])
def test_a_slice_spares_the_rest_of_its_buffer(ctx, poke, start):
    whole = ctx.zeros(600, u32)
    poke.over(1)(whole[start + 4 : start + 5], whole[start : start + 4], 4)
    with overrun():
        ctx.finish()
    assert_holds(whole, (counting(600) == start + 4).astype(u32))


def test_shared_memory_stays_shared(ctx, poke):
    whole, host = ctx.zeros(600, u32), np.zeros(4, u32)
    poke.over(1)(whole, whole, 0)
    poke.over(1)(whole[256:], whole[:300], 256)
    poke.over(1)(host, host, 0)
    assert (whole.tolist()[::256], host[0]) == ([11, 11, 0], 11)
    poke.over(1)(whole[:300], whole[256:], 344)
    with overrun("second", "byte 1376 of its 1376"):
        ctx.finish()


def test_a_copy_from_one_zone_to_another(ctx, backend):
    copy = ctx.build(text_of(POKE._replace(body="second[at] = first[at];"), backend)).poke
    with overrun():
        copy.over(1)(counting(4), counting(4), 4)


def test_host_arrays_mirrors_and_adopted_buffers(ctx, poke):
    first, host, own = ctx.zeros(1, u32), counting(4), ctx.zeros(8, u32)
    with overrun():
        poke.over(1)(first, host, 4)
    mirror = ctx.mirror(host)
    for memory in mirror, ctx.buffer_from_handle(own.handle, 4, u32):
        poke.over(1)(first, memory, 3)
        event = poke.over(1).enqueue(first, memory, 4)
        with overrun():
            event.wait()
    assert (mirror.host().tolist(), own.tolist()) == ([0, 1, 2, 13], [0, 0, 0, 10, 0, 0, 0, 0])


def test_modules(ctx, files):
    module = clraw.module(files.kernel("y[1] = 7"))
    with overrun("y", "'store'"):
        module.store.over(1, on=ctx)(np.zeros(1, "int32"))


def test_each_replay_is_checked_with_or_without_a_trace(ctx, poke):
    first = ctx.zeros(1, u32)
    with ctx.record() as steps:
        poke.over(1)(first, ctx.zeros(4, u32), 4)
    ctx.finish()
    steps.run(2)
    with overrun():
        ctx.finish()
    with clraw.trace() as trace:
        steps.run()
        with overrun():
            ctx.finish()
    assert [it.name for it in trace.records] == ["fill", "poke"]
    assert first.tolist() == [3]


def test_an_early_failure_outlasts_many_launches_which_leave_no_memory(ctx, poke):
    def count_buffers():
        return sum(type(it) is type(data) for it in gc.get_objects())

    data = ctx.zeros(4, u32)
    before = count_buffers()
    poke.over(1)(data, data, 4)
    for _ in range(150):
        poke.over(1)(data, data, 1)
    assert count_buffers() < before + 100
    with overrun("first"):
        ctx.finish()
    assert data.tolist() == [151, 1500, 0, 0]


def test_threads_lose_no_writes(ctx, kernels, backend):
    def count(is_current):
        with ctx.current() if is_current else contextlib.nullcontext():
            for _ in range(25):
                add(data, 1)

    data, add = ctx.zeros(4, u32), kernels.add.over(4)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(count, [False, False, False, backend != "cl"]))
    assert data.tolist() == [100] * 4


@pytest.mark.usefixtures("opencl")
@pytest.mark.parametrize("out_of_order", [False, True])
def test_a_held_launch_on_another_queue_holds_up_nothing(ctx, poke, out_of_order):
    queue, gate = ctx.new_queue(out_of_order=out_of_order), ctx.user_event()
    held, free = ctx.zeros(4, u32), ctx.zeros(4, u32)
    event = poke.over(1, queue=queue, after=gate).enqueue(held[:1], held, 4)
    poke.over(1)(free, free, 1)
    assert free.tolist() == [1, 10, 0, 0]
    poke.over(1).enqueue(held, held, 1).wait(10)
    gate.complete()
    with overrun():
        event.wait()
    assert held.tolist() == [2, 10, 0, 0]


@pytest.mark.usefixtures("opencl")
def test_queues_that_write_halves_of_one_buffer_lose_nothing(ctx, kernels):
    data, queues = ctx.zeros(2048, u32), (ctx.new_queue(), ctx.new_queue())
    for _ in range(20):
        for half, queue in enumerate(queues):
            kernels.add.over(1024, offset=1024 * half, queue=queue)(data, 1)
    assert data.tolist() == [20] * 2048


@pytest.mark.parametrize(
    ("before", "length", "is_caught"),
    [
        ("", "first.length()", True),
        ("#define COUNT(second) second.length()\n", "COUNT(first)", False),
        ("#define OTHER first\n", "OTHER.length()", False),
        ("", "(first).length()", False),
    ],
)
def test_glsl_lengths_stay_right(ctx, backend, before, length, is_caught):
    if backend == "cl":
        pytest.skip("only GLSL has length()")
    source = POKE._replace(
        glsl_params=before + POKE.glsl_params, body=f"second[at] = uint({length});"
    )
    launch, second = ctx.build(text_of(source, backend)).poke.over(1), counting(2)
    launch(counting(7), second, 1)
    assert second.tolist() == [0, 7]
    if is_caught:
        with overrun():
            launch(counting(7), second, 2)


def test_python_kernels_and_unchecked_ones_get_no_zones(backend, monkeypatch):
    with open_context(backend) as context:
        plain, data = context._runtime.interceptors, context.zeros(1, u32)
        clraw.kernel("def f(a: Array[u32]):\n    a[0] += 1").over(1)(data)
        monkeypatch.setenv("CLRAW_CHECK", "0")
        Kernels(context, backend).add.over(1)(data, 1)
        assert (data.tolist(), context._runtime.interceptors) == ([2], plain)
