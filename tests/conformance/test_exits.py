"""A process that uses a device while Python shuts down gets right answers, and exits cleanly."""

import textwrap

import pytest
from support import run_python, skip_on

on_each_backend = pytest.mark.parametrize("backend", ["cl", "gl"])

START = """
    import atexit, sys, threading, time, types
    import numpy
    from kernels import Kernels, source_of
    from support import open_context

    sys.modules["elsewhere"] = types.ModuleType("elsewhere")

    def start():
        global ctx, add, data
        ctx = open_context(sys.argv[1])
        add, data = Kernels(ctx, sys.argv[1]).add.over(4), ctx.zeros(2**15, "uint32")

    def work(add, data):
        data.fill(1)
        add(data, 1)
        add.enqueue(data, 1).wait()
        with data.map() as memory:
            memory[0] += 1
        return data[:2].numpy().tolist()

    def repeat_on_a_daemon(use):
        def repeat():
            while True:
                use()
                has_started.set()

        has_started = threading.Event()
        threading.Thread(target=repeat, daemon=True).start()
        has_started.wait()

    class Simulation:
        def __init__(self):
            self.work, self.state = work, (add, ctx.zeros(2**15, "uint32"))

        def __del__(self):
            try:
                print(self.work(*self.state))
            except Exception as error:
                print(type(error).__name__)
"""


def printed_by(ending, backend):
    done = run_python(textwrap.dedent(START) + textwrap.dedent(ending), backend, timeout=30)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


@pytest.mark.fault
@on_each_backend
def test_finalizers_generators_and_exit_handlers_use_a_context(backend):
    ending = """
        def on_a_thread():
            wanted.set()
            worker.join()

        def rows(data, current):
            try:
                with current(), data.map() as memory:
                    memory[0] = 7
                    yield
            finally:
                print(data.tolist()[:2])

        wanted = threading.Event()
        worker = threading.Thread(target=lambda: wanted.wait() and print(work(add, data)))
        worker.daemon = True
        worker.start()
        atexit.register(on_a_thread)
        start()
        atexit.register(lambda: print(work(add, data)))
        alone, in_a_cycle = Simulation(), Simulation()
        in_a_cycle.itself = in_a_cycle
        other = open_context(sys.argv[1])
        next(reader := rows(ctx.zeros(2**15, "uint32"), ctx.timer))
        next(another := rows(other.zeros(2**15, "uint32"), getattr(other, "current", other.timer)))
    """
    assert sorted(printed_by(ending, backend)) == ["[4, 3]"] * 4 + ["[7, 0]"] * 2


@pytest.mark.fault
@on_each_backend
def test_an_exit_handler_makes_the_first_context(backend):
    ending = """
        @atexit.register
        def begin():
            global simulation
            start()
            simulation = Simulation()
            print(work(add, data))
    """
    assert printed_by(ending, backend) == ["[4, 3]"] * 2


@pytest.mark.fault
@on_each_backend
@pytest.mark.parametrize(
    "use",
    [
        "work(add, data)",
        "add(data, 1)",
        "getattr(ctx, 'current', ctx.as_default)()(work)(add, data)",
        "ctx.build(source_of(sys.argv[1], 'add') + f'// {time.time_ns()}')",
    ],
    ids=["waits", "launches", "current", "builds"],
)
def test_a_daemon_thread_is_still_at_work(backend, use, cl_ctx):
    skip_on(cl_ctx, "Oclgrind", "it aborts when two threads run kernels at once")
    ending = f"""
        start()
        repeat_on_a_daemon(lambda: {use})
        sys.modules["elsewhere"].it = Simulation()  # the thread keeps our own globals alive
    """
    assert printed_by(ending, backend) == ["[4, 3]"]


@pytest.mark.parametrize("backend", ["gl"])
def test_a_finalizer_is_refused_a_context_that_a_daemon_thread_keeps(backend):
    ending = """
        def keep():
            with ctx.current():
                is_kept.set()
                time.sleep(1000)

        import clraw._base.lifetime

        clraw._base.lifetime._EXIT_SECONDS = 0
        start()
        sys.modules["elsewhere"].it, is_kept = Simulation(), threading.Event()
        threading.Thread(target=keep, daemon=True).start()
        is_kept.wait()
    """
    assert printed_by(ending, backend) == ["StateError"]
