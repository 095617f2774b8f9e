"""What the back ends share takes the same parameters on each, with the same defaults."""

import inspect

from kernels import build

from clraw._runtime.context import Context
from clraw._runtime.launch.kernel import Kernel
from clraw._runtime.program import Program


def test_a_back_end_only_adds_to_the_shared_methods(ctx, backend):
    program = build(ctx, backend, "churn")
    for shared, real in (Context, ctx), (Program, program), (Kernel, program.churn):
        for name, stated in inspect.getmembers(shared, inspect.isfunction):
            if not name.startswith("_"):
                _, *wanted = parameters_of(stated)
                assert parameters_of(getattr(real, name))[: len(wanted)] == wanted
    assert [name for name, *_ in parameters_of(ctx.buffer_from_handle)] == [
        "handle",
        "shape",
        "dtype",
    ]


def parameters_of(function):
    params = inspect.signature(function).parameters.values()
    return [(param.name, param.kind, param.default) for param in params]
