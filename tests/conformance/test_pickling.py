"""What can be sent to another process, and what refuses."""

import importlib
import pickle

import pytest
from conformance.helpers import KernelFiles, counting, refused
from gl.helpers import need_module
from support import output_of

import clraw

SENDER = """
import array, multiprocessing, os, pathlib, sys
from concurrent.futures import ProcessPoolExecutor
import cloudpickle, clraw, support
from clraw import Array, Struct, i32

PAIR, FACTOR = Struct("Pair", a=i32, b=i32), 7

@clraw.function
def scaled(pair):
    return pair.a * pair.b * FACTOR

@clraw.kernel
def store(y: Array[i32]):
    y[0] = scaled(PAIR(2, 3))

def run(backend, launches):
    with support.open_context(backend).as_default():
        for launch in launches:
            launch(y := array.array("i", [0]))
            print(*y, flush=True)

if __name__ == "__main__":
    backend, path, tasks = sys.argv[1:]
    module = clraw.module(path)
    os.remove(path)
    ctx = support.open_context(backend)  # a driver in the parent does a spawned worker no harm
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(run, backend, [store.over(1), module.store.over(1)]).result()
    job = lambda: run(backend, [store.over(1), module.store.over(1)])
    pathlib.Path(tasks).write_bytes(cloudpickle.dumps(job))
"""


@pytest.mark.parametrize("backend", ["cl", "gl"])
def test_kernels_from_main_reach_a_spawned_worker_and_a_stranger(backend, tmp_path):
    need_module("cloudpickle")
    files = KernelFiles(backend, tmp_path)
    script, tasks = files.write("sender.py", SENDER), files.folder / "tasks"
    as_main = "import runpy, sys; runpy.run_path(sys.argv.pop(1), run_name='__main__')"
    assert output_of(as_main, script, backend, files.kernel("43"), tasks) == "42\n43\n"
    script.unlink()
    stranger = "import pickle, sys; pickle.load(open(sys.argv[1], 'rb'))()"
    assert output_of(stranger, tasks) == "42\n43\n"


@pytest.mark.parametrize("library", ["pickle", "cloudpickle"])
def test_what_belongs_to_a_driver_refuses(ctx, kernels, files, library):
    need_module(library)
    module = clraw.module(files.kernel("1"))
    for held in (
        ctx,
        ctx.device,
        ctx.zeros(1, "int32"),
        ctx.empty_image((1, 1), "rgba8"),
        ctx.mirror(counting(1)),
        kernels.add,
        module.store.over(1, on=ctx),
    ):
        with refused(TypeError, "cannot be copied or pickled", "send"):
            importlib.import_module(library).dumps({"task": held})


def test_a_kernel_pickles_the_same_after_it_has_run(ctx):
    """Or a worker would build it again."""
    kernel = clraw.kernel("def twice(x): return 2 * x\ndef f(a: Array[i32]): a[0] = twice(a[0])")
    sent = pickle.dumps(kernel)
    for it in (kernel, pickle.loads(sent)):
        it.over(1)(ctx.zeros(1, "int32"))
        assert pickle.dumps(it) == sent
