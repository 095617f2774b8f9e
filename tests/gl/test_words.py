"""Copies and fills by a shader, as on a GPU, and pinned memory in a context that is not ours."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gl.helpers import DOUBLE, raw, reply
from hypothesis import given
from hypothesis import strategies as st

from clraw import gl, i32, u8, u32
from clraw.api import opengl as g
from clraw.gl._compute.words import word_program

NBYTES = 2**15


@pytest.fixture
def shaded(other_ctx, monkeypatch):
    queue = other_ctx._queue
    other_ctx._runtime.buffers._word_program = queue.call(word_program, queue)
    monkeypatch.setattr("clraw.gl._compute.buffers._LEAST_SHADED_NBYTES", 8)
    monkeypatch.setattr("clraw.gl._compute.words._STEP_NBYTES", 5000)
    return other_ctx


def test_any_run_is_copied_or_filled_and_no_other_byte(shaded, monkeypatch):
    dispatched, dispatch = [], shaded._queue.gl.glDispatchCompute
    monkeypatch.setattr(
        shaded._queue.gl, "glDispatchCompute", lambda *it: dispatched.append(dispatch(*it))
    )
    noise = np.random.default_rng(0).integers(0, 256, NBYTES, "uint8")
    expected, source, target = np.zeros_like(noise), shaded.buffer(noise), shaded.zeros(NBYTES, u8)
    places = st.integers(0, NBYTES // 8).map(lambda it: 4 * it) | st.integers(0, NBYTES // 2)

    @given(places, places, places, st.sampled_from(["uint8", "uint16", "uint32", "uint64", None]))
    def check(at, source_at, nbytes, dtype):
        if dtype:
            value = np.arange(1, 9, dtype="uint8").view(dtype)[0]
            part = slice(at, at + nbytes - nbytes % value.itemsize)
            target[part].view(dtype).fill(value)
            expected[part].view(dtype)[:] = value
        else:
            target[at : at + nbytes].copy_from(source[source_at : source_at + nbytes])
            expected[at : at + nbytes] = noise[source_at : source_at + nbytes]
        assert np.array_equal(target.numpy(), expected)
        assert source[at : at + nbytes].read() == noise[at : at + nbytes].tobytes()

    check()
    assert len(dispatched) > 20


@pytest.mark.parametrize(("dtype", "value"), [("uint8", 0), ("int16", -2), ("float32", 0)])
def test_a_small_fill_of_whole_words_changes_no_neighbour(other_ctx, dtype, value):
    expected = np.arange(1, 41, dtype=dtype)
    buffer = other_ctx.buffer(expected)
    buffer[12:28].fill(value)
    expected[12:28] = value
    assert buffer.tolist() == expected.tolist()


def test_a_launch_binds_its_buffers_again_after_a_fill(shaded):
    numbers, other = shaded.buffer([1, 2], i32), shaded.empty(2, i32)
    double = shaded.build(DOUBLE).main.over(2)
    for _ in range(3):
        double(numbers)
        other.fill(5)
    assert (numbers.tolist(), other.tolist()) == ([8, 16], [5, 5])


def test_a_copy_leaves_raw_bindings_as_they_were(shaded):
    mine, source, target = (shaded.buffer([value] * 4, u32) for value in (1, 2, 3))
    program = shaded.build(DOUBLE).main
    with shaded.current():
        raw.glUseProgram(program.handle)
        raw.glBindBufferBase(g.GL_SHADER_STORAGE_BUFFER, 0, mine.handle)
        target.copy_from(source)
        assert reply(raw.glGetIntegeri_v, g.GL_SHADER_STORAGE_BUFFER_BINDING, 1) == 0
        raw.glDispatchCompute(4, 1, 1)
        raw.glMemoryBarrier(g.GL_ALL_BARRIER_BITS)
    assert (mine.tolist(), target.tolist()) == ([2] * 4, [2] * 4)


def test_an_adopted_context_stages_and_gives_out_no_memory_that_could_vanish(other_ctx):
    words = np.arange(2**18, dtype="uint32")
    with other_ctx.current(), gl.Context.from_current() as adopted:
        adopted._runtime.buffers.stager.least_staged_nbytes = 2**20
        array = adopted.buffer(words).read(into=adopted.pinned(words.shape, u32))
        assert adopted._runtime.buffers.stager._idle[0]
        assert not adopted._runtime.buffers.stager.arrays
    other_ctx.close()
    assert np.array_equal(array, words)


def test_without_buffer_storage_all_memory_is_ordinary(other_ctx):
    other_ctx.device.extensions -= {"GL_ARB_buffer_storage", "GL_EXT_buffer_storage"}
    other_ctx._runtime.buffers.stager.least_staged_nbytes = 2**20
    array = other_ctx.pinned(2**18, u32)
    array[:] = np.arange(2**18)
    assert np.array_equal(other_ctx.buffer(array), np.arange(2**18))
    assert other_ctx.buffer(array[:3]).tolist() == [0, 1, 2]
    assert (
        other_ctx._runtime.buffers.stager._idle,
        len(other_ctx._runtime.buffers.stager.arrays),
    ) == ([None], 0)


def test_a_buffer_that_raw_calls_have_bound_may_be_dropped_behind_a_copy(shaded):
    source, target = shaded.buffer([7] * 4, i32), shaded.zeros(4, i32)
    bound = [shaded.buffer([1] * 4, i32)]
    with shaded.current(), ThreadPoolExecutor(1) as other:
        shaded._queue.gl.glBindBufferRange(g.GL_SHADER_STORAGE_BUFFER, 0, bound[0].handle, 0, 16)
        other.submit(lambda: (target.copy_from(source), bound.clear())).result()
        assert target.tolist() == [7] * 4
