"""`clraw.module`."""

import gc
import pickle
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conformance.helpers import assert_holds, counting, refused, stored
from kernels import source_of
from support import open_context, output_of

import clraw
from clraw import Local, i32, u32


def module_of(files, name):
    return clraw.module(files.write(name + files.suffix, source_of(files.backend, name)))


def test_it_builds_at_the_first_launch_and_once_for_each_context(ctx, other_ctx, files, builds):
    module = clraw.module(files.kernel("3"))
    launch = module.store.over(1)
    assert (list(module), dir(module)) == (["store"], ["reload", "store"])
    assert all("store" in repr(it) for it in (module, module.store, launch))
    assert module.store is module["store"]
    assert builds == []
    for context in (ctx, other_ctx, ctx, other_ctx):
        y = context.zeros(1, i32)
        launch(y=y)
        assert y.tolist() == [3]
    assert builds == [ctx, other_ctx]


def test_threads_that_race_build_once(ctx, files, builds):
    module, start = clraw.module(files.kernel("4")), threading.Barrier(8)

    def race(_):
        start.wait()
        return stored(module, on=ctx)

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(race, range(8))) == [4] * 8
    assert builds == [ctx]


def test_where_it_runs(ctx, other_ctx, files, builds):
    module = clraw.module(files.kernel("5"))
    with other_ctx.as_default():
        mirror = ctx.mirror(np.zeros(1, i32))
        module.store.over(1).enqueue(mirror).wait()
        assert (mirror.host()[0], builds) == (5, [ctx])
        assert (stored(module, on=ctx), builds) == (5, [ctx])
        assert (stored(module), builds) == (5, [ctx, other_ctx])
    with refused(clraw.StateError, "another context"):
        module.store.over(1, on=other_ctx)(ctx.zeros(1, i32))
    with refused(TypeError, "on=", "gpu"):
        module.store.over(1, on="gpu")


def test_a_misspelt_kernel_is_refused_without_a_build(files, builds):
    module = clraw.module(files.kernel("1"))
    with refused(AttributeError, "'stroe'", "did you mean 'store'"):
        module.stroe  # noqa: B018
    with refused(KeyError, "'stroe'"):
        module["stroe"]
    with refused(TypeError, "store.over("):
        module.store()
    assert builds == []


def test_reload_reaches_kept_launches_and_mends_a_failed_build(ctx, files, builds):
    files.write("value.h", "#define VALUE tpyo")
    module = clraw.module(files.kernel("VALUE", '#include "value.h"'))
    launch, y = module.store.over(1), ctx.zeros(1, i32)
    with refused(clraw.BuildError, "tpyo"):
        launch(y)
    for value in (1, 2, 2):
        files.write("value.h", f"#define VALUE {value}")
        module.reload()
        launch(y)
        assert y.tolist() == [value]
    assert len(builds) == 3
    files.write("k" + files.suffix, b"")
    with refused(clraw.BuildError, "empty"):
        module.reload()
    assert stored(module, on=ctx) == 2


def test_a_relative_path_outlives_a_change_of_folder(ctx, files, monkeypatch):
    files.write("lib/a.h", "#define A 6")
    monkeypatch.chdir(files.folder)
    module = clraw.module(files.kernel("A", "#include <a.h>").name, include_dirs=["lib"])
    monkeypatch.chdir("/")
    assert stored(module.reload(), on=ctx) == 6


def test_a_worker_needs_no_files_and_builds_once(files):
    header, path = files.write("a.h", "#define A 7"), files.kernel("A * B", '#include "a.h"')
    module = clraw.module(path, defines={"B": 6})
    tasks = files.write("tasks", pickle.dumps((module, module.store, module.store.over(1))))
    header.unlink()
    path.unlink()
    code = """
        import array, pickle, pathlib, sys, support
        with support.open_context(sys.argv[1]).as_default() as ctx:
            for _ in range(2):
                module, kernel, launch = pickle.loads(pathlib.Path(sys.argv[2]).read_bytes())
                for it in (module.store.over(1), kernel.over(1), launch):
                    it(y := array.array("i", [0]))
                    print(*y)
                ctx._runtime.compiler.build = None
                del module, kernel, launch, it
    """
    assert output_of(code, files.backend, tasks).split() == ["42"] * 6


def test_a_saved_program_is_a_module(ctx, files, builds):
    ctx.load(files.kernel("8")).save(files.folder / "saved.bin")
    module = pickle.loads(pickle.dumps(clraw.module(files.folder / "saved.bin")))
    assert (list(module), stored(module, on=ctx), builds) == (["store"], 8, [ctx])


def test_a_file_that_does_not_tell_its_language(files):
    with refused(ValueError, "k.txt", ".cl", ".comp"):
        clraw.module(files.write("k.txt", files.text("1")))
    with refused(clraw.BuildError, "k.spv", "not SPIR-V"):
        clraw.module(files.write("k.spv", files.text("1")))
    with pytest.raises(FileNotFoundError):
        clraw.module(files.folder / "none.cl")


def test_local_memory(ctx, files):
    numbers = ctx.buffer(counting((2, 8)))
    module_of(files, "reverse_groups").reverse_groups.over(16, 8)(numbers, scratch=Local(8, u32))
    assert_holds(numbers, counting((2, 8))[:, ::-1])


def test_an_image_as_the_size_chooses_the_context(other_ctx, files, builds):
    pixels = counting((4, 6, 4), "uint8")
    size, target = other_ctx.image(pixels), np.empty_like(pixels)
    module_of(files, "invert").invert.over(size)(target, pixels)
    assert_holds(target, 255 - pixels)
    assert set(builds) == {other_ctx}


def test_neither_a_module_nor_a_context_keeps_the_other_alive(ctx, files):
    module, context = clraw.module(files.kernel("1")), open_context(files.backend)
    assert stored(module, on=context) == stored(module, on=ctx)
    references = weakref.ref(context), weakref.ref(module._version.programs.on(ctx))
    del context
    gc.collect()
    assert references[0]() is None
    del module
    gc.collect()
    gc.collect()
    assert references[1]() is None


def test_a_closed_context_is_refused(other_ctx, files):
    launch = clraw.module(files.kernel("1")).store.over(1, on=other_ctx)
    launch(bytearray(4))
    other_ctx.close()
    for it in (launch, launch._kernel.over(1, on=other_ctx)):
        with refused(clraw.StateError, "closed"):
            it(bytearray(4))


@pytest.mark.parametrize("spell", [memoryview, lambda size: (size.reshape(()),)])
def test_a_launch_keeps_the_size_that_it_was_given(files, data, spell):
    size = np.array([2])
    launch = module_of(files, "add").add.over(spell(size))
    size[0] = 4
    launch(data, 1)
    assert data.tolist() == [1, 1, 0, 0]
