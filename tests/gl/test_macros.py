"""A shader's parameters are right however macros, conditions and constants spell them."""

import random

import numpy as np
import pytest
from gl.helpers import evaluate, params_of, shader

from clraw import BuildError, Local, f32
from clraw._source.reading import from_text
from clraw._types.layout import same_bytes
from clraw.gl._glsl.constants import integer_of
from clraw.gl._glsl.layouts import declared_layout
from clraw.gl._glsl.scanner import Shader
from clraw.gl._glsl.tokens import terms_of


@pytest.mark.parametrize(
    "binding",
    ["SLOT", "(SLOT + 6) % 3", "BASE", "max(SLOT, 0)", "BASE > 0 ? 1 : 7", "ivec2(0, 1).y"],
)
def test_a_binding_gives_a_position_and_readonly_holds(gl_ctx, binding):
    version = "" if gl_ctx.device.es else "#version 440"
    if gl_ctx.device.es and binding != "SLOT":
        pytest.skip("GLES takes only a literal there")
    kernel = gl_ctx.build(f"""{version}
        #define SLOT 1
        #define INPUT(name, at) layout(std430, binding = at) readonly buffer In {{ float name[]; }}
        const int BASE = 4 >> 2;
        layout(local_size_x = 1) in;
        INPUT(x, {binding});
        layout(std430, binding = 0) buffer Y {{ float y[]; }};
        void main() {{ y[0] = x[0]; }}""").main
    kernel.over(1)(y := np.zeros(1, np.float32), np.frombuffer(np.float32(3).tobytes(), np.float32))
    assert (y[0], [param.writable for param in kernel.params]) == (3, [True, False])


@pytest.mark.parametrize(("bits", "right", "wrong"), [(8, "uint8", "f4"), (32, "f4", "uint8")])
def test_a_format_that_a_condition_chooses(gl_ctx, bits, right, wrong):
    image = f"""#if {bits} * 4 == 32\n#define FORMAT rgba8\n#else\n#define FORMAT rgba32f\n#endif
        layout(FORMAT) readonly uniform image2D image;"""
    reads = ["imageLoad(image, ivec2(0)).x"]
    assert evaluate(gl_ctx, image, reads, image=np.zeros((1, 1, 4), right)) == [0]
    with pytest.raises(TypeError, match="format"):
        evaluate(gl_ctx, image, reads, image=gl_ctx.image(np.zeros((1, 1, 4), wrong)))


@pytest.mark.parametrize(
    "condition",
    [
        "defined(GL_ES)",
        "__VERSION__ >= 430",
        "__VERSION__ == 310",
        "defined GL_core_profile",
        "defined(GL_ARB_gpu_shader_int64) && GL_ARB_gpu_shader_int64 == 1",
        "defined(GL_OES_texture_buffer)",
        "defined(GL_NV_gpu_shader5)",
        "defined(GL_no_such_thing) || defined(__NO_SUCH_THING__)",
    ],
)
def test_the_drivers_own_macros_choose_as_they_do_in_the_driver(gl_ctx, condition):
    declarations = f"""layout(std430) buffer Out {{ int chosen; }};
        #if {condition}\nuniform int if_true;\n#define CHOSEN 1
        #else\nuniform int if_false;\n#define CHOSEN 0\n#endif"""
    kernel, chosen = shader(gl_ctx, declarations, "chosen = CHOSEN;"), np.int32([-1])
    [name] = params_of(kernel).keys() - {"chosen"}
    kernel.over(1)(chosen=chosen, **{name: 0})
    assert name == {0: "if_false", 1: "if_true"}[chosen[0]]


def test_macros_follow_the_version_line(gl_ctx, desktop):
    for version in 420, 430, 440:
        program = gl_ctx.build(f"""#version {version} core
            #extension GL_ARB_compute_shader : require
            layout(local_size_x = 1) in;
            #if __VERSION__ == {version}
            uniform int seen;
            #endif
            void main() {{}}""")
        assert list(params_of(program.main)) == ["seen"]


def test_a_version_that_the_driver_lacks_is_reported_in_the_users_file(gl_ctx):
    with pytest.raises(BuildError, match=r"999|9\.99"):
        gl_ctx.build("#version 999\n#ifdef GL_ES\n#endif\nvoid main() {}")


def test_sizes_that_macros_leave_to_the_launch(gl_ctx):
    kernel = gl_ctx.build("""
        #define SCRATCH(type, name) shared type name[]
        #if defined(GL_no_such_thing)
        layout(local_size_x = 7) in;
        #endif
        SCRATCH(float, tile);
        layout(std430, binding = 0) buffer Sizes { int sizes[]; };
        void main() { sizes[0] = int(gl_WorkGroupSize.x); sizes[1] = tile.length(); }""").main
    kernel.over(3, 3)(sizes := np.zeros(2, np.int32), tile=Local(5, f32))
    assert sizes.tolist() == [3, 5]


def test_blocks_that_a_macro_gives_one_binding_get_their_own(gl_ctx):
    declarations = """#define BLOCK(a, b) layout(std430, binding = 0) buffer a { int b; }
        BLOCK(To, to); BLOCK(From, source);"""
    shader(gl_ctx, declarations, "to = source;").over(1)(
        To=(to := np.int32([0])), From=np.int32([4])
    )
    assert to[0] == 4


def random_constant(rng, depth):
    if not depth:
        return rng.choice(["0", "1", "3", "-7", "0x1F", "017", "2147483647", "int(2.5 * 3.0)"])
    forms = [f"({{}} {symbol} {{}})" for symbol in ("+", "-", "*", "/", "%", "&", "|", "^")]
    forms += ["{} + {} * {}", "({} << 3 >> 1)", "~{}", "- {}", "int(uint({}) >> 2)", "abs({})"]
    forms += ["({} < {} || {} == 1 ? {} : 5)", "int(uint({}) / 3u)", "int(uint({}) > 9u)"]
    forms += ["min({}, {})", "clamp({}, -2, 9)", "findMSB({})", "bitCount({})"]
    forms += ["(ivec3({}, ivec2({})) * 2).zx[1]"]
    return rng.choice(forms).format(*(random_constant(rng, depth - 1) for _ in range(4)))


def test_constants_have_the_drivers_values(gl_ctx):
    rng = random.Random(0)
    texts = [random_constant(rng, 1 + count % 3) for count in range(200)]
    values = {text: integer_of(terms_of(text), {}) for text in texts}
    known = {text: value for text, value in values.items() if value is not None}
    assert len(known) > 120
    body = "".join(f"found[{at}] = {text};\n" for at, text in enumerate(known))
    found = np.zeros(len(known), np.int32)
    shader(gl_ctx, "layout(std430) buffer Found { int found[]; };", body).over(1)(found=found)
    assert dict(zip(known, found.tolist(), strict=True)) == known


@pytest.mark.parametrize("packing", ["std140", "std430"])
@pytest.mark.parametrize(
    "members",
    [
        "vec3 a; bool b; vec2 c[3]; S s; float d; S t[2][3]; mat3 m; int last[];",
        "layout(row_major) mat2x3 a; mat4x2 b[2]; layout(row_major) S s; double c; dvec3 d[2];",
        "layout(offset = 32) int a; layout(align = 64) vec2 b; S last[];",
    ],
)
def test_a_block_that_a_driver_drops_has_the_layout_that_it_would_get(
    gl_ctx, desktop, packing, members
):
    text = f"""#version 440
        struct S {{ float x; vec3 y; mat2 z; int w; }};
        layout(local_size_x = 1) in; layout({packing}) buffer;
        buffer B {{ int first; {members} }};
        void main() {{ first = 1; }}"""
    [param] = gl_ctx.build(text).main.params
    [block] = Shader(from_text("glsl", text).parts[0].source).declarations
    assert same_bytes(declared_layout(block), param.layout)
    [unused] = gl_ctx.build(text.replace("first = 1;", "")).main.params
    assert same_bytes(unused.layout, param.layout)
