"""A leak of a few bytes for each object shows only after very many."""

import gc

import pytest
from conformance.helpers import isolated
from conformance.test_lifetime import resident_mebibytes

from clraw import u32


@pytest.mark.fault
@isolated
def test_100_000_objects_leave_nothing_behind(ctx, kernels):
    def make_and_drop(batches):
        for _ in range(batches):
            for count in range(1, 451):
                assert ctx.empty(count, u32).handle  # which keeps it out of the pool
            for count in range(1, 51):
                assert ctx.empty_image((1, count), "rgba8").handle
            ctx.finish()

    gc.disable()
    make_and_drop(10)
    before = resident_mebibytes()
    make_and_drop(200)
    grown = resident_mebibytes() - before
    assert grown < 3, grown  # 32 bytes for each
