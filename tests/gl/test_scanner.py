"""The declaration scanner, on text alone."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clraw._base.errors import BuildError
from clraw._source.reading import split_kernels
from clraw.gl._glsl.scanner import Declaration, Member, scan

BLOCK = "layout(binding = 1) readonly buffer B { float x[]; };"
SIZE = "layout(local_size_x = 8) in;"
X = Member("x", "float", (None,), ())


def lines(text):
    """Text in which " | " stands for a line end."""
    return text.replace(" | ", "\n")


def declarations(text):
    return scan(lines(text)).declarations


def only(text):
    (declaration,) = declarations(text)
    return declaration


def expect(storage, name, kind, **fields):
    plain = Declaration(storage, name, kind, (), None, (), *[None] * 8)._replace(
        readonly=False, writeonly=False, has_initialiser=False, is_certain=True
    )
    return plain._replace(**fields)


CERTAIN = expect("buffer", "B", "", members=(X,), binding=1, readonly=True)
UNCERTAIN = expect("buffer", "B", "", members=(X,), is_certain=False)


@pytest.mark.parametrize(
    "text",
    [
        BLOCK,
        "buffer restrict readonly layout(binding=0) layout(shared, binding=0x1u) B {float[] x;};",
        "layout(binding = 1) buffer B { readonly highp float x[]; };",
        "layout(bind\\\ning = 1) read\\\r\nonly /* writeonly */ buffer B { float x[]; };",
        f"// \\\nuniform int a;\r/* uniform int b; */ {BLOCK}",
        f"layout(std430) buffer; layout(binding = 2) uniform highp atomic_uint; {BLOCK}",
        "const int SLOT = 1; layout(binding = SLOT) readonly buffer B { float x[]; };",
        "#define T float | layout(binding = 1) readonly buffer B { T x[]; };",
        f"#ifndef H | #define H | {BLOCK} | #endif | " * 2,
        f"#if 0 | uniform int a; | #elif 1 | {BLOCK} | #else | uniform int b; | #endif",
        f"#if 0 | #ifdef GL_ES | uniform int a; | #endif | #define B C | #endif | {BLOCK}",
        f"#define A | #if defined(A) && !defined C || defined(GL_ES) | {BLOCK} | #endif",
        f"#define A | #undef A | #ifndef A | {BLOCK} | #endif",
        f"#define ON 1 | #if ON | {BLOCK} | #endif",
        f"#define DECLARE(n) uniform float n; | DECLARE( | a) DECLARE(b); DECLARE(c) {BLOCK}",
        f"#define DECLARE(n) buffer n | DECLARE(A) {{ int a; }}; {BLOCK}",
        f"void f(int); void main() {{ for (;;) {{ int a[] = {{1, 2}}; }} }} {BLOCK}",
        f"#ifdef GL_ES | void f() {{ | #else | void f(int a) {{ | #endif | }} {BLOCK}",
        f"void f() {{ | #ifdef GL_ES | g(1, | #else | g(2, | #endif | 3); }} {BLOCK}",
        f"#ifdef GL_ES | struct S {{ | #else | struct T {{ | #endif | int a; }}; {BLOCK}",
    ],
)
def test_sees_through(text):
    assert only(text) == CERTAIN


@pytest.mark.parametrize(
    "text",
    [
        f"#ifdef GL_ES | {BLOCK} | #endif",
        f"#if __VERSION__ > 430 | {BLOCK} | #else | {BLOCK} | #endif",
        f"#ifdef GL_ES | #elif 1 | {BLOCK} | #endif",
        f"#ifdef GL_ES | #define A | #endif | #ifdef A | {BLOCK} | #endif",
        f"#define A | #ifdef GL_ES | #undef A | #endif | #ifdef A | {BLOCK} | #endif",
        f"#if !(0 || 1 || GL_ES) | {BLOCK} | #endif",
        "#ifdef GL_ES | readonly | #endif | layout(binding = 1) buffer B { float x[]; };",
        "#define SLOT 1 | layout(binding = SLOT) readonly buffer B { float x[]; };",
        "#define IN readonly | layout(binding = 1) IN buffer B { float x[]; };",
        "#define IN readonly | layout(binding = 1) buffer B { IN float x[]; };",
        "#define IN readonly buffer | layout(binding = 1) IN B { float x[]; };",
        f"#define NOTHING | NOTHING {BLOCK}",
        "#define readonly | " + BLOCK,
        "#define IN(n) layout(binding = n) readonly buffer | IN(1) B { float x[]; };",
        "#if GL_ES | readonly buffer B { | #else | buffer B { | #endif | float x[]; };",
    ],
)
def test_claims_nothing_that_is_hidden(text):
    after = expect("uniform", "after", "int", location=3)
    assert declarations(text + " | layout(location = 3) uniform int after;") == (UNCERTAIN, after)


@pytest.mark.parametrize(
    "members", ["readonly int a; int b;", "readonly int a; F(int b);", "readonly int a; F(int b;)"]
)
def test_one_writable_member_makes_a_block_writable(members):
    assert not only(f"#define F(n) n | buffer B {{ {members} }};").readonly


def test_initialisers():
    text = "uniform vec2 a = vec2(1, 2), b, c[2] = {{1, 2}, {3, 4}}, d;"
    found = [(each.name, each.has_initialiser) for each in declarations(text)]
    assert found == [("a", True), ("b", False), ("c", True), ("d", False)]


def test_images_keep_their_format_unless_an_if_hides_it():
    image = "writeonly uniform highp image2D a;"
    wanted = expect("uniform", "a", "image2D", binding=8, writeonly=True, format="rgba8")
    assert only(f"layout(rgba8, binding = 010) {image}") == wanted
    assert only(f"#define N 1 | layout(r32ui, binding = N) {image}").format == "r32ui"
    assert only(f"#if GL_ES | layout(r32f) | #endif | {image}").format is None
    both = f"#if GL_ES | layout(r32f) {image} | #else | layout(r16f) {image} | #endif"
    assert only(both).format is None


def test_structs_and_arrays_of_blocks():
    inner = (Member("a", "int", (), ()), Member("b", "int", (2,), ()))
    outer = (Member("s", "S", (3,), inner),)
    text = """struct S { int a, b[2]; };
        layout(location = 2) uniform struct T { S s[3]; } t;
        uniform struct { S s[3]; } u;
        uniform U { S s[3]; } blocks[4];"""
    assert declarations(text) == (
        expect("uniform", "t", "T", members=outer, location=2),
        expect("uniform", "u", "struct", members=outer),
        expect("uniform", "U", "", members=outer, instance="blocks", lengths=(4,)),
    )


@pytest.mark.parametrize(
    ("before", "length"),
    [
        ("#define N 4", 4),
        ("#define N M | #define M 0x10", 16),
        ("const uint M = 4u, N = M;", 4),
        ("const int N = 4; void f() { const int N = 5; }", 4),
        ("const int N = 4 * 2;", 8),
        ("#define N 9 - 2 - 2 * 3", 1),
        ("const int R = 3; | #define N (2 * (R + 1) / 3)", 2),
        ("#define N 4 / 0", None),
        ("#define N 1 << 2 + 1", 8),
        ("#define N 9 % 5", None),
        ("#define N 2 * 7 % 4", None),
        ("const int N = max(1, 2) + 1;", None),
        ("#define N N", None),
        ("#if GL_ES | #define N 4 | #else | #define N 8 | #endif", None),
        ("#if GL_ES | const int N = 4; | #else | const int N = 8; | #endif", None),
    ],
)
def test_lengths(before, length):
    wanted = expect("shared", "a", "float", lengths=(length, 2))
    assert only(f"{before} | shared float[2] a[N];") == wanted


def test_a_length_that_differs_between_branches_is_unknown():
    text = "#if GL_ES | shared int a[4][2]; | #else | shared int a[8][2]; | #endif"
    assert only(text).lengths == (None, 2)


@pytest.mark.parametrize("marked", ["int a[@];", "int a[@ ][4];", "int[@] a;", "i\\\nnt[4] a[@];"])
def test_unsized_shared_arrays(marked):
    marked = "shared " + marked
    assert only(marked.replace("@", "")).unsized_at == marked.index("@")


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (SIZE, True),
        ("#define N 8 | layout(local_size_y = N) in;", True),
        (f"// {SIZE} | const int local_size_x = 1;", False),
        (f"#if 0 | {SIZE} | #endif | #define UNUSED {SIZE}", False),
        (f"#ifdef GL_ES | {SIZE} | #endif", None),
        (f"#define SIZE {SIZE} | SIZE", None),
        ("#define SIZE(n) layout(local_size_x = n) in | SIZE(8);", None),
    ],
)
def test_has_local_size(text, wanted):
    assert scan(lines(text)).has_local_size is wanted


@pytest.mark.parametrize(
    "marked",
    [
        "@int a;",
        "// title | #version 430\r\n@int a;",
        "#version 430 /* a | b */ | @/* c | d */ int a;",
        "#version 430 | #define A | #extension GL_a : \\\n enable | @int a;",
        "#version 430 | #if GL_a | #extension GL_a : enable | #else | #endif | @int a;",
        "#version 430 | #ifndef H | #extension GL_a : enable | @int a; | #endif",
        "#version 430 | @#if GL_a | int a; | #endif | #extension GL_a : enable | ",
        # No place is right here, but the driver refuses a statement before an #extension.
        "#version 430 | #if GL_a | #extension GL_a : enable | int a; | #endif | @int b;",
    ],
)
def test_first_statement(marked):
    assert scan(lines(marked).replace("@", "")).first_statement == lines(marked).index("@")


def test_split_kernels():
    text = "a;\n// end of kernel one\r\nb;\n\n  // end of kernel two\n\n/* done */ // done"
    assert split_kernels(text) == [("one", 1, "a;\n"), ("two", 3, "b;\n\n")]


@pytest.mark.parametrize(
    "line", ["//end of kernel k", "// end of kernel k (café)", "//\xa0end of kernel\tk\xa0"]
)
def test_a_marker_as_people_type_it(line):
    assert split_kernels(f"a;\n{line}\n") == [("k", 1, "a;\n")]


@pytest.mark.parametrize("text", ["", "a;", "/*\n// end of kernel a\n*/", "a; // end of kernel a"])
def test_text_without_a_marker_is_main(text):
    assert split_kernels(text) == [("main", 1, text)]


@pytest.mark.parametrize(
    ("last", "message"), [("int b;", "needs a line"), ("// end of kernel a", "already")]
)
def test_split_kernels_refuses(last, message):
    with pytest.raises(BuildError, match=message) as caught:
        split_kernels(f"int a;\n// end of kernel a\n\n{last}\n", name="k.comp")
    assert caught.value.diagnostics[0][:2] == ("k.comp", 4)


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"#define M{n} M{n + 1} M{n + 1}\n" for n in range(30)) + "M0;",
        "".join(f"#define M{n} M{n + 1}\n" for n in range(2000)) + "M0;",
        "#define F(a) a\n" + "F(" * 2000 + ")" * 2000 + ";",
        "#if GL_ES\n" * 2000 + "#endif\n" * 2001,
        "struct S {" * 2000 + "};" * 2000,
        f"const int N = {'9' * 5000};",
    ],
    ids=["doubling", "chain", "calls", "ifs", "structs", "digits"],
)
def test_extreme_text_does_not_derail_what_follows(text):
    assert only(text + BLOCK) == CERTAIN


FRAGMENTS = [
    *("uniform", "buffer", "shared", "struct", "const", "layout", "readonly", "binding"),
    *("int", "A", "B", "1", "defined"),
    *"{}[]();,=#!\\\n",
    *("/*", "*/", "//", "buffer B {", "struct A {", "};"),
    *(f"\n#{word}" for word in ("if", "if GL_ES\n", "ifdef", "elif", "else", "endif\n", "undef")),
    *("\n#define A", "\n#define B(", "\n#version", "\n#extension"),
]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(FRAGMENTS), min_size=10).map(" ".join) | st.text())
def test_any_text_scans(text):
    for declaration in scan(text).declarations:
        claims = declaration.readonly, declaration.binding, declaration.location
        assert declaration.is_certain or claims == (False, None, None)


@st.composite
def valid_declarations(draw, name):
    """A declaration's words, and what it should scan to."""
    kind = draw(st.sampled_from(["", "image2D"]))
    storage = "uniform" if kind else "buffer"
    binding = draw(st.none() | st.integers(0, 99))
    readonly = draw(st.booleans())
    lengths = tuple(draw(st.lists(st.integers(1, 9), max_size=2)))
    qualifiers = [storage, "coherent", "layout ( r32f )" if kind else "layout ( std430 )"]
    qualifiers += ["readonly"] * readonly
    if binding is not None:
        spelling = draw(st.sampled_from(["{}", "{}u", "0x{:X}", "0{:o}"]))
        qualifiers.append(f"layout ( binding = {spelling.format(binding)} )")
    middle = f"{kind} {name}" if kind else f"{name} {{ float x [ ] ; }} of_{name}"
    parts = [*draw(st.permutations(qualifiers)), middle, *(f"[ {n} ]" for n in lengths), ";"]
    fields = {"format": "r32f"} if kind else {"instance": f"of_{name}", "members": (X,)}
    fields |= {"binding": binding, "readonly": readonly, "lengths": lengths}
    return " ".join(parts).split(), expect(storage, name, kind, **fields)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.data())
def test_valid_declarations_scan_back(data):
    gaps = st.sampled_from([" ", "\t", "\r\n", " \\\n", "/**/", "/* ; \n# { */", "// buffer\n"])
    drawn = [data.draw(valid_declarations(name)) for name in "abc"]
    text = "".join(word + data.draw(gaps) for words, _ in drawn for word in words)
    assert scan(text).declarations == tuple(wanted for _, wanted in drawn)
