"""Values of every type reach a shader, loose or in a uniform block."""

import numpy as np
import pytest
from gl.helpers import evaluate, need_module, params_of, shader

from clraw import Unsupported, f32

SHAPES = [(columns, rows) for columns in (2, 3, 4) for rows in (2, 3, 4)]


def cells(name, columns, rows):
    """A matrix's numbers, row by row."""
    return [f"{name}[{column}][{row}]" for row in range(rows) for column in range(columns)]


@pytest.mark.parametrize(
    ("scalar", "prefix", "values"),
    [
        ("float", "", [0.5, -2, 3, 4]),
        ("int", "i", [-1, 2, -3, 4]),
        ("uint", "u", [2**31, 2, 3, 4]),
        ("bool", "b", [True, 0, 1, False]),
    ],
)
def test_scalars_and_vectors(gl_ctx, scalar, prefix, values):
    declarations = f"uniform {scalar} v1;" + "".join(f"uniform {prefix}vec{n} v{n};" for n in "234")
    lanes = ["v1", *(f"v{n}[{lane}]" for n in (2, 3, 4) for lane in range(n))]
    arguments = {"v1": values[0], "v2": values[:2], "v3": tuple(values[:3]), "v4": np.array(values)}
    wanted = [value for n in (1, 2, 3, 4) for value in values[:n]]
    assert evaluate(gl_ctx, declarations, lanes, **arguments) == wanted


def test_doubles_keep_every_bit(gl_ctx, desktop):
    declarations = (
        "uniform double d; uniform dvec3 v; uniform dmat2x3 m; buffer O { double o[3]; };"
    )
    kernel = shader(
        gl_ctx, "layout(std430) buffer;" + declarations, "o = double[](d, v.z, m[1][2]);"
    )
    out = np.zeros(3)
    kernel.over(1)(o=out, d=0.1, v=(0, 0, 1e300), m=[[0, 0], [0, 0], [0, 1 / 3]])
    assert out.tolist() == [0.1, 1e300, 1 / 3]


def test_64_bit_integers(gl_ctx, desktop):
    if "GL_ARB_gpu_shader_int64" not in gl_ctx.device.extensions:
        pytest.skip("the device has no 64-bit integers")
    kernel = gl_ctx.build("""#version 430
        #extension GL_ARB_gpu_shader_int64 : require
        layout(local_size_x = 1) in;
        layout(std430) buffer O { int64_t o[]; };
        uniform int64_t a; uniform u64vec3 b;
        void main() { o[0] = a; o[1] = int64_t(b.z); }
    """).main
    out = np.zeros(2, np.int64)
    kernel.over(1)(o=out, a=-(2**62) - 1, b=(0, 0, 2**63 - 1))
    assert out.tolist() == [-(2**62) - 1, 2**63 - 1]


@pytest.mark.parametrize("form", ["lists", "numpy", "fortran", "glm"])
@pytest.mark.parametrize(
    "place",
    ["{}", "layout(std140) uniform B {{ {} }};", "layout(std140, row_major) uniform B {{ {} }};"],
    ids=["loose", "block", "row_major"],
)
def test_a_matrix_is_read_by_row_and_column(gl_ctx, form, place):
    matrices, reads, wanted = {}, [], []
    for columns, rows in SHAPES:
        name, matrix = f"m{columns}x{rows}", np.arange(rows * columns).reshape(rows, columns)
        matrices[name] = as_form(form, matrix)
        reads += cells(name, columns, rows)
        wanted += matrix.ravel().tolist()
    storage, arguments = ("uniform", matrices) if place == "{}" else ("", {"B": matrices})
    declarations = place.format("".join(f"{storage} mat{it[1:]} {it};" for it in matrices))
    assert evaluate(gl_ctx, declarations, reads, **arguments) == wanted


def as_form(form, matrix):
    if form != "glm":
        return {"lists": np.ndarray.tolist, "numpy": np.array, "fortran": np.asfortranarray}[form](
            matrix
        )
    need_module("pyglm")
    from pyglm import glm

    rows, columns = matrix.shape
    return getattr(glm, f"mat{columns}x{rows}")(*matrix.T.ravel().tolist())


def test_a_translation_from_pyglm_moves_a_point(gl_ctx):
    need_module("pyglm")
    from pyglm import glm

    moved = [f"(m[1] * vec4(p, 1))[{axis}]" for axis in range(3)]
    arguments = {"m": [glm.mat4(), glm.translate(glm.vec3(1, 2, 3))], "p": glm.vec3(10, 20, 30)}
    declarations = "uniform mat4 m[2]; uniform vec3 p;"
    assert evaluate(gl_ctx, declarations, moved, **arguments) == [11, 22, 33]


def test_arrays_take_their_declared_length_however_little_is_used(gl_ctx):
    declarations = "uniform vec3 points[4]; uniform bool flags[3]; uniform int grid[2][3];"
    arguments = {
        "points": np.arange(12).reshape(4, 3),
        "flags": [False, True, False],
        "grid": [[1, 2, 3], [4, 5, 6]],
    }
    reads = ["points[1].y", "flags[1]", "grid[1][0]"]
    assert evaluate(gl_ctx, declarations, reads, **arguments) == [4, 1, 4]


@pytest.mark.parametrize("length", ["N", "N + 0", "2 * 2", "M", "M * 1"])
def test_an_array_whose_length_is_an_expression(gl_ctx, length):
    declarations = f"#define N 4\nconst int M = 4; uniform float weights[{length}];"
    assert evaluate(gl_ctx, declarations, ["weights[1]"], weights=[1, 2, 3, 4]) == [2]


@pytest.mark.parametrize(
    ("members", "mesa_can"),
    [
        ("double b; int a;", True),
        ("int a; double b;", False),
        ("double c; int a; double b;", False),
    ],
)
def test_a_double_in_a_struct_arrives_or_is_refused(gl_ctx, members, mesa_can):
    if gl_ctx.device.es:
        pytest.skip("GLES has no such thing")
    value = {"a": 1, "b": 2} | ({"c": 3} if "c;" in members else {})
    arguments = gl_ctx, f"struct S {{ {members} }}; uniform S s;", ["s.a", "s.b"]
    if mesa_can or "Mesa" not in gl_ctx.device.version:
        assert evaluate(*arguments, s=value) == [1, 2]
    else:
        with pytest.raises(Unsupported, match=r"uniform 's'.* in a block"):
            evaluate(*arguments, s=value)


def test_structs_take_mappings_and_records(gl_ctx):
    declarations = """
        struct Light { vec3 colour; bool is_on; float idle; };
        struct Scene { int count; Light lights[2]; };
        uniform Scene scene;
    """
    light = np.dtype([("idle", "f8"), ("is_on", "?"), ("colour", "f4", 3)])
    lights = np.array([(0, False, (1, 2, 3)), (0, True, (4, 5, 6))], light)
    as_mappings = [{name: it[name] for name in light.names} for it in lights]
    reads = ["scene.count", "scene.lights[1].colour.z", "scene.lights[1].is_on"]
    for given in (as_mappings, list(lights), lights):
        scene = {"count": 2, "lights": given}
        assert evaluate(gl_ctx, declarations, reads, scene=scene) == [2, 6, 1]


@pytest.mark.parametrize(
    ("declaration", "value", "error"),
    [
        ("bool u", 2, OverflowError),
        ("bool u", 0.5, TypeError),
        ("uvec2 u", (1, -1), OverflowError),
        ("vec3 u", (1, 2, 3, 4), TypeError),
        ("mat2x3 u", np.zeros((2, 3)), TypeError),
        ("mat2 u", [1, 2, 3, 4], TypeError),
        ("int u[3]", [1, 2], TypeError),
        ("struct { int a; int b; } u", {"a": 1}, TypeError),
    ],
)
def test_a_value_that_does_not_fit(gl_ctx, declaration, value, error):
    with pytest.raises(error, match="parameter 'u'"):
        evaluate(gl_ctx, f"uniform {declaration};", ["1"], u=value)


@pytest.mark.parametrize("place", ["uniform {}", "layout(std140) uniform B {{ {} }};"])
@pytest.mark.parametrize("value", [[0] * 12, [0] * 3, [[0] * 3] * 4, [[0] * 3] * 3, 0], ids=str)
def test_a_matrix_of_another_shape_is_told_the_right_one(gl_ctx, place, value):
    with pytest.raises(TypeError, match=r"parameter 'u'.* needs 3 rows of 4 numbers"):
        evaluate(gl_ctx, place.format("mat4x3 u;"), ["u[0][0]"], u=value)


def test_a_uniform_block_takes_a_mapping_a_record_or_a_buffer(gl_ctx):
    block = "layout(std140) uniform Settings { float gain; vec3 tint; float taps[2]; bool is_on; };"
    reads = ["gain", "tint.z", "taps[1]", "is_on"]
    mapping = {"gain": 0.5, "tint": (1, 2, 3), "taps": [4, 5], "is_on": True}
    dtype = [("is_on", "?"), ("taps", "f8", 2), ("tint", "f4", 3), ("gain", "f4")]
    record = np.array([(True, (4, 5), (1, 2, 3), 0.5)], dtype)[0]
    kernel = shader(gl_ctx, block + "buffer O { float o; };", "o = gain;")
    buffer = gl_ctx.buffer(mapping, params_of(kernel)["Settings"].dtype)
    for settings in (mapping, record, buffer, bytes(buffer.read())):
        assert evaluate(gl_ctx, block, reads, Settings=settings) == [0.5, 3, 5, 1]
    with pytest.raises(ValueError, match="at least 68 bytes, got 64"):
        evaluate(gl_ctx, block, reads, Settings=bytes(64))


def test_a_uniform_block_takes_a_slice_at_any_offset(gl_ctx):
    numbers = gl_ctx.buffer(range(100), f32)
    block = "layout(std140) uniform Pair { float a; float b; };"
    for start in (0, 1, 64, 98):
        pair = numbers[start : start + 2]
        assert evaluate(gl_ctx, block, ["a", "b"], Pair=pair) == [start, start + 1]


@pytest.mark.parametrize(
    ("member", "read", "value"),
    [
        ("float u", "u", 2),
        ("float u", "u", np.float64(2)),
        ("float u", "u", np.float32([2])),
        ("vec3 u", "u.y", np.float32([1, 2, 3])),
        ("float u[4]", "u[1]", [1, 2, 3, 4]),
        ("float u[4]", "u[1]", np.float32([1, 2, 3, 4])),
        ("Pair u", "u.b", {"a": 1, "b": 2}),
        ("Pair u", "u.b", {"u": {"a": 1, "b": 2}}),
    ],
)
def test_a_uniform_block_takes_the_value_of_its_only_member(gl_ctx, member, read, value):
    block = f"struct Pair {{ int a, b; }}; layout(std140) uniform Only {{ {member}; }};"
    assert evaluate(gl_ctx, block, [read], u=value) == [2]


@pytest.mark.parametrize("form", ["lists", "numpy", "fortran", "glm"])
def test_a_matrix_alone_in_a_uniform_block_is_not_transposed(gl_ctx, form):
    view = as_form(form, np.arange(16, dtype=np.float32).reshape(4, 4))
    block = "layout(std140) uniform Camera { mat4 view; };"
    assert evaluate(gl_ctx, block, cells("view", 4, 4), view=view) == list(range(16))


def test_an_array_keeps_its_declared_length_when_its_end_is_unused(gl_ctx):
    declaration = "#define N (1 << 1)\nuniform float weights[N * 2];"
    assert evaluate(gl_ctx, declaration, ["weights[1]"], weights=[1, 2, 3, 4]) == [2]
