"""The whole API in short steps that check their answers, and a run that fails their calls."""

import contextlib
import gc
import sys
import tempfile
import threading
import traceback
from pathlib import Path

import pytest
from conformance.helpers import assert_holds, counting
from conformance.test_transfers import stage_early
from faults.injector import Injector
from kernels import Kernels, build
from support import open_context

import clraw
from clraw import Array, Local, algorithms, u8, u32
from clraw._base.waiting import wait_until
from clraw._runtime.memory.operations import release_cached_memory, wait_for_dropped_memory
from clraw.cl._backend.commands import held
from clraw.gl._thread import device as gl_device

WORDS = counting(128)
LARGE = counting(40_000)
PIXELS = counting((2, 4, 4), "float32")


def contexts(ctx, kernels):
    with open_context(kernels.backend) as other:
        assert_holds(other.buffer(WORDS), WORDS)
        assert_holds(other.buffer(LARGE), LARGE)


def builds(ctx, kernels):
    program = build(ctx, kernels.backend, "add")
    with tempfile.TemporaryDirectory() as folder:
        program.save(Path(folder, "saved"))
        assert [it.name for it in ctx.load(Path(folder, "saved")).add.params] == ["data", "amount"]


def buffers(ctx, kernels):
    release_cached_memory()
    data, copy = ctx.buffer(WORDS), ctx.zeros(128, u32)
    copy.copy_from(data)
    copy[:2].fill(7)
    copy[2:4].write([8, 9])
    copy.reshape(8, 16).copy_rect(data.reshape(16, 8), (1, 2), origin=(0, 4))
    with copy.map() as memory:
        memory[6] = 10
    assert copy.tolist() == [7, 7, 8, 9, 0, 1, 10, *range(7, 128)]
    large = ctx.empty(LARGE.size, u32)
    large.write(LARGE)
    assert_holds(large, LARGE)
    assert_holds(ctx.buffer_from_handle(data.handle, 128, u32), WORDS)


def images(ctx, kernels):
    source, target = ctx.image(PIXELS), ctx.empty_image((2, 4), "rgba32f")
    kernels.add_column.over(target)(target, source)
    assert_holds(target, PIXELS + counting((4, 1), "float32"))
    target.fill(1)
    source.write(PIXELS * 2)
    target.copy_from(source)
    (between := ctx.empty(PIXELS.shape, "float32")).copy_from(target)
    source.copy_from(between)
    assert_holds(source, PIXELS * 2)


def launches(ctx, kernels):
    data, host, mirror = ctx.zeros(128, u32), counting(4), ctx.mirror(counting(4))
    for turn, memory in enumerate((data, data, data, data[64:], data[1:], host, mirror)):
        kernels.add.over(4)(memory, turn)
        ctx.finish()
    assert data.tolist() == [3, 7, 7, 7, 4, *[0] * 59, *[3] * 4, *[0] * 60]
    assert (host.tolist(), mirror.host().tolist()) == ([5, 6, 7, 8], [6, 7, 8, 9])
    kernels.reverse_groups.over(4, 4)(host, scratch=Local(4, u32))
    assert host.tolist() == [8, 7, 6, 5]


def events(ctx, kernels):
    data = ctx.zeros(4, u32)
    event = kernels.add.over(4).enqueue(data, 1)
    event.wait()
    assert event.done
    with ctx.timer():
        kernels.add.over(4)(data, 1)
    assert data.tolist() == [2] * 4


def staged_transfers(ctx, kernels):
    release_cached_memory()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            ctx._runtime.buffers.stager, "least_staged_nbytes", 0
        )  # so that it is put back
        stage_early(ctx, patch)
        data, host = ctx.buffer(LARGE), ctx.pinned(LARGE.size, u32)
        assert_holds(data.read(into=host), LARGE)
        data.write(LARGE + 1)
        assert_holds(data, LARGE + 1)
        pixels = LARGE.view("uint8").reshape(200, 200, 4)
        assert_holds(ctx.image(pixels), pixels)


def recordings(ctx, kernels):
    data, copy = ctx.zeros(4, u32), ctx.empty(4, u32)
    with ctx.record() as steps:
        for amount in (1, 1, 2):
            kernels.add.over(4)(data, amount)
        copy.copy_from(data)
    steps.run(2)
    assert copy.tolist() == [8] * 4


def traces(ctx, kernels):
    with clraw.trace() as trace:
        kernels.add.over(4)(data := ctx.buffer(WORDS[:4]), 1)
        data[:1].fill(9)
        assert data.tolist() == [9, 2, 3, 4]
    assert "name" in str(trace)


def halve(data: Array[u32]):
    assert data[clraw.global_id(0)] < 1000
    data[clraw.global_id(0)] //= 2


def python_kernels(ctx, kernels):
    clraw.kernel(halve).over(128)(data := ctx.buffer(WORDS))
    assert_holds(data, WORDS // 2)


def sums(ctx, kernels):
    assert algorithms.sum(ctx.buffer(WORDS)) == WORDS.sum()


def queues(ctx, kernels):
    data, queue = ctx.zeros(4, u32), ctx.new_queue(profiling=True)
    with ctx.user_event() as gate:
        event = kernels.add.over(3, queue=queue, after=gate).enqueue(data[1:], 1)
        zeros = ctx.zeros(4, u32)
        gate.complete()
    queue.barrier(event), queue.flush(), queue.finish()
    assert event.seconds >= 0
    assert (data.tolist(), zeros.tolist()) == ([0, 1, 1, 1], [0] * 4)


def shared_memory(ctx, kernels):
    (shared := ctx.svm(4, u8)).fill(3)
    with shared.map() as memory:
        assert memory.tolist() == [3] * 4


def adoption(ctx, kernels):
    with clraw.cl.Context.from_handle(ctx.handle, queue=ctx.queue.handle) as guest:
        data = ctx.buffer(LARGE)[1024:2048]
        assert_holds(guest.buffer_from_handle(data.handle, 1024, u32), LARGE[1024:2048])


def borrowing(ctx, kernels):
    data = ctx.zeros(4, u32)
    with ctx.current():
        kernels.add.over(4)(data, 1)
        ctx.finish()  # which raises the failure of a queued job, as the guest's waits cannot
        try:
            with clraw.gl.Context.from_current() as guest:
                assert guest.buffer_from_handle(data.handle, 4, u32).tolist() == [1] * 4
        except clraw.Error as error:
            # An adopted context can delete only while it is current, and frames hold its names.
            traceback.clear_frames(error.__traceback__)
            raise


SHARED = contexts, builds, buffers, images, launches, events, staged_transfers, recordings, traces


def steps_for(ctx, backend):
    own = [queues, adoption] if backend == "cl" else [borrowing]
    if backend == "cl" and ctx.device._has("svm_capabilities"):
        own.append(shared_memory)
    return *SHARED, python_kernels, sums, *own


class Trial:
    """`faults` are the ways in which clraw took a failure badly."""

    def __init__(self, backend):
        self.backend, self.injector, self.faults = backend, Injector(), []
        sys.unraisablehook = lambda it: self._note(f"a finalizer raised {it.exc_value!r}")
        threading.excepthook = lambda it: self._note(f"a thread died of {it.exc_value!r}")
        self._step = None
        if backend == "gles":  # so that the routes for a GPU are tried where there is none
            gl_device._SOFTWARE = ()

    def _note(self, fault):
        self.faults.append(f"{self._step.__name__}, after {self.injector.failed[-1]}: {fault}")

    def run(self, *, with_failures):
        """Return the driver's objects that are left after the steps, and after closing."""
        with open_context(self.backend) as ctx:
            kernels = Kernels(ctx, self.backend)
            _built = kernels.add, kernels.add_column, kernels.reverse_groups
            for step in steps_for(ctx, self.backend):
                self._step = step
                self.injector.ways.clear()
                while with_failures and self._fail_once(ctx, kernels):
                    pass
                step(ctx, kernels)
            wait_for_dropped_memory(ctx._runtime.buffers)
            ctx.finish()
            kept = self._objects(contexts=1)
            kept.pop("Event", None)  # which of them are still held depends on timing
        del ctx, kernels, _built
        gc.collect()
        return kept, self._objects(contexts=0)

    def _objects(self, contexts):
        objects = self.injector.objects
        # A context goes when its thread ends on GL, and once its queues are idle on OpenCL.
        wait_until(lambda: not held.sweep() and objects["Context"] == contexts, 5)
        return {kind: count for kind, count in objects.items() if count}

    def _fail_once(self, ctx, kernels):
        """The step gives its right answers, or an error that names the cause."""
        injector, count = self.injector, len(self.injector.failed)
        try:
            injector.is_armed = True
            self._step(ctx, kernels)
            ctx.finish()
        except Exception as error:
            if not (isinstance(error, clraw.Error) and self._is_named_in(str(error))):
                self._note(repr(error)[:300])
        injector.is_armed = False
        with contextlib.suppress(clraw.DriverError):  # of work that was under way
            ctx.finish()
        kernels.add.over(2)(data := ctx.buffer(WORDS[:2]), 1)
        assert data.tolist() == [1, 2]
        return len(injector.failed) > count

    def _is_named_in(self, message):
        function = self.injector.failed[-1]
        is_in_dispatch = function.startswith(("glProgramUniform", "glMemoryBarrier"))  # one check
        return function in message or (is_in_dispatch and "glDispatchCompute" in message)
