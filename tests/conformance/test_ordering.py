"""Work runs in order with no wait between its steps, at sizes where a GPU would overlap them."""

import itertools

import numpy as np
import pytest
from conformance.helpers import assert_holds, counting

from clraw import f32, u32

COUNT = 2**20


def stirred(words, salt):
    return words[::-1] * 3 + salt


@pytest.mark.parametrize(("count", "steps"), [(COUNT, 30), (2**12, 500)])
def test_each_launch_sees_the_one_before(ctx, kernels, count, steps):
    expected, launch = counting(count), kernels.stir.over(count)
    source, target = ctx.buffer(expected), ctx.empty(count, u32)
    for salt in range(steps):
        launch(target, source, salt)
        source, target = target, source
    for salt in range(steps):
        expected = stirred(expected, salt)
    assert_holds(source, expected)


WRITERS = ["launch", "copy", "fill", "write", "map"]
READERS = ["launch", "copy", "read", "map", "image"]


@pytest.mark.parametrize("reader", READERS)
def test_every_reader_sees_the_writer_before_it_and_not_the_one_after(ctx, kernels, reader):
    words, stir = counting(COUNT), kernels.stir.over(COUNT)
    shared, source = ctx.zeros(COUNT, u32), ctx.buffer(words)
    reversed_words = words[::-1].copy()

    def write(how, salt):
        """Change `shared`, and return a function for what it then holds."""
        if how == "launch":
            stir(shared, source, salt)
            return lambda: stirred(words, salt)
        if how == "copy":
            shared.copy_from(source)
            return lambda: words
        if how == "fill":
            shared.fill(salt)
            return lambda: np.full_like(words, salt)
        if how == "write":
            shared.write(reversed_words)
            return lambda: reversed_words
        with shared.map() as memory:
            np.asarray(memory)[:] = salt
        return lambda: np.full_like(words, salt)

    def snapshot():
        if reader == "read":
            return shared.numpy()
        if reader == "map":
            with shared.map() as memory:
                return np.array(memory)
        if reader == "launch":
            stir(copy := ctx.empty(COUNT, u32), shared, 0)
            return copy
        is_image = reader == "image"
        copy = ctx.empty_image((512, 512), "rgba32ui") if is_image else ctx.empty(COUNT, u32)
        copy.copy_from(shared)
        return copy

    steps = [(write(how, salt), snapshot()) for salt, how in enumerate([*WRITERS, "launch"], 1)]
    for written, seen in steps:
        expected = stirred(written(), 0) if reader == "launch" else written()
        assert_holds(np.asarray(seen).ravel(), expected)


def test_the_later_of_two_writes_wins(ctx, kernels):
    zeros, twos = ctx.zeros(COUNT, u32), ctx.buffer(np.full(COUNT, 2, "uint32"))
    fours = np.full(COUNT, 4, "uint32")
    writers = {
        1: lambda buffer: kernels.stir.over(COUNT)(buffer, zeros, 1),
        2: lambda buffer: buffer.copy_from(twos),
        3: lambda buffer: buffer.fill(3),
        4: lambda buffer: buffer.write(fours),
    }
    for first, second in itertools.permutations(writers, 2):
        buffer = ctx.empty(COUNT, u32)
        writers[first](buffer)
        writers[second](buffer)
        assert (buffer.numpy() == second).all(), (first, second)


def test_a_chain_of_launches_copies_and_fills_on_slices(ctx, kernels):
    expected, stir = counting(COUNT + 16), kernels.stir.over(COUNT)
    data, scratch = ctx.buffer(expected), ctx.empty(COUNT, u32)
    for step in range(12):
        stir(scratch, data[step : step + COUNT], step)
        scratch[step * 999 : step * 9999].fill(step)
        data[16:].copy_from(scratch)
        data[:-3].copy_from(data[3:])
    for step in range(12):
        words = stirred(expected[step : step + COUNT], step)
        words[step * 999 : step * 9999] = step
        expected[16:] = words
        expected[:-3] = expected[3:]
    assert_holds(data, expected)


def test_a_chain_through_images_and_buffers(ctx, kernels):
    shape = (256, 512)
    first, second = (ctx.empty_image(shape, "rgba32f") for _ in range(2))
    buffer, add_column = ctx.empty((*shape, 4), f32), kernels.add_column.over(first)
    first.fill(1)
    for _ in range(3):
        add_column(second, first)
        add_column(first, second)
        second.copy_from(first)
        add_column(first, second)
        buffer.copy_from(first)
        first.fill(0)
        first.copy_from(buffer)
    add_column(second, first)
    assert (second.numpy() == 1 + 10 * counting((512, 1))).all()
