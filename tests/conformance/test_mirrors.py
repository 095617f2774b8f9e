"""A mirror copies only when the other side has changed."""

import numpy as np
import pytest
from conformance.helpers import assert_holds, counting, refused

from clraw import StateError, algorithms, u32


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
