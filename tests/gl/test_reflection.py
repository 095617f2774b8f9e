"""What `kernel.params` says of a shader, and how its arguments are named and ordered."""

import numpy as np
import pytest
from gl.helpers import evaluate, params_of, shader
from gl.workout import EVERY_KIND

from clraw import f32, i32, u32, vec

COPY = "to[0] = from[0];"


def test_each_kind_of_parameter(gl_ctx):
    params = params_of(gl_ctx.build(EVERY_KIND).main)
    assert {name: (it.kind, it.writable) for name, it in params.items()} == {
        "sums": ("buffer", True),
        "Settings": ("buffer", False),
        "visits": ("buffer", True),
        "canvas": ("image", True),
        "picture": ("sampler", False),
        "volume": ("sampler", False),
        "bias": ("value", False),
    }
    assert [params[name].dtype for name in ("sums", "visits", "bias")] == [f32, u32, f32]
    assert (params["canvas"].format, params["volume"].ndim) == ("r32f", 3)


@pytest.mark.parametrize(
    ("rule", "offsets", "strides"),
    [("std430", [0, 16, 28, 40, 56], (4, 8)), ("std140", [0, 16, 32, 80, 112], (16, 16))],
)
def test_a_layout_has_offsets_and_strides(gl_ctx, rule, offsets, strides):
    block = f"layout({rule}) buffer B {{ int n; vec3 v; float a[3]; mat2 m; vec2 rest[]; }};"
    (param,) = shader(gl_ctx, block, "rest[n] = m * v.xy * a[n];").params
    fields = {field.name: field for field in param.layout.fields}
    assert {name: it.offset for name, it in fields.items()} == dict(
        zip(["n", "v", "a", "m", "rest"], offsets, strict=True)
    )
    assert (fields["a"].dtype.stride, fields["rest"].dtype.stride) == strides


def test_a_layout_has_the_members_that_the_shader_never_uses(gl_ctx):
    block = "layout(std430) buffer B { int before; float used; uint after; };"
    (param,) = shader(gl_ctx, block, "used = 1.0;").params
    assert [(it.name, it.offset) for it in param.layout.fields] == [
        ("before", 0),
        ("used", 4),
        ("after", 8),
    ]


@pytest.mark.parametrize(
    ("block", "writable"),
    [
        ("readonly buffer From { int from[]; };", False),
        ("buffer From { readonly int from[]; };", False),
        ("buffer From { readonly int other; int from[]; };", True),
        ("/* readonly */ buffer From { int from[]; };", True),
    ],
)
def test_access(gl_ctx, block, writable):
    kernel = shader(gl_ctx, f"{block} writeonly buffer To {{ int to[]; }};", COPY)
    assert [param.writable for param in kernel.params] == [writable, True]


@pytest.mark.parametrize("name", ["Block", "instance", "member"])
def test_a_block_goes_by_any_of_its_names(gl_ctx, name):
    block = "layout(std430) buffer Block { int member[]; } instance;"
    numbers = np.zeros(1, np.int32)
    shader(gl_ctx, block, "instance.member[0] = 7;").over(1)(**{name: numbers})
    assert numbers[0] == 7


def test_two_names_for_one_block_and_one_name_for_two_are_refused(gl_ctx):
    blocks = "buffer A { int data[]; } a; buffer B { int data[]; } b;"
    launch, numbers = shader(gl_ctx, blocks, "a.data[0] = b.data[0];").over(1), bytearray(16)
    with pytest.raises(TypeError, match="two arguments for 'a'"):
        launch(a=numbers, A=numbers, b=numbers)
    with pytest.raises(TypeError, match="use 'a' or 'b'"):
        launch(data=numbers, b=numbers)


def test_position_is_the_binding_or_location_and_not_the_order_of_the_text(gl_ctx):
    declarations = """
        layout(std430, binding = 2) readonly buffer From { int from[]; };
        layout(location = 1) uniform int step_;
        layout(std430, binding = 0) buffer To { int to[]; };
        uniform int extra;
    """
    kernel = shader(gl_ctx, declarations, "to[0] = from[0] * step_ + extra;")
    assert list(params_of(kernel)) == ["to", "step_", "from", "extra"]
    to = gl_ctx.zeros(1, i32)
    kernel.over(1)(to, 3, np.int32([5]), extra=1)
    assert to.tolist() == [16]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("", ""),
        (", binding = 0", ", binding = 0"),
        (", binding = 1", ", binding = 2"),
        ("", ", binding = 0"),
    ],
    ids=["missing", "clash", "gap", "one missing"],
)
def test_where_numbers_clash_or_are_missing_arguments_are_named(gl_ctx, first, second):
    blocks = f"""
        layout(std430{first}) buffer To {{ int to[]; }};
        layout(std430{second}) buffer From {{ int from[]; }};
    """
    launch, to, source = shader(gl_ctx, blocks, COPY).over(1), np.int32([0]), np.int32([4])
    with pytest.raises(TypeError, match="must be named"):
        launch(to, source)
    launch(To=to, From=source)
    assert (to[0], source[0]) == (4, 4)


def test_a_binding_that_is_also_a_location_is_a_clash(gl_ctx):
    declarations = "layout(binding = 0) buffer B { int b; }; layout(location = 0) uniform int u;"
    with pytest.raises(TypeError, match="must be named"):
        shader(gl_ctx, declarations, "b = u;").over(1)(bytearray(16), 1)


def test_what_a_macro_declares_is_a_parameter_like_any_other(gl_ctx):
    declarations = """
        #define INPUT(name, at) layout(std430, binding = at) readonly buffer In { int name[]; }
        #define SETTING(type, name) uniform type name
        INPUT(numbers, 1);
        SETTING(vec2, weights)[2];
    """
    kernel = shader(gl_ctx, declarations + "buffer O { float o; };", "o = weights[numbers[0]].y;")
    assert not params_of(kernel)["numbers"].writable
    arguments = {"numbers": np.int32([1]), "weights": [(1, 2), (3, 4)]}
    assert evaluate(gl_ctx, declarations, ["weights[numbers[0]].y"], **arguments) == [4]


@pytest.mark.parametrize("is_on", [0, 1])
def test_a_parameter_under_an_if(gl_ctx, is_on):
    declarations = """
        layout(std430) buffer To { int to[]; };
        #if ON * 2 > 1
        uniform int value;
        #else
        const int value = 5;
        #endif
    """
    to = np.int32([0])
    launch = shader(gl_ctx, declarations, "to[0] = value;", defines={"ON": is_on}).over(1)
    if is_on:
        with pytest.raises(TypeError, match="missing 'value'"):
            launch(to=to)
    launch(to=to, **({"value": 9} if is_on else {}))
    assert to[0] == (9 if is_on else 5)


@pytest.mark.parametrize("layout", ["layout(std430)", "layout(std430, binding = 3)"])
def test_each_element_of_an_array_of_blocks_is_a_parameter(gl_ctx, layout):
    arguments = {"parts[0]": np.float32([1]), "Part[1]": np.float32([2])}
    declaration = f"{layout} readonly buffer Part {{ float x[]; }} parts[2];"
    assert evaluate(gl_ctx, declaration, ["parts[0].x[0]", "parts[1].x[0]"], **arguments) == [1, 2]


@pytest.mark.parametrize(
    ("declaration", "read"),
    [
        ("layout(r32f) readonly uniform image2D layers[2];", "imageLoad({}, ivec2(0)).r"),
        ("uniform sampler2D layers[2];", "texelFetch({}, ivec2(0), 0).r"),
    ],
)
def test_each_element_of_an_array_of_images_is_a_parameter(gl_ctx, declaration, read):
    layers = {f"layers[{at}]": np.float32([[at + 1]]) for at in range(2)}
    assert evaluate(gl_ctx, declaration, [read.format(it) for it in layers], **layers) == [1, 2]


@pytest.mark.fault
@pytest.mark.parametrize(
    ("declaration", "right", "wrong"),
    [
        ("uniform vec2 idle;", (1, 2), 1),
        ("struct S { int a; }; uniform S idle;", {"a": 1}, {"a": 1.5}),
        ("layout(std430) buffer Idle { float idle[]; };", np.float32([1]), np.float64([1])),
        ("layout(std140) uniform Idle { float a; int b; } idle;", {"a": 1, "b": 2}, 1),
        ("layout(std430) buffer Idle { vec3 idle[]; };", np.zeros((2, 4), np.float32), 1),
        ("layout(r32f) readonly uniform image2D idle;", np.float32([[1]]), np.int32([[1]])),
        ("uniform sampler2D idle;", np.float32([[1]]), 1),
        ("layout(binding = 0) uniform atomic_uint idle;", np.uint32([1]), 1),
    ],
)
def test_what_the_shader_never_uses_is_still_checked(gl_ctx, declaration, right, wrong):
    assert evaluate(gl_ctx, declaration, ["1"], idle=right) == [1]
    with pytest.raises(TypeError, match="idle"):
        evaluate(gl_ctx, declaration, ["1"], idle=wrong)
    with pytest.raises(TypeError, match="missing 'idle'"):
        evaluate(gl_ctx, declaration, ["1"])


def test_a_uniform_has_its_initialiser_whenever_it_is_left_out(gl_ctx, desktop):
    declarations = """
        struct Pair { int a; bool b; };
        layout(std430, binding = 0) buffer To { vec4 to; };
        layout(location = 1) uniform float scale = 2.5;
        uniform vec3 steps[2] = vec3[](vec3(1), vec3(2, 3, 4));
        uniform Pair pair = Pair(7, true);
    """
    launch = shader(gl_ctx, declarations, "to = vec4(scale, steps[1].z, pair.a, pair.b);").over(1)
    to = gl_ctx.zeros((), vec(f32, 4))
    for _ in range(2):
        launch(to, 1, steps=np.zeros((2, 3)), pair={"a": -1, "b": False})
        assert to.tolist() == [1, 0, -1, 0]
        launch(to)
        assert to.tolist() == [2.5, 4, 7, 1]
