"""Each part of the language gives in a simulation what it gives on a device."""

import math

import numpy as np
import pytest

import clraw
from clraw import Array, f32, global_id, i32, u8, vec

vec3 = vec(f32, 3)
vec4 = vec(f32, 4)
Inner = clraw.Struct("Inner", weight=f32, count=i32)
Body = clraw.Struct("Body", pos=vec4, inner=Inner, hits=(i32, 2))
N = 8

HEADING = """
def heavier(p, by: f32 = 2):
    p.inner.weight += by
    return p

def as_byte(x: u8):
    return x + u8(200)

def both(x) -> tuple[f32, u8]:
    return x, x * 33

def fill(row: Array[f32], value):
    row[1:] = value

def total_of(row):
    total = 0
    for x in row:
        total += x
    return total

def program(
    out: Array[f32, 2], px: Array[u8, 2], n: Array[i32], x: Array[f32], v: Array[vec4],
    bodies: Array[Body], scale: float, shift: vec3, one: Inner,
):
    i = global_id(0)
    o = out[i]
"""
CASES = {
    "swizzles": "w = v[i].wzyx; w.xy = w.zw; w.b += 1; o[0:4] = w; v[i].zx = w.xy",
    "vector operators": "o[0:4] = v[i] * (1, 2, 3, 4) - scale; o[4:6] = v[i] @ v[i], v[i].sum()",
    "vector functions": """
        o[0:3] = min(v[i].xyz, shift); o[3] = np.linalg.norm(v[i]); o[4:8] = np.clip(v[i], 0, 1)
        o[8] = any(v[i] > 1); o[9] = max(v[i]); o[10:14] = np.where(v[i] > 0, v[i], 7)
    """,
    "constructors": """
        o[0:4] = vec4(shift, i); o[4:7] = vec3(2); o[7:10] = i32(shift * 3)
        bodies[i] = Body(v[i], Inner(count=i), (i, 5))
    """,
    "views": "p = bodies[i]; p.pos.x = 3; q = p.inner; q.count += 2; p.hits[i % 2] = 9",
    "two views of one element": """
        p = bodies[i]; q = bodies[i + 0 * n[i]]; p.inner.count += 1; q.inner.count += 1
    """,
    "a name that is only read": "old = v[i]; v[i] = 0; o[0:4] = old",
    "a swap": "t = local_array(2, vec4); t[0] = v[i]; t[0], t[1] = t[1], t[0]; o[0:4] = t[1]",
    "a name that is changed after it is rebound": """
        t = v[i]; v[i] = 5; o[0:4] = t; t = vec4(1); t.x = 2; o[4:8] = t
    """,
    "copies of variables": """
        u = v[i] * 1; w = u; w += 1; old = u; u.x = 7; o[0:4] = u; o[4:8] = w; o[8:12] = old
    """,
    "a changed parameter": "shift.x += i; one.count += 1; o[0:3] = shift; o[3] = one.count",
    "items of a tuple": """
        u = v[i] * 1; w = v[i] * 2
        for each in (u, w): each *= 2
        o[0:4] = u + w
    """,
    "helpers copy": "p = bodies[i].copy(); q = heavier(p); o[0] = q.inner.weight; bodies[i] = q",
    "annotations": "o[0] = as_byte(n[i]); a, b = both(i); o[1] = a; o[2] = b",
    "wrapping": "n[i] = n[i] * 2_000_000_011 + 2_000_000_000; px[i, 0] = px[i, 1] * 3 + 250",
    "stores wrap": "px[i, 0] = i * 100; px[i, 1] = -i; n[i] = x[i] * 10",
    "a sum of bytes": """
        o[0] = total_of(px[i]); best = 0
        for k in range(4):
            if px[i, k] > best: best = px[i, k]
        o[1] = best * 2; o[2] = px[i, 0] + px[i, 1]; o[3] = (px[i, 0] & 1) + (i - 200 + 200)
    """,
    "bytes that stay bytes": """
        r = px[i, 0]; low = 0
        for k in range(4): r = r << 1 ^ k
        o[0] = r; o[1] = max(px[i, 1], low) * 2; o[2] = max(px[i, 1], 1) * 2
    """,
    "a view with two names": "p = v[i]; q = p; q.x = 70; o[0:4] = p",
    "np.zeros": "t = np.zeros(2, Body); t[i % 2].pos.y = 2; o[0:4] = t[1].pos",
    "math": "o[0] = math.sqrt(x[i]); o[1] = math.log(x[i] * 0); o[2] = math.acos(x[i])",
    "euclid": """
        o[0] = div_euclid(n[i], -3); o[1] = mod_euclid(n[i], -3); o[2] = div_euclid(i - 4, -3)
        o[3] = mod_euclid(n[i], n[i] * 0); o[4:8] = div_euclid(i32(v[i] * 9), -2)
    """,
    "slices": "s = o[2:6]; s += v[i]; s.x = 1; o[8:10] = x[i // 2 : i // 2 + 2].yx",
    "slices as arrays": """
        fill(o[0:4], 3); fill(o[14:18], 4); o[4:9] = total_of(px[i, 1:]); o[9] = len(x[6:10])
        for each in x[6:10]: o[10] += each
    """,
    "shapes": "o[0:4] = len(out), out.shape[1], out.size, len(v); o[-1] = len(o)",
    "atomics": """
        atomic_add(n, 0, i); atomic_max(x, 1, i); atomic_xor(n, 1, 1 << i); atomic_min(n, 2, -i)
        o[0] = atomic_exchange(out, (i, 1), 3); atomic_compare_exchange(o, 1, 3, i)
    """,
}


def arguments():
    random = np.random.default_rng(1)
    bodies = np.zeros(N, Body.dtype)
    bodies["pos"], bodies["inner"]["weight"] = random.normal(size=(N, 4)), np.arange(N)
    return [
        np.zeros((N, 16), f32),
        random.integers(100, 256, (N, 4), u8),
        random.integers(-99, 99, N, i32),
        *(random.normal(size=shape).astype(f32) for shape in (N, (N, 4))),
        bodies,
        0.1,
        (0.5, -1, 2),
        {"weight": 1.5, "count": 4},
    ]


@pytest.mark.parametrize("case", CASES)
def test_a_simulation_gives_what_a_device_gives(cl_ctx, case):
    lines = (line.removeprefix(" " * 8) for line in CASES[case].strip().splitlines())
    kernel = clraw.kernel(HEADING + "".join(f"    {line}\n" for line in lines))
    before, ours, theirs = arguments(), arguments(), arguments()
    kernel.simulate(N)(*ours)
    kernel.over(N, on=cl_ctx)(*theirs)
    for got, wanted in zip(ours[:5], theirs, strict=False):
        np.testing.assert_allclose(got, wanted, rtol=1e-6 * (got.dtype.kind == "f"))
    assert (ours[5] == theirs[5]).all()
    assert any(a.tobytes() != b.tobytes() for a, b in zip(before[:6], ours, strict=False))


@pytest.mark.parametrize("over", [{}, {"group": (2, 4)}, {"group": (2, 2), "offset": (3, 1)}])
def test_ids_are_those_of_a_device(cl_ctx, over):
    @clraw.kernel
    def ids(out: Array[i32, 3]):
        row = out[global_id(0), global_id(1)]
        for axis in (0, 1):
            row[axis], row[2 + axis] = clraw.local_id(axis), clraw.group_id(axis)
            row[4 + axis], row[6 + axis] = clraw.global_size(axis), clraw.group_size(axis)

    ours, theirs = np.zeros((2, 8, 8, 8), i32)
    ids.simulate((5, 6), **over)(ours)
    ids.over((5, 6), on=cl_ctx, **over)(theirs)
    assert ours.tolist() == theirs.tolist()


@pytest.mark.parametrize(
    ("name", "dtype", "channels"),
    [("rgba8", "u1", (4,)), ("r32f", "f4", ()), ("rgba16f", "f2", (4,)), ("rgba16ui", "u2", (4,))],
)
def test_pixels_are_converted_as_on_a_device(cl_ctx, name, dtype, channels):
    @clraw.kernel
    def brighten(out: clraw.Image[name], image: clraw.Image[name]):
        row, column = global_id(0), global_id(1)
        pixel = image[row, -1 - column]
        pixel *= 3
        out[row, column] = pixel

    image = np.random.default_rng(0).integers(0, 120, (3, 5, *channels)).astype(dtype)
    ours, theirs = np.zeros((2, *image.shape), dtype)
    brighten.simulate((3, 5))(ours, image)
    brighten.over((3, 5), on=cl_ctx)(theirs, image)
    assert ours.tolist() == theirs.tolist()


def test_math_is_replaced_under_any_name_and_in_a_closure():
    root = math.sqrt

    @clraw.kernel
    def roots(a: Array[f32]):
        a[global_id(0)] = root(a[global_id(0)])

    a = np.array([4, -1], f32)
    roots.simulate(2)(a)
    np.testing.assert_equal(a, [2, np.nan])


@pytest.mark.parametrize("how", ["nearest", "linear"])
@pytest.mark.parametrize(
    ("address", "mode"),
    [
        ("clamp_to_edge", "edge"),
        ("clamp", "constant"),
        ("repeat", "wrap"),
        ("mirrored_repeat", "symmetric"),
    ],
)
def test_a_sample_has_whole_numbers_at_pixel_centres(how, address, mode):
    sampler = clraw.Sampler(how, address)

    @clraw.kernel
    def look(out: Array[f32], image: clraw.Image(format="r32f"), at: Array[f32, 2]):
        out[global_id(0)] = clraw.sample(image, *at[global_id(0)], sampler)

    random = np.random.default_rng(0)
    image, at = random.random((3, 4), "f4"), random.uniform(-4, 7, (40, 2)).astype(f32)
    look.simulate(40)(out := np.zeros(40, f32), image, at)
    padded, (rows, columns) = np.pad(image, 5, mode), (at if how == "linear" else at.round()).T + 5
    along = [[np.interp(x, range(14), line) for line in padded] for x in columns]
    wanted = [np.interp(y, range(13), line) for y, line in zip(rows, along, strict=True)]
    np.testing.assert_allclose(out, wanted, atol=1e-5)
