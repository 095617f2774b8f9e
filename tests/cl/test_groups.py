"""Global offsets, and kernels that declare their group."""

import numpy as np
import pytest

from clraw import i32

# PoCL 7.1 cannot run a kernel that calls get_global_offset with a variable.
WHERE = """kernel void where(global int *out) {
    vstore3((int3)(get_global_offset(0), get_global_offset(1), get_global_offset(2)), 0, out);
    for (int k = 0; k < 3; k++) {
        atomic_max(out + 3 + k, (int)get_global_id(k));
        out[6 + k] = get_local_size(k);
    }
}"""


def where(kernel, *args, **options):
    """The offset, the last id and the group, on each axis."""
    out = np.zeros((3, 3), i32)
    kernel.over(*args, **options)(out)
    return out.tolist()


@pytest.mark.parametrize(
    ("size", "offset", "first", "last"),
    [(4, 10, [10, 0, 0], [13, 0, 0]), ((2, 3, 4), (5, 0, 7), [5, 0, 7], [6, 2, 10])],
)
def test_an_offset_shifts_the_ids(cl_ctx, size, offset, first, last):
    assert where(cl_ctx.build(WHERE).where, size, offset=offset)[:2] == [first, last]


@pytest.mark.parametrize("offset", [-1, (1, 1), 2**64 - 2])
def test_wrong_offsets(prog, offset):
    with pytest.raises(ValueError, match="kernel 'inc'"):
        prog.inc.over(4, offset=offset)


def test_a_declared_group_is_used_and_enforced(cl_ctx):
    kernel = cl_ctx.build("__attribute__((reqd_work_group_size(4, 2, 1))) " + WHERE).where
    assert kernel.compile_work_group_size == (4, 2, 1)
    wanted = [[0, 0, 0], [7, 1, 0], [4, 2, 1]]
    assert where(kernel, (8, 2)) == where(kernel, (8, 2), (4, 2)) == wanted
    assert where(kernel, groups=2) == where(kernel, 5, pad=True) == wanted
    with pytest.raises(ValueError, match=r"declares groups of \(4, 2, 1\)"):
        kernel.over((8, 2), (2, 2))
    with pytest.raises(ValueError, match="does not divide"):
        kernel.over((6, 2))
