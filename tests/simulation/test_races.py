"""Races and reads of unwritten shared memory are reported, and correct kernels are left alone."""

import numpy as np
import pytest

import clraw
from clraw import f32, i32, vec

Body = clraw.Struct("Body", pos=vec(f32, 2), vel=vec(f32, 2), path=(vec(f32, 3), 2))
HEADING = """\
def position(body):
    return body.pos

def program(a: Array[i32], b: Array[i32], v: Array[vec(f32, 4)], bodies: Array[Body]):
    i, at = global_id(0), local_id(0)
    tile = shared(4, i32)
    parts = shared(4, Body)
"""


def simulate(body, size=4, *, same=False):
    """The body starts at line 8, and each `;` starts another."""
    kernel = clraw.kernel(HEADING + "".join(f"    {line}\n" for line in body.split("; ")))
    a, b = np.arange(16, dtype=i32).reshape(2, 8)
    kernel.simulate(size, 4)(a, a if same else b, np.ones((8, 4), f32), np.zeros(8, Body.dtype))
    return a


@pytest.mark.parametrize(
    ("body", "element", "first", "second"),
    [
        ("a[0] = i", "a[0]", (0, "writes", 8), (1, "writes", 8)),
        ("a[2] += 1", "a[2]", (0, "writes", 8), (1, "reads", 8)),
        ("x = a[i + 1]; a[i] = x", "a[1]", (0, "reads", 8), (1, "writes", 9)),
        ("a[i] = 1; b[i] = a[i - 8 - (i > 0)]", "a[0]", (0, "writes", 8), (1, "reads", 9)),
        ("a[0] = 1; if i == 3: a[0] = 2", "a[0]", (0, "writes", 8), (3, "writes", 9)),
        ("a[0] = 1; a[0] = 2", "a[0]", (0, "writes", 8), (1, "writes", 8)),
        ("if i == 0: a[0] = 0; atomic_add(a, 0, 1)", "a[0]", (0, "writes", 8), (1, "atom", 9)),
        ("atomic_add(a, 0, 1); if i == 2: b[0] = a[0]", "a[0]", (0, "atom", 8), (2, "reads", 9)),
        ("v[i].y = v[i + 1].sum()", "v[1][1]", (0, "reads", 8), (1, "writes", 8)),
        ("a[i : i + 2] = i", "a[1]", (0, "writes", 8), (1, "writes", 8)),
        ("p = bodies[0]; p.vel.y = i", "bodies[0].vel[1]", (0, "writes", 9), (1, "writes", 9)),
        (
            "p = bodies[i + 1]; bodies[i].pos = position(p)",
            "bodies[1].pos[0]",
            (0, "reads", 8),
            (1, "writes", 9),
        ),
        ("tile[at] = 1; a[i] = tile[3 - at]", "tile[2]", (1, "reads", 9), (2, "writes", 8)),
        (
            "tile[at] = 1; barrier(); a[i] = tile[at - 1]; tile[at] = 2",
            "tile[0]",
            (0, "writes", 11),
            (1, "reads", 10),
        ),
        (
            "w = v[3 - i]; v[i] = 2; barrier(); v[i] = w",
            "v[3][0]",
            (3, "writes", 9),
            (0, "reads", 8),
        ),
    ],
)
def test_a_race_names_the_element_both_work_items_and_both_lines(body, element, first, second):
    with pytest.raises(clraw.KernelError) as caught:
        simulate(body)
    heading, *lines = str(caught.value).splitlines()
    assert heading == f"kernel 'program': two work-items race on {element}"
    for line, (item, verb, number) in zip(lines, (first, second), strict=False):
        assert line.startswith(f"  work-item {item} {verb}")
        assert line.endswith(f"it at <kernel>:{number}")
    assert (caught.value.work_item, caught.value.line) == ((second[0],), second[2])


@pytest.mark.parametrize(
    "body",
    [
        "b[i] = a[0] + a[1]",
        "a[0] = 7",
        "atomic_add(a, 0, 1); atomic_max(a, 0, i)",
        "if i < 4: v[0][i] = v[0][i] + 1",
        "v[i].x = v[i - 1].y + v[i - 1].zw.sum()",
        "bodies[i].vel += position(bodies[i - 1])",
        "other = bodies[i - 1]; mine = bodies[i]; mine.vel = other.pos",
        "for other in bodies: bodies[i].vel += other.pos",
        "a[i] = 1; barrier(); b[i] = a[i ^ 3]",
        "tile[at] = i; barrier(); x = tile[3 - at]; barrier(); tile[at] = x",
        "w = v[i ^ 1]; barrier(); v[i] = w",
        "parts[at].pos = 1; barrier(); p = parts[3 - at]; v[i].xy = p.pos",
        "p = parts[at]; p.pos = p.vel = p.path[0] = p.path[1] = 1; barrier(); bodies[i] = parts[0]",
        "if at == 0: tile[0] = 0; barrier(); atomic_add(tile, 0, 1); barrier(); a[i] = tile[0]",
    ],
)
def test_a_correct_kernel_is_not_reported(body):
    simulate(body, 8)


def test_two_names_for_one_array_are_one_array():
    assert simulate("a[i] = b[i] * 2; b[i] += 1", 8, same=True).tolist() == list(range(1, 17, 2))
    with pytest.raises(clraw.KernelError, match=r"race on a\[1\]"):
        simulate("a[i] = b[i + 1]", same=True)


def test_a_barrier_does_not_order_groups():
    with pytest.raises(clraw.KernelError, match="different groups"):
        simulate("a[i] = 1; barrier(); b[i] = a[7 - i]", 8)


@pytest.mark.parametrize(
    ("body", "element", "item"),
    [
        ("a[i] = tile[at]", "tile[0]", 0),
        ("if i != 6: tile[at] = 1; barrier(); a[i] = tile[at]; barrier()", "tile[2]", 6),
        ("atomic_add(tile, 1, 1)", "tile[1]", 0),
        ("parts[at].pos = 1; bodies[i] = parts[at]", "parts[0].vel[0]", 0),
        ("p = parts[at].pos; parts[at].pos = 1; v[i].xy = p", "parts[0].pos[0]", 0),
        ("while tile[at] != -1: pass", "tile[0]", 0),
    ],
)
def test_a_read_of_shared_memory_that_nobody_wrote_is_reported(body, element, item):
    with pytest.raises(clraw.KernelError, match="no work-item of its group has written") as caught:
        simulate(body, 8)
    assert f"work-item {item} reads {element}," in str(caught.value)
    assert caught.value.__notes__ == [f"in work-item {item} of kernel 'program'"]
