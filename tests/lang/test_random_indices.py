"""Random kernels that are mostly index arithmetic, against Python on NumPy arrays.

A proof that is wrong lets an index through that Python refuses, or counts from the end.
"""

import ast
import collections
import contextlib
import functools
import itertools
import random
import sys

import numpy as np
import pytest
from lang.helpers import EFFORT

import clraw
from clraw._jit.layout import lay_out
from clraw._jit.variants import grid_numbers

HEADING = "def f(out: Array[i32], a: Array[i32], b: Array[i32, 2], n: int, m: int):"
HELPERS = """
def clamp(x, top):
    if x < 0:
        return 0
    return x if x < top else top - 1

def read(array, at):
    return array[at] if at != 1 else 0
"""
SIZE, GROUP = 4, 2
VAST = [2**31 - 1, 2**31 - 3, 2**30, 10**9, 2**16, -(2**31), 2 - 2**31]


class Writer:
    def __init__(self, seed):
        self.random, self.names = random.Random(seed), itertools.count()

    def number(self, scope, depth=2):
        pick = self.random.choice
        if not depth or self.random.random() < 0.3:
            fixed = ["n", "m", "len(a)", "b.shape[1]", "local_id(0)", "group_id(0)", "1", "2", "3"]
            return pick(pick([scope, scope, fixed]))
        x, y, small = self.number(scope, depth - 1), self.number(scope, depth - 1), pick("12348")
        forms = [f"{x} + {y}", f"{x} - {y}", f"{x} - {small}", f"{x} + {small}", f"{x} * {y}"]
        forms += [f"{x} // {small}", f"{x} % {small}", f"{x} % max({y}, 1)", f"{x} // max({y}, 1)"]
        forms += [f"min({x}, {y})", f"max({x}, {y})", f"abs({x})", f"{x} & {pick('1367')}", f"-{x}"]
        forms += [f"{x} >> 1", f"{x} << 1", f"clamp({x}, {y})", f"{x} & {y}"]
        return f"({pick([*forms, f'{x} if {self.test(scope, 0)} else {y}'])})"

    def test(self, scope, depth=1):
        pick, x, y = self.random.choice, self.number(scope, depth), self.number(scope, depth)
        forms = [f"{x} {pick(['<', '<=', '>', '>=', '==', '!='])} {y}", f"0 <= {x} < len(a)"]
        if depth:
            one, other = self.test(scope, 0), self.test(scope, 0)
            forms += [f"({one} {pick(['and', 'or'])} {other})", f"(not {one})"]
        return pick(forms)

    def block(self, scope, depth, jumps):
        scope, lines, pick = list(scope), [], self.random.choice
        for _ in range(self.random.randint(1, 3)):
            x, y, name = self.number(scope), self.number(scope, 1), f"v{next(self.names)}"
            kind = pick(
                ["read", "read", "let", "set", *["if", "for", "while", "jump"] * (depth > 0)]
            )
            if kind == "let":
                lines.append(f"{name} = i * 0 + {x}")
                scope.append(name)
            elif kind == "set":
                lines.append(f"j = {pick([x, f'j + {y}', 'j + 1', 'j - 1', 'j // 2'])}")
            elif kind == "jump":
                lines.append(f"if {self.test(scope)}: {pick(jumps)}")
            elif kind == "if":
                lines += self.nested(f"if {self.test(scope)}:", scope, depth, jumps)
                lines += self.nested("else:", scope, depth, jumps) * pick([0, 1])
            elif kind == "for":
                bounds = pick([y, f"{x}, {y}", f"{x}, {y}, {pick([2, 3, -1, -2])}"])
                heading = f"for {name} in range({bounds}):"
                lines += self.nested(heading, [*scope, name, name], depth, ["break", "continue"])
            elif kind == "while":
                is_up = pick([True, False])
                heading = f"while {name} {'<' if is_up else '>'} {y} and -20 < {name} < 20:"
                lines += [f"{name} = i * 0 + {x}"]
                lines += self.nested(heading, [*scope, name, name], depth, ["break", "return"])
                lines.append(f"    {name} = {name} {'+' if is_up else '-'} {pick('12')}")
                scope.append(name)
            lines.append(f"out[i] += {self.read(scope)}" if kind == "read" else "pass")
        return [*lines, f"out[i] += {self.read(scope)}"]

    def read(self, scope):
        x, y = self.number(scope, self.random.randint(0, 2)), self.number(scope, 1)
        return self.random.choice([f"a[i * 0 + {x}]", f"read(a, i * 0 + {x})", f"b[{y}, {x}]"])

    def nested(self, heading, scope, depth, jumps):
        return [heading, *(f"    {line}" for line in self.block(scope, depth - 1, jumps))]

    def text(self):
        body = self.block(["i", "j"], 2, ["return"])
        return HELPERS + "\n    ".join([HEADING, "i = j = global_id(0)", *body])

    def arguments(self):
        pick = self.random.choice
        a = np.arange(1, 1 + pick([0, 1, 3, 4, 5, 8, 30, 30]), dtype="i4")
        shape = pick([1, 4, 9, 30]), pick([1, 4, 9, 30])
        b = np.arange(shape[0] * shape[1], dtype="i4").reshape(shape) * 100
        return np.zeros(SIZE, "i4"), a, b, pick(range(-2, 9)), pick(range(-1, 5))


class Wrapping(ast.NodeTransformer):
    """Makes every integer an i32."""

    def visit_BinOp(self, node):
        return ast.Call(ast.Name("wrapped", ast.Load()), [self.generic_visit(node)], [])

    visit_UnaryOp = visit_Call = visit_BinOp


def wrapped(value):
    return (value + 2**31) % 2**32 - 2**31 if type(value) is int else value


@functools.lru_cache(1)
def compiled(text):
    tree = Wrapping().visit(ast.parse(text.replace(HEADING, "def f(out, a, b, n, m):")))
    return compile(ast.fix_missing_locations(tree), "kernel", "exec")


def in_python(text, out, a, b, n, m):
    """`out` afterwards, and the work-items that raise IndexError."""
    out, failed, code = out.copy(), [], compiled(text)
    for i in range(SIZE):
        ids = {"global_id": i, "local_id": i % GROUP, "group_id": i // GROUP}
        names = {name: (lambda axis, it=it: it) for name, it in ids.items()}
        # The first turns of a vast loop will do.
        exec(code, names := names | {"wrapped": wrapped, "range": lambda *it: range(*it)[:99]})
        try:
            names["f"](out, a, b, n, m)
        except IndexError:
            failed.append(i)
    return out.tolist(), failed


def kernels(seeds):
    for seed in seeds:
        writer = Writer(seed)
        kernel = clraw.kernel(text := writer.text())
        with contextlib.suppress(clraw.BuildError):  # as for a constant index that is too large
            yield writer, text, kernel.ir and kernel


class Watched:
    """An array of zeros that notes each index that is out of range or negative, with its line."""

    def __init__(self, array, seen):
        self.shape, self.seen = array.shape, seen

    def __len__(self):
        return self.shape[0]

    def __getitem__(self, key):
        frame = sys._getframe(1)
        for axis, (at, length) in enumerate(zip(np.atleast_1d(key), self.shape, strict=True)):
            kind = "inside" if 0 <= at < length else "negative" if -length <= at < 0 else "outside"
            place, item = (frame.f_lineno, axis), frame.f_globals["global_id"](0)
            self.seen[kind].add(place)
            if kind == "outside" and item not in self.seen["failed"]:
                self.seen["failed"].add(item)
                self.seen["first outside"].add(place)
        return 0


def test_the_host_lets_no_bad_index_go_unchecked(cl_ctx):
    """Its decisions alone, which take no build."""
    layout = lay_out(cl_ctx._capabilities.limits, False, SIZE, GROUP, None, None, False)
    proved = refused = 0
    for writer, text, kernel in kernels(range(25 * EFFORT)):
        for _ in range(20):
            args, seen = writer.arguments(), collections.defaultdict(set)
            args = *args[:3], *(writer.random.choice([it] * 12 + VAST) for it in args[3:])
            work = kernel._builds.chooser(False).choose(cl_ctx, grid_numbers(layout), args).work
            in_python(text, args[0], Watched(args[1], seen), Watched(args[2], seen), *args[3:])
            checked, wrapped, noted = (
                {(load.where.line, axis) for load, axis in indices if load.array.name != "out"}
                for indices in (work.check, work.wrap, work.check - work.repeated)
            )
            assert seen["outside"] <= checked, (text, args)
            assert seen["first outside"] <= noted, (text, args)
            assert seen["negative"] <= checked | wrapped, (text, args)
            proved, refused = proved + len(seen["inside"] - checked), refused + len(seen["outside"])
    assert min(proved, refused) > 200


@pytest.mark.parametrize("seed", range(3 * EFFORT))
def test_a_device_does_as_python_does(ctx, seed):
    for writer, text, kernel in kernels([seed]):
        for _ in range(4):
            out, *args = writer.arguments()
            (wanted, failed), out = in_python(text, out, *args), ctx.buffer(out)
            with pytest.raises(clraw.KernelError) if failed else contextlib.nullcontext() as caught:
                kernel.over(SIZE, GROUP)(out, *args)
            assert out.tolist() == wanted, (text, args)
            assert not failed or caught.value.work_item[0] in failed
