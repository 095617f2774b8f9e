"""What a kernel cannot do is a BuildError that points at the Python and says what to write."""

import linecache

import pytest

import clraw
from clraw import Array, BuildError, f32

HEAD = """\
def again(x):
    return again(x)
def maybe(x):
    if x: return x
def f(a: Array[f32], m: Array[i32, 2], n: i32, u: u32, v: vec(f32, 4)):
"""
# The source, with ^ where the error must point, and words of the message.
MISTAKES = [
    ("g = ^lambda x: x", "write a @clraw.function"),
    ("^def g(): pass", "define it outside"),
    ("^try: pass\nexcept: pass", "test with `if`"),
    ("^raise ValueError", "write `assert"),
    ("^with a: pass", "write its body alone"),
    ("^import os", "top of the module"),
    ("^global G", "pass an array"),
    ("^del n", "leave it out"),
    ("^match n:\n    case 1: pass", "`if` and `elif`"),
    ("x = ^{1: 2}", "use an array"),
    ("if (^x := n): pass", "line of its own"),
    ("^yield n", "store results"),
    ("^print(n)", "store the value"),
    ("a[0] = ^sorted((n, 1))", "cannot call sorted"),
    ("a[0] = ^unmarked(n)", "marked with @clraw.function"),
    ("a[0] = ^math.factorial(n)", "cannot call factorial"),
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
    ("^a[0] = 1j", "vec(f32, 2)"),
    ("^a[0] = v", "cannot be cast"),
    ("a[^n:] = 0", "a[i : i + 4]"),
    ("^a += 1", "one element at a time"),
    ("a[0] = ^a.sum()", "no 'sum'"),
    ("a[0] = ^v.q", "no attribute 'q'"),
    ("a[0] = ^n[0]", "takes no index"),
    ("if ^v < 1: pass", "any(...) or all(...)"),
    ("^x, y = 1, 2, n", "3 values"),
    ("^return n", "store the result"),
    ("^for k in range(3): pass\nelse: pass", "set a flag"),
    ("^for k in range(a[0]): pass", "integers"),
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
    ("assert n, ^f'{n}'", "only constants"),
    ("a[0] = 1 +^", "invalid syntax"),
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
    error = error_of(text.replace("^", ""))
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
        ("a: Array", "needs a type"),
        ("a: str", "not a dtype"),
        ("a: Array[f33]", "f33"),
        ("a: Image['rgb8']", "rgba8"),
        ("a: f32 = 1", "no defaults"),
        ("*a: f32", "name each parameter"),
    ],
)
def test_a_wrong_parameter(params, words):
    assert words in str(error_of(f"def f({params}): pass"))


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
