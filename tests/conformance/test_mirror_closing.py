"""However a mirror ends, its array gets the results."""

import contextlib
import gc
import itertools
import random
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conformance.helpers import counting, isolated, refused
from kernels import build
from support import output_of

import clraw
from clraw import StateError, u32


@pytest.fixture
def mirror(ctx, kernels, data):
    """A mirror of 0, 1, 2, 3 with both sides in step."""
    kernels.copy.over(4)(data, mirror := ctx.mirror(counting(4)))
    return mirror


@pytest.mark.parametrize("how", ["close", "drop", "collect", "context", "exception"])
def test_the_array_gets_the_results_however_its_mirror_ends(other_ctx, backend, how):
    mirror = other_ctx.mirror(host := counting(4))
    build(other_ctx, backend, "add").add.over(4)(mirror, 1)
    if how in ("drop", "collect"):
        mirror.cycle = mirror if how == "collect" else None
        del mirror
        gc.collect()
    elif how == "exception":
        with pytest.raises(ZeroDivisionError), mirror:
            raise ZeroDivisionError
    else:
        (mirror if how == "close" else other_ctx).close()
    assert (host.tolist(), host.flags.writeable) == ([1, 2, 3, 4], True)


def test_closing_keeps_changes_on_the_host_and_a_read_only_flag(ctx, kernels, mirror, data):
    (host := mirror.host(write=True))[0] = 7
    mirror.close()
    assert host.tolist() == [7, 1, 2, 3]
    host.flags.writeable = False
    with ctx.mirror(host) as constant:
        kernels.copy.over(4)(data, constant)
    assert not host.flags.writeable


@clraw.kernel
def failing(y: clraw.Array[u32]):
    y[1] = 100
    assert y[0] == 99


def test_closing_raises_a_failure_and_dropping_leaves_it_for_the_next_wait(ctx):
    with pytest.raises(clraw.KernelError), ctx.mirror(host := counting(4)) as mirror:
        failing.over(1)(mirror)
    assert host.flags.writeable
    failing.over(1)(ctx.mirror(host))
    with pytest.raises(clraw.KernelError):
        ctx.finish()
    assert host.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("how", ["close", "context"])
def test_another_launchs_failure_costs_no_results(other_ctx, backend, how):
    mirror = other_ctx.mirror(host := counting(4))
    build(other_ctx, backend, "add").add.over(4)(mirror, 1)
    failing.over(1)(other_ctx.zeros(4, u32))
    with pytest.raises(clraw.KernelError):
        (mirror if how == "close" else other_ctx).close()
    assert (host.tolist(), host.flags.writeable) == ([1, 2, 3, 4], True)


@pytest.mark.parametrize("backend", ["cl", "gl"])
def test_a_mapped_file_gets_the_results_at_exit(backend, tmp_path):
    code = """
        import sys, numpy
        from kernels import Kernels
        from support import open_context

        ctx = open_context(sys.argv[1])
        mirror = ctx.mirror(numpy.memmap(sys.argv[2], "uint32", "w+", shape=4))
        Kernels(ctx, sys.argv[1]).add.over(4)(mirror, 7)
    """
    output_of(code, backend, tmp_path / "data")
    assert np.fromfile(tmp_path / "data", "uint32").tolist() == [7] * 4


@pytest.mark.parametrize("backend", ["cl"])
@isolated
def test_no_way_to_end_a_mirror_waits_for_ever_on_a_user_event(ctx, kernels):
    def held(host):
        gate, mirror = ctx.user_event(), ctx.mirror(host)
        kernels.add.over(4, after=gate)(mirror, 1)
        return gate, mirror

    gate, mirror = held(host := counting(4))
    with refused(StateError, "user event"):
        mirror.close()
    del mirror
    gc.collect()
    gate.complete()
    ctx.finish()
    assert (host.tolist(), host.flags.writeable) == ([1, 2, 3, 4], True)
    kernels.add.over(4)(earlier := ctx.mirror(other := counting(4)), 5)
    ctx.finish()
    gate, mirror = held(host)
    ctx.close()
    assert (host.tolist(), host.flags.writeable) == ([1, 2, 3, 4], True)
    assert other.tolist() == [5, 6, 7, 8]
    assert all("closed" in repr(one) for one in (earlier, mirror))


@pytest.mark.parametrize("backend", ["gl"])
@isolated
def test_dropping_a_mirror_does_not_wait_for_the_thread_that_has_the_context(ctx, kernels):
    mirrors = [ctx.mirror(host := counting(4))]
    kernels.add.over(4)(mirrors[0], 1)
    with ctx.current(), ThreadPoolExecutor() as pool:
        pool.submit(mirrors.clear).result()
    ctx.finish()
    assert (host.tolist(), host.flags.writeable) == ([1, 2, 3, 4], True)


def test_closing_keeps_each_launch_that_another_thread_got_in(ctx, add, thread_safe):
    def launch_until_closed(mirror, has_begun):
        with contextlib.suppress(StateError):
            for count in itertools.count():  # noqa: B007
                add(mirror, 1)
                has_begun.set()
        return count

    def pause_after_mirror(frame, event, _):
        if event == "return" and frame.f_code.co_name == "_on_device":
            time.sleep(0.001)

    with ThreadPoolExecutor(1, initializer=sys.setprofile, initargs=[pause_after_mirror]) as pool:
        for turn in range(30):
            mirror, has_begun = ctx.mirror(host := counting(4)), threading.Event()
            count = pool.submit(launch_until_closed, mirror, has_begun)
            has_begun.wait()
            time.sleep(turn * 5e-5)
            mirror.close()
            assert (count.result(), True) == (host[0], host.flags.writeable)


@pytest.mark.usefixtures("timer_signals")
@isolated
def test_ctrl_c_leaves_no_array_read_only(ctx, kernels):
    add, host, rng = kernels.add.over(4), counting(4), random.Random(0)
    add(host, 1)
    signal.signal(signal.SIGALRM, signal.default_int_handler)

    def use_until_interrupted():
        signal.setitimer(signal.ITIMER_REAL, rng.uniform(1e-6, 1e-3))
        for _ in range(20):
            add(ctx.mirror(host), 1)
            with ctx.mirror(host) as mirror:
                add(mirror, 1)

    for _ in range(100):
        with contextlib.suppress(KeyboardInterrupt):
            use_until_interrupted()
        ctx.finish()
        assert host.flags.writeable


def test_a_dropped_mirror_that_cannot_download_says_so(ctx, add, caplog):
    older_view = (host := counting(4))[:]
    add(mirror := ctx.mirror(host), 1)
    older_view[0] = 100
    del mirror
    assert "results are lost" in caplog.text


def test_a_mirror_with_results_does_not_close_while_recording(ctx, add, mirror):
    add(mirror, 1)
    with ctx.record(), refused(StateError, "while recording"):
        mirror.close()
    assert mirror.host().tolist() == [1, 2, 3, 4]
