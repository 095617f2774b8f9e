"""Buffers, images, mirrors and the pool."""

import gc

import numpy as np
import pytest
from conformance.helpers import assert_holds, counting, refused
from runtime.fake import Context
from runtime.helpers import adder, build, names

import clraw
from clraw import i32, u8, u32


def test_a_write_takes_its_bytes_at_once_and_a_read_waits(fake):
    fake.device.is_held = True
    data = fake.buffer(host := counting((2, 3)))
    host[:] = 0
    assert_holds(data, counting((2, 3)))


def test_views_share_memory_and_cost_no_call(fake):
    data = fake.zeros((4, 2), u32)
    fake.device.take_calls()
    rows, last_byte = data[1:3], data.reshape(-1).view(u8)[31:]
    assert names(fake) == []
    rows.write(counting((2, 2)))
    last_byte.fill(1)
    assert data.tolist() == [[0, 0], [0, 1], [2, 3], [0, 1 << 24]]


@pytest.mark.parametrize(("value", "pattern"), [(0, b"\0"), (0x10001, b"\1\0"), (1, b"\1\0\0\0")])
def test_a_fill_arrives_as_its_shortest_pattern(fake, value, pattern):
    (data := fake.empty(3, u32)).fill(value)
    assert fake.device.take_calls("fill") == [("fill", pattern)]
    assert data.tolist() == [value] * 3


def test_empty_memory_is_never_moved(fake):
    empty = fake.zeros(0, u32)
    empty.fill(1)
    empty.copy_from(fake.empty(4, u32)[2:2])
    assert (empty.tolist(), names(fake, "fill", "copy", "read", "write")) == ([], [])


@pytest.mark.parametrize(("start", "copies"), [(1, 2), (4, 1)])
def test_only_a_copy_that_overlaps_takes_a_detour(fake, start, copies):
    data = fake.buffer(wanted := counting(8))
    data[start : start + 4].copy_from(data[:4])
    wanted[start : start + 4] = counting(4)
    assert names(fake, "copy") == ["copy"] * copies
    assert_holds(data, wanted)


def test_a_box_is_copied_within_one_buffer(fake):
    data = fake.buffer(wanted := counting((4, 4)))
    data.copy_rect(data, (3, 2), origin=(1, 1))
    wanted[1:, 1:3] = counting((4, 4))[:3, :2]
    assert_holds(data, wanted)


def test_a_refused_transfer_reaches_no_back_end(fake):
    data, floats = fake.zeros(4, u32), fake.zeros(4, "float32")
    fake.device.take_calls()
    with refused(ValueError, "needs 16 bytes"):
        data.write(counting(5))
    with refused(TypeError, "float32"):
        data.copy_from(floats)
    with refused(OverflowError, "-1"):
        data.fill(-1)
    assert names(fake) == []


def test_a_mapping_is_stored_when_its_block_ends(fake):
    data = fake.zeros(2, i32)
    with data.map() as mapped:
        mapped[1] = 5
        with refused(clraw.StateError, "mapped"):
            data[:1].fill(1)
    assert data.tolist() == [0, 5]


def test_images_are_filled_and_copied_in_boxes(fake):
    image, small = fake.empty_image((3, 4), "r32f"), fake.image(counting((2, 2), "float32"))
    image.fill(9)
    image.copy_from(small, origin=(1, 2))
    image.copy_from(fake.buffer(np.full((1, 2), 7, "float32")), origin=(0, 0))
    assert image.tolist() == [[7, 7, 9, 9], [9, 9, 0, 1], [9, 9, 2, 3]]
    (corner := fake.empty((2, 2), "float32")).copy_from(image, origin=(0, 1))
    assert corner.tolist() == [[7, 9], [9, 0]]


def test_images_of_two_formats_are_copied_through_a_buffer(fake):
    pixels, target = counting((2, 2, 4), "uint8"), fake.empty_image((2, 2), "rgba8ui")
    target.copy_from(fake.image(pixels, "rgba8"))
    assert_holds(target, pixels)


def test_the_back_end_decides_which_images_there_are(fake):
    with refused(clraw.Unsupported, "rg16f", "it has r32f"):
        fake.empty_image((2, 2), "rg16f")
    with refused(ValueError, "at most (64, 64)"):
        fake.empty_image((2, 65), "r32f")
    assert names(fake) == []


def test_a_mirror_copies_only_what_is_out_of_date(fake):
    mirror, add = fake.mirror(np.zeros(2, "int32")), adder(fake).over(2)
    add(mirror, 1)
    add(mirror, 2)
    assert names(fake, "read", "write") == ["write"]
    assert mirror.host().tolist() == mirror.host().tolist() == [3, 3]
    build(fake, "look(global const int *x)").over(2)(mirror)
    mirror.host(write=True)[0] = 10
    assert names(fake, "read", "write") == ["read"]
    add(mirror, 1)
    assert mirror.host().tolist() == [11, 4]


def test_an_event_ends_with_its_own_work(fake):
    data, add = fake.zeros(1, i32), adder(fake).over(1)
    fake.device.is_held = True
    first, second = add.enqueue(data, 1), add.enqueue(data, 2)
    with pytest.raises(TimeoutError):
        first.wait(0.001)
    fake.device.run(1)
    assert (first.done, second.done) == (True, False)
    second.wait()
    assert second.done


def test_dropped_memory_serves_the_next_buffer_unless_a_view_or_a_handle_is_out(fake):
    for _ in range(5):
        fake.empty(100, u32)
    assert names(fake) == ["allocate"]
    view = fake.zeros(100, u32)[:2]
    fake.empty(100, u32).fill(1)
    assert (view.tolist(), names(fake, "allocate")) == ([0, 0], ["allocate"])
    assert fake.empty(100, u32).handle != fake.empty(100, u32).handle


def test_a_reused_allocation_is_checked_again_for_another_dtype(routed):
    add = adder(routed).over(1)
    for _ in range(3):
        add(routed.zeros(4, i32), 1)
    with refused(TypeError, "'y'", "float32"):
        add(routed.zeros(4, "float32"), 1)


def test_a_temporary_that_served_two_dtypes_hands_on_no_wrong_check(fake):
    both = build(fake, "both(global const int *a, global const float *b)").over(1)
    floats, odd = build(fake, "floats(global const float *b)").over(1), fake.zeros(3, i32)[1:]
    both(odd, odd.view("float32"))
    with refused(TypeError, "'b'", "int32"):
        floats(fake.empty((2,), i32))  # in the memory that the temporary had


def test_idle_memory_stays_within_an_eighth_of_the_device():
    with Context(nbytes=80_000) as context:
        for nbytes in range(1000, 1200):
            context.empty(nbytes, u8)
            assert sum(map(len, context.device.memory.values())) <= 10_000
        assert context.device.memory


def test_closing_a_context_frees_all_of_its_memory(fake):
    kept = [fake.zeros(4, i32), fake.empty_image((2, 2), "r32f")]
    adder(fake).over(1)(kept[0][:2], 1)
    fake.empty(9, i32)
    fake.close()
    assert fake.device.memory == {}


def test_without_room_the_pool_is_emptied_first():
    with Context(nbytes=8000) as context:
        context.empty(1000, u8)
        assert context.empty(7500, u8).nbytes == 7500
        assert context.device.calls == [("allocate", 1000), *[("allocate", 7500)] * 2]


@pytest.mark.parametrize("holder", ["work", "cycle"])
def test_then_memory_is_taken_back_from_work_and_from_cycles(holder):
    with Context(nbytes=8000) as context:
        context.device.is_held = holder == "work"
        gc.disable()
        try:
            held = [context.zeros(5000, u8)]
            held += [held] * (holder == "cycle")
            del held
            context.empty(6000, u8)
        finally:
            gc.enable()
        assert context.device.calls.count(("allocate", 6000)) == 3


def test_out_of_memory_names_the_size_and_spoils_nothing():
    with Context(nbytes=8000) as context:
        kept = context.zeros(5000, u8)
        context.device.take_calls()
        with refused(clraw.OutOfMemory, "8001 bytes is over the limit"):
            context.empty(8001, u8)
        assert names(context) == []
        with refused(clraw.OutOfMemory, "is not free", "fake device", sparing=[kept]) as caught:
            context.empty(4000, u8)
        assert (caught.value.nbytes, caught.value.limit) == (4000, 8000)
        kept.close()
        assert context.zeros(4000, u8).read() == bytes(4000)
