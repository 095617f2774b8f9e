"""A mirror copies only when the other side has changed."""

import array
import contextlib
import gc
import itertools
import mmap
import random
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conformance.helpers import assert_holds, counting, isolated, recorded, refused
from kernels import build
from support import output_of

import clraw
from clraw import StateError, algorithms, u32
from clraw._types import watched


@pytest.fixture
def mirror(ctx, kernels, transfers):
    """A mirror of 0, 1, 2, 3 with both sides in step, and no transfers counted yet."""
    mirror = ctx.mirror(counting(4))
    kernels.copy.over(4)(ctx.empty(4, u32), mirror)
    transfers.clear()
    return mirror


def test_a_mirror_gives_back_the_array_that_it_was_given(ctx, kernels):
    host = counting(4)
    mirror = ctx.mirror(host)
    kernels.add.over(4)(mirror, 1)
    assert mirror.host() is host
    assert host.tolist() == [1, 2, 3, 4]


def test_many_launches_cost_one_download_and_only_when_asked(kernels, mirror, transfers):
    for _ in range(5):
        kernels.add.over(4)(mirror, 1)
    assert transfers == []
    assert mirror.host().tolist() == mirror.host().tolist() == [5, 6, 7, 8]
    assert transfers == ["download"]


def test_a_kernel_that_only_reads_costs_no_download(ctx, kernels, mirror, transfers):
    kernels.copy.over(4)(ctx.empty(4, u32), mirror)
    mirror.host()
    assert transfers == []


def test_changes_on_the_host_cost_one_upload_at_the_next_launch(kernels, mirror, transfers):
    mirror.host(write=True)[0] = 100
    mirror.host(write=True)[1] = 200
    assert transfers == []
    for _ in range(3):
        kernels.add.over(4)(mirror, 1)
    assert transfers == ["upload"]
    assert mirror.host().tolist() == [103, 203, 5, 6]


def test_host_and_device_take_turns(kernels, mirror, transfers):
    launch = kernels.add.over(4)
    for _ in range(3):
        launch(mirror, 1)
        mirror.host(write=True)[:] *= 2
    assert transfers == ["download", "upload", "download", "upload", "download"]
    assert mirror.host().tolist() == [14, 22, 30, 38]


def test_a_refused_launch_costs_no_transfer(kernels, mirror, transfers):
    with refused(OverflowError, "amount"):
        kernels.add.over(4)(mirror, -1)
    with refused(TypeError, "float32", "uint32"):
        kernels.scale.over(4)(mirror, 1)
    mirror.host()
    assert transfers == []


def test_a_strided_array_can_be_mirrored(ctx, kernels):
    host = np.zeros((2, 3), ">u4")
    mirror = ctx.mirror(host.T[::2])
    kernels.copy.over(4)(mirror, counting(4) + 1)
    mirror.host()
    assert host.tolist() == [[1, 0, 3], [2, 0, 4]]


def test_a_read_only_mirror_serves_only_kernels_that_read(ctx, kernels):
    mirror, seen = ctx.mirror(counting(4).tobytes()), ctx.empty(4, u32)
    kernels.copy.over(4)(seen, mirror)
    assert_holds(seen, counting(4))
    with refused(ValueError, "read-only"):
        kernels.add.over(4)(mirror, 1)


def test_a_closed_mirror_is_refused(kernels, mirror):
    mirror.close()
    with refused(StateError, "closed"):
        kernels.add.over(4)(mirror, 1)


def test_numpy_sees_the_values_of_whatever_is_mirrored(ctx, kernels):
    class OnlyDLPack:
        array = counting(4)
        __dlpack__, __dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    mirror = ctx.mirror(OnlyDLPack())
    kernels.add.over(4)(mirror, 1)
    assert_holds(mirror, counting(4) + 1)
    assert_holds(ctx.mirror(bytes(range(4))), counting(4, "uint8"))


def test_a_mirror_follows_the_view_of_it_that_compact_returns(ctx, mirror):
    kept = algorithms.compact(ctx.buffer([0, 8, 0, 9], u32), out=mirror)
    assert mirror.host().tolist() == [8, 9, 2, 3]
    kept.fill(7)
    assert mirror.host().tolist() == [7, 7, 2, 3]


def test_a_mirror_has_no_operators(mirror):
    with refused(TypeError, "`-`", ".host(write=True)"):
        mirror -= counting(4)
    for test in (bool, lambda given: given == 0):
        with refused(TypeError, ".host()"):
            test(mirror)


def test_a_mirror_and_its_own_array_overlap(kernels, mirror):
    with refused(ValueError, "overlap"):
        kernels.copy.over(4)(mirror, mirror.host())


# Edits to the host array

LARGE = 1 << 17  # elements, which are too many to compare at each launch


@pytest.mark.parametrize("count", [4, LARGE])
def test_a_numpy_array_is_read_only_while_it_is_out_of_date(ctx, add, count):
    given = (base := np.zeros((2, count // 2), "uint32")).reshape(-1)
    add(mirror := ctx.mirror(given), 1)
    for route in (given, given[:2], base):
        with refused(ValueError, "read-only"):
            route[:] = 0
    mirror.host(write=True)
    base[:] = 0
    add(mirror, 1)
    assert mirror.host()[:2].tolist() == [1, 1]


@pytest.mark.parametrize("count", [4, LARGE])
def test_an_array_that_is_up_to_date_can_be_edited(ctx, kernels, add, data, count):
    kernels.copy.over(4)(data, mirror := ctx.mirror(host := counting(count)))
    with ctx.mirror(host[:4]) as part:
        add(part, 10)
    add(mirror, 1)
    view = mirror.host()[:2]
    view[0] = 100
    add(mirror, 1)
    mirror.close()
    view += 1
    assert host[:3].tolist() == [102, 14, 14]


def with_old_view():
    return (host := counting(4)), host[:]


def with_base():
    return (whole := counting(2 * LARGE))[:LARGE], whole


def unlockable():
    return (host := array.array("I", range(4))), host


def strided():
    return np.lib.stride_tricks.as_strided(host := counting(4)), host


def large_with_old_view():
    return (host := counting(LARGE)), host[:]


def large_in_a_map():
    (host := np.frombuffer(memory := mmap.mmap(-1, 4 * LARGE), "uint32"))[:] = counting(LARGE)
    return host, memoryview(memory).cast("I")


def large_unlockable():
    return (host := array.array("I", range(LARGE))), host


LARGE_AND_ALIASED = [with_base, large_with_old_view, large_in_a_map, large_unlockable]
ALIASED = pytest.mark.parametrize("make", [with_old_view, unlockable, strided, *LARGE_AND_ALIASED])


@ALIASED
def test_an_edit_that_cannot_be_refused_is_seen(ctx, kernels, add, data, make):
    host, alias = make()
    mirror = ctx.mirror(host)
    steps = recorded(ctx, kernels.copy.over(4), data, mirror)
    steps.run()
    alias[0] = 100
    steps.run()
    assert data.tolist() == [100, 1, 2, 3]
    add(mirror, 1)
    mirror.host()
    alias[1] = 200
    add(mirror, 1)
    assert list(mirror.host()[:4]) == [102, 201, 4, 5]


@ALIASED
def test_an_edit_to_an_array_that_is_out_of_date_is_an_error(ctx, add, make):
    host, alias = make()
    mirror = ctx.mirror(host)
    add(mirror, 1)
    alias[0] = 100
    for use in (lambda: add(mirror, 1), mirror.host, mirror.close):
        with refused(StateError, "was changed", "host(write=True)"):
            use()
    assert list(host[:2]) == [100, 1]
    assert "closed" in repr(mirror)


@pytest.fixture
def look(kernels, data, monkeypatch):
    """Launch on a mirror and give its first element, as after a long run of launches."""

    def look(mirror):
        kernels.copy.over(4)(data, mirror)
        return data.tolist()[0]

    monkeypatch.setattr(watched._Budget, "is_spent", lambda budget: True)
    return look


@pytest.mark.parametrize("make", LARGE_AND_ALIASED)
@pytest.mark.parametrize("end", ["host", "close"])
def test_an_edit_that_launches_have_missed_is_an_error(ctx, look, make, end):
    host, alias = make()
    look(mirror := ctx.mirror(host))
    look(mirror)
    alias[1] = 100
    look(mirror)
    with refused(StateError, "may have missed", "host(write=True)"):
        getattr(mirror, end)()
    mirror.close()
    host[2] = 200
    assert list(alias[:3]) == [0, 100, 200]


def test_a_run_of_launches_refuses_a_refill_at_once(ctx, look):
    host, alias = large_with_old_view()
    for mirror in [ctx.mirror(host)] * 3:
        look(mirror)
    with refused(ValueError, "read-only"):
        host[1] = 7
    alias[:] = 7
    with refused(StateError, "may have missed"):
        look(mirror)
    assert look(mirror) == 7


def test_an_edit_after_asking_or_unlocking_is_seen_in_a_run_of_launches(ctx, kernels, look, data):
    mirror = ctx.mirror(host := counting(LARGE).copy())
    for value, allow in enumerate([mirror.host, lambda: host.setflags(write=True)] * 2, 10):
        allow()
        host[1] = value
        look(mirror)
        assert data.tolist()[1] == value


def test_a_run_of_launches_seldom_compares_a_large_array(ctx, add, monkeypatch):
    mirror, compared = ctx.mirror(counting(LARGE)), []

    def slow_comparison(array, **options):
        compared.append(time.sleep(0.02))

    monkeypatch.setattr(watched.WatchedArray, "compare", slow_comparison)
    for _ in range(200):
        add(mirror, 1)
    assert 2 < len(compared) < 50
    assert mirror.host()[0] == 200


def test_another_threads_launch_does_not_end_an_edit(ctx, thread_safe):
    row = (mirror := ctx.mirror(np.zeros(LARGE, "uint32"))).host(write=True)[:10]
    with ThreadPoolExecutor() as pool:
        assert pool.submit(algorithms.max, mirror).result() == 0
    row[:] = 1
    assert algorithms.sum(mirror) == 10


def test_a_masked_array_can_be_mirrored_while_nothing_is_masked(ctx, add):
    add(mirror := ctx.mirror(np.ma.array(counting(4))), 1)
    assert mirror.host().tolist() == [1, 2, 3, 4]
    mirror.host()[1] = np.ma.masked
    with refused(TypeError, "masked"):
        add(mirror, 1)


def test_two_mirrors_of_one_array_see_what_the_other_brings(ctx, add):
    host = counting(LARGE)
    first = ctx.mirror(host)
    add(first, 1)
    first.host()
    second = ctx.mirror(host)
    add(second, 1)
    second.close()
    add(first, 1)
    first.close()
    assert (host[0], host.flags.writeable) == (3, True)


def test_the_gaps_in_strided_records_are_no_edit(ctx, backend):
    host = np.zeros(64, np.dtype([("a", "u1"), ("b", "u4")], align=True))[::2]
    with ctx.mirror(host) as mirror:
        for litter in range(20):
            assert mirror.handle
            np.full(host.nbytes, litter, "u1")


# Closing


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
    mirror = ctx.mirror(host := array.array("I", range(4)))
    add(mirror, 1)
    host[0] = 100
    del mirror
    assert "results are lost" in caplog.text


def test_a_mirror_with_results_does_not_close_while_recording(ctx, add, mirror):
    add(mirror, 1)
    with ctx.record(), refused(StateError, "while recording"):
        mirror.close()
    assert mirror.host().tolist() == [1, 2, 3, 4]


# Other threads, and signals


def ways_to_add_one(ctx, add, mirror):
    """Each adds 1 to the first element of a mirror."""
    steps = recorded(ctx, add, mirror, 1)

    def with_an_algorithm():
        algorithms.scan(ctx.buffer([mirror.host()[0] + 1, 0, 0, 0], u32), out=mirror)

    return [lambda: add(mirror, 1), steps.run, with_an_algorithm]


def test_a_reader_on_another_thread_leaves_a_mirror_right(ctx, add, thread_safe):
    mirror, done = ctx.mirror(counting(4)), threading.Event()
    ways = ways_to_add_one(ctx, add, mirror)

    def read():
        while not done.wait(0.0001):
            mirror.host()

    with ThreadPoolExecutor() as pool:
        reader = pool.submit(read)
        try:
            for turn in range(300):
                ways[turn % 3]()
                assert mirror.host()[0] == turn + 1
        finally:
            done.set()
        reader.result()


@contextlib.contextmanager
def before_each_line(act):
    """Call `act` wherever a signal's handler could run in the code of a mirror or a launch."""

    def trace(frame, event, _):
        if not frame.f_code.co_filename.endswith(
            ("mirror.py", "sides.py", "watched.py", "launcher.py")
        ):
            return None
        act()
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(previous)


@pytest.mark.parametrize("make", [with_old_view, unlockable])
def test_a_read_at_any_line_leaves_a_mirror_right(ctx, add, make):
    mirror = ctx.mirror(make()[0])
    for turn, way in enumerate(ways_to_add_one(ctx, add, mirror) * 2):
        with before_each_line(mirror.host):
            way()
            mirror.host(write=turn > 2)
        assert mirror.host()[0] == turn + 1


@pytest.mark.usefixtures("timer_signals")
@isolated
def test_signals_that_read_or_interrupt_leave_a_mirror_right(ctx, kernels):
    mirror, add, seen = ctx.mirror(counting(4)), kernels.add.over(4), ctx.empty(4, u32)
    steps, rng = recorded(ctx, add, mirror, 1), random.Random(0)

    def work(handler):
        signal.signal(signal.SIGALRM, handler)
        with contextlib.suppress(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, rng.uniform(1e-6, 5e-4))
            add(mirror, 1)
            mirror.host(write=rng.random() < 0.5)
            steps.run()
            while signal.getitimer(signal.ITIMER_REAL)[0]:
                pass
            time.sleep(0)

    for turn in range(200):
        work(lambda *_: mirror.host())
        assert mirror.host()[0] == 2 * turn + 2
    for _ in range(400):
        work(signal.default_int_handler)
        host = mirror.host().tolist()
        kernels.copy.over(4)(seen, mirror)
        assert seen.tolist() == host
