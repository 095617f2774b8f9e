"""Any Python identifier works, and keeps its spelling where it can."""

import keyword

import numpy as np
import pytest

import clraw

AWKWARD = """
    main kernel global_ local constant private half float4 uint vec3 mat4 sampler2D image2d_t
    input output inout filter sample buffer shared uniform layout precise attribute active common
    switch case default do goto struct typedef union signed short long char double void const
    volatile true false this template step mix dot length sign clamp select texture floor fma sqrt
    barrier isnan get_global_id gl_GlobalInvocationID gl_ GL_ES as_int convert_float atomicAdd
    uintBitsToFloat NAN INFINITY M_PI FLT_MAX CLK_LOCAL_MEM_FENCE NULL __LINE__ __kernel __global
    _ __ _1 a__b a_b a_ size_0 status report floor_div absolute value data_length data_block
    defined linux unix cl_khr_fp64 VERSION self named more launch missing given0 a0 prepared
    context plan keys route slow lengths0 θ Δt é e 変数 données
"""
WORDS = [*AWKWARD.split(), "x" * 2000]
assert not any(map(keyword.iskeyword, WORDS))


def test_variables(ctx):
    lines = [f"{word} = data[0] // -1 + {number}" for number, word in enumerate(WORDS)]
    lines += [f"data[{number + 1}] = {word} + len(data)" for number, word in enumerate(WORDS)]
    text = "\n    ".join(["def f(data: Array[i32]):", *lines, "assert data[0] == 0"])
    data = np.zeros(len(WORDS) + 1, np.int32)
    clraw.kernel(text).over(1, on=ctx)(data)
    assert data[1:].tolist() == [number + len(data) for number in range(len(WORDS))]


@pytest.mark.parametrize("part", range(4))
def test_parameters_by_name(ctx, part):
    words = WORDS[part::4]
    params = "".join(f", {word}: i32" for word in words[3:])
    arrays = "".join(f", {word}: Array[i32]" for word in words[:3])
    terms = [f"{word}[0] * len({word})" for word in words[:3]] + words[3:]
    stores = "".join(f"\n    data[{number}] = {term} // 1" for number, term in enumerate(terms))
    kernel = clraw.kernel(f"def main(data: Array[i32]{arrays}{params}):{stores}")
    given = {word: ctx.buffer([n], "int32") if n < 3 else n for n, word in enumerate(words)}
    for data in [ctx.zeros(len(words), "int32")] * 3:
        kernel.over(1)(data=data, **given)
        assert data.tolist() == list(range(len(words)))
    assert [param.name for param in kernel.params] == ["data", *words]


def test_functions(ctx):
    helpers = "".join(f"def {word}(x): return x + {n}\n" for n, word in enumerate(WORDS))
    calls = "".join(f"\n    data[{n}] = {word}(data[{n}])" for n, word in enumerate(WORDS))
    data = np.zeros(len(WORDS), np.int32)
    clraw.kernel(f"{helpers}def sin(data: Array[i32]):{calls}").over(1, on=ctx)(data)
    assert data.tolist() == list(range(len(WORDS)))


def test_a_struct_with_words_of_one_language(ctx):
    words = clraw.Struct("buffer", kernel=clraw.i32, uniform=clraw.i32, NAN=clraw.i32)

    @clraw.kernel
    def add(data: clraw.Array[words], other: words):
        data[0].NAN = data[0].kernel + other.uniform

    data = ctx.buffer([{"kernel": 1, "uniform": 0, "NAN": 0}], words)
    add.over(1)(data, {"kernel": 0, "uniform": 2, "NAN": 0})
    assert data.numpy()["NAN"].tolist() == [3]
