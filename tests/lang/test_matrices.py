"""Matrices, against NumPy."""

import pickle

import numpy as np
import pytest
from lang.helpers import require

import clraw
from clraw import Array, BuildError, KernelError, f32, f64, global_id, i32, mat, vec

mat2, mat3, vec3 = mat(f32, 2, 2), mat(f32, 3, 3), vec(f32, 3)
TURN = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]], "f4")
SHEAR = mat3([[1, 2, 0], [0, 1, 0], [0, 0, 3]])
UP = vec3(0, 2, 0)
RANDOM = np.random.default_rng(0)

EXPRESSIONS = """
    a @ b; a @ v; v @ a; a.T @ b.T; a @ b @ a; a @ (1, 2, 3); np.dot(a, v); a.dot(b); np.inner(a, b)
    a + b; a - 1; 2 / (a + 9); -a * b; a ** 2; abs(a); a * v; v - a; a // 0.25; a * (1, 2, 3); a[1]
    a[-1, 0]; a[k]; a[k, k - 1]; a[:, k]; a[k][1]; a[0][k]; a[:2, 1:]; a[::-1]; a.T[k]; (a @ b)[k]
    a[..., 1]; a[1:, k]; np.sqrt(abs(a)); np.maximum(a, v); np.clip(a, -0.5, b + 9); np.modf(a)[0]
    np.where(a > b, a, 0); (a > 0) & (b > 0); (a == a).all(); np.any(a > 9); a if k else b
    np.linalg.det(a); np.linalg.inv(a); np.linalg.solve(a, v); np.linalg.solve(a, b); np.trace(a)
    np.linalg.det(a[:2, :2]); np.linalg.matrix_power(a, 5); np.linalg.matrix_power(a, -2)
    np.linalg.norm(a); np.linalg.norm(a, axis=1); a.sum(); np.sum(a, axis=0); a.max(axis=1)
    a.mean(); np.prod(a, 1); sum(a); sum([a, b]); np.eye(3); np.eye(2, 3, 1); np.outer(v, a[0])
    np.diag(v); np.diag(a); np.cross(v, a[1]); np.transpose(a); np.zeros_like(a)
    np.array([v, a[0]]); np.ones(3); np.column_stack((v, v, a[1])); (a * 9).astype(np.int32)
    np.allclose(a, a); np.array_equal(a, b); TURN @ v; a @ TURN.T; TURN * 2
    np.linalg.inv(SHEAR) @ a; SHEAR[k]; UP * a; UP.y; TURN[k, 0]; mat3([v, (1, 2, 3), [k, 5, 6]])
    mat2([[1, k], [2, 3]]); mat3(2); len(a) + a.shape[1]; np.linalg.inv(a * 1e-15) * 1e-15
    np.linalg.inv(TURN); np.vdot(a, b); np.vecdot(a, b)
"""


def check(ctx, expressions, parameters, **arguments):
    """Each expression, on the device and in a simulation, gives what NumPy does."""
    expected = [np.asarray(eval(text, globals() | arguments), "f8") for text in expressions]
    lines = [f"def compute(out: Array[f32, 2], {parameters}):"]
    for row, (text, value) in enumerate(zip(expressions, expected, strict=True)):
        lines.append(f"    r{row} = {text}")
        for at, index in enumerate(np.ndindex(value.shape)):
            lines.append(f"    out[{row}, {at}] = r{row}{list(index) if index else ''}")
    kernel = clraw.kernel("\n".join(lines))
    for launch in kernel.over(1, on=ctx), kernel.simulate(1):
        launch(out := np.zeros((len(expressions), 16), "f4"), **arguments)
        for text, value, row in zip(expressions, expected, out, strict=True):
            np.testing.assert_allclose(row[: value.size], value.ravel(), 2e-4, 1e-5, err_msg=text)


@pytest.mark.parametrize("part", range(3))
def test_expressions(ctx, part):
    a, b = (RANDOM.normal(size=(2, 3, 3)) + 2 * np.eye(3)[::-1]).astype("f4")
    each = [text.strip() for text in EXPRESSIONS.replace("\n", ";").split(";") if text.strip()]
    check(ctx, each[part::3], "a: mat3, b: mat3, v: vec3, k: int", a=a, b=b, v=vec3(1, -2, 4), k=1)


@pytest.mark.parametrize(
    ("name", "rows", "columns"), [("f32", 3, 3), ("f32", 2, 4), ("i32", 4, 3), ("f64", 3, 2)]
)
def test_arrays_have_no_padding(ctx, name, rows, columns):
    require(ctx, name)
    scalar = getattr(clraw, name)
    given, square = mat(scalar, rows, columns), mat(scalar, rows, rows)

    @clraw.kernel
    def gram(out: Array[square, 2], a: Array[given, 2], shift: given):
        i, j = global_id(0), global_id(1)
        out[i, j] = (a[i, j] + shift) @ a[i, j].T

    a = RANDOM.integers(-9, 9, (2, 5, rows, columns)).astype(scalar)
    expected = (a + a[0, 0]) @ a.swapaxes(2, 3)
    out = ctx.zeros((2, 5), square)
    gram.over((2, 5))(out, ctx.buffer(a, given), a[0, 0])
    np.testing.assert_array_equal(np.asarray(out), expected)
    copy = pickle.loads(pickle.dumps(gram))
    copy.over((2, 5), on=ctx)(host := np.zeros_like(expected), a, a[0, 0].tolist())
    np.testing.assert_array_equal(host, expected)


@clraw.function
def edit(all_of, m, k):
    m = m.copy()
    m[0] = m[1]
    m[k, 2] = 5
    m[k - 2][k] += 7
    m[:, k] *= 2
    m.T[2, 0] = -1
    m[1:, :2] = m[:2, 1:]
    m @= TURN
    all_of[0] = m
    all_of[1][k] = (1, 2, 3)
    all_of[1, k, -1] = 9
    all_of[2] = all_of[2].T
    view = all_of[3]
    view[k, 0] = 11
    view += 1
    total, turned = 0, TURN
    for row in m:
        total += np.outer(row, row)
        turned = turned @ TURN
    all_of[4] = total + turned
    sums = np.zeros((3, 3), "f4")
    sums += m
    all_of[5] = sums * 2 + sums.T


def test_stores(ctx):
    @clraw.kernel
    def edits(a: Array[mat3], m: mat3, k: int):
        edit(a, m, k)

    a = RANDOM.integers(0, 9, (6, 3, 3)).astype("f4")
    edit(expected := a.copy(), a[0], 1)
    for launch in edits.over(1, on=ctx), edits.simulate(1):
        launch(found := a.copy(), a[0], 1)
        np.testing.assert_array_equal(found, expected)


def test_in_structs_shared_and_local_arrays_and_rows(ctx):
    body = clraw.Struct("Body", mass=f32, inertia=mat3, count=i32)

    @clraw.function
    def both(m: mat3) -> tuple[mat3, f32]:
        return m.T, np.trace(m)

    @clraw.kernel
    def mix(bodies: Array[body], one: body, plain: Array[f32, 3]):
        i = global_id()
        tile, own = clraw.shared(4, mat3), clraw.local_array(2, mat3)
        tile[i] = plain[i]
        clraw.barrier()
        own[i % 2] = tile[3 - i] @ one.inertia
        bodies[i].inertia, bodies[i].mass = both(own[0] + own[1])
        plain[i] = bodies[i].inertia

    plain = RANDOM.integers(0, 9, (4, 3, 3)).astype("f4")
    expected = (plain[::-1] @ SHEAR).swapaxes(1, 2)
    mix.over(4, 4, on=ctx)(bodies := np.zeros(4, body), body(inertia=SHEAR), plain)
    assert body.itemsize == 44
    np.testing.assert_array_equal(bodies["inertia"], expected)
    np.testing.assert_array_equal(bodies["mass"], expected.trace(axis1=1, axis2=2))
    np.testing.assert_array_equal(plain, expected)


def test_doubles_are_solved_to_their_precision(ctx):
    require(ctx, "f64")
    mat4 = mat(f64, 4, 4)

    @clraw.kernel
    def invert(a: Array[mat4], det: Array[f64]):
        i = global_id()
        det[i] = np.linalg.det(a[i])
        a[i] = np.linalg.inv(a[i])

    a = RANDOM.normal(size=(50, 4, 4))
    invert.over(50, on=ctx)(found := a.copy(), det := np.zeros(50))
    np.testing.assert_allclose(found, np.linalg.inv(a), 1e-9)
    np.testing.assert_allclose(det, np.linalg.det(a), 1e-9)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("a[0][k, 0] = 1", "index 2 .* rows"),
        ("a[0] = a[0][0, -k - 1]", "index -3 .* columns"),
        ("a[0] = np.linalg.inv(mat2([[1, k], [2, 4]]))", "singular"),
    ],
)
def test_failures(ctx, line, words):
    kernel = clraw.kernel(f"def fails(a: Array[mat2], k: int):\n    {line}")
    with pytest.raises(KernelError, match=words):
        kernel.over(1, on=ctx)(np.zeros((1, 2, 2), "f4"), 2)


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("a[0] = a[0] @ UP", "as many columns as rows"),
        ("a[0] = a[0] + TURN", "cannot be broadcast"),
        ("a[0] = mat2(1, 2, 3, 4)", "2 rows of 2 numbers"),
        ("a[0][2, 0] = 1", "outside an axis of length 2"),
        ("row = a[0][1]; row[0] = 1", r"would miss the original: write m\[i, j\]"),
        ("turned = a[0].T; turned += 1", "would miss the original"),
        ("SHEAR[0, 0] = 1", "constant"),
        ("a[0] = 1 if a[0] else 2", "neither true nor false"),
        ("a[0] = a[0].det()", "np.linalg.det"),
        ("a[0] = np.linalg.det(SHEAR[:2])", "square"),
    ],
)
def test_refusals(lines, words):
    with pytest.raises(BuildError, match=words):
        clraw.kernel(f"def refused(a: Array[mat2]):\n    {lines}").source("opencl")


def test_on_the_host(ctx):
    assert mat[f32, 3, 3] == mat3
    assert (SHEAR @ UP).tolist() == [4, 2, 0]
    assert vec(f32, 4)(UP.xy, 3, 4).tolist() == [0, 2, 3, 4]
    for wrong, error in ((f32, 5, 2), ValueError), ((clraw.u8, 2, 2), TypeError):
        with pytest.raises(error, match="a matrix h"):
            mat(*wrong)
    with pytest.raises(TypeError, match=r"or the shape \(2, 2\)"):
        mat2(1, 2, 3, 4)
    kernel = clraw.kernel("def clear(a: Array[mat(f32, 2, 3)]): a[0] = 0")
    with pytest.raises(TypeError, match=r"ends in \(2, 3\)"):
        kernel.over(1, on=ctx)(np.zeros((4, 3, 2), "f4"))
