"""Buffers over 4 GiB, where an offset in 32 bits would wrap."""

import numpy as np
import pytest
from conformance.helpers import assert_holds
from kernels import Kernels

from clraw import u8, u32

STEP = 2**20  # words that are compared at a time


@pytest.mark.parametrize("edge_nbytes", [2**23, 2**32], ids=["in miniature", "4 GiB"])
def test_a_huge_buffer_fills_copies_slices_and_reads(other_ctx, backend, edge_nbytes):
    ctx, edge = other_ctx, edge_nbytes // 4
    count = edge + STEP + 3
    # It takes two. GL's limit is all of the device's memory, and OpenCL's a quarter of it.
    has_room = ctx.device.kind == "gpu" and ctx._runtime.buffers.max_nbytes > 4 * count * (
        1 + 2 * (backend != "cl")
    )
    if edge_nbytes == 2**32 and not has_room:
        pytest.skip("this needs a GPU with room for two buffers of over 4 GiB")
    host = np.arange(count, dtype="uint32")  # each word says where it is
    source, target = ctx.buffer(host), ctx.empty(count, u32)

    target.fill(0x01020304)
    target.read(into=host)
    assert host.min() == host.max() == 0x01020304

    target.copy_from(source)
    changes = {}  # by where they start

    def expect(at, words):
        changes[at] = words = np.asarray(words, "uint32")
        assert_holds(target[at : at + len(words)], words)

    for at in (edge // 2 - 2048, edge - 2048, edge + 4096):  # across 2 GiB, across 4, and beyond
        target[at : at + 4096].fill(at)
        expect(at, [at] * 4096)
    target.view(u8)[4 * edge + 40_001 :][:2].fill(0xFF)
    expect(edge + 10_000, [edge + 10_000 | 0x00FFFF00])
    target[edge + 20_000 :][:20_000].write(ones := np.ones(20_000, "uint32"))
    expect(edge + 20_000, ones)
    for at, source_at in ((5, edge + 7), (edge + 50_000, 9), (count - 5000, edge - 2500)):
        target[at : at + 5000].copy_from(source[source_at : source_at + 5000])
        expect(at, range(source_at, source_at + 5000))
    for at in (edge + 2**16, edge + 2**17 + 1):  # bound in place, and through a copy
        Kernels(ctx, backend).add.over(8)(target[at : at + 8], 3)
        expect(at, range(at + 3, at + 11))

    target.read(into=host)
    for at, words in changes.items():
        assert_holds(host[at : at + len(words)], words)
        host[at : at + len(words)] = range(at, at + len(words))
    for at in range(0, count, STEP):
        assert np.array_equal(
            host[at : at + STEP], np.arange(at, min(at + STEP, count), dtype="u4")
        )
