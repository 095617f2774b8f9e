"""One suite for every back end, through the public API."""

import gc
import signal

import pytest
from conformance.helpers import KernelFiles
from kernels import Kernels
from support import open_context, skip_on

from clraw import i32, u32
from clraw._runtime.context import live_contexts


@pytest.fixture(scope="session")
def kernels(ctx, backend):
    return Kernels(ctx, backend)


@pytest.fixture
def other_ctx(backend):
    """A second context of the same back end, which a test may close."""
    with open_context(backend) as context:
        yield context


@pytest.fixture
def files(backend, tmp_path):
    return KernelFiles(backend, tmp_path)


@pytest.fixture
def builds(ctx, monkeypatch):
    """A list that gains the context whenever one of this back end builds from source."""
    seen, compiler_type = [], type(ctx._runtime.compiler)

    def noting(compiler, request, build=compiler_type.build):
        seen.extend(context for context in live_contexts if context._runtime.compiler is compiler)
        return build(compiler, request)

    monkeypatch.setattr(compiler_type, "build", noting)
    return seen


@pytest.fixture
def asynchronous(ctx, backend):
    """For tests of work that is still under way when its launch has returned."""
    if backend != "cl" and "llvmpipe" in ctx.device.name:
        pytest.skip("llvmpipe ends a dispatch before it returns")
    skip_on(ctx, "Oclgrind", "it runs a kernel inside the call that flushes it")


@pytest.fixture
def thread_safe(ctx):
    skip_on(ctx, "Oclgrind", "it aborts when two threads run kernels at once")


@pytest.fixture
def transfers(ctx, monkeypatch):
    """A list that gains "upload" or "download" whenever a buffer's bytes cross over."""
    seen, buffer_class = [], type(ctx.empty(1, "uint8"))

    def count(direction):
        move = getattr(buffer_class, f"_{direction}")

        def counted(*args):
            seen.append(direction)
            return move(*args)

        monkeypatch.setattr(buffer_class, f"_{direction}", counted)

    count("upload")
    count("download")
    return seen


@pytest.fixture
def add(kernels):
    return kernels.add.over(4)


@pytest.fixture
def data(ctx):
    return ctx.zeros(4, u32)


@pytest.fixture
def odd(ctx):
    """On which `failing.halve` fails."""
    return ctx.buffer([1, 1], i32)


@pytest.fixture
def even(ctx):
    return ctx.buffer([64, 64], i32)


@pytest.fixture
def leaves_no_failure(ctx):
    yield
    ctx.finish()


@pytest.fixture
def timer_signals():
    """For a test that interrupts itself. Python drops an interrupt that lands in a collection."""
    if not hasattr(signal, "setitimer"):
        pytest.skip("this needs a timer's signals")
    gc.collect()
    gc.disable()
    yield
    gc.enable()
