"""The declaration scanner, on text alone."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clraw._base.errors import BuildError
from clraw._source.preprocessor import Preprocessor
from clraw._source.reading import split_kernels
from clraw._source.text import File, Piece, Source, clean
from clraw.gl._glsl import mesa, nvidia
from clraw.gl._glsl.functions import Functions
from clraw.gl._glsl.scanner import Shader

BLOCK = "layout(binding = 1) readonly buffer B { float x[]; };"
SIZE = "layout(local_size_x = 8) in;"
X = ("x", "float", (0,), ())


def scan(text):
    """In the text, " | " stands for a line end."""
    text = clean(text.replace(" | ", "\n"))
    source = Source.join("main", [Piece(text, File("main", text), 0)])
    return Shader(Preprocessor("glsl").run(source))


def plain(members):
    return tuple((*member[:3], plain(member.members)) for member in members)


def facts(declared):
    names = ["lengths", "instance", "binding", "location", "readonly", "writeonly", "format"]
    found = {name: getattr(declared, name) for name in names} | {"members": plain(declared.members)}
    return expect(*declared[:3], **found)


def expect(storage, name, kind, **fields):
    given = {key: value for key, value in fields.items() if value or type(value) is int}
    return storage, name, kind, given


def declarations(text):
    return [facts(declared) for declared in scan(text).declarations]


def only(text):
    (declaration,) = scan(text).declarations
    return declaration


B = expect("buffer", "B", "", members=(X,), binding=1, readonly=True)


@pytest.mark.parametrize(
    "text",
    [
        BLOCK,
        "buffer restrict readonly layout(binding=0) layout(shared, binding=0x1u) B {float[] x;};",
        "layout(binding = 1) buffer B { readonly highp float x[]; };",
        "layout(bind\\\ning = 1) read\\\r\nonly /* writeonly */ buffer B { float x[]; };",
        f"// \\\nuniform int a;\r/* uniform int b; */ {BLOCK}",
        f"layout(std430) buffer; layout(binding = 2) uniform highp atomic_uint; {BLOCK}",
        "const int SLOT = 3; layout(binding = SLOT - 2) readonly buffer B { float x[]; };",
        "#define T float | layout(binding = 1) readonly buffer B { T x[]; };",
        f"#if 0 | uniform int a; | #elif 2 > 1 | {BLOCK} | #else | uniform int b; | #endif",
        f"void f(int); void main() {{ for (;;) {{ int a[] = {{1, 2}}; }} }} {BLOCK}",
        f"#ifdef GL_ES | void f() {{ | #else | void f(int a) {{ | #endif | }} {BLOCK}",
        "#ifndef GL_ES | readonly | #endif | layout(binding = 1) buffer B { float x[]; };",
        "#define IN readonly | layout(binding = 1) buffer B { IN float x[]; };",
        "#define IN(n) layout(binding = n) readonly buffer | IN(1) B { float x[]; };",
        "#define IN(a, b) a##only buffer b | layout(binding = 1) IN(read, B) { float x[]; };",
        f"precision highp float; | #pragma optimize(off) | {BLOCK}",
    ],
)
def test_sees_through(text):
    assert declarations(text) == [B]


def test_one_writable_member_makes_a_block_writable():
    assert not only("buffer B { readonly int a; int b; };").readonly


def test_initialisers():
    text = "uniform vec2 a = vec2(1, 2), b, c[] = {{1, 2}, {3, 4}}, d[] = vec2[](a), e[] = c;"
    found = [(each.has_initialiser, *each.lengths) for each in scan(text).declarations]
    assert found == [(True,), (False,), (True, 2), (True, 1), (True, 2)]


def test_images_keep_their_format():
    text = "layout(r32f) layout(rgba8, binding = 010) writeonly uniform highp image2D a;"
    wanted = expect("uniform", "a", "image2D", binding=8, writeonly=True, format="rgba8")
    assert declarations(text) == [wanted]


def test_structs_and_arrays_of_blocks():
    outer = (("s", "S", (3,), (("a", "int", (), ()), ("b", "int", (2,), ()))),)
    text = """struct S { int a, b[2]; };
        layout(location = 2) uniform struct T { S s[3]; } t;
        uniform struct { S s[3]; } u;
        uniform U { S s[3]; } blocks[4];"""
    assert declarations(text) == [
        expect("uniform", "t", "T", members=outer, location=2),
        expect("uniform", "u", "struct", members=outer),
        expect("uniform", "U", "", members=outer, instance="blocks", lengths=(4,)),
    ]


@pytest.mark.parametrize(
    ("before", "length"),
    [
        ("const uint M = 4u, N = M;", 4),
        ("const int N = 4; void f() { const int N = 5; }", 4),
        ("const float F = 3; const int N = int(F / 2 * 4);", 6),
        ("const ivec2 S = ivec2(3, 5) * 2; const int N = S.y + S[0] + S.length();", 18),
        ("const int T[] = int[](7, 9), N = T[1] + T.length();", 11),
        ("float other[6]; const int N = other.length();", 6),
        ("layout(local_size_y = 8) in; const uint N = gl_WorkGroupSize.y + gl_WorkGroupSize.x;", 9),
        ("const uint N = gl_WorkGroupSize.x;", None),
        ("#define N 4 / 0", None),
        ("#define N -9 % 5", None),
        ("#define N 1 << 32", None),
        ("#define N int(sqrt(16.0))", None),
        ("#define N int(ivec2(1, 2) == ivec2(1, 3)) + 1", None),
        ("#define N N", None),
    ],
)
def test_lengths(before, length):
    assert only(f"{before} | shared float[2] a[N];").lengths == (length, 2)


@pytest.mark.parametrize("marked", ["int a[@];", "int a[@ ][4];", "int[@] a;", "int[4] a[@];"])
def test_unsized_shared_arrays(marked):
    marked = "shared " + marked
    assert only(marked.replace("@", "")).unsized_at == marked.index("@")


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (SIZE, True),
        ("#define SIZE(n) layout(local_size_y = n) in | SIZE(8);", True),
        (f"// {SIZE} | const int local_size_x = 1;", False),
        (f"#if 0 | {SIZE} | #endif | #define UNUSED {SIZE}", False),
    ],
)
def test_has_local_size(text, wanted):
    assert scan(text).has_local_size is wanted


def test_a_heading_goes_between_the_directives_and_the_rest():
    text = "#version 430 | #if 1 | #extension GL_a : \\\n enable | /* a | b */ int a; | #endif"
    words = scan(text).edited((), "HEADING\n").code.text.split()
    assert words[-4:] == ["enable", "HEADING", "int", "a;"]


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
        "struct S {" * 2000 + "};" * 2000,
        f"const int N = {'9' * 5000};",
        f"const int N = {'(' * 2000}1{')' * 2000};",
    ],
    ids=["structs", "digits", "brackets"],
)
def test_extreme_text_does_not_derail_what_follows(text):
    assert declarations(text + BLOCK) == [B]


FRAGMENTS = [
    *("uniform", "buffer", "shared", "struct", "const", "layout", "readonly", "binding"),
    *("int", "A", "B", "1", "max(", "for", "case", "else", "<", "?", ":", ".", "length"),
    *"{}[]();,=",
    *("buffer B {", "struct A {", "};", "void main() {", "const int A =", "int B[] ="),
]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from(FRAGMENTS), min_size=10).map(" ".join))
def test_any_text_scans_and_edits_keep_its_lines(text):
    given = scan(f"#extension GL_ARB_gpu_shader_int64 : enable | int64_t a; {text}")
    assert nvidia.corrected(given).code.line_count >= given.code.line_count
    shader = mesa.with_safe_integers(given)
    functions = Functions(shader)
    assert functions.private_nbytes() >= 0
    assert shader.edited(mesa.ordering(shader, functions)).code.line_count == shader.code.line_count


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
    assert declarations(text) == [wanted for _, wanted in drawn]
