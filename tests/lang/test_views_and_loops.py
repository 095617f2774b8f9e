"""Slices, loops over them, and arrays that helpers return, against Python on NumPy arrays."""

import itertools  # noqa: F401
import random
import textwrap

import numpy as np
import pytest
from lang.helpers import EFFORT, require

import clraw
from clraw import BuildError, KernelError

HELPERS = """
def weighted(items):
    total = 0
    for k in range(len(items)):
        total += (k + 1) * items[k]
    return total

def typed(items: Array[i32]):
    items[-1] = 77
    return items[0] + len(items)

def multiples(x):
    result = np.zeros(5, i32)
    for k in range(5):
        result[k] = k * x
    return result

def table(x):
    result = np.zeros((2, 3), i32)
    result[1, 2] = x
    return result, (x, 4)

def turned(items):
    if items[0] > 3:
        return [items[1], items[2], 0]
    return [items[1], items[2], items[0] + 1]

def same(items): return items
def copied(items): return items.copy()
def nothing(): return ()
"""
PARAMS = "a: Array[i32], b: Array[i32], m: Array[i32, 2], n: int"
WEIGHTS, BODY = (3, 5, 7), clraw.Struct("Body", mass=clraw.f32)


def function_of(name, body):
    lines = (body if "r = " in body or " = " in body else f"r = {body}").replace(" | ", "\n")
    return f"def {name}(a, b, m, n):\n" + textwrap.indent(f"r = 0\n{lines}\nreturn r\n", "    ")


def text_of(bodies, result="i32"):
    """Each body has arrays of its own, and leaves a number in `r`."""
    text = HELPERS + "".join(function_of(f"body{at}", body) for at, body in enumerate(bodies))
    text += f"def f(out: Array[{result}], a: Array[i32, 2], b: Array[i32, 2], "
    text += "m: Array[i32, 3], n: int):"
    calls = (
        f"\n    out[{at}] = body{at}(a[{at}], b[{at}], m[{at}], n)" for at in range(len(bodies))
    )
    return text + "".join(calls)


def arrays_for(bodies, result):
    numbers = np.random.default_rng(0).integers
    shapes = (len(bodies), 9), (len(bodies), 6), (len(bodies), 4, 5)
    return [np.zeros(len(bodies), result), *(numbers(1, 99, shape, "i4") for shape in shapes)]


def check(ctx, bodies, counts=(2,), result="i32"):
    text = text_of(bodies, result)
    exec(
        text,
        scope := {**globals(), **{name: getattr(clraw, name) for name in ("Array", "i32", "i64")}},
    )
    kernel = clraw.kernel(text)
    for n in counts:
        got, wanted = (arrays_for(bodies, getattr(clraw, result)) for _ in "ab")
        kernel.over(1, on=ctx)(*got, n)
        scope["f"](*wanted, n)
        for at, body in enumerate(bodies):
            assert [x[at].tolist() for x in got] == [x[at].tolist() for x in wanted], (body, n)


def test_a_slice_is_a_view(ctx):
    bodies = ["weighted(a[n:])", "weighted(a[::-1][n::2])", "len(a[n:100])", "a[n:][-1]"]
    bodies += ["weighted(m[1:, n])", "m[::2, n:][1, 1]", "m[n:].shape[0] + m[:, :n].size"]
    bodies += ["weighted(m[..., 1])", "len(a[n + 6 : n + 9])", "typed(a[n : n + 3])"]
    bodies += ["w = a[n:] | n = 0 | w[1] = 5 | r = w[0]", "typed(m[:, 1])", "a[b[0] % 3 :][n]"]
    bodies += ["t = [1, n, 3, 4, 5] | u = t[1:] | u[0] = 9 | r = t[1] + u[n]"]
    bodies += ["t = multiples(n) | u = t[n:] | u[0] = 9 | r = weighted(t)", "weighted(WEIGHTS[n:])"]
    check(ctx, bodies, (0, 2))


@pytest.mark.parametrize("seed", range(EFFORT))
def test_random_slices_are_clamped_as_in_python(ctx, seed):
    pick = random.Random(seed).choice

    def key():
        bounds = ["", "", "n", "-n", "n + 3", "2 * n - 1", "1", "-2", "20", "-20", "b[0] % 12 - 6"]
        return f"{pick(bounds)}:{pick(bounds)}:{pick(['1', '1', '2', '-1', '-3', 'n or 1'])}"

    forms = "weighted(a[{}])", "weighted(a[{}][{}])", "m[{}, {}].sum()", "m[{}][:, {}] = n"
    bodies = [form.format(key(), key()) for form in forms * 3]
    check(ctx, bodies, (*range(-10, 11), 10**9, -(10**9)))


def test_reductions_take_any_array(ctx):
    bodies = ["a.sum()", "sum(a[n:], 5)", "np.sum(m[1:])", "min(a[n:])", "max(m[:, n])", "m.max()"]
    bodies += ["np.min(a[::-2])", "a[:6] @ b", "np.dot(m[0], m[n])", "round(np.linalg.norm(b))"]
    bodies += ["a[n] = 0 | r = all(a) + 2 * any(a[n:]) + 4 * any(a[:n]) + 8 * m.all()"]
    bodies += ["a[n:].sum() if n else b[n + 1 :][0]", "while a[r : r + 5].sum() > 99: r = r + 1"]
    check(ctx, bodies, (0, 2))


def test_a_sum_has_64_bits_where_they_show(ctx):
    require(ctx, "i64")
    check(ctx, ["a[:] = 2**30 | r = a[n:].sum()", "len(a[i64(n) << 40 :])"], result="i64")


def test_assignment_to_a_slice(ctx):
    bodies = ["a[n:] = 0", "a[n:] = a[: len(a) - n]", "a[: len(a) - n] = a[n:]", "a[:6] = b[::-1]"]
    bodies += ["a[:0:-1] = a[-2::-1]", "m[1:] = m[:-1]", "m[:, 1:] = m[:, :-1]", "m[n] = m[3]"]
    bodies += ["m[:] = a[:5]", "m[1] = 1, 2, 3, n, 5", "a[0:4] = m[:, n]", "m[:, n] = a[0:4]"]
    bodies += ["a[1:] += a[:-1] | r = 0", "w = m[n] | w *= 3", "a[1:] = a[1]", "a[n:] = [7]"]
    bodies += ["t = multiples(n) | t[:] = t[::-1] | b[1:] = t", "m[0], m[1] = m[1], m[0]"]
    check(ctx, bodies, (0, 2))


def test_loops_over_arrays(ctx):
    loops = ["x, y in zip(a, b)", "x, y in zip(reversed(a), a[n:])", "x, y in enumerate(a[n:], 4)"]
    loops += ["x, y in zip(WEIGHTS, a[n:])", "x, y in zip(range(1, n * 9, 2), m[1])"]
    loops += ["x, (y, z) in enumerate(zip(a, reversed(range(0, n * 5, 3))))"]
    loops += ["x, y in np.ndindex(m.shape)", "x, y in np.ndindex(n, 3)"]
    loops += [
        "x, y in itertools.product((4, 1), range(n))",
        "x, y in itertools.product((1, n), WEIGHTS)",
    ]
    loops += ["x, y in itertools.product(range(-1, 2), repeat=2)"]
    bodies = [f"for {loop}: r = (r * 3 + x * 5 + y) % 9973" for loop in loops]
    bodies += [
        "for k, x in enumerate(reversed(a)): a[k] = x + 1",
        "for x in a[n + 5 : n + 9]: r = r + x",
    ]
    bodies += ["for at in np.ndindex(*m.shape): m[at] = at[0]", "for row in m[n:]: row[n:] = 1"]
    bodies += ["sum(m[x, y] for x, y in np.ndindex(2, 2))"]
    check(ctx, bodies, (0, 2))


def test_break_and_continue(ctx):
    loops = ["x, y in ((1, 2), (n, 3), (2, a[0]), (3, 1))", "x, y in np.ndindex(4, n + 1)"]
    tails = ["if x == 2: break", "if x == n: continue", "if x == n: break |  if y == 2: continue"]
    bodies = [
        f"for {loop}: |  r = r + 1 |  {tail} |  r = r * 3 + y | r = r * 10 + x"
        for loop in loops
        for tail in tails
    ]
    bodies += ["for k in (0, 1, 2, 3): |  if k == 2: break |  r = r + (n, 5)[k]"]
    bodies += [
        "for w in (a, b): |  for x in w: |   if x < 30: break |  if w[0] > 90: break |  w[0] = 1"
    ]
    check(ctx, bodies, (0, 1, 2, 3))


def test_a_helper_returns_and_takes_new_arrays(ctx):
    bodies = [
        "t = multiples(n) | t[0] = 4 | r = weighted(t)",
        "multiples(3)[n]",
        "len(multiples(n))",
    ]
    bodies += ["t, (x, y) = table(n) | r = t[1, n] + x * y", "weighted(multiples(n))"]
    bodies += ["typed(np.zeros(4, i32))", "weighted([n, 2, a[0]])", "multiples(n).sum()"]
    bodies += ["t = [n, 2, 3] | for _ in range(7): t = turned(t) | r = weighted(t)"]
    bodies += ["t = multiples(n) | u = t[1:].copy() | t[1] = 0 | r = weighted(u)"]
    bodies += ["t = multiples(n) | u = copied(t) | t[1] = 9 | r = weighted(u)"]
    bodies += ["t = [n, 2, 3] | u = t.copy() | u[0] = 9 | r = t[0] + u[0]"]
    bodies += ["for x in multiples(n): r = r * 2 + x"]
    check(ctx, bodies, (0, 2))


def test_a_variable_may_start_as_a_large_literal(ctx):
    fnv = "h = 2166136261 | for x in a: h = (h ^ x.astype(np.uint32)) * 16777619 | r = h >> 8"
    with np.errstate(over="ignore"):
        check(ctx, [fnv])
    require(ctx, "i64")
    bodies = [
        "r = 1 << 62 | for x in a: r = min(r, i64(x))",
        "r = 1 << 40 | for x in a[:n]: r = min(r, x)",
    ]
    bodies += [
        "if n: r = 1 << 40",
        "r = 0x9E3779B9 | for k in range(5): r = (r * 69069 + k) & 0xFFFFFFFF",
    ]
    check(ctx, bodies, (0, 2), result="i64")


def test_a_vector_with_a_lane_for_each_axis_picks_an_element(ctx):
    text = """
        def f(grid: Array[i32, 2], at: vec(i32, 2)):
            grid[at] += grid[at - 1]
            atomic_add(grid, at, 100)"""
    clraw.kernel(text).over(1, on=ctx)(grid := np.int32([[0, 1, 2], [3, 4, 5]]), (1, 2))
    assert grid.tolist() == [[0, 1, 2], [3, 4, 106]]


def test_slices_of_vectors_structs_and_shared_arrays(ctx):
    text = """
        def f(points: Array[vec(f32, 2)], bodies: Array[BODY], out: Array[f32], n: int):
            tile = shared(6, f32)
            tile[:] = 0.5
            for step in (1, 2, 3):
                if step > n:
                    break
                barrier()
                tile[n:] += step
            points[n:] = (7, 8)
            points[:n] *= 2
            for point, body in zip(points[1:], reversed(bodies)):
                body.mass += point.x
                point.y = -1
            out[0], out[1], out[2] = points.sum(), points[n:].max(), tile[1:].sum()"""
    points = ctx.buffer(np.float32([[1, 2], [3, 4], [5, 6]]), clraw.vec(clraw.f32, 2))
    bodies, out = ctx.zeros(3, BODY), np.zeros(3, "f4")
    clraw.kernel(text).over(1, 1)(points, bodies, out, 2)
    assert np.asarray(points).tolist() == [[2, 4], [6, -1], [7, -1]]
    assert (np.asarray(bodies)["mass"].tolist(), out.tolist()) == ([0, 7, 6], [17, 7, 14.5])


FAILING = {
    "a[:n][2]": "outside its slice",
    "a[:n][-3] = 1": "outside its slice",
    "a[n:] = b": "lengths that differ",
    "len(a[:: n - 2])": "cannot be 0",
    "min(a[n:n])": "empty array",
    "m[n + 2].sum()": "index 4 is outside",
    "a @ b": "lengths of these arrays differ",
    "for x, y in zip(a, b, strict=True): r = x": "lengths that differ",
}


def test_what_python_refuses_fails(ctx):
    text = HELPERS + "".join(function_of(f"body{at}", body) for at, body in enumerate(FAILING))
    calls = (f"\n    if only == {at}: b[0] = body{at}(a, b, m, n)" for at in range(len(FAILING)))
    kernel = clraw.kernel(f"{text}def f({PARAMS}, only: int):{''.join(calls)}")
    for only, (body, words) in enumerate(FAILING.items()):
        with pytest.raises(KernelError, match=words) as caught:
            kernel.over(1, on=ctx)(*(x[0] for x in arrays_for([body], "i4")[1:]), 2, only)
        assert body in str(caught.value)
        assert f"body{only} was called here" in str(caught.value)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("a[:] = a[::-1]", "may overlap"),
        ("a[:] = m", "too few axes"),
        ("a[1:] + b", "one element at a time"),
        ("t = [1, 2, n] | r = sum(t[n:])", "use np.zeros"),
        ("t = same(multiples(n)) | r = same(t)[0]", r"return a \.copy\(\)"),
        ("t = [n, 1, 2] | u = t | while n: t = turned(t)", "use another name"),
        ("t = a[n:].copy()", "constant shape"),
        ("t = [1, 2, n, 4] | t[1:] = [7]", "lengths that differ"),
        ("np.multiply([1, n], 2)[0]", "make a vector"),
        ("np.minimum((1, 2), (3, 0))[1]", "make a vector"),
        ("t = [n, 2] | u = t.copy() | u[0] = 4.5", "cannot make it float32"),
        ("nothing()", "write `return` alone"),
        ("a[n / 2 :][0]", "counts in integers"),
    ],
)
def test_what_cannot_be_done_is_refused(body, words):
    with pytest.raises(BuildError, match=words):
        clraw.kernel(text_of([body])).source("opencl")


def test_an_error_in_a_helper_names_each_call(cl_ctx):
    text = """
        def inner(a, k): return a[k]
        def outer(a, k): return inner(a, k)
        def f(a: Array[i32], k: {}):
            a[0] = outer(a, k)
            a[1] = outer(a, k + 1)"""
    with pytest.raises(BuildError, match=r"(?s)2:.*3:.*inner is called.*5:.*outer is called"):
        clraw.kernel(text.format("f32")).source("opencl")
    with pytest.raises(KernelError, match=r"(?s)3: inner was called.*5: outer may.*6: outer may"):
        clraw.kernel(text.format("i32")).over(1, on=cl_ctx)(np.zeros(2, "i4"), 1)


def test_a_shared_array_that_a_language_lacks_is_named():
    with pytest.raises(clraw.Unsupported, match="tile has the type float64"):
        clraw.kernel("def f(a: Array[f32]): tile = shared(4, f64); a[0] = tile[0]").source("gles")
