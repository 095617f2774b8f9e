"""Each piece of Python means in a kernel what it means in Python, which runs it too."""

import math
import textwrap

import numpy as np
import pytest

import clraw

HELPERS = """
PRIMES = (2, 3, 5, 7, 11)
GRID = ((1, 2, 3), (4, 5, 6))
DEBUG = False

def note(out, i, value):
    out[i, 3] = out[i, 3] * 10 + value
    return value

def scaled(x, by=2, *, plus=0):
    return x * by + plus

def gcd(a: i32, b: i32) -> i32:
    while b:
        a, b = b, a % b
    return a

def first_factor(n):
    for factor in range(2, n):
        if n % factor == 0:
            return factor, True
    return n, False

def twice(function, x):
    return function(function(x))

def count_up(values, start):
    for k in range(len(values)):
        values[k] = start + k
"""
BODIES = {
    "branches": """
        if x < -2:
            a = 1
        elif x in (0, 3):
            a = 2
        elif x not in PRIMES:
            a = 3
        else:
            return
        b = 4 if x else 5""",
    "ranges": """
        for k in range(x):
            a += k
        for k in range(x, -5, -2):
            b = b * 2 + k
        for k in reversed(range(1, x)):
            c = c * 3 + k""",
    "a step that varies": """
        for k in range(-x, x, x // 2 or 1):
            a = a * 2 + k""",
    "a range at the end of its type": """
        for k in range(2**31 - 9, 2**31 - 1 - abs(x), 3):
            a += 1
        for k in range(-(2**31) + 9, -(2**31) + abs(x), -4):
            b += 1""",
    "bounds are read once": """
        n = x
        for k in range(n):
            n -= 1
            k *= 2
            a += k
        b = n""",
    "a counter outlives its loop": """
        k = -1
        for k in range(x):
            if k == 3:
                break
        a = k""",
    "break and continue": """
        while True:
            a += 1
            if a % 2:
                continue
            for k in range(9):
                if k > x:
                    break
                b += 1
            if a > x:
                break""",
    "short circuits": """
        a = x > 0 and note(out, i, 1) > 0 or note(out, i, 2) > 5
        b = x and 7
        c = x or note(out, i, 3)""",
    "chained comparisons": """
        a = -3 < x <= 4 != x
        b = 0 < note(out, i, x & 3) < note(out, i, 2) < note(out, i, 3)""",
    "order of evaluation": """
        a = out[i, 3] + note(out, i, 1) - note(out, i, 2) * out[i, 3]
        out[i, 3] += note(out, i, 3)
        while note(out, i, 4) + b < 6:
            b += 1""",
    "tuples": """
        a, b = x, 1
        a, b = b, a + b
        pair = a, b
        a += 1
        (c, d), e = pair, 5
        b, c = divmod(c + d + e, 4)
        a = d = a + pair[0]""",
    "a swap in memory": """
        out[i, 3] = x
        out[i, 0], out[i, 3] = out[i, 3], out[i, 0] + 1
        return""",
    "helpers": """
        a = scaled(x) + scaled(x, 3, plus=1) + int(scaled(x * 0.5, by=4))
        b = gcd(abs(x), 12) + twice(scaled, x)
        c, found = first_factor(x)
        c += 100 * found""",
    "tables": """
        a = PRIMES[x % 5] + PRIMES[-1] + len(PRIMES)
        b = GRID[x & 1][x % 3]
        for k, prime in enumerate(PRIMES):
            c += k * prime * x
        c += sum(p * x for p in PRIMES if p > 3) + max(x, 1, -x)""",
    "lists": """
        values = [0] * 6
        count_up(values, x)
        values[x % 6] = 9
        for value in values:
            a = a * 2 + value
        few = [x, 2, x * x]
        b = few[x % 3] + few[-1]""",
    "a number grows into a float": """
        total = 0
        for k in range(4):
            total += x / 4
        a = total * 8
        x = x * 0.5
        b = int(x) + math.floor(x) + round(x)""",
    "a constant branch is left out": """
        if DEBUG:
            print(x)
        a: i32 = x
        pass""",
}


@pytest.mark.parametrize("name", BODIES)
def test_python_agrees(ctx, name):
    lines = ["i = global_id(0)", "x = i - 6", "a = b = c = 0"]
    lines += [
        *textwrap.dedent(BODIES[name]).splitlines(),
        "out[i, 0], out[i, 1], out[i, 2] = a, b, c",
    ]
    text = HELPERS + "\n    ".join(["def body(out: Array[i32, 2]):", *lines])
    got, wanted = np.zeros((2, 16, 4), np.int32)
    clraw.kernel(text).over(16, on=ctx)(got)

    scope = {"Array": clraw.Array, "i32": clraw.i32, "math": math}
    exec(text, scope)
    for item in range(16):
        scope["global_id"] = lambda axis, item=item: item
        scope["body"](wanted)
    assert wanted.any()
    np.testing.assert_array_equal(got, wanted)
