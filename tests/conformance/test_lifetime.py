"""Objects are freed when closed or dropped, and never while the device needs them."""

import gc
import os
import weakref
from pathlib import Path

import numpy as np
import pytest
from conformance.helpers import assert_holds, counting, isolated, refused
from kernels import Kernels, build
from support import open_context

from clraw import Local, StateError, u8, u32


def one_of_each(ctx, backend):
    """Every kind of driver object, by name, each after some use."""
    program, buffer = build(ctx, backend, "add"), ctx.zeros(4, u32)
    view, mirror = buffer[:2], ctx.mirror(counting(4))
    for data in (buffer, buffer, view, buffer[1:], mirror, counting(4)):
        program.add.over(2)(data, 1)
    event = program.add.over(2).enqueue(buffer, 1)
    event.wait()
    return {
        "event": event,
        "mirror": mirror,
        "view": view,
        "buffer": buffer,
        "image": ctx.image(counting((2, 2, 4), "uint8")),
        "kernel": program.add,
        "program": program,
        "context": ctx,
    }


def test_every_object_has_a_handle_and_closes_after_with(other_ctx, backend):
    for name, thing in one_of_each(other_ctx, backend).items():
        with thing as entered:
            assert entered is thing, name
            assert isinstance(thing.handle, int), name
        thing.close()
        with refused(StateError, "closed"):
            _ = thing.handle


def test_closing_a_context_closes_all_that_it_made(other_ctx, backend):
    things = one_of_each(other_ctx, backend)
    launch = things["kernel"].over(2)
    other_ctx.close()
    for use in (
        other_ctx.finish,
        lambda: other_ctx.zeros(1, u32),
        lambda: other_ctx.empty_image((1, 1), "rgba8"),
        lambda: build(other_ctx, backend, "add"),
        lambda: launch(things["buffer"], 1),
        lambda: launch(counting(2), 1),
        things["view"].read,
        things["image"].read,
        things["mirror"].host,
        things["event"].wait,
    ):
        with refused(StateError, "closed"):
            use()


def test_every_verb_refuses_closed_memory(ctx):
    host = counting((1, 1, 4), "uint8")
    successor = ctx.buffer(host)
    for memory in (ctx.buffer(host), ctx.image(host)):
        memory.close()
        for verb, *args in [
            (memory.read,),
            (memory.numpy,),
            (memory.write, host),
            (memory.fill, 0),
            (memory.copy_from, successor),
            (successor.copy_from, memory),
        ]:
            with refused(StateError, "closed", type(memory).__name__, sparing=[successor]):
                verb(*args)


def test_a_kept_launch_refuses_once_its_program_is_closed(ctx, backend):
    program, data = build(ctx, backend, "add"), ctx.zeros(1, u32)
    launch = program.add.over(1)
    for _ in range(2):
        launch(data, 1)
    program.close()
    for call in (launch, launch.enqueue):
        with refused(StateError, "closed", sparing=[data]):
            call(data, 1)


def test_closing_a_view_leaves_its_buffer_open(ctx):
    buffer = ctx.buffer(counting(4))
    buffer[1:].close()
    assert_holds(buffer, counting(4))


def test_dropped_objects_are_freed_without_the_cycle_collector(backend):
    gc.disable()
    try:
        things = one_of_each(open_context(backend), backend)
        for name in ("event", "mirror", "view", "buffer", "image", "program", "kernel", "context"):
            reference = weakref.ref(things.pop(name))
            assert reference() is None, f"the {name} is still alive"
    finally:
        gc.enable()


def test_a_new_buffer_is_not_taken_for_the_freed_one_whose_handle_it_has(ctx, kernels):
    launch = kernels.add.over(4)
    for turn in range(200):
        buffer = ctx.buffer([turn] * 4, u32)
        launch(buffer, 1)
        launch(buffer, 1)
        assert buffer.tolist() == [turn + 2] * 4
        if turn % 2:
            buffer.close()
        del buffer


def test_two_contexts_in_turn_keep_their_own_data(ctx, kernels, other_ctx, backend):
    launches = kernels.add.over(1), Kernels(other_ctx, backend).add.over(1)
    here, there = ctx.zeros(1, u32), other_ctx.zeros(1, u32)
    for turn in range(1, 4):
        launches[0](here, 1)
        launches[1](there, 100)
        ctx.zeros(1, u32), other_ctx.zeros(1, u32)  # each must be freed in its own context
        assert (here.tolist(), there.tolist()) == ([turn], [100 * turn])
    other_ctx.close()
    launches[0](here, 1)
    assert here.tolist() == [4]


@isolated
def test_what_work_in_flight_uses_may_be_dropped_or_closed(ctx, kernels):
    results = [ctx.zeros(1024, u32) for _ in range(12)]
    program, launch = build(ctx, kernels.backend, "add"), kernels.copy.over(1024)
    kernels.keep_busy(0.2)
    for turn, result in enumerate(results):
        source = ctx.empty(1024 + turn, u32)
        source[turn:].write(counting(1024) + turn)
        launch(result, source[turn:])
        program.add.over(1024)(result, 1)
        if turn % 2:
            source.close()
        ctx.empty(1024 + turn, u32).fill(0)
    program.close()
    for turn, result in enumerate(results):
        assert_holds(result, counting(1024) + turn + 1)


@pytest.mark.usefixtures("asynchronous")
def test_dropping_a_temporary_does_not_wait_for_the_device(ctx, kernels):
    result, launch = ctx.zeros(4, u32), kernels.copy.over(4)
    launch(result, ctx.zeros(4, u32))
    work = kernels.keep_busy(0.5)
    launch(result, ctx.buffer(counting(4)))
    assert not work.event.done
    assert_holds(result, counting(4))


@isolated
def test_too_much_local_memory_is_refused_before_a_driver_can_abort(ctx, kernels):
    data, launch = ctx.buffer(counting(4)), kernels.reverse_groups.over(4, 4)
    for count in (2**26, 2**30 + 4, 2**62 + 4):
        with refused(ValueError, f"{4 * count} bytes", "room for", sparing=[data]):
            launch(data, scratch=Local(count, u32))
        launch(data, scratch=Local(4, u32))
    assert data.tolist() == [3, 2, 1, 0]


def resident_mebibytes():
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


@isolated
def test_memory_stays_flat_while_objects_come_and_go(ctx, kernels):
    launch, pixels = kernels.add.over(1), np.ones((32, 32, 4), "uint8")

    def make_and_drop(batches):
        for _ in range(batches):
            for _ in range(100):
                launch.enqueue(ctx.buffer(pixels, u8).view(u32), 1)
                ctx.image(pixels)
            ctx.finish()

    gc.disable()
    make_and_drop(5)
    memory, objects = resident_mebibytes(), len(gc.get_objects())
    make_and_drop(40)  # 16,000 objects, with 32 MiB in them
    assert resident_mebibytes() - memory < 8
    # A GPU's memory is given back once its queue is seen idle, which other processes can delay.
    for _ in range(1000 if ctx.device.kind == "gpu" else 0):
        if len(gc.get_objects()) - objects >= 1000:
            ctx.finish()
    assert len(gc.get_objects()) - objects < 1000


def test_a_closed_context_is_named_as_one(backend):
    with open_context(backend) as closed:
        pass
    with refused(StateError, "context on", "closed"):
        closed.pinned(4, "int32")
