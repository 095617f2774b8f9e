"""What a kernel cannot do is a BuildError that points at the Python and says what to write."""

import collections
import linecache
import random  # noqa: F401

import numpy as np
import pytest

import clraw
from clraw import Array, BuildError, f32

BODY = clraw.Struct("Body", mass=f32)
KERNEL = clraw.kernel("def other(a: Array[f32]): pass")
SETTINGS, TABLE = {"dt": 0.1}, np.ones((4, 4))
Point = collections.namedtuple("Point", "x y")

HEAD = """\
def again(x):
    return again(x)
def maybe(x):
    if x: return x
def f(a: Array[f32], m: Array[i32, 2], n: i32, u: u32, v: vec(f32, 4), p: Array[BODY]):
"""
# The source, with ^ where the error must point, and words of the message.
MISTAKES = [
    ("^def g(): pass", "define it outside"),
    ("^try: pass\nexcept: pass", "test with `if`"),
    ("^raise ValueError", "write `assert"),
    ("^with a: pass", "write its body alone"),
    ("^import os", "top of the module"),
    ("^global G", "pass an array"),
    ("^del n", "leave it out"),
    ("^match n:\n    case 1: pass", "`if` and `elif`"),
    ("x = ^{1: 2}", "use an array"),
    ("if n and (^x := n): pass", "line of its own"),
    ("^yield n", "store results"),
    ("a[0] = ^sorted((n, 1))", "cannot call sorted"),
    ("a[0] = ^unmarked(n)", "marked with @clraw.function"),
    ("a[0] = ^math.factorial(n)", "cannot call math.factorial"),
    ("a[0] = ^math.sqrt(1.0, n)", "called wrongly"),
    ("a[0] = ^maybe()", "maybe is called wrongly"),
    ("a[0] = 1 + ^globl_id(0)", "did you mean 'global_id'"),
    ("a[0] = ^x\nx = 1", "before it has a value"),
    ("a[0] = ^n + u", "write i32(...) or u32(...)"),
    ("a[0] = ^u + -1", "-1 does not fit uint32"),
    ("a[0] = ^a[0] << 1", "takes integers"),
    ("a[0] = ^n ** -1", "write f32(...)"),
    ("a[0] = ^a[n / 2]", "write i32(...)"),
    ("a[0] = ^a[0, 1]", "Array[T, 2]"),
    ("^a[0] = m[0]", "needs 2 indices"),
    ("^a[0] = 'one'", "'one'"),
    ("^a[0] = 1j", "z.real"),
    ("^a[0] = v", "cannot be cast"),
    ("^a += 1", "one element at a time"),
    ("a[0] = ^sum(x for x in a)", "write a loop"),
    ("a[0] = ^a.std()", "no 'std'"),
    ("a[0] = ^v.q", "no attribute 'q'"),
    ("a[0] = ^n[0]", "takes no index"),
    ("if ^v < 1: pass", "any(...) or all(...)"),
    ("^x, y = 1, 2, n", "2 names cannot unpack a tuple of 3"),
    ("^return n", "store the result"),
    ("^for k in range(3): pass\nelse: pass", "set a flag"),
    ("for k in ^range(a[0]): pass", "integers"),
    ("for k in ^range(16 / 2): pass", "write //"),
    ("^for k in n: pass", "use range"),
    ("for k in ^range(0, n, 0): pass", "cannot be 0"),
    ("x = n\nif u: ^x = a[0]", "cast this value or its first one"),
    ("s = ^shared(n, f32)", "must be a constant integer"),
    ("s = shared(4, f32)\na[0] = ^s[4]", "outside an axis of length 4"),
    ("a[0] = ^global_id(3)", "axis 0, 1 or 2"),
    ("^barrier", "write barrier()"),
    ("if global_id(0) < n: ^barrier()", "every work-item of a group"),
    ("if local_id(0): ^return\nbarrier()", "keep the barrier outside"),
    ("^atomic_add(a[0], 0, 1)", "atomic_add(array, index, value)"),
    ("^atomic_or(a, 0, 1)", "integers"),
    ("a[0] = 1 +^", "invalid syntax"),
    # Names
    ("a[0] = ^sqrt(2)", "did you mean 'math.sqrt'"),
    ("a[0] = ^dot(v, v)", "did you mean 'np.dot'"),
    ("a[0] = ^threadIdx.x", "write clraw.local_id(0)"),
    ("a[0] = ^numpy.pi", "import it"),
    ("a[0] = ^math.sqr(2)", "did you mean 'sqrt'"),
    ("a[0] = ^clraw.sqrt(2)", "did you mean 'math.sqrt'"),
    ("a[0] = ^v.length()", "np.linalg.norm"),
    # Calls
    ("a[0] = ^a(0)", "square brackets"),
    ("a[0] = ^n(1 - n)", "write *"),
    ("a[0] = ^global_id[0]", "parentheses"),
    ("^a[0] = global_id", "the function global_id: call it"),
    ("a[0] = ^random.random()", "array of random numbers"),
    ("a[0] = ^np.random.rand()", "array of random numbers"),
    ("x = ^vec(n, n, n)", "vec makes a type"),
    ("^KERNEL(a)", "launch it from Python"),
    ("x = ^Point(n, n)", "@clraw.struct"),
    ("s = ^shared(16)", "shared(shape, dtype)"),
    ("^atomic_add(a[0], 1)", "atomic_add(array, index, value)"),
    ("^atomic_add(m, 0, 1)", "(i, j)"),
    # Arrays and lists
    ("^h, w = a.shape", "write Array[T, 2]"),
    ("x = ^a.shape[1]", "write Array[T, 2]"),
    ("x = ^m.shape[2]", "outside a tuple of 2"),
    ("x = ^a * 2", "one element at a time"),
    ("x = ^m[[n, n]]", "as in a[i] or a[i, j]"),
    ("x = ^TABLE[4].size", "outside an axis"),
    ("^x = p['mass']", "a[i].mass"),
    ("^p[0] = 0", "needs a Body"),
    ("^TABLE[n, n] = 0", "must be a parameter"),
    ("x = ^np.dot(2, v)", "not one number"),
    ("x = ^math.dist(v, n)", "not one number"),
    ("x = ^SETTINGS['dx']", "no key 'dx'"),
    ("x = ^SETTINGS[n]", "takes a constant key"),
    ("x = ^[0.0] * n", "only the device knows"),
    ("x = ^[n, n] * 0.5", "make a vector"),
    ("x = ^[[0.0] * 2] * 2", "repeats one row"),
    ("x = ^[shared(4, f32), shared(4, f32)]", "one more axis"),
    ("x = ^[np.zeros(2, i32) for _ in range(2)]", "one more axis"),
    ("x = ^vec(f32, 3)(n, n)", "needs 3 values, and got 2"),
    ("x = 0, 0, 0, 0\nwhile n: ^x += v", "start with that type"),
    # Operators
    ("x = ^a[0] ^ 2", "written **"),
    ("if a[0] > ^0 & a[0] < 1: pass", "write `and`"),
    ("x = ^n * 2654435761", "such as u32"),
    # What would do nothing
    ("^a = n", "write a[i] = ..."),
    ("^a[0] == 1", "write = or +="),
]


def unmarked(x):
    return x


def error_of(text):
    with pytest.raises(BuildError) as caught:
        clraw.kernel(text).source("opencl")
    return caught.value


@pytest.mark.parametrize(("source", "words"), MISTAKES, ids=[source for source, _ in MISTAKES])
def test_a_mistake_is_pointed_at(source, words):
    text = HEAD + "".join(f"    {line}\n" for line in source.splitlines())
    *before, last = text.partition("^")[0].split("\n")
    error = error_of(text.replace("^", "", 1))
    (found,) = error.diagnostics
    assert words in found.message
    assert (found.line, found.column) == (len(before) + 1, len(last) + 1)
    assert last.strip() in str(error)


@pytest.mark.parametrize(
    ("call", "line", "words"),
    [("again(n)", 2, "write a loop"), ("maybe(n)", 3, "add a last return")],
)
def test_a_mistake_in_a_helper_is_shown_there(call, line, words):
    (found,) = error_of(f"{HEAD}    a[0] = {call}").diagnostics
    assert (found.line, words in found.message) == (line, True)


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ("a", "needs a type"),
        ("a: str", "not a dtype"),
        ("a: Array[f33]", "f33"),
        ("a: Image['rgb8']", "rgba8"),
        ("*a: f32", "name each parameter"),
    ],
)
def test_a_wrong_parameter(params, words):
    assert words in str(error_of(f"def f({params}): pass"))


@pytest.mark.parametrize("written", ["opn", "inpu", "oc", "math.factoria", "np.sor"])
def test_what_a_kernel_cannot_use_is_not_suggested(written):
    (found,) = error_of(f"{HEAD}    a[0] = {written}").diagnostics
    assert written.rpartition(".")[2] in found.message
    assert not any(
        f"'{it}'" in found.message for it in ("open", "input", "oct", "factorial", "sort")
    )


@pytest.mark.parametrize(
    ("params", "value", "words"),
    [
        ("", "TABLE[global_id(0), 0]", "TABLE has the type float64"),
        ("n: i64", "n", "n has the type int64"),
        ("b: Array[Struct('B', x=f32, mass=f64)]", "b[0].x", "b.mass has the type float64"),
        ("b: Struct('B', c=Struct('C', n=(i64, 2)))", "b.c.n[0]", "b.c.n has the type int64"),
        ("", "a[0] * TABLE[0, 0]", "a NumPy number from outside"),
    ],
)
def test_the_cause_of_64_bits_is_named_where_a_device_has_none(params, value, words):
    with pytest.raises(clraw.Unsupported, match=words):
        clraw.kernel(f"def f(a: Array[f32], {params}): a[0] = {value}").source("gles")


def test_a_mistake_in_a_file_has_its_place_and_leaves_the_context_working(ctx):
    @clraw.kernel
    def wrong(a: Array[f32]):
        a[0] = "é" and {a}

    a = ctx.zeros(1, f32)
    for _ in range(2):
        with pytest.raises(BuildError) as caught:
            wrong.over(1)(a)
    (found,) = caught.value.diagnostics
    assert found.file == __file__
    assert linecache.getline(found.file, found.line)[found.column - 1 :] == "{a}\n"
    assert a.tolist() == [0]


def test_long_expressions_compile_or_are_refused_in_words():
    terms = " + ".join(["a[1]"] * 100)
    assert clraw.kernel(f"def f(a: Array[f32]): a[0] = {terms}").source("glsl").count("a[1]") == 100
    for count in (20, 200):  # Python's own compiler gives up on one, and its parser on the other
        text = f"def f(a: Array[f32]): a[0] = {' + '.join([terms] * count)}"
        assert "split it" in str(error_of(text))
