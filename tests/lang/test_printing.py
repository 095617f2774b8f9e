"""`print` in a kernel gives the text that its simulation prints."""

import itertools
import math
import types

import numpy as np
import pytest
from lang.helpers import DTYPES, edges, require

import clraw
from clraw import Array, f32, global_id, i32, lang, u8, vec

vec3 = vec(f32, 3)
Body = clraw.Struct("Body", at=vec(f32, 4), mass=f32, tags=(i32, 2))
NAMES, PATTERN, LIMIT = ["a", "b"], "%d of %s", np.float32(0.1)

Settings = types.SimpleNamespace(sizes=([1, 2], 3), form="%3d")


@pytest.fixture
def same_text(ctx, capsys):
    def run(kernel, size, *args, **over):
        kernel.simulate(size, **over)(*(np.copy(a) if type(a) is np.ndarray else a for a in args))
        expected = capsys.readouterr().out
        kernel.over(size, on=ctx, **over)(*args)
        ctx.finish()
        assert capsys.readouterr().out.splitlines(True) == expected.splitlines(True) != []

    return run


@pytest.mark.parametrize("name", DTYPES)
def test_numbers_of_each_type(ctx, same_text, name):
    require(ctx, name)
    dtype = bool if name == "bool" else getattr(clraw, name)

    @clraw.kernel
    def show(a: Array[dtype]):
        x = a[global_id(0)]
        print(x, (x,), f"{x} {x!r} {x=} {x:>8}")

    same_text(show, len(edges(name)), edges(name))


def test_pythons_numbers_and_formats(same_text):
    @clraw.kernel
    def show(a: Array[f32], scale: float, n: int):
        i = global_id(0)
        x = a[i]
        print(i, -i, i / 4, scale, n, i > 1, (i > 1, x > 1, i, scale), [x, i], float(x))
        print(math.floor(x), math.floor(x) + 1, round(x, 2), hex(n), range(i), 2.0**-20 * i)
        print(f"{i:03d} {x:.3f} {x:{n}.{i}e} {x!s:>12} {i:#x} {scale:.1%} {a[i] + 1 = }")
        print("%5.2f %r %%" % (x, x), PATTERN % (i, x), "{1} {0:4} {k!r}".format(i, x, k=n))  # noqa: UP031, UP032
        print("even" if i % 2 == 0 else f"odd {a[i - 1]}", "i=" + str(i), "*" * i, repr(x))
        print(*(i, x), sep=" | ", end="")
        print(None, 0.1, 2**70, NAMES, LIMIT, (LIMIT,), a.shape, len(a), sep=None, flush=True)
        print(NAMES[i % 2], f"{('x', 'y', 'z')[i - 1]:>3}", Settings.sizes, Settings.form % i)
        print()

    same_text(show, 4, np.array([0.1, -2.5, 1e5, 3], f32), 0.1, 12)


def test_text_stays_on_the_host(ctx, same_text, texts):
    @clraw.kernel
    def show(n: int):
        print('{} {0} %d %s "q" \\ */ é 漢 🙂 \0', f"{{{n}}} 100%", "secret")

    same_text(show, 1, 5)
    assert texts
    assert not any("secret" in text or "printf" in text for text in texts)
    assert "printed" not in show.source("opencl") + show.source("glsl")


def test_vectors_structs_and_arrays(same_text):
    @clraw.kernel
    def show(bodies: Array[Body], a: Array[f32, 2], b: Array[u8], long: Array[i32, 2]):
        i = global_id(0)
        v, own, items = vec3(i, 0.1, 2), np.zeros((2, 2), i32), [a[i, 0], a[i, 1]]
        own[1, i] = 7
        print(v, f"{v!r}", v > 1, bodies[i], bodies[i].at, bodies[i].tags, (v, bodies[i]))
        print(a, a[i], a[:, i], a[i, 1:3], a[i, i:], b[::-2], b[3:i], f"{b!r}", own, items)
        print(long, f"{long[i]!r}", long[:, :5], [j * i for j in range(3)], b.sum(), (b[:i],))

    bodies = np.zeros(2, Body)
    bodies["mass"], bodies["tags"] = 0.1, [[1, 2], [3, -4]]
    a, long = np.arange(8, dtype=f32).reshape(2, 4) / 3, np.arange(2400, dtype=i32).reshape(2, -1)
    same_text(show, 2, bodies, a, np.arange(250, 255, dtype=u8), long)


def test_matrices_complex_numbers_and_methods(same_text):
    @clraw.struct
    class Wave:
        z: clraw.c64
        is_on: bool

        def show(self):
            print(self)

    matrix, table = clraw.mat(f32, 2, 3), np.array([1j, 2], np.complex64)

    @clraw.kernel
    def show(z: Array[clraw.c64], m: Array[matrix], waves: Array[Wave]):
        i = global_id(0)
        waves[i].show()
        print(z[i], f"{z[i]!r} {z[i]:.2f}", z, z.real, table, complex(i, 0.1), waves["is_on"])
        print(m[i], f"{m[i].T!r}", m)

    z, m = np.array([0.1 + 2j, -1j], np.complex64), np.arange(12, dtype=f32).reshape(2, 2, 3)
    same_text(show, 2, z, m, np.ones(2, Wave))


@clraw.function
def noisy(x):
    print("helper", x)
    return x + 1


def test_order_is_by_work_item_and_then_by_program(same_text):
    @clraw.kernel
    def show(a: Array[i32, 2]):
        i, j = global_id(0), global_id(1)
        for k in range((i + j) % 3):
            if k != 1 or j > 20:
                print(i, j, k, noisy(k), a[0, noisy(0)])

    same_text(show, (9, 35), np.ones((2, 2), i32), offset=(2, 1))


def test_a_value_is_shown_as_it_was_when_it_was_read(same_text):
    @clraw.function
    def bump(a):
        a[0] += 1
        return a[0]

    @clraw.kernel
    def show(a: Array[i32]):
        print(a[0], bump(a), a, f"{a[0]} {bump(a)}")

    same_text(show, 1, np.zeros(2, i32))


def test_around_a_barrier(ctx, capsys):
    @clraw.kernel
    def show():
        tile, i = clraw.shared(4, i32), clraw.local_id(0)
        tile[i] = global_id(0)
        print("before", global_id(0))
        clraw.barrier()
        print(tile)

    show.over(8, group=4, on=ctx)()
    ctx.finish()
    lines = (f"before {i}\n{np.arange(4) + i // 4 * 4}\n" for i in range(8))
    assert capsys.readouterr().out == "".join(lines)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("print(f'{a[0]:d}')", "Unknown format code 'd'"),
        ("print('%d %d' % a[0])", "not enough arguments"),
        ("print(1, sep=a[0])", "sep= is a constant string"),
        ("print(1, file=3)", "writes to sys.stdout"),
        ("text = f'{a[0]}'", "directly in a print or an assert"),
        ("print(f'{a}', atomic_add(a, 0, 1))", "give its result a name first"),
    ],
)
def test_refusals(line, message):
    with pytest.raises(clraw.BuildError, match=message):
        _ = clraw.kernel(f"def show(a: Array[f32]):\n    {line}").ir


def test_in_the_ir(ctx, capsys):
    a, i = lang.Var("a", lang.Array(f32)), lang.Id("global_id", 0)
    x = lang.Load(a, (i,))
    past_the_end = lang.Load(a, (lang.Op("+", i, 1),))
    body = (
        lang.Print("{{{}}}: {:.2f} {!r}", (i, x, lang.Broadcast(x, 2)), end=";"),
        lang.Assert(lang.Op(">", x, 0), "{!s} then {!s}", values=(x, past_the_end)),
    )
    launch = clraw.kernel(lang.Kernel("show", (a,), body)).over(2, on=ctx)
    with pytest.raises(clraw.KernelError, match=r"work-item 0: -0\.1 then 2\.0"):
        launch(np.array([-0.1, 2], f32))
    assert capsys.readouterr().out == (
        "{0}: -0.10 array([-0.1, -0.1], dtype=float32);{1}: 2.00 array([2., 2.], dtype=float32);"
    )
    with pytest.raises(ValueError, match="does not suit its 1 values"):
        lang.Print("{} {}", (x,))
    with pytest.raises(TypeError):
        lang.Print("{}", (a,))


# Messages


@clraw.function
def positive(x, i):
    assert x > 0, f"{x=} at {i}, {{not}} {noisy(i)}"
    return x


def test_a_message_is_evaluated_only_on_failure(ctx, capsys):
    @clraw.kernel
    def check(a: Array[f32]):
        i = global_id(0)
        assert a[i] < 10, f"{a[i]!s} is before {a[i + 1]!s}, in {a} and {vec3(i)}"
        a[i] = positive(a[i], i)
        print("passed", i)

    launch = check.over(3, on=ctx)
    launch(np.array([1, 2, 3], f32))
    assert capsys.readouterr().out == "passed 0\npassed 1\npassed 2\n"
    for values, message, out in [
        ([1, 10.1, 3], "1: 10.1 is before 3.0, in [ 1.  10.1  3. ] and [1. 1. 1.]\n", "passed 2\n"),
        ([1, 2, -0.1], "2: x=np.float32(-0.1) at 2, {not} 3\n", "passed 1\nhelper 2\n"),
        ([1, 2, 30], "2: the index 3 is outside a", "passed 1\n"),
    ]:
        with pytest.raises(clraw.KernelError) as caught:
            launch(np.array(values, f32))
        assert message in str(caught.value)
        assert capsys.readouterr().out == "passed 0\n" + out


def test_a_message_is_that_of_the_first_failure(ctx):
    @clraw.kernel
    def check(n: int):
        i = global_id(0)
        clraw.barrier()
        assert i < 5, (i, n)
        assert i < 5, f"second {n}"

    launch = check.over(512, group=64, on=ctx)
    for n in range(140):  # which uses up a buffer's slots
        launch(n), launch(-1)
        with pytest.raises(clraw.KernelError) as caught:
            ctx.finish()
        assert f": ({caught.value.work_item[0]}, {n})\n" in str(caught.value)
        while not finishes(ctx):
            pass


def finishes(ctx):
    try:
        ctx.finish()
    except clraw.KernelError:
        return False
    return True


def test_values_past_the_limit_show_as_dots(ctx):
    fields = " ".join(f"{{n + {k}:d}}" for k in range(66))
    many = clraw.kernel(f"def many(n: int):\n    assert n, f'{fields} end'")
    with pytest.raises(clraw.KernelError, match=r" 62 63 \.\.\. \.\.\. end"):
        many.over(1, on=ctx)(0), ctx.finish()

    @clraw.kernel
    def whole(a: Array[i32]):
        assert a[0], f"{len(a)} in {a}"

    for count, shown in (
        (62, r"\[ 0  1 [\d\s]* 61\]"),
        (63, r"\.\.\.\n"),
        (2000, r"\[ +0 .* 1999\]"),
    ):
        with pytest.raises(clraw.KernelError, match=f"{count} in {shown}"):
            whole.over(1, on=ctx)(np.arange(count, dtype=i32))


def test_only_kernels_with_equal_texts_share_builds():
    def made(line):
        return clraw.kernel(f"def show(n: int):\n    print({line})")._builds

    lines = "'a', n", "'b', n", "'a', n, sep=''", "'a', n, end=''"
    assert made(lines[0]) is made(lines[0])
    assert all(made(a) is not made(b) for a, b in itertools.combinations(lines, 2))
