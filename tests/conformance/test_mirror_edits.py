"""An edit to a mirror's host array is seen or refused."""

import array
import itertools
import mmap
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conformance.helpers import counting, recorded, refused

from clraw import StateError, algorithms
from clraw._types import bulk, watched
from clraw._types.budget import Budget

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


@pytest.mark.parametrize("make", [with_old_view, with_base, large_with_old_view, large_in_a_map])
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


@pytest.mark.parametrize("make", [unlockable, strided, large_unlockable])
def test_a_reset_of_an_array_that_cannot_be_locked_is_seen(ctx, add, make):
    host, alias = make()
    mirror = ctx.mirror(host)
    for write in (lambda: add(mirror, 2)), recorded(ctx, add, mirror, 2).run:
        write()
        alias[0] = 0
    add(mirror, 1)
    assert list(mirror.host()[:2]) == [1, 6]


def test_a_reset_after_a_long_run_or_an_algorithm_is_refused(ctx, add, monkeypatch, transfers):
    monkeypatch.setattr(Budget, "is_spent", lambda budget: True)

    def run(mirror):
        for _ in range(5):
            add(mirror, 1)
        assert transfers.count("download") == 1

    for write in run, lambda mirror: algorithms.scan(counting(4) + 1, out=mirror):
        write(mirror := ctx.mirror(host := array.array("I", range(4))))
        host[0] = 0
        with refused(StateError, "was changed"):
            mirror.close()


def test_the_array_itself_is_downloaded_before_it_is_used(ctx, kernels, add, data):
    mirror = ctx.mirror(host := counting(4))
    older_view = host[:]
    uses = [
        lambda given: kernels.copy.over(4)(data, given) or data.tolist()[0],
        lambda given: data.write(given) or data.tolist()[0],
        lambda given: ctx.buffer(given).tolist()[0],
        algorithms.min,
    ]
    for count, (use, given) in enumerate(itertools.product(uses, [host, older_view]), 1):
        add(mirror, 1)
        assert use(given) == count
    add(mirror, 1)
    add(host, 100)
    add(mirror, 1)
    assert mirror.host()[0] == 110


def test_threads_share_the_work_on_a_large_array(ctx, add, monkeypatch):
    monkeypatch.setattr(bulk, "_LEAST_SHARED_NBYTES", 1)
    monkeypatch.setattr(bulk, "_PIECE_NBYTES", 4096)
    mirror = ctx.mirror(host := counting(10_001))
    for turn, at in enumerate([1023, 1024, 10_000]):
        add(mirror, 1)
        assert mirror.host()[0] == turn + 1
        host[at] = 0
    add(mirror, 1)
    assert np.flatnonzero(mirror.host() != counting(10_001)).tolist()[4:] == [1023, 1024, 10_000]


@pytest.fixture
def look(kernels, data, monkeypatch):
    """Launch on a mirror and give its first element, as after a long run of launches."""

    def look(mirror):
        kernels.copy.over(4)(data, mirror)
        return data.tolist()[0]

    monkeypatch.setattr(Budget, "is_spent", lambda budget: True)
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
