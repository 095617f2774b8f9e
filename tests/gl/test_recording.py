"""Recordings in `ctx.current()` and in adopted contexts, and of what only GL has."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gl.helpers import DOUBLE, raw, reply, shader
from gl.workout import EVERY_KIND

from clraw import DriverError, Sampler, StateError, f32, gl, i32, u32
from clraw.api import egl
from clraw.api import opengl as g

COUNT = "layout(std430, binding = 0) buffer Total { uint total; };", "atomicAdd(total, 1u);"


def replay_every_kind(ctx, between):
    cube = np.arange(12, dtype=np.float32).reshape(2, 2, 3)
    launch, sums = ctx.build(EVERY_KIND).main.over(3), [ctx.zeros(3, f32) for _ in range(2)]
    picture, visits = ctx.image(cube[0]), ctx.zeros(1, u32)
    others = {"canvas": ctx.empty_image((1, 3), "r32f"), "volume": ctx.image(cube, ndim=3)}
    others |= {"visits": visits, "bias": 0.5}
    with ctx.record() as steps:
        for scale, own in enumerate(sums):
            settings, pair = {"scale": scale, "shift": 100}, (picture, Sampler(address="repeat"))
            launch(sums=own, Settings=settings, picture=pair, **others)
        with pytest.raises(TypeError, match="'picture' got a host array"):
            launch(sums=own, Settings=settings, picture=cube[0], **others)
    for _ in range(2):
        steps.run(2)
        between()
    assert [it.tolist() for it in (*sums, visits)] == [[402] * 3, [450, 458, 466], [24]]
    picture.close()
    with pytest.raises(StateError, match="closed"):
        steps.run()


def unbind():
    raw.glUseProgram(0)
    raw.glBindBufferBase(g.GL_SHADER_STORAGE_BUFFER, 0, 0)


def test_every_kind_of_parameter(gl_ctx):
    replay_every_kind(gl_ctx, gl_ctx.finish)


def test_raw_calls_between_replays_change_nothing(gl_ctx):
    with gl_ctx.current():
        replay_every_kind(gl_ctx, unbind)
        numbers = gl_ctx.buffer([1], i32)
        with gl_ctx.record() as steps:
            gl_ctx.build(DOUBLE).main.over(1)(numbers)
        for _ in range(2):
            steps.run(2)
            unbind()
    steps.run()
    assert numbers.tolist() == [32]


def test_a_repeated_dispatch_sees_what_the_one_before_wrote(gl_ctx):
    declarations = "layout(std430, binding = 0) buffer Y { uint y[]; }; uniform uint salt;"
    fold = shader(gl_ctx, declarations, "y[0] = y[0] * 3u + salt;").over(1)
    y, wanted, salts = gl_ctx.zeros(1, u32), 0, [1, 1, 1, 2, 2, 1]
    with gl_ctx.record() as steps:
        for salt in salts:
            fold(y, salt=salt)
    with gl_ctx.current():  # where dispatches share a job on every device
        steps.run(50)
    for salt in salts * 50:
        wanted = (wanted * 3 + salt) % 2**32
    assert y.tolist() == [wanted]


def test_an_adopted_context_is_left_as_it_was_found(gl_ctx):
    def check():
        assert reply(raw.glGetIntegerv, g.GL_CURRENT_PROGRAM) == 0
        assert reply(raw.glGetIntegeri_v, g.GL_SHADER_STORAGE_BUFFER_BINDING, 0) == 0

    with gl_ctx.current(), gl.Context.from_current() as adopted:
        unbind()
        replay_every_kind(adopted, check)


def test_counts_in_a_buffer_are_read_and_checked_at_each_replay(gl_ctx):
    counts, total = gl_ctx.buffer([3, 1, 1], u32), gl_ctx.zeros(1, u32)
    with gl_ctx.record() as steps:
        shader(gl_ctx, *COUNT).over(groups=counts)(total)
    steps.run(2)
    counts.write([5, 2, 1])
    steps.run()
    assert total.tolist() == [16]
    counts.write([1, 1, gl_ctx.device.max_compute_work_group_count[2] + 1])
    for block in (contextlib.nullcontext(), gl_ctx.record()):
        steps.run()
        with block, pytest.raises(ValueError, match="did not run"):
            gl_ctx.finish()
    with gl_ctx.record() as outer:
        total.fill(0)
        steps.run()
    counts.close()
    with pytest.raises(StateError, match="closed"):
        outer.run()
    assert total.tolist() == [16]


def test_a_run_inside_current_does_not_deadlock_with_one_outside(gl_ctx):
    total = gl_ctx.zeros(1, u32)
    with gl_ctx.record() as steps:
        shader(gl_ctx, *COUNT).over(1)(total)
    with ThreadPoolExecutor(1) as thread, gl_ctx.current():
        thread.submit(steps.run, 4100)  # which is long enough to wait for the context
        time.sleep(0.05)
        steps.run()
    assert total.tolist() == [4101]


@pytest.mark.parametrize("order", [(1, 1), (1, 1, 2)])
def test_a_repeat_that_fails_is_raised(order):
    def dispatch(*counts):
        calls.append(counts)
        raw.glEnable(0) if len(calls) == 2 else raw.glDispatchCompute(*counts)

    with gl.Context() as ctx, ctx.current():
        calls, ctx._queue.dispatch_compute = [], dispatch
        launch = ctx.build(DOUBLE).main.over(1)
        buffers = {it: ctx.buffer([it], i32) for it in order}
        with ctx.record() as steps:
            for number in order:
                launch(buffers[number])
        with pytest.raises(DriverError, match="glDispatchCompute"):
            steps.run()


def test_a_failed_dispatch_is_raised_by_the_next_wait():
    def lookup(name):
        return egl.get_proc_address("glEnable" if name == "glDispatchCompute" else name)

    with gl.Context(get_proc_address=lookup) as ctx:
        with ctx.record() as steps:
            ctx.build(DOUBLE).main.over(1)(ctx.buffer([1], i32))
        for _ in range(2):
            steps.run(3)
            with pytest.raises(DriverError, match="glDispatchCompute"):
                ctx.finish()
