"""A launch that belongs to no context stays right once it has a shortcut into one."""

import gc
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from support import open_context

import clraw
from clraw import Array, global_id, i32


@clraw.kernel
def add(y: Array[i32], n: i32):
    y[global_id(0)] += n


def warmed(launch, ctx, *args):
    data = ctx.zeros(2, i32)
    for _ in range(5):
        launch(data, *args)
        ctx.finish()
    assert "_call" in vars(launch), "it has its shortcut"
    return data


def test_it_follows_its_arguments(ctx, other_ctx):
    launch, host = add.over(2), np.zeros(2, "i4")
    there = other_ctx.zeros(2, i32)
    for call in (
        lambda here: launch(there, 1),
        lambda here: launch(n=2, y=there),
        lambda here: launch(host, n=4),
        lambda here: launch(here[:], np.int32(8)),
    ):
        here = warmed(launch, ctx, 1)
        call(here)
    assert (there.tolist(), host.tolist(), here.tolist()) == ([3, 3], [4, 4], [13, 13])


@pytest.mark.parametrize("is_on", [False, True])
def test_it_words_mistakes_as_a_first_call_does(ctx, is_on):
    launch = add.over(2, on=ctx if is_on else None)
    for args, named, error, words in [
        ((), {}, TypeError, "missing 'n'"),
        ((1, 2), {}, TypeError, "takes 2 arguments"),
        ((), {"m": 1}, TypeError, "no parameter 'm'"),
        ((2**40,), {}, OverflowError, "parameter 'n'"),
    ]:
        data = warmed(launch, ctx, 1)
        with pytest.raises(error, match=words):
            launch(data, *args, **named)
    warmed(launch, ctx, 1)
    with pytest.raises(clraw.KernelError, match="outside"):
        launch(np.zeros(1, "i4"), 1)


@pytest.mark.parametrize("how", ["closed", "dropped"])
def test_it_outlives_a_context_and_keeps_none_alive(ctx, backend, how):
    launch, own = add.over(2), open_context(backend)
    warmed(launch, own, 1)
    if how == "closed":
        own.close()
    alive = weakref.ref(own)
    del own
    gc.collect()
    assert alive() is None
    assert warmed(launch, ctx, 2).tolist() == [10, 10]


def test_it_notices_an_outside_value_that_changes(ctx):
    settings = SimpleNamespace(step=1000)

    @clraw.kernel
    def advance(y: Array[i32]):
        y[global_id(0)] += settings.step

    launch = advance.over(2)
    warmed(launch, ctx)
    settings.step = int("1000")  # equal, and another object
    data = warmed(launch, ctx)
    settings.step = 2
    with pytest.raises(clraw.StateError, match="step"):
        launch(data)
    assert data.tolist() == [5000] * 2


@pytest.mark.parametrize("is_on", [False, True])
def test_it_notices_a_reload(cl_ctx, tmp_path, is_on):
    path, text = tmp_path / "store.cl", "kernel void store(global int *y) { y[0] = %d; }"
    path.write_text(text % 1)
    module = clraw.module(path)
    launch = module.store.over(1, on=cl_ctx if is_on else None)
    data = warmed(launch, cl_ctx)
    path.write_text(text % 2)
    module.reload()
    launch(data)
    assert data.tolist() == [2, 0]
