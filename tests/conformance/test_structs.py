"""Structs agree with the real compilers, and carry values to and from kernels."""

import itertools
import re

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import clraw
from clraw import Local, Struct, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64, vec
from clraw.testing import dtypes, structs

PARTICLE = Struct("Particle", pos=vec(f32, 3), mass=f32, path=(vec(f32, 3), 2), hits=(u32, 2))
ONE = {"pos": [1, 2, 3], "mass": 4, "path": [[5, 6, 7], [8, 9, 10]], "hits": [11, 12]}
ZERO = {"pos": [0, 0, 0], "mass": 0, "path": [[0, 0, 0], [0, 0, 0]], "hits": [0, 0]}
SHUFFLED = [("hits", ">u4", 2), ("mass", ">f4"), ("path", "<f4", (2, 3)), ("pos", ">f4", 3)]
HEADER = "layout(local_size_x = 1) in;"


@pytest.fixture
def rule(backend):
    return "opencl" if backend == "cl" else "std430"


def build(ctx, text):
    if isinstance(ctx, clraw.cl.Context):
        return ctx.build(text)
    is_es = "OpenGL ES" in ctx.device.version
    return ctx.build(f"#version {'310 es' if is_es else '430'}\n{HEADER}\n{text}")


def numbered(member, numbers, path=""):
    """A value full of different numbers, and the source text that reaches each, in order."""
    if isinstance(member, Struct):
        parts = {k: numbered(it, numbers, f"{path}.{k}") for k, it in member.members.items()}
        return {k: it[0] for k, it in parts.items()}, [p for it in parts.values() for p in it[1]]
    if isinstance(member, tuple):
        parts = [numbered(member[0], numbers, f"{path}[{i}]") for i in range(member[1])]
        return [it[0] for it in parts], [p for it in parts for p in it[1]]
    if lanes := getattr(member, "count", 0):
        names = "xyzw"[:lanes] if lanes <= 4 else [f"s{i:x}" for i in range(lanes)]
        return [next(numbers) for _ in names], [f"{path}.{name}" for name in names]
    return next(numbers), [path]


def sample_of(struct):
    value, paths = numbered(struct, itertools.cycle(range(1, 128)))
    return value, paths, [1 + index % 127 for index in range(len(paths))]


def offsets_in(record):
    return {field.name: field.offset for field in record.fields}


@settings(max_examples=12)
@given(data=st.data())
def test_random_structs_on_opencl(cl_ctx, data):
    scalars = [i8, u8, i16, u16, i32, u32, i64, u64, f32]
    scalars += [f64] * ("cl_khr_fp64" in cl_ctx.device.extensions)
    members = dtypes(scalars, [1]) | dtypes(scalars, [2, 3, 4, 8, 16])
    struct = data.draw(structs(members).filter(lambda it: it.size("opencl") <= 768))
    value, paths, numbers = sample_of(struct)
    facts = [f"sizeof({struct})", *(f"(global char *)&p->{m} - start" for m in struct.members)]
    facts += [f"{source}{path}" for source in ("p[1]", "given") for path in paths]
    kernel = cl_ctx.build(f"""{struct.declare("opencl")}
        kernel void f(global int *out, global {struct} *p, {struct} given) {{
            global char *start = (global char *)p;
            {"".join(f"out[{index}] = {fact};" for index, fact in enumerate(facts))}
            p[0] = given;
        }}""").f
    assert kernel.params[1].dtype == kernel.params[2].dtype == struct
    out, records = np.zeros(len(facts), i32), cl_ctx.zeros(2, struct)
    records[1:].fill(value)
    kernel.over(1)(out, records, value)
    layout = [struct.size("opencl"), *struct.offsets("opencl").values()]
    assert out.tolist() == [*layout, *numbers, *numbers]
    assert records.tolist() == [value, value]


@pytest.mark.parametrize("rule", ["std430", "std140"])
@settings(max_examples=12)
@given(data=st.data())
def test_random_structs_on_gl(gl_ctx, rule, data):
    scalars = [i32, u32, f32] + [f64] * ("OpenGL ES" not in gl_ctx.device.version)
    struct = data.draw(structs(dtypes(scalars)).filter(lambda it: it.size("std140") <= 1024))
    if "NVIDIA" in gl_ctx.device.vendor:  # which lays these out too close together
        assume(not re.search(r"dvec[34] \w+\[\d+\]\[", struct.declare(rule)))
    value, paths, numbers = sample_of(struct)
    facts = [f"{source}{path}" for source in ("p[1]", "given") for path in paths]
    # Mesa misreads doubles in a struct uniform that is outside a block.
    has_doubles = "double" in struct.declare(rule) or "dvec" in struct.declare(rule)
    given = f"layout(std140) uniform Given {{ {struct} given; }}" if has_doubles else ""
    source = f"""{struct.declare(rule)}
        layout(std430, binding = 0) buffer Out {{ int results[]; }};
        layout({rule}, binding = 1) buffer Records {{ {struct} p[]; }};
        {given or f"uniform {struct} given"};
        void main() {{
            {"".join(f"results[{index}] = int({fact});" for index, fact in enumerate(facts))}
            p[0] = given;
        }}"""
    kernel = build(gl_ctx, source).main
    reported = kernel.params[1].layout.tail
    assert (reported.itemsize, offsets_in(reported)) == (struct.size(rule), struct.offsets(rule))
    assert reported == struct
    out = np.zeros(len(facts), i32)
    records = gl_ctx.zeros(2, struct if rule == "std430" else reported)
    records[1:].fill(value)
    kernel.over(1)(out, records, given=value)
    assert out.tolist() == [*numbers, *numbers]
    assert records.tolist() == [value, value]


@settings(max_examples=25)
@given(
    struct=structs(),
    host_rule=st.sampled_from(["opencl", "std430", "std140"]),
)
def test_the_numpy_dtype_of_any_rule_serves_any_context(ctx, struct, host_rule):
    value, *_ = sample_of(struct)
    host = ctx.buffer([value] * 2, struct).read(into=np.zeros(2, struct.numpy(host_rule)))
    written, filled = ctx.zeros(2, struct), ctx.zeros(2, struct)
    written.write(host)
    filled.fill(host[1])
    for buffer in (written, filled, ctx.buffer(host, struct), ctx.buffer(written.numpy(), struct)):
        assert buffer.tolist() == [value] * 2


def shuffled(count, fields=SHUFFLED):
    records = np.zeros(count, fields)
    for name, value in ONE.items():
        records[name] = value
    return records


def test_records_are_repacked_by_name(ctx, rule):
    buffer = ctx.buffer(shuffled(6)[::2], PARTICLE)
    assert (buffer.dtype, buffer.nbytes) == (PARTICLE, 3 * PARTICLE.size(rule))
    assert {PARTICLE: "found"}[buffer.dtype] == "found"
    assert buffer.tolist() == [ONE] * 3
    assert buffer.numpy()["path"].tolist() == [ONE["path"]] * 3
    raw = np.frombuffer(buffer.read(), PARTICLE.numpy(rule))
    assert (raw["mass"].tolist(), raw["path"][2, 1, :3].tolist()) == ([4] * 3, [8, 9, 10])
    assert buffer.read(into=np.zeros(3, SHUFFLED)).tobytes() == shuffled(3).tobytes()
    assert buffer.view(clraw.void).view(PARTICLE).tolist() == [ONE] * 3


def test_a_new_buffer_converts_members_and_a_write_does_not(ctx):
    wide = shuffled(2, [(name, "i8", *shape) for name, _, *shape in SHUFFLED])
    assert ctx.buffer(wide, PARTICLE).tolist() == ctx.buffer(list(wide), PARTICLE).tolist()
    assert ctx.buffer(wide[0], PARTICLE).tolist() == ONE
    with pytest.raises(TypeError, match="needs Particle data"):
        ctx.empty(2, PARTICLE).write(wide)
    with pytest.raises(TypeError, match="needs Particle with hits, mass, path, pos"):
        ctx.buffer(wide[["mass", "pos"]], PARTICLE)


SPREAD = {
    "opencl": """
        kernel void spread(global Particle *records, Particle given, local Particle *near) {
        near[2] = given; barrier(CLK_LOCAL_MEM_FENCE); records[1] = near[2]; }""",
    "std430": """layout(std430, binding = 0) buffer Records { Particle records[]; };
        uniform Particle given; shared Particle near[];
        void main() { near[2] = given; barrier(); records[1] = near[2]; }""",
}


@pytest.fixture
def spread(ctx, rule):
    prog = build(ctx, 2 * PARTICLE.declare(rule) + SPREAD[rule])
    launch = prog["spread" if rule == "opencl" else "main"].over(1)

    def run(given):
        records = ctx.zeros(2, PARTICLE)
        launch(records, given=given, near=Local(3, PARTICLE))
        return records.tolist()

    return run


def test_a_struct_passes_by_value_and_through_local_memory(ctx, rule, spread):
    padded = np.frombuffer(ctx.buffer([ONE], PARTICLE).read(), PARTICLE.numpy(rule))
    for value in (ONE, shuffled(1)[0], padded[0]):
        assert spread(value) == [ZERO, ONE]


@pytest.mark.parametrize(
    ("value", "error", "words"),
    [
        ({"mass": 1}, TypeError, "pos, mass, path, hits, got members mass"),
        (ONE | {"hits": [1, -1]}, OverflowError, "'given' member 'hits' .* fits uint32"),
        (ONE | {"pos": [1, 2]}, TypeError, "member 'pos' needs a sequence of 3"),
        (shuffled(1, [("hits", "f4", 2), *SHUFFLED[1:]])[0], TypeError, "uint32.*hits: float32"),
        (4, TypeError, "got int 4"),
    ],
)
def test_a_wrong_value_is_refused(spread, value, error, words):
    with pytest.raises(error, match=words):
        spread(value)


def test_two_different_structs_of_one_name_do_not_build(ctx, rule):
    other = Struct("Particle", mass=f32)
    with pytest.raises(clraw.BuildError, match="Particle"):
        build(ctx, PARTICLE.declare(rule) + other.declare(rule) + SPREAD[rule])


def test_a_struct_with_a_type_that_glsl_lacks(gl_ctx):
    with pytest.raises(TypeError, match="std430 has no uint8"):
        gl_ctx.zeros(1, Struct("Small", x=u8))
