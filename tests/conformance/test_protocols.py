"""Each back end takes the parameters that the Protocols name, with the same defaults."""

import inspect

from kernels import build

import clraw
from clraw._runtime import backend as shared


def test_a_back_end_has_what_the_protocols_state(ctx, backend):
    package = clraw.cl if backend == "cl" else clraw.gl
    program = build(ctx, backend, "churn")
    for protocol, real in [
        (shared.Backend, package),
        (shared.Context, ctx),
        (shared.Program, program),
        (shared.Kernel, program.churn),
    ]:
        for name, stated in inspect.getmembers(protocol):
            assert name.startswith("_") or hasattr(real, name)
            if inspect.isfunction(stated) and not name.startswith("_"):
                _, *wanted = parameters_of(stated)
                assert parameters_of(getattr(real, name))[: len(wanted)] == wanted


def parameters_of(function):
    return [
        (it.name, it.kind, it.default) for it in inspect.signature(function).parameters.values()
    ]
