"""Large transfers, which go through pinned memory, and pinned arrays."""

import gc
import os
import signal
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conformance.helpers import PARTICLE, assert_holds, counting, isolated, refused
from hypothesis import given, settings
from hypothesis import strategies as st
from kernels import Kernels
from support import open_context, output_of

import clraw
from clraw import f16, f32, u8, u32, vec
from clraw._runtime.memory import staging as pinned

COUNT = 150_001  # words that fill each slot more than once, and the last in part


def stage_early(ctx, patch):
    """Give any device the routes of a GPU, at a small scale. Return a list of the pinned moves."""
    patch.setattr(pinned, "_SLOT_NBYTES", 2**16)
    patch.setattr(pinned, "_PIECE_NBYTES", 2**14)
    patch.setattr(pinned, "_FIRST_STEP_NBYTES", 2**15)
    patch.setattr(pinned, "_thread_count", lambda: 3)
    patch.setattr("clraw.cl._backend.buffers._LEAST_REFILLED_NBYTES", 0)
    ctx._runtime.buffers.stager.least_staged_nbytes = 2**16 + 1
    moves, move = [], type(ctx._runtime.buffers).move_pinned

    def noted(buffers, region, memory, *place):
        moves.append(memory.value)
        move(buffers, region, memory, *place)

    patch.setattr(type(ctx._runtime.buffers), "move_pinned", noted)
    return moves


@pytest.fixture
def moves(other_ctx, monkeypatch):
    return stage_early(other_ctx, monkeypatch)


def added(words, amount):
    """What `add.over(100)` makes of an array."""
    return words + np.uint32(amount) * (counting(words.shape) < 100)


def test_any_run_of_bytes_goes_there_and_back(other_ctx, moves):
    noise = np.random.default_rng(0).integers(0, 256, 2**20, "uint8")
    held, locked = np.zeros(2**20, "uint8"), other_ctx.pinned(2**20, u8)
    buffer = other_ctx.buffer(held)
    sizes = st.builds(int.__add__, st.integers(1, 40).map(lambda it: it << 14), st.integers(-1, 1))

    @settings(max_examples=30)
    @given(sizes, st.integers(0, 2**18), st.integers(0, 2**18), st.booleans())
    def check(nbytes, at, host_at, is_pinned):
        host = locked if is_pinned else np.empty_like(noise)
        host[:], part = noise, slice(host_at, host_at + nbytes)
        moves.clear()
        buffer[at : at + nbytes].write(host[part])
        assert bool(moves) == (nbytes > 2**16)
        held[at : at + nbytes], expected = noise[part], noise.copy()
        buffer[at + 1 : at + 1 + nbytes].read(into=host[part])
        expected[part] = held[at + 1 : at + 1 + nbytes]
        assert np.array_equal(host, expected)
        assert np.array_equal(buffer.numpy(), held)

    check()


def test_every_verb_is_staged_and_keeps_its_place_in_line(other_ctx, backend, moves):
    add, words = Kernels(other_ctx, backend).add.over(100), counting(COUNT)

    def staged(result):
        assert len(moves) > 4
        moves.clear()
        return result

    buffer = staged(other_ctx.buffer(words))
    add(buffer, 1)
    assert staged(buffer.read()) == added(words, 1).tobytes()
    add(buffer, 1)
    staged(buffer.write(words[::-1]))
    add(buffer, 2)
    assert_holds(staged(buffer.numpy()), added(words[::-1], 2))
    staged(add(words, 3))
    mirror = other_ctx.mirror(words)
    staged(add(mirror, 4))
    assert_holds(staged(mirror.host()), added(counting(COUNT), 7))


def test_a_large_image_is_staged_too(other_ctx, backend, moves):
    pixels = counting((201, 99, 4), "float32")
    image = other_ctx.image(pixels)
    assert len(moves) > 4
    result = other_ctx.empty_image(pixels.shape, "rgba32f")
    Kernels(other_ctx, backend).add_column.over(image)(result, image)
    image.write(pixels[::-1])
    moves.clear()
    assert_holds(result, pixels + counting((99, 1), "float32"))
    assert_holds(image, pixels[::-1])
    assert len(moves) > 8


def test_threads_transfer_slices_of_one_buffer_at_once(other_ctx, backend, moves):
    whole, add = other_ctx.zeros((4, 2**17), u32), Kernels(other_ctx, backend).add.over(100)

    def round_trips(row):
        for turn in range(10):
            words = counting((1, 2**17)) * (row + 1) + turn
            whole[row : row + 1].write(words)
            add(whole[row : row + 1], 1)
            assert np.array_equal(whole[row : row + 1].numpy(), added(words, 1))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(round_trips, range(4)))
    assert moves


def test_a_transfer_lets_go_of_the_hosts_memory(other_ctx, moves):
    data = bytearray(4 * COUNT)
    other_ctx.buffer(data).read(into=data)
    data.clear()  # a BufferError, if a thread still has a view
    assert moves


@pytest.mark.parametrize("how", ["closed", "dropped"])
def test_staging_is_made_when_needed_and_goes_with_its_context(backend, monkeypatch, how):
    ctx = open_context(backend)
    stage_early(ctx, monkeypatch)
    ctx.buffer(counting(100)).read()
    assert ctx._runtime.buffers.stager._idle == [None]
    ctx.buffer(counting(COUNT))
    staging, threads = (
        weakref.ref(ctx._runtime.buffers.stager._idle[0]._pinned),
        ctx._runtime.buffers.stager._idle[0]._threads,
    )
    if how == "closed":
        ctx.close()
    else:
        del ctx
    for thread in threads:
        thread.join(30)
    assert [thread.is_alive() for thread in threads] == [False] * 3
    assert staging() is None


def test_staging_stays_within_256_mib_for_more_than_that(other_ctx, monkeypatch):
    sizes, pin = [], other_ctx._runtime.buffers.pin
    monkeypatch.setattr(
        other_ctx._runtime.buffers, "pin", lambda nbytes: sizes.append(nbytes) or pin(nbytes)
    )
    other_ctx._runtime.buffers.stager.least_staged_nbytes = 2**20
    host = np.arange(2**26 + 1, dtype="uint32")
    buffer = other_ctx.buffer(host)
    assert np.array_equal(np.frombuffer(buffer.read(), host.dtype), host)
    assert 0 < sum(sizes) <= 256 << 20


def test_with_no_room_for_staging_a_transfer_goes_the_slow_way(other_ctx, moves, monkeypatch):
    def refuse(nbytes):
        raise clraw.OutOfMemory("no memory can be pinned")

    monkeypatch.setattr(other_ctx._runtime.buffers, "pin", refuse)
    assert_holds(other_ctx.buffer(counting(COUNT)), counting(COUNT))
    assert not moves


def test_a_buffer_that_is_closed_midway_is_still_read_whole(other_ctx, moves, monkeypatch):
    buffer, buffers = other_ctx.buffer(counting(COUNT)), other_ctx._runtime.buffers
    move = buffers.move_pinned

    def move_and_close(*place):
        move(*place)
        buffer.close()
        other_ctx.zeros(COUNT, u32)  # which must not get its memory

    with monkeypatch.context() as patch:
        patch.setattr(buffers, "move_pinned", move_and_close)
        assert np.array_equal(buffer.numpy(), counting(COUNT))
    with refused(clraw.StateError, "closed"):
        buffer.read()
    assert_holds(other_ctx.buffer(counting(COUNT) + 1), counting(COUNT) + 1)


@pytest.mark.fault
@isolated
def test_nothing_writes_to_the_host_once_ctrl_c_has_ended_a_read(ctx, kernels):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    patch, memmove = pytest.MonkeyPatch(), pinned.ctypes.memmove
    stage_early(ctx, patch)
    words = counting(2**21) + 1
    buffer, host = ctx.buffer(words), np.zeros_like(words)
    patch.setattr(pinned.ctypes, "memmove", lambda *it: (time.sleep(0.01), memmove(*it)))
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        buffer.read(into=host)
    written = np.count_nonzero(host)
    time.sleep(0.1)
    assert np.count_nonzero(host) == written < host.size
    patch.setattr(pinned.ctypes, "memmove", memmove)
    assert_holds(buffer, words)


@pytest.mark.parametrize("before", ["", "ctx.buffer(data)"], ids=["first", "again"])
def test_a_large_transfer_works_while_the_process_exits(backend, before):
    code = f"""
        import atexit, sys
        from support import open_context

        ctx, data = open_context(sys.argv[1]), bytes(range(256)) * 2**13
        ctx._runtime.buffers.stager.least_staged_nbytes = 2**20
        {before}
        atexit.register(lambda: print(ctx.buffer(data).read() == data))
    """
    assert output_of(code, backend) == "True\n"


# Pinned arrays


@pytest.mark.parametrize("shape", [(), 0, 5, (3, 2**13)])
@pytest.mark.parametrize("dtype", [f16, "complex64", vec(f32, 3), PARTICLE])
def test_a_pinned_array_is_like_that_of_a_buffer(ctx, shape, dtype):
    array, buffer = ctx.pinned(shape, dtype), ctx.zeros(shape, dtype)
    assert np.asarray(array) is array
    array[...] = 3
    expected = array.copy()
    buffer.write(array)
    array[...] = 0
    assert_holds(buffer, expected)
    assert_holds(buffer.read(into=array), expected)


def test_views_of_a_pinned_array_move_with_no_staging(other_ctx, moves):
    array = other_ctx.pinned((3, COUNT), u32)
    array[:] = counting((3, COUNT))
    buffer = other_ctx.buffer(array[1])
    buffer.view(f32).read(into=memoryview(array[2].view(f32)))
    assert set(moves) == {array.ctypes.data}
    assert_holds(array[2], array[1])


def test_the_pinned_array_of_another_context_is_ordinary_memory(ctx, other_ctx, moves):
    array = ctx.pinned(COUNT, u32)
    array[:] = counting(COUNT)
    assert_holds(other_ctx.buffer(array), array)
    assert array.ctypes.data not in moves


def test_wrong_pinned_arrays(other_ctx):
    with refused(ValueError, "negative"):
        other_ctx.pinned(-1, u8)
    with refused(TypeError, "dtype"):
        other_ctx.pinned(1, float)
    with refused(clraw.OutOfMemory, 2**50):
        other_ctx.pinned(2**50, u8)
    other_ctx.close()
    with refused(clraw.StateError, "closed"):
        other_ctx.pinned(1, u8)


@isolated
def test_a_view_of_a_pinned_array_outlives_the_context(ctx, kernels):
    for how in ("closed", "dropped"):
        maker = open_context(kernels.backend)
        view = maker.pinned(2**23, u32)[2**22 :]
        (memory,) = map(weakref.ref, maker._runtime.buffers.stager.arrays.values())
        view[:] = 7
        if how == "closed":
            maker.close()
        del maker
        gc.collect()
        time.sleep(0.05)  # for a GL context's thread to free what it would
        view += 1
        assert (ctx.buffer(view).numpy() == 8).all()
        del view
        assert memory() is None


def test_without_numpy_a_pinned_array_is_a_memoryview(backend):
    code = """
        import array, sys
        sys.modules["numpy"] = None
        import clraw
        from support import open_context

        ctx = open_context(sys.argv[1])
        rows, words = ctx.pinned((2, 3), clraw.f32), ctx.pinned(2**16, clraw.u32)
        ctx.buffer([1, 2, 3, 4, 5, 6], clraw.f32).read(into=rows)
        words[:] = array.array("I", range(2**16))
        halves = ctx.buffer([1, 2], clraw.f16).read(into=ctx.pinned(2, clraw.f16))
        print(rows.shape, rows[1, 2], ctx.buffer(words[1:]).tolist()[-1], halves.hex())
    """
    assert output_of(code, backend) == "(2, 3) 6.0 65535 003c0040\n"
