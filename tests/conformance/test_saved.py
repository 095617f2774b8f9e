"""`prog.save` and `ctx.load`."""

import struct

import numpy as np
import pytest
from conformance.helpers import assert_holds, counting, refused, stored
from hypothesis import given
from hypothesis import strategies as st
from kernels import build
from support import ROOT, output_of, skip_on

import clraw
from clraw import BuildError, Local, u32
from clraw._source import saved


@pytest.fixture
def path(ctx, files):
    """A saved program whose files are gone."""
    header = files.write("a.h", "#define A 40")
    source = files.kernel("A + B", '#include "a.h"')
    ctx.load(source, defines={"B": 2}).save(files.folder / "saved.cl")
    header.unlink()
    source.unlink()
    return files.folder / "saved.cl"


def test_the_binary_runs_with_no_compiler_and_the_same_checks(ctx, path, builds):
    program = ctx.load(path)
    assert (stored(program), builds) == (42, [])
    with refused(TypeError, "'y'", "int32", "float32"):
        program.store.over(1)(np.zeros(1, "float32"))


def test_a_loaded_program_saves_again(ctx, path, builds):
    ctx.load(path).save(path)
    assert (stored(ctx.load(path)), builds) == (42, [])


def test_another_process_loads_it(backend, path):
    code = """
        import sys, support, conformance.helpers as helpers
        ctx = support.open_context(sys.argv[1])
        ctx._runtime.compiler.build = None
        print(helpers.stored(ctx.load(sys.argv[2])))
    """
    assert output_of(code, backend, path) == "42\n"


def test_sizes_that_are_given_at_launch(ctx, backend, tmp_path):
    original = build(ctx, backend, "reverse_groups")
    original.save(tmp_path / "saved")
    kernel = ctx.load(tmp_path / "saved").reverse_groups
    assert kernel.params == original.reverse_groups.params
    for group in (64, 4):
        numbers = counting((2, group))
        kernel.over(2 * group, group)(numbers, scratch=Local(group, u32))
        assert_holds(numbers, counting((2, group))[:, ::-1])


def test_another_device_rebuilds(ctx, path, builds, monkeypatch):
    monkeypatch.setattr(ctx, "_capabilities", ctx._capabilities._replace(binary_target="another"))
    monkeypatch.setattr(ctx._runtime.compiler, "restore", pytest.fail)
    assert (stored(ctx.load(path)), builds) == (42, [ctx])


@pytest.mark.fault
def test_a_binary_that_the_driver_refuses_rebuilds(ctx, path, builds):
    skip_on(ctx, "rusticl", "it aborts on junk, which here has a right checksum")
    request = saved.unpack(path.read_bytes(), "")
    junk = request.binary._replace(blobs=(bytes(range(256)),))
    path.write_bytes(saved.pack(request._replace(binary=junk)))
    assert (stored(ctx.load(path)), builds) == (42, [ctx])


@pytest.mark.parametrize(
    "damage",
    [
        {"notes": None},
        {"notes": []},
        {"notes": [7]},
        {"notes": [[None, {}]] * 2},
        {"notes": [["x", {}]]},
        {"notes": [[None, ["x"]]]},
        {"notes": {"store": []}},
        {"notes": {"store": [[["y"]], {}]}},
        {"notes": {"store": [[["y", "T*", "global", "", False]], {"T": {"nbytes": 4}}]}},
        {"notes": {"store": [[["y", "T", "", "", False]], {"T": -1}]}},
        {"notes": {"store": [[["y", "T", "", "", False]], {"T": 2**70}]}},
        {"notes": {"store": [[], {}]}},
        {"notes": {"other": [[["y", "int*", "global", "", False]], {}]}},
        {"blobs": (b"ab",)},
    ],
    ids=str,
)
def test_a_binary_that_no_back_end_wrote_rebuilds(ctx, path, builds, damage):
    request = saved.unpack(path.read_bytes(), "")
    path.write_bytes(saved.pack(request._replace(binary=request.binary._replace(**damage))))
    assert (stored(ctx.load(path)), builds) == (42, [ctx])


@pytest.mark.fault
def test_damaged_bytes_never_reach_the_driver(ctx, path, monkeypatch):
    whole = path.read_bytes()
    request = saved.unpack(whole, "")._replace(binary=None)
    source_nbytes = len(saved.pack(request))
    monkeypatch.setattr(ctx._runtime.compiler, "restore", pytest.fail)
    monkeypatch.setattr(ctx._runtime.compiler, "build", lambda request: request)
    monkeypatch.setattr(ctx, "_program", lambda built: built)

    @given(st.integers(0, 60) | st.integers(0, len(whole) - 1), st.integers(0, 255))
    def check(at, mask):
        damaged = whole[:at] + bytes([whole[at] ^ mask]) + whole[at + 1 :] if mask else whole[:at]
        path.write_bytes(damaged)
        if at >= source_nbytes:
            assert ctx.load(path) == request
        else:
            with refused(BuildError, path):
                ctx.load(path)

    check()


def test_a_later_format_asks_for_an_upgrade(ctx, path):
    whole = path.read_bytes()
    path.write_bytes(whole[:8] + struct.pack("<I", saved.VERSION + 1) + whole[12:])
    with refused(BuildError, path, "upgrade"):
        ctx.load(path)


def test_format_1_keeps_opening(ctx, backend):
    name = "format-1-opencl.bin" if backend == "cl" else "format-1-glsl.bin"
    assert stored(ctx.load(ROOT / "tests" / "saved" / name)) == 42


def test_it_keeps_its_own_defines(ctx, path):
    with refused(ValueError, "saved program", "defines"):
        ctx.load(path, defines={"B": 3})


def test_a_failed_save_leaves_nothing(ctx, path):
    program, folder = ctx.load(path), path.parent / "folder"
    folder.mkdir()
    with refused(IsADirectoryError, folder):
        program.save(folder)
    program.close()
    with refused(clraw.StateError):
        program.save(path)
    assert sorted(path.parent.iterdir()) == [folder, path]


def test_a_driver_with_no_binaries_saves_the_source(files):
    if files.backend == "cl":
        pytest.skip("only Mesa can be told to offer none")
    code = """
        import sys, support, conformance.helpers as helpers
        ctx = support.open_context(sys.argv[1])
        ctx.load(sys.argv[2]).save(sys.argv[2])
        print(helpers.stored(ctx.load(sys.argv[2])))
    """
    path = files.kernel("9")
    assert output_of(code, files.backend, path, MESA_SHADER_CACHE_DISABLE="true") == "9\n"
