"""Any array and any value arrives unchanged, with NumPy as the judge."""

import math

import numpy as np
import pytest
from conformance.helpers import assert_holds, counting
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from clraw import testing, u32

NUMBERS = [np.dtype(it) for it in "i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8 c8 c16".split()]  # noqa: SIM905

numbers = st.builds(
    np.dtype.newbyteorder, testing.dtypes(NUMBERS, lanes=[1]).map(np.dtype), st.sampled_from("<>")
)
members = st.lists(st.tuples(numbers, st.sampled_from([(), (3,), (2, 2)])), min_size=1, max_size=3)
records = st.builds(
    lambda members, align: np.dtype([(f"m{k}", *it) for k, it in enumerate(members)], align=align),
    members,
    st.booleans(),
)
dtypes = numbers | st.just(np.dtype(bool)) | records | testing.structs().map(np.dtype)
words = st.sampled_from([np.dtype("<u4"), np.dtype(">u4")])
shapes = arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4)


@st.composite
def arranged(draw, dtype, shape):
    """An array of random bits, with its axes in any order, direction and spacing in memory."""
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, -1, 2, -3])) for _ in shape]
    stored = [shape[axis] * abs(steps[axis]) for axis in order]
    misalignment, random = draw(st.integers(0, 1)), np.random.default_rng(draw(st.integers(0, 9)))
    nbytes = misalignment + math.prod(stored) * dtype.itemsize
    memory = random.integers(0, 2 if dtype.kind == "b" else 256, nbytes, "uint8")
    whole = memory[misalignment:].view(dtype).reshape(stored).transpose(np.argsort(order))
    return whole[(*(slice(None, None, step) for step in steps), ...)]


def bits(array):
    """The values in a form that tells all NaNs apart, and leaves out byte order and padding."""
    if array.dtype.names:
        return {name: bits(array[name]) for name in array.dtype.names}
    native = array.astype(array.dtype.newbyteorder("="))
    return native.dtype, native.shape, native.tobytes()


@pytest.mark.fault
@given(dtypes, shapes, st.data())
def test_any_array_survives_the_round_trip(ctx, dtype, shape, data):
    host = data.draw(arranged(dtype, shape))
    assert bits(ctx.buffer(host).numpy()) == bits(host)


@pytest.mark.fault
@given(dtypes, shapes, st.data())
def test_any_array_can_be_written_and_read_into_any_other(ctx, dtype, shape, data):
    source, target = data.draw(arranged(dtype, shape)), data.draw(arranged(dtype, shape))
    buffer = ctx.zeros(shape, dtype)
    buffer.write(source)
    buffer.read(into=target)
    assert bits(target) == bits(source)


@pytest.mark.fault
@given(words, words, shapes, st.data())
def test_a_kernel_reads_any_array_in_logical_order(ctx, kernels, dtype, other_dtype, shape, data):
    source, target = data.draw(arranged(dtype, shape)), data.draw(arranged(other_dtype, shape))
    seen, launch = ctx.zeros(shape, u32), kernels.copy.over(source.size)
    launch(seen, source)
    launch(target, source)
    assert bits(seen.numpy()) == bits(target) == bits(source)


@pytest.mark.fault
@given(words, shapes, st.data())
def test_a_kernel_writes_any_array_and_not_its_gaps(ctx, kernels, dtype, shape, data):
    target = data.draw(arranged(dtype, shape))
    target[...] = counting(shape)
    expected = target.base.copy()
    target[...] = 0xFFFFFFFF
    kernels.copy.over(target.size)(target, ctx.buffer(counting(shape)))
    assert_holds(target.base, expected)


edges = st.builds(
    lambda sign, power, nudge: sign * 2**power + nudge,
    st.sampled_from([1, -1]),
    st.sampled_from([0, 7, 8, 15, 16, 31, 32, 63, 64, 128, 1024]),
    st.integers(-1, 1),
)
numpy_numbers = st.sampled_from([*NUMBERS[:-2], "?"]).map(np.dtype).flatmap(arrays.from_dtype)
any_number = edges | st.integers(-200, 300) | st.floats() | st.booleans() | numpy_numbers


def outcome(number, dtype):
    """The number as NumPy stores it in `dtype`, or the error for one that would be changed."""
    number = number.item() if isinstance(number, np.generic) else number
    if dtype.kind != "f":
        if isinstance(number, float):
            return TypeError
        return number if np.iinfo(dtype).min <= number <= np.iinfo(dtype).max else OverflowError
    try:
        with np.errstate(all="ignore", over="raise"):
            return np.float64(float(number)).astype(dtype)
    except (OverflowError, FloatingPointError):
        return OverflowError


@settings(max_examples=300)
@given(st.data())
def test_any_value_reaches_a_kernel_unchanged_or_is_refused(ctx, kernels, data):
    dtype = data.draw(st.sampled_from(kernels.value_types))
    seen, launch = ctx.zeros(1, dtype), kernels.echo(dtype).over(1)
    zero = seen.numpy()[0]
    launch(seen, zero)

    # One lane may be anything. The others fit, or hardly any vector would.
    lanes = data.draw(arrays.arrays(zero.dtype, zero.size)).tolist()
    lanes[data.draw(st.integers(0, zero.size - 1))] = data.draw(any_number)
    value = data.draw(st.sampled_from([tuple, list]))(lanes) if zero.shape else lanes[0]
    outcomes = [outcome(lane, zero.dtype) for lane in lanes]
    if errors := [it for it in outcomes if isinstance(it, type)]:
        with pytest.raises(errors[0], match="'value'"):
            launch(seen, value)
        assert not seen.numpy().any()
    else:
        launch(seen, value)
        arrived, expected = seen.numpy().ravel(), np.array(outcomes, zero.dtype)
        assert_holds(arrived, expected)
        assert_holds(np.signbit(arrived[expected == 0]), np.signbit(expected[expected == 0]))


def test_a_kernel_gets_any_arguments_on_any_grid(kernels):
    def stir(dst, src, salt):
        dst[:] = src[::-1] * 3 + salt

    anything = dict.fromkeys(["dst", "src", "salt"], ...)
    testing.compare(kernels.stir, stir, testing.grids(1000, group=64), values=anything)


def test_local_memory_serves_any_group(kernels):
    def reverse_groups(data, scratch):
        groups = data.reshape(-1, *scratch.shape)
        groups[:] = groups[:, ::-1]

    grids = testing.grids(group=st.sampled_from([3, 64]))
    testing.compare(kernels.reverse_groups, reverse_groups, grids, values={"data": ...})


def test_zero_and_minus_zero_are_different_arguments(ctx, kernels):
    seen = ctx.zeros(1, "float32")
    for zero in (0.0, -0.0, 0.0, -0.0):
        kernels.echo(seen.dtype).over(1)(seen, zero)
        assert seen.read() == np.float32(zero).tobytes()
