"""clraw.Random: its known answers, its statistics, and how it is passed around."""

import math
import statistics

import numpy as np
import pytest
from lang.helpers import require

import clraw
from clraw import Array, Random, f32, global_id, i32, i64, u32, u64
from clraw.lang._library import random as library

# From Random123's kat_vectors: a counter, a key and their block.
KNOWN = np.array(
    [
        [int(word, 16) for word in row.split()]
        for row in (
            "0 0 0 0 0 0 6627e8d5 e169c58d bc57ac4c 9b00dbd8",
            "ffffffff " * 6 + "408f276d 41c83b0e a20bc7c6 6d5451fd",
            "243f6a88 85a308d3 13198a2e 03707344 a4093822 299f31d0 "
            "d16cfe09 94fdcceb 5001e420 24126ea1",
        )
    ],
    "u4",
)


def words(seed, stream, count):
    rng = Random(seed, stream)
    return [int(rng.bits()) for _ in range(count)]


def test_philox_gives_its_published_answers(ctx):
    @clraw.kernel
    def blocks(out: Array[u32, 2], rows: Array[u32, 2]):
        i = global_id(0)
        out[i, 0], out[i, 1], out[i, 2], out[i, 3] = library.philox(*[rows[i, k] for k in range(6)])

    blocks.over(3, on=ctx)(out := np.zeros((3, 4), "u4"), KNOWN)
    np.testing.assert_array_equal(out, KNOWN[:, 6:])
    np.testing.assert_array_equal([library._philox(*row[:6]) for row in KNOWN], KNOWN[:, 6:])


def test_the_key_and_the_counter():
    assert words(0, 0, 4) == KNOWN[0, 6:].tolist()
    blocks = [library._philox(block, 0, 3, 4, 1, 2) for block in range(2)]
    assert words(2 * 2**32 + 1, 4 * 2**32 + 3, 8) == [*blocks[0], *blocks[1]]
    assert words(-1, -2, 4) == words(2**64 - 1, 2**64 - 2, 4)


@clraw.kernel
def draw(out: Array[u32, 3], seed: int):
    i = global_id(0)
    given, large = Random(seed, i - 1), Random(0xFEDCBA9876543210, -(2**40))
    for k in range(out.shape[2]):
        out[0, i, k] = given.bits()
        out[1, i, k] = large.bits()


@pytest.mark.parametrize("seed", [7, -7])
def test_a_device_gives_pythons_words(ctx, seed):
    wanted = [
        [words(seed, i - 1, 9) for i in range(3)],
        [words(0xFEDCBA9876543210, -(2**40), 9)] * 3,
    ]
    for launch in draw.over(3, on=ctx), draw.simulate(3):
        launch(out := np.zeros((2, 3, 9), "u4"), seed)
        assert out.tolist() == wanted


def test_wide_seeds_and_ranges(ctx):
    require(ctx, "i64")

    @clraw.kernel
    def wide(out: Array[i64, 2], seed: u64, low: i64, high: i64):
        i = global_id(0)
        rng = Random(seed, i64(i) << 33)
        out[i, 0] = rng.integers(low, high)
        out[i, 1] = rng.integers(0, 2**32)
        out[i, 2] = rng.integers(-(2**63), 2**63)

    for low, high in (-5, 5), (2**40, 2**40 + 2**32 - 1), (-(2**62), 2**62 + 1):
        wide.over(20, on=ctx)(out := np.zeros((20, 3), "i8"), 2**63 + 5, low, high)
        ranges = (low, high), (0, 2**32), (-(2**63), 2**63)
        generators = (Random(2**63 + 5, i << 33) for i in range(20))
        assert out.tolist() == [[rng.integers(*pair) for pair in ranges] for rng in generators]


@clraw.function
def roll(rng: Random):
    return rng.integers(1, 7)


@clraw.function
def roll_twice(rng):
    return 10 * roll(rng) + roll(rng)


@clraw.function
def play(seed, i):
    rng = Random(seed, i)
    same = rng
    rolls = roll_twice(rng) + 100 * roll_twice(same)
    while rng.uniform() < 0.7:
        rolls += 1
    some = rng.normal() if i % 2 else rng.uniform()
    return rolls, some, rng.uniform() - rng.uniform(), Random(seed, i).normal()


def test_every_draw_advances_the_one_generator(ctx):
    @clraw.kernel
    def game(out: Array[f32, 2]):
        i = global_id(0)
        out[i, 0], out[i, 1], out[i, 2], out[i, 3] = play(3, i)

    for launch in game.over(16, on=ctx), game.simulate(16):
        launch(out := np.zeros((16, 4), "f4"))
        np.testing.assert_allclose(out, [play(3, i) for i in range(16)], rtol=1e-6)


def test_a_normal_is_the_quantile_of_its_word(ctx):
    @clraw.kernel
    def quantiles(out: Array[f32], given: Array[u32]):
        out[global_id(0)] = library.normal_quantile(given[global_id(0)])

    near = np.append(0, np.geomspace(1, 2**31 - 1, 1000)).astype("i8")
    given = np.concatenate([near, 2**31 - 1 - near, 2**31 + near, 2**32 - 1 - near]).astype("u4")
    quantiles.over(given.size, on=ctx)(out := np.zeros(given.size, "f4"), given)
    wanted = [statistics.NormalDist().inv_cdf((word + 0.5) / 2**32) for word in given.tolist()]
    np.testing.assert_allclose(out, wanted, rtol=1e-6)


def is_even(cells, count):
    """Pearson's test, to 4.5 standard deviations on either side."""
    counts = np.bincount(cells.ravel(), minlength=count)
    chi_squared = ((counts - counts.mean()) ** 2).sum() / counts.mean()
    return len(counts) == count and abs(chi_squared - count + 1) < 4.5 * math.sqrt(2 * count - 2)


def test_statistics_within_and_across_streams(ctx):
    @clraw.kernel
    def many(floats: Array[f32, 3], ints: Array[i32, 2]):
        i = global_id(0)
        rng = Random(i % 2, i // 2)
        for k in range(ints.shape[1]):
            floats[0, i, k] = rng.uniform()
            floats[1, i, k] = rng.normal()
            ints[i, k] = rng.integers(-(2**31), 2**30)  # a quarter of all words must be drawn again

    floats, ints = np.zeros((2, 1024, 256), "f4"), np.zeros((1024, 256), "i4")
    many.over(1024, on=ctx)(floats, ints)
    uniform, normal = floats
    assert 0 <= uniform.min() <= uniform.max() < 1
    digits = (uniform * 16).astype(int)
    assert is_even(16 * digits[:, ::2] + digits[:, 1::2], 256)  # in a row
    assert is_even(16 * digits[::2] + digits[1::2], 256)  # of neighbouring seeds
    assert is_even(16 * digits[::4] + digits[2::4], 256)  # of neighbouring streams
    assert is_even((uniform * 2**24).astype(int) % 256, 256)
    edges = [statistics.NormalDist().inv_cdf(at / 1000) for at in range(1, 1000)]
    assert is_even(np.searchsorted(edges, normal), 1000)
    assert is_even(ints % 96, 96)
    assert is_even((ints >> 25) + 64, 96)


def test_mistakes(ctx):
    @clraw.kernel
    def pick(out: Array[i32], high: int):
        out[0] = Random(0, 0).integers(3, high)

    pick.over(1, on=ctx)(out := np.zeros(1, "i4"), 4)
    assert out[0] == 3
    with pytest.raises(clraw.KernelError, match=r"(?s)needs low < high.*test_generators\.py"):
        pick.over(1, on=ctx)(out, 3)
    with pytest.raises(ValueError, match="needs low < high, got 3 and 3"):
        Random(0, 0).integers(3, 3)
    with pytest.raises(OverflowError, match="must fit in 64 bits"):
        Random(2**64, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("2**64, 0", "seed must fit in 64 bits"),
        ("x, 0", "seed is one integer, and got float32"),
        ("1, stream=(1, 2)", "stream is one integer, and got a tuple"),
        ("1", "takes a seed and a stream"),
    ],
)
def test_a_bad_seed_is_reported_at_its_line(arguments, message):
    text = f"def f(a: Array[u32], x: f32): a[0] = Random({arguments}).bits()"
    with pytest.raises(clraw.BuildError, match=f"^<kernel>:1:.*{message}"):
        clraw.kernel(text).source("glsl")


def test_streams_are_computed_in_64_bits_on_every_device(ctx):
    @clraw.kernel
    def first_words(out: Array[u32, 2], n: int):
        i = global_id(0)
        named = (n << 32) | i
        out[i, 0] = Random(named, i << 32).bits()
        out[i, 1] = Random(i * 1000000007, 5 - 7 * n * n - i).bits()
        out[i, 2] = Random((i - 2) << 7 * i, named ^ i * n * n + n).bits()

    first_words.over(7, on=ctx)(out := np.zeros((7, 3), "u4"), 100_000)
    first_words.simulate(7)(wanted := np.zeros_like(out), 100_000)
    np.testing.assert_array_equal(out, wanted)


def test_a_stream_from_a_loop_or_a_caller_gets_64_bits(ctx):
    require(ctx, "i64")

    @clraw.function
    def first_word(stream):
        return Random(1, stream).bits()

    @clraw.kernel
    def first_words(out: Array[u32], n: int):
        stream = 1
        for _ in range(n):
            stream *= 1000
        out[0], out[1] = Random(1, stream).bits(), first_word(n << 40)

    first_words.over(1, on=ctx)(out := np.zeros(2, "u4"), 5)
    assert out.tolist() == words(1, 1000**5, 1) + words(1, 5 << 40, 1)


@clraw.function
def scaled(i):
    rng = Random(5, i)
    return rng.uniform(-1, i), rng.normal(10, scale=0.5), rng.integers(6)


def test_numpys_arguments(ctx):
    @clraw.kernel
    def each(out: Array[f32, 2]):
        i = global_id(0)
        out[i, 0], out[i, 1], out[i, 2] = scaled(i)

    each.over(4, on=ctx)(out := np.zeros((4, 3), "f4"))
    generators = [Random(5, i) for i in range(4)]
    wanted = [
        (rng.uniform() * (i + 1) - 1, 10 + rng.normal() / 2, rng.integers(0, 6))
        for i, rng in enumerate(generators)
    ]
    np.testing.assert_allclose(out, wanted, atol=2e-6)


def test_a_comprehension_never_makes_its_generator_anew():
    line = "a[0], a[1] = [rng.bits() for rng in (Random(1, 0),) for _ in range(2)]"
    with pytest.raises(clraw.BuildError, match="assign it to a name first"):
        clraw.kernel(f"def f(a: Array[u32]): {line}").source("glsl")
