"""Launches on views that are made just now, and which share their checks with equal ones."""

import numpy as np
import pytest
from conformance.helpers import assert_holds, counting, refused

import clraw
from clraw import Array, f32, global_id, i32, u32


@clraw.kernel
def add_number(y: Array[u32], n: u32):
    y[global_id(0)] += n


@clraw.kernel
def note_shape(y: Array[u32, 2]):
    y[0, 0] = u32(10 * y.shape[0] + y.shape[1])


@pytest.fixture(params=["hand-written", "python"])
def launch(request, kernels):
    return (add_number if request.param == "python" else kernels.add).over(4)


@pytest.fixture(params=[64, 3], ids=["aligned", "odd"])
def window(request):
    return slice(request.param, request.param + 4)


@pytest.fixture
def base(ctx, launch, window):
    """A buffer whose window has been launched on until that is fast, and which holds zeros."""
    base = ctx.zeros(128, u32)
    for _ in range(3):
        launch(base[window], 0)
        ctx.finish()
    return base


@pytest.mark.parametrize("step", [1, 64])
def test_a_window_moves_over_a_thousand_places_and_back(ctx, launch, step):
    data = ctx.buffer(wanted := counting(1000 * step + 4))
    kept = data[5 * step :][:4]
    for place in [*range(1000), *range(999, 0, -10)]:
        launch(data[place * step : place * step + 4], place)
        wanted[place * step : place * step + 4] += place
        if place % 100 == 9:
            launch(kept, 1)
            wanted[5 * step :][:4] += 1
    assert_holds(data, wanted)


def test_closing_a_view_closes_no_equal_one(launch, base, window):
    closed, earlier = base[window], base[window]
    launch(closed, 1)
    closed.close()
    launch(earlier, 2)
    launch(base[window], 4)
    with refused(clraw.StateError, "closed"):
        launch(closed, 8)
    assert base[window].tolist() == [7] * 4


def test_closing_the_base_closes_every_equal_view(launch, base, window):
    used, unused = base[window], base[window]
    launch(used, 1)
    base.close()
    for view in (used, unused):
        with refused(clraw.StateError, "closed"):
            launch(view, 1)
    with refused(clraw.StateError, "closed"):
        base[window]


@pytest.mark.parametrize("mapped", ["base", "equal view"])
def test_no_view_is_launched_on_while_its_memory_is_mapped(launch, base, window, mapped):
    used, unused = base[window], base[window]
    launch(used, 1)
    with (base if mapped == "base" else base[window]).map():
        for view in (used, unused):
            with refused(clraw.StateError, "mapped"):
                launch(view, 10)
    for view in (used, unused, base[window]):
        launch(view, 1)
    assert used.tolist() == [4] * 4


@pytest.mark.parametrize("dtype", [f32, i32])
def test_another_dtype_in_the_same_place_is_refused(launch, base, window, dtype):
    for view in (base[window].view(dtype), base.view(dtype)[window]):
        with refused(TypeError, "uint32", sparing=[base]):
            launch(view, 1)


def test_another_shape_in_the_same_place_has_its_own_lengths(ctx, window):
    base, launch = ctx.zeros(128, u32), note_shape.over(1)
    for rows, columns in [(2, 2), (1, 4), (4, 1), (2, 3), (2, 2)] * 2:
        launch(base[window.start :][: rows * columns].reshape(rows, columns))
        assert base[window].tolist() == [10 * rows + columns, 0, 0, 0]
    with refused(TypeError, "2 axes"):
        launch(base[window])


def test_an_equal_view_of_another_buffer_is_other_memory(ctx, launch, window):
    for number in range(1, 5):  # each may have the allocation of one before it
        data = ctx.zeros(128, u32)
        launch(data[window], number)
        launch(data[window], number)
        assert np.asarray(data).sum() == np.asarray(data)[window].sum() == 8 * number
