"""What a Struct knows with no driver."""

import pickle

import numpy as np
import pytest

from clraw import Local, Struct, f16, f32, f64, i32, i64, u8, u32, vec, void

RULES = ("opencl", "std430", "std140")
PARTICLE = Struct("Particle", pos=vec(f32, 3), mass=f32, hits=(u32, 2))
PAIR = Struct("Pair", a=f32, b=f32)
SCENE = Struct("Scene", count=i32, first=PAIR, rest=(PAIR, 2), one=PARTICLE)


@pytest.mark.parametrize(
    ("struct", "rule", "offsets", "size"),
    [
        (PARTICLE, "opencl", [0, 16, 20], 32),
        (PARTICLE, "std430", [0, 12, 16], 32),
        (PARTICLE, "std140", [0, 12, 16], 48),
        (SCENE, "opencl", [0, 4, 12, 32], 64),
        (SCENE, "std140", [0, 16, 32, 64], 112),
    ],
    ids=str,
)
def test_layouts_worked_out_by_hand(struct, rule, offsets, size):
    assert struct.offsets(rule) == dict(zip(struct.members, offsets, strict=True))
    dtype = struct.numpy(rule)
    assert [dtype.fields[name][1] for name in dtype.names] == offsets
    assert struct.size(rule) == dtype.itemsize == size


def test_numpy_shows_gaps_in_an_array_as_lanes():
    struct = Struct("S", points=(vec(f32, 3), 2), weights=(f32, 3))
    shapes = {rule: [struct.numpy(rule)[name].shape for name in struct.members] for rule in RULES}
    assert shapes["opencl"] == shapes["std430"] == [(2, 4), (3,)]
    assert shapes["std140"] == [(2, 4), (3, 4)]


def test_structs_compare_by_value():
    same = Struct("Pair", a=np.float32, b="float32")
    assert same == PAIR
    assert len({same, PAIR, pickle.loads(pickle.dumps(PAIR))}) == 1
    others = Struct("Other", a=f32, b=f32), Struct("Pair", b=f32, a=f32), Struct("Pair", a=f32)
    assert PAIR not in (*others, Struct("Pair", a=f32, b=i32), f32, "Pair", None)


def test_a_nested_struct_pickles():
    restored = pickle.loads(pickle.dumps(SCENE))
    assert restored == SCENE
    assert restored.declare("std140") == SCENE.declare("std140")


def test_repr_makes_the_same_struct():
    assert eval(repr(SCENE), {"clraw": __import__("clraw")}) == SCENE


def test_a_member_may_share_a_name_with_the_arguments():
    assert list(Struct("S", name=i32, self=i32, size=i32).offsets("opencl")) == [
        *("name", "self", "size")
    ]


@pytest.mark.parametrize("rule", RULES)
def test_a_declaration_has_each_struct_once_before_its_use(rule):
    text = SCENE.declare(rule)
    heads = [f"struct {name} {{" for name in ("Pair", "Particle", "Scene")]
    assert [text.count(head) for head in heads] == [1, 1, 1]
    assert sorted(heads, key=text.index) == heads


def test_local_memory_has_the_opencl_size():
    assert Local((2, 3), PARTICLE).nbytes == 6 * 32


@pytest.mark.parametrize(
    ("name", "members", "error", "words"),
    [
        (3, {"x": f32}, TypeError, "is a str, not 3"),
        ("two words", {"x": f32}, ValueError, "identifier, not 'two words'"),
        ("S", {"größe": f32}, ValueError, "member of struct S is an ASCII"),
        ("S", {}, ValueError, "needs a member"),
        ("float", {"x": f32}, ValueError, "cannot be named 'float'"),
        ("S", {"struct": f32}, ValueError, "cannot be named 'struct'"),
        ("S", {"x": float}, TypeError, "member 'x' of struct S: .* not a dtype"),
        ("S", {"x": void}, TypeError, "member 'x' .* got void"),
        ("S", {"x": (np.bool_, 2)}, TypeError, "cannot hold bools"),
        ("S", {"x": (f32, 0)}, ValueError, "at least one element"),
        ("S", {"x": (f32, 2.0)}, TypeError, r"\(dtype, count\)"),
        ("S", {"x": (f32, 2, 2)}, TypeError, r"\(dtype, count\)"),
        ("Pair", {"x": PAIR}, ValueError, "two types named Pair"),
        ("S", {"x": SCENE, "y": Struct("Pair", c=i32)}, ValueError, "two types named Pair"),
    ],
)
def test_a_bad_struct_is_refused(name, members, error, words):
    with pytest.raises(error, match=words):
        Struct(name, **members)


@pytest.mark.parametrize(
    ("word", "refuses", "takes"),
    [("local", "opencl", "std430"), ("sample", "std430", "opencl"), ("gl_x", "std140", "opencl")],
)
def test_a_word_that_one_language_reserves_serves_in_the_other(word, refuses, takes):
    struct = Struct("S", **{word: f32})
    assert f"float {word};" in struct.declare(takes)
    with pytest.raises(ValueError, match=f"'{word}': .* reserves it"):
        Struct("Outer", inner=struct).declare(refuses)


@pytest.mark.parametrize("dtype", [u8, i64, f16, vec(f64, 8)], ids=str)
@pytest.mark.parametrize("method", ["size", "offsets", "declare", "numpy"])
def test_a_type_that_glsl_lacks(dtype, method):
    struct = Struct("Outer", inner=Struct("S", x=(dtype, 2)))
    assert struct.size("opencl") == 2 * dtype.itemsize
    with pytest.raises(TypeError, match="member 'x' of struct S: std430 has no"):
        getattr(struct, method)("std430")


def test_an_unknown_rule():
    with pytest.raises(ValueError, match=r"std140.*not 'glsl'"):
        PAIR.size("glsl")
