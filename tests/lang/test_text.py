"""The text that people read: their names, their expressions, and nothing needless."""

import math

import numpy as np
import pytest
from lang.helpers import validate

import clraw
from clraw import Array, f32, i32

LANGUAGES = ["opencl", "glsl", "gles"]


@clraw.function
def swapped(first, second):
    return second, first


@clraw.kernel
def blur(result: Array[f32], samples: Array[f32], radius: i32):
    here = clraw.global_id(0)
    total, weight = 0.0, samples[here] * 2
    for tap in range(radius):
        if here % 3 == 0 and weight > 0.5:
            total += samples[(here + tap) % 16]
        total, weight = swapped(weight, total)
    result[here] = math.sqrt(total)


@pytest.mark.parametrize("language", LANGUAGES)
def test_names_and_expressions_are_kept(language):
    text = blur.source(language)
    assert "for (int tap = 0; tap < radius; tap++) {" in text
    assert "if (here % 3 == 0 && weight > 0.5" in text
    # In C, a sum that may overflow wraps only if it is unsigned.
    index = "as_int((uint)here + (uint)tap)" if language == "opencl" else "(here + tap)"
    assert f"total += samples[{index} & 15];" in text
    assert "result[here] = sqrt(total);" in text


def test_the_text_is_valid_and_builds_by_itself(ctx, backend, tmp_path):
    text = blur.source({"cl": "opencl", "gl": "glsl"}.get(backend, backend), group=16)
    validate([text] * (backend != "cl"), tmp_path)
    samples, (by_hand, wanted) = np.arange(16, dtype=f32), np.zeros((2, 16), f32)
    blur.over(16, on=ctx)(wanted, samples, 3)
    ctx.build(text)["blur"].over(16)(result=by_hand, samples=samples, radius=3, size_0=16)
    assert wanted.any()
    np.testing.assert_allclose(by_hand, wanted, rtol=1e-6)


def test_the_validator_is_strict(tmp_path):
    with pytest.raises(AssertionError, match="undeclared"):
        validate([blur.source("glsl").replace("int tap", "int top")], tmp_path)


def test_an_unknown_language():
    with pytest.raises(ValueError, match="'opencl', 'glsl', 'gles'"):
        blur.source("cuda")
