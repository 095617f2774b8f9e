"""Fork, Ctrl-C and exit, with work on the device."""

import _thread
import os
import signal
import sys
import threading

import numpy as np
import pytest
from conformance.helpers import assert_holds, counting, isolated, refused
from support import open_context, run_python

from clraw import StateError, u32
from clraw._base.lifetime import Handle


@pytest.mark.fault
@isolated
def test_a_forked_child_is_refused_and_exits_cleanly(ctx, kernels):
    data, launch = ctx.zeros(4, u32), kernels.add.over(4)
    launch(data, 1)
    event = launch.enqueue(data, 1)
    launch(data, 1)
    if not (child := os.fork()):
        signal.alarm(60)  # so that a child that hangs is not left behind
        for use in (
            lambda: launch(data, 1),
            lambda: launch(counting(4), 1),
            lambda: data.fill(0),
            lambda: ctx.zeros(1, u32),
            lambda: open_context(kernels.backend),
            data.read,
            event.wait,
            ctx.finish,
        ):
            with refused(StateError, "fork", "spawn"):
                use()
        ctx.close()
        sys.exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0
    launch(data, 1)
    assert data.tolist() == [4] * 4


@pytest.mark.fault
@pytest.mark.usefixtures("asynchronous")
@isolated
def test_ctrl_c_ends_any_wait_and_nothing_writes_to_the_host_afterwards(ctx, kernels):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    small, large, argument = (np.zeros(count, "uint32") for count in (4, 2**20, 4))
    small_buffer, large_buffer = ctx.buffer(small + 1), ctx.buffer(large + 1)
    launch = kernels.add.over(4)
    launch(counting(4), 1)

    work = kernels.keep_busy(2)
    for wait in (
        work.event.wait,
        ctx.finish,
        small_buffer.read,
        lambda: small_buffer.read(into=small),
        lambda: large_buffer.read(into=large),
        lambda: large_buffer.map().__enter__(),
        lambda: launch(argument, 1),
    ):
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            wait()
        assert not work.event.done, wait

    assert work.has_all_run()
    ctx.finish()
    assert not any(host.any() for host in (small, large, argument))
    assert_holds(large_buffer, large + 1)


@pytest.mark.fault
@isolated
def test_a_ctrl_c_that_lands_in_a_finalizer_is_not_lost(ctx, kernels):
    signal.signal(signal.SIGINT, signal.default_int_handler)

    class DeferredInterrupt:
        __del__ = _thread.interrupt_main  # which is due at the next line of Python

    def drop(things):
        things.clear()  # from the last to the first
        (lambda: None)()

    released = []
    with pytest.raises(KeyboardInterrupt):
        drop(
            [
                Handle(1, lambda it: released.append(it), Handle(2, released.append)),
                DeferredInterrupt(),
            ]
        )
    with pytest.raises(KeyboardInterrupt):
        drop([Handle(3, lambda it: (released.append(it), _thread.interrupt_main()))])
    assert released == [1, 2, 3]
    for make in (ctx.empty, ctx.zeros, ctx.zeros, lambda count, it: ctx.buffer([0] * count, it)):
        things = [make(4, u32), DeferredInterrupt()]
        ctx.finish()
        with pytest.raises(KeyboardInterrupt):
            drop(things)


@pytest.mark.fault
@pytest.mark.parametrize(
    ("ending", "status", "report"),
    [
        ("kernels.keep_busy(0.1); kernels.add.over(1)(ctx.zeros(1, 'uint32'), 1)", 0, ""),
        ("kernels.keep_busy(0.1); del ctx, kernels; sys.exit(3)", 3, ""),
        ("kernels.keep_busy(0.1).event.add_done_callback(lambda _: 1 / 0)", 0, "ZeroDivisionError"),
    ],
    ids=["work in flight", "work of a dropped context", "a pending callback that raises"],
)
def test_a_process_exits_cleanly_with(backend, ending, status, report):
    code = f"""
        import sys
        from kernels import Kernels
        from support import open_context

        ctx = open_context(sys.argv[1])
        kernels = Kernels(ctx, sys.argv[1])
        {ending}
    """
    done = run_python(code, backend)
    assert done.returncode == status, done.stderr
    assert report in done.stderr
    assert ("Traceback" in done.stderr) == bool(report), done.stderr
