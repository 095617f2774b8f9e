"""Device memory has no operators and no truth, since NumPy's would quietly work on a host copy."""

import operator

import numpy as np
import pytest
from conformance.helpers import refused

ARITHMETIC = "add sub mul matmul truediv floordiv mod pow lshift rshift and or xor"
OPERATORS = [
    *(getattr(operator, f"__{way}{name}__") for name in ARITHMETIC.split() for way in ("", "i")),
    *(divmod, operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge),
]


@pytest.fixture(params=["buffer", "view", "image"])
def memory(request, ctx):
    tens = np.full((2, 2), 10, "int32")
    return {
        "buffer": lambda: ctx.buffer(tens),
        "view": lambda: ctx.buffer(np.concatenate([tens, tens]))[1:3],
        "image": lambda: ctx.image(tens),
    }[request.param]()


def test_an_operator_with_host_data_on_either_side_says_what_to_do(memory):
    ones = np.ones(2, "int32")
    for data in ones, np.array(2), np.int32(2), np.float64(2), np.True_, 0, 1.5:
        for operate in OPERATORS:
            for operands in (memory, data), (data, memory):
                with refused(TypeError, "on a device", ".numpy()"):
                    operate(*operands)
    assert ones.tolist() == [1, 1]
    assert np.all(memory.numpy() == 10)


def test_truth_and_equality_with_a_list_say_what_to_do(memory):
    for use in bool, abs, operator.neg, lambda it: it == [[10, 10]] * 2, lambda it: it != b"":
        with refused(TypeError, "on a device", ".numpy()"):
            use(memory)


def test_memory_is_found_by_identity(ctx, memory):
    other = ctx.buffer(memory.numpy())
    assert [None, "name", other, memory].index(memory) == 3
    assert {other: 1, memory: 2}[memory] == 2
    assert (memory != other, operator.eq(memory, None), operator.ne(memory, memory)) == (1, 0, 0)


def test_numpys_functions_take_a_host_copy(memory):
    assert (np.sum(memory), np.mean(memory), np.add(memory, 1).max()) == (40, 10, 11)
    assert np.allclose(memory, 10)
    assert np.array_equal(memory, memory.numpy())
    np.testing.assert_array_equal(memory, 10)
