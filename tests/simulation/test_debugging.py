"""Debuggers, tracebacks, barriers and Ctrl-C in a simulation."""

import signal
import sys
import threading
import traceback

import numpy as np
import pytest
from support import output_of

import clraw
from clraw import (
    Array,
    barrier,
    f32,
    global_id,
    group_broadcast,
    group_max,
    group_min,
    group_scan,
    group_sum,
    i32,
    local_id,
    shared,
)


@pytest.fixture(autouse=True)
def no_thread_is_left():
    yield
    assert not [one for one in threading.enumerate() if one.name.startswith("clraw-simulate")]


@clraw.function
def fetch(a, at):
    return a[at]


@clraw.kernel
def shift(a: Array[f32], waits: bool):
    i = global_id(0)
    assert a[i] >= 0, f"got {a[i]}"
    x = fetch(a, i + 1)
    if waits:
        barrier()
        a[i] = x


@pytest.mark.parametrize("waits", [False, True])
def test_an_index_error_has_the_users_frames_and_names_the_work_item(waits):
    with pytest.raises(IndexError, match="the index 4 is outside a, of length 4") as caught:
        shift.simulate(4, 4)(np.zeros(4, f32), waits)
    frames = traceback.extract_tb(caught.tb)
    assert [frame.line for frame in frames[1:]] == ["x = fetch(a, i + 1)", "return a[at]"]
    assert caught.value.__notes__ == ["in work-item 3 of kernel 'shift'"]
    assert caught.value.__context__ is None


def test_a_failed_assert_is_an_assertion_error():
    with pytest.raises(AssertionError, match=r"got -2\.5") as caught:
        shift.simulate(4, 4)(np.array([0, 0, -2.5, 0, 0], f32), waits=True)
    assert caught.value.__notes__ == ["in work-item 2 of kernel 'shift'"]


def test_a_traceback_shows_the_lines_of_a_kernel_made_from_text():
    kernel = clraw.kernel("def bad(a: Array[f32]):\n    a[global_id(0) + 5] = 1")
    with pytest.raises(IndexError) as caught:
        kernel.simulate(1)(np.zeros(2, f32))
    assert traceback.extract_tb(caught.tb)[-1].line == "a[global_id(0) + 5] = 1"


def test_work_items_run_in_order_and_on_this_thread():
    seen = []

    @clraw.kernel
    def note():
        seen.append((global_id(0), global_id(1), threading.active_count()))

    note.simulate((3, 40))()
    assert seen == [(*ids, threading.active_count()) for ids in np.ndindex(3, 40)]


def test_a_group_takes_turns_between_barriers():
    seen = []

    @clraw.kernel
    def note():
        seen.append(f"a{global_id(0)}")
        barrier()
        seen.append(f"b{global_id(0)}")

    note.simulate(4, 2)()
    assert " ".join(seen) == "a0 a1 b0 b1 a2 a3 b2 b3"


@pytest.mark.parametrize(
    "body",
    [
        "if i < 2: barrier()",
        "if i >= 2: barrier()",
        "if i == 2: return\n    barrier()",
        "for _ in range(1 + i // 2): barrier()",
        "if i < 2: wait()\n    else: wait()",
    ],
)
def test_a_barrier_that_only_some_reach_is_an_error(body):
    kernel = clraw.kernel(f"def wait(): barrier()\ndef some():\n    i = local_id(0)\n    {body}")
    with pytest.raises(clraw.KernelError, match="only some of a group reach a barrier") as caught:
        kernel.simulate(4, 4)()
    assert caught.value.work_item == (2,)


def test_a_trace_function_sees_every_work_item():
    calls, before = [], sys.gettrace()
    sys.settrace(lambda frame, event, arg: calls.append(frame.f_code.co_name))
    try:
        shift.simulate(4, 4)(np.zeros(5, f32), waits=True)
    finally:
        sys.settrace(before)
    assert calls.count("shift") == calls.count("fetch") == 4


def test_pdb_stops_in_the_kernel_and_no_driver_is_loaded(tmp_path):
    (script := tmp_path / "stopping.py").write_text(
        "import numpy as np, clraw\n"
        "@clraw.kernel\n"
        "def double(a: clraw.Array[clraw.i32]):\n"
        "    i = clraw.global_id(0)\n"
        "    clraw.barrier()\n"
        "    if i == 2:\n"
        "        breakpoint()\n"
        "    a[i] *= 2\n"
        "double.simulate(4, 4)(a := np.arange(4, dtype='i4'))\n"
        "print(a)\n"
    )
    code = """
        import io, runpy, sys
        sys.stdin = io.StringIO("p i, int(a[1]), int(a[3])\\ncontinue\\n")
        runpy.run_path(sys.argv[1])
        print([name for name in sys.modules if name.startswith(("clraw.cl", "clraw.gl"))])
    """
    output = output_of(code, script, PYTHONBREAKPOINT="")
    assert ")double()" in output
    assert "(2, 2, 3)" in output
    assert output.endswith("[0 2 4 6]\n[]\n")


@pytest.mark.parametrize("stuck", [0, 2])
def test_ctrl_c_stops_the_work_item_that_is_running(stuck, request):
    # A shell starts a background job with this signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    @clraw.kernel
    def spin():
        barrier()
        if local_id(0) == stuck:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            while True:
                len("a call, at which Python looks for an interrupt")
        barrier()

    with pytest.raises(KeyboardInterrupt) as caught:
        spin.simulate(4, 4)()
    assert caught.value.__notes__ == [f"in work-item {stuck} of kernel 'spin'"]
    assert traceback.extract_tb(caught.tb)[-1].name == "spin"


def test_a_tiled_sum_is_right():
    @clraw.kernel
    def total(out: Array[i32], a: Array[i32]):
        tile, at = shared(16, i32), local_id(0)
        tile[at] = a[global_id(0)] if global_id(0) < len(a) else 0
        for step in (8, 4, 2, 1):
            barrier()
            if at < step:
                tile[at] += tile[at + step]
        if at == 0:
            clraw.atomic_add(out, 0, tile[0])

    total.simulate(40, 16, pad=True)(out := np.zeros(1, i32), np.arange(40, dtype=i32))
    assert out[0] == 780


def test_group_operations_give_numpys_answers():
    @clraw.kernel
    def each(out: Array[i32, 2], a: Array[i32]):
        x = a[i := global_id(0)]
        out[:, i] = group_sum(x), group_min(x), group_max(x), group_scan(x), group_broadcast(x, 1)

    a = np.array([[4, -1, 7], [2, 9, 3]], i32)
    each.simulate(6, 3)(out := np.zeros((5, 6), i32), a)
    wanted = [np.repeat(one, 3) for one in (a.sum(1), a.min(1), a.max(1), a[:, 1])]
    wanted.insert(3, a.cumsum(1).ravel())
    np.testing.assert_equal(out, wanted)
