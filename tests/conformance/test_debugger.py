"""Stepping through a launch in pdb, whatever its parameters are called."""

import io
import keyword
import linecache
import pdb
import re
import sys
from functools import partial

import pytest
from kernels import Source, uniform

import clraw
from clraw import Array, i32
from clraw import lang as ir

KINDS = ["hand-written", "module", "python"]
PER_KERNEL = 32
PYTHON_NAMES = "lambda None def pass is from yield self args kwargs print len list id __debug__"
OUR_NAMES = "argument0 argument1 argument1_ argument2 size offset count given0 a0 named _"
# What OpenCL C or GLSL keeps for itself.
RESERVED = "if else return for while not in kernel local global get main __debug__"


def make_launch(ctx, files, kind, names):
    """A launch that stores its numbers in order. Its buffer has the first of the names."""
    out, *numbers = names
    if kind == "python":
        y, *params = ir.Var(out, Array[i32]), *(ir.Var(name, i32) for name in numbers)
        body = [ir.Store(ir.Load(y, [ir.Const(i32, at)]), var) for at, var in enumerate(params)]
        return clraw.kernel(ir.Kernel("store", [y, *params], body)).over(1)
    source = Source(
        1,
        ", ".join([f"global int *{out}", *(f"int {name}" for name in numbers)]),
        f"layout(std430, binding = 0) buffer Stored {{ int {out}[]; }};\n"
        + "".join(uniform(at, "int", name) for at, name in enumerate(numbers, 1)),
        " ".join(f"{out}[{at}] = {name};" for at, name in enumerate(numbers)),
    )
    version = "310 es" if files.backend == "gles" else "430"
    text = source.opencl("store") if files.backend == "cl" else source.glsl("store", version)
    path = files.write(f"{out}{files.suffix}", text.replace("uint i =", "uint unused ="))
    return (clraw.module if kind == "module" else ctx.load)(path).store.over(1)


class Stepper(pdb.Pdb):
    """Steps through every line, and gives some `commands` at each one that is generated."""

    def __init__(self, commands=""):
        super().__init__(stdin=self, stdout=io.StringIO(), nosigint=True, readrc=False)
        self.use_rawinput, self.extra, self.due, self.files = False, commands.split(), [], set()

    def readline(self):
        if not self.due:
            file = self.curframe.f_code.co_filename
            is_generated = file.startswith("<clraw")
            self.files.update([file] * is_generated)
            self.due = [*self.extra * is_generated, "step"]
        return self.due.pop(0) + "\n"


def stepped(call, commands=""):
    debugger, earlier = Stepper(commands), sys.gettrace()
    try:
        debugger.runcall(call)
    finally:
        sys.settrace(earlier)
    return debugger


def warm(ctx, launch, *args):
    for _ in range(3):
        launch(*args)
        launch.enqueue(*args)
        ctx.finish()


def generated_words(ctx, files, kind):
    launch, y = make_launch(ctx, files, kind, ["y", "n"]), ctx.zeros(1, i32)
    warm(ctx, launch, y, 1)
    generated = stepped(lambda: (launch(y, 2), launch.enqueue(y, 2))).files
    assert generated, "the fast route was not taken"
    text = "".join(line for file in sorted(generated) for line in linecache.getlines(file))
    return re.findall(r"\b[A-Za-z_]\w*", text)


@pytest.mark.parametrize("kind", KINDS)
def test_parameters_may_have_any_name(ctx, files, kind):
    words = {*generated_words(ctx, files, kind), *PYTHON_NAMES.split(), *OUR_NAMES.split()}
    words = sorted(words - set(RESERVED.split() * (kind != "python")))
    assert any(map(keyword.iskeyword, words))
    count = -(-len(words) // PER_KERNEL)
    for names in (words[first::count] for first in range(count)):
        launch, y = make_launch(ctx, files, kind, names), ctx.zeros(len(names) - 1, i32)
        warm(ctx, launch, y, *[0] * len(y))
        calls = [(launch, len(names)), (launch, 0), (launch.enqueue, 2)]
        for turn, (call, by_position) in enumerate(calls, 1):
            args = [y, *range(100 * turn, 100 * turn + len(y))]
            named = dict(reversed([*zip(names, args, strict=True)][by_position:]))
            assert stepped(partial(call, *args[:by_position], **named)).files
            assert y.tolist() == args[1:], names


@pytest.mark.parametrize("kind", KINDS)
def test_pdb_lists_the_generated_source_and_shows_the_arguments(ctx, files, kind):
    launch, y = make_launch(ctx, files, kind, ["y", "n"]), ctx.zeros(1, i32)
    warm(ctx, launch, y, 1)
    shown = stepped(partial(launch, y, 7), "list longlist args").stdout.getvalue()
    assert re.search(r"\d+\s+(->)?\s+def launch\(y=", shown)
    assert "\nn = 7\n" in shown
    assert "***" not in shown  # which is how pdb starts a complaint
    assert y.tolist() == [7]
