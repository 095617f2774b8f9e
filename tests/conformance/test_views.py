"""Views, slices and mappings, which all reach one buffer's memory."""

import random

import numpy as np
import pytest
from conformance.helpers import assert_holds, counting, isolated, refused

from clraw import StateError, f32, u8, u32, vec, void

# In words: on both sides of 16, 128 and 512 bytes, where drivers align.
OFFSETS = [0, 1, 3, 4, 31, 32, 33, 127, 128, 129]


def test_a_view_reinterprets_the_same_memory(ctx):
    buffer = ctx.zeros(2, u32)
    buffer.view(f32).fill(1)
    assert buffer.tolist() == [0x3F800000] * 2


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "uint64"])
def test_a_view_changes_the_last_axis_as_numpy_does(ctx, dtype):
    host = counting((3, 4))
    assert_holds(ctx.buffer(host).view(dtype), host.view(dtype))


def test_a_view_groups_scalars_into_vectors_and_back(ctx):
    host = counting((3, 4))
    vectors = ctx.buffer(host).view(vec(u32, 4))
    assert vectors.shape == (3,)
    assert_holds(vectors.view(u32), host)


def test_a_view_needs_whole_elements(ctx):
    with refused(ValueError, "4 bytes", "6 bytes"):
        ctx.zeros(6, u8).view(u32)


def test_a_reshaped_buffer_shares_its_memory(ctx):
    buffer = ctx.zeros(6, u32)
    buffer.reshape((3, -1))[1:2].fill(7)
    assert buffer.tolist() == [0, 0, 7, 7, 0, 0]
    with refused(ValueError, 6, (4, 2)):
        buffer.reshape((4, 2))


@pytest.mark.parametrize(
    "rows", [np.s_[:], np.s_[1:3], np.s_[-2:], np.s_[:-1], np.s_[3:99], np.s_[4:2]], ids=str
)
def test_a_slice_takes_rows_as_numpy_does(ctx, rows):
    host = counting((5, 3), "uint8")
    assert_holds(ctx.buffer(host)[rows], host[rows])
    assert_holds(ctx.buffer(host)[1:][rows], host[1:][rows])


def test_a_slice_has_no_step(ctx):
    with refused(ValueError, "step"):
        ctx.zeros(4, u32)[::2]


def test_a_slice_outlives_the_name_of_its_buffer(ctx):
    tail = ctx.buffer(counting(8))[6:]
    ctx.zeros(8, u32)
    assert tail.tolist() == [6, 7]


@pytest.mark.parametrize("start", OFFSETS)
def test_a_kernel_writes_a_slice_at_any_offset(ctx, kernels, start):
    expected = counting(140)
    buffer = ctx.buffer(expected)
    part = buffer[start : start + 5]
    for _ in range(3):
        kernels.add.over(5)(part, 1000)
    expected[start : start + 5] += 3000
    assert_holds(buffer, expected)


@pytest.mark.parametrize("start", OFFSETS)
def test_a_kernel_reads_what_a_slice_holds_now(ctx, kernels, start):
    buffer, seen = ctx.zeros(140, u32), ctx.zeros(5, u32)
    part = buffer[start : start + 5]
    for base in (0, 1000):
        buffer.write(counting(140) + base)
        kernels.copy.over(5)(seen, part)
        assert_holds(seen, counting(5) + base + start)


@pytest.mark.parametrize("start", [1, 2, 3, 5])
def test_a_kernel_takes_words_that_start_at_any_byte(ctx, kernels, start):
    buffer, expected = ctx.zeros(16, u8), np.zeros(16, "uint8")
    kernels.add.over(2)(buffer[start : start + 8].view(u32), 0x01010101)
    expected[start : start + 8] = 1
    assert_holds(buffer, expected)


@pytest.mark.parametrize("cut", [1, 5, 128])
def test_a_kernel_writes_two_slices_of_one_buffer(ctx, kernels, cut):
    buffer = ctx.zeros(2 * cut, u32)
    kernels.bump_both.over(cut)(buffer[:cut], buffer[cut:])
    assert buffer.tolist() == [1] * cut + [10] * cut


def test_one_unaligned_slice_passed_twice_is_one_memory(ctx, kernels):
    buffer = ctx.zeros(4, u32)
    kernels.bump_both.over(2)(buffer[1:3], buffer[1:3])
    assert buffer.tolist() == [0, 11, 11, 0]


def test_two_written_slices_that_overlap_and_need_copies_are_refused(ctx, kernels):
    buffer = ctx.zeros(4, u32)
    with refused(ValueError, "'first' and 'second', which overlap"):
        kernels.bump_both.over(2)(buffer[1:3], buffer[2:4])
    assert buffer.tolist() == [0] * 4


def test_an_untyped_view_serves_any_pointer(ctx, kernels):
    buffer = ctx.zeros(2, f32)
    kernels.add.over(2)(buffer.view(void), 0x3F800000)
    assert buffer.tolist() == [1, 1]


def test_a_mapping_shows_earlier_work_and_feeds_later_work(ctx, kernels):
    buffer = ctx.buffer(counting((2, 3)))
    kernels.add.over(6)(buffer, 10)
    with buffer.map() as memory:
        assert_holds(memory, counting((2, 3)) + 10)
        memory[1, 2] = 99
    kernels.add.over(6)(buffer, 1)
    assert buffer.tolist() == [[11, 12, 13], [14, 15, 100]]


def test_a_mapped_slice_changes_only_itself(ctx):
    buffer = ctx.zeros(6, u8)
    with buffer[1:4].map() as memory:
        np.asarray(memory)[:] = 7
    assert buffer.tolist() == [0, 7, 7, 7, 0, 0]


def test_a_mapped_buffer_is_out_of_use_until_its_block_ends(ctx, kernels):
    buffer, launch = ctx.zeros(4, u32), kernels.add.over(2)
    head = buffer[:2]
    launch(head, 1)
    with buffer.map():
        for use in (lambda: launch(head, 1), lambda: buffer.fill(9), head.read):
            with refused(StateError, "mapped"):
                use()
    launch(head, 1)
    assert buffer.tolist() == [2, 2, 0, 0]


def test_a_write_after_a_mappings_block_is_refused(ctx):
    buffer = ctx.zeros(1, u32)
    with buffer.map() as memory:
        np.asarray(memory)[0] = 1
    with refused(ValueError, "released"):
        memory[0] = 2
    assert buffer.tolist() == [1]


def test_an_exception_ends_a_mapping(ctx):
    buffer = ctx.zeros(1, u32)
    with pytest.raises(KeyError), buffer.map():
        raise KeyError
    buffer.fill(3)
    assert buffer.tolist() == [3]


@pytest.mark.fault
@isolated
def test_an_array_that_outlives_its_mapping_stays_valid_memory(ctx, kernels):
    buffer = ctx.buffer(counting(2**22))
    with buffer.map() as memory:
        survivor = np.asarray(memory)
    del memory
    buffer.close()
    successor = ctx.zeros(2**22, u32)
    assert_holds(survivor, counting(2**22))
    survivor[:] = 1
    assert not successor.numpy().any()
    ctx.close()
    assert survivor.all()


@pytest.mark.parametrize("dtype", [void, u8, np.dtype([("a", "u4")])], ids=str)
def test_a_mapping_that_its_user_releases_is_still_stored(ctx, dtype):
    buffer = ctx.zeros(4, dtype)
    with buffer.map() as memory, memory:
        memory[0] = 7
    assert buffer.read()[0] == 7


def test_a_shape_may_be_an_array(ctx):
    assert_holds(ctx.buffer(counting(6)).reshape(np.array([2, -1])), counting((2, 3)))


@pytest.mark.parametrize("seed", range(4))
def test_overlapping_slices_come_and_go_in_any_order(ctx, kernels, seed):
    chance, host = random.Random(seed), np.ones(23_000, f32)
    whole, alive = ctx.buffer(host), []
    for _ in range(60):
        start = 1024 * chance.randrange(8)
        part = slice(start, start + 64 * chance.randrange(1, 200))
        alive.append((whole[part], part))
        for buffer, part in (alive[-1], chance.choice(alive)):
            kernels.scale.over(buffer.size)(buffer, -1)
            host[part] *= -1
        del buffer
        if chance.random() < 0.8:
            alive.pop(chance.randrange(len(alive)))
    np.testing.assert_array_equal(whole, host)


def test_a_loop_over_a_buffer_is_told_the_way(data):
    with refused(TypeError, "on a device", ".tolist()"):
        list(data)
