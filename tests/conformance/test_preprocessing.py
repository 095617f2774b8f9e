"""Includes that macros choose, and the macros that a driver would get wrong by itself."""

import importlib.util
import pickle
import struct
import sys

import numpy as np
import pytest
from conformance.helpers import refused, stored
from support import ROOT, need

import clraw
from clraw import BuildError

# A macro that each driver defines by itself.
OWN = {"cl": "__OPENCL_VERSION__", "gl": "GL_ARB_compute_shader", "gles": "GL_ES"}
CHOICE = '#ifdef {}\n#define PART "{}.h"\n#else\n#define PART "{}.h"\n#endif\n#include PART'


@pytest.fixture(autouse=True)
def _headers(files):
    for value, name in enumerate(["one", "two", "lib/three"], 1):
        files.write(f"{name}.h", f"#define VALUE {value}")


@pytest.mark.parametrize(
    "before",
    [
        '#define PART "lib/three.h"\n#include PART',
        "#define PART <lib/three.h>\n#include PART // a comment",
        "#define Q(x) #x\n#define QUOTED(x) Q(x)\n#define LIB lib\n#include QUOTED(LIB/three.h)",
        "#define Q(x) #x\n#define JOIN(a, b) Q(lib/a ## b.h)\n#include JOIN(thr, ee)",
        '#if 2 * 3 > 6\n#include NOTHING\n#endif\n#include "lib/three.h"',
    ],
)
def test_a_computed_include(ctx, files, before):
    assert stored(ctx.load(files.kernel("VALUE", before))) == 3


def test_a_define_names_a_header(ctx, files):
    path = files.kernel("VALUE", "#include PART")
    for value, name in enumerate(["one", "two"], 1):
        assert stored(ctx.load(path, defines={"PART": f'"{name}.h"'})) == value
    with refused(BuildError, f"{path}:2:", "PART, which is one.h"):
        ctx.load(path, defines={"PART": "one.h"})
    with refused(BuildError, f"{path}:2:", '"gone.h" not found'):
        ctx.load(path, defines={"PART": '"gone.h"'})


def test_the_devices_macros_choose_a_header(ctx, files):
    assert (
        stored(ctx.load(files.kernel("VALUE", CHOICE.format(OWN[files.backend], "one", "two"))))
        == 1
    )
    assert stored(ctx.load(files.kernel("VALUE", CHOICE.format("GL_no_such", "one", "two")))) == 2


def test_a_module_has_its_headers_from_the_start(ctx, files):
    module = clraw.module(files.kernel("VALUE", '#define PART "two.h"\n#include PART'))
    files.write("two.h", "#define VALUE 20")
    assert stored(pickle.loads(pickle.dumps(module)), on=ctx) == stored(module, on=ctx) == 2
    assert stored(module.reload(), on=ctx) == 20


def test_a_module_reloads_a_header_that_only_its_device_includes(ctx, files):
    name = "M_PI_F" if files.backend == "cl" else OWN[files.backend]
    module = clraw.module(files.kernel("VALUE", CHOICE.format(name, "one", "two")))
    assert stored(module, on=ctx) == 1
    files.write("one.h", "#define VALUE 10")
    assert stored(module.reload(), on=ctx) == 10


def test_a_saved_program_chooses_again_without_its_files(ctx, files, tmp_path):
    path = files.kernel("VALUE", CHOICE.format(OWN[files.backend], "one", "two"))
    ctx.load(path).save(saved := tmp_path / "saved.bin")
    for file in path, *tmp_path.glob("*.h"):
        file.unlink()
    assert stored(ctx.load(saved)) == 1
    saved.write_bytes(saved.read_bytes()[:-1])  # which loses the binary
    assert stored(ctx.load(saved)) == 1


def test_format_2_keeps_opening(ctx, backend):
    path = ROOT / "tests" / "saved" / f"format-2-{'opencl' if backend == 'cl' else 'glsl'}.bin"
    assert struct.unpack_from("<I", path.read_bytes(), 8) == (2,)
    assert stored(ctx.load(path)) == (2 if backend == "gles" else 1)


@pytest.mark.parametrize(
    ("condition", "value"),
    [
        ('__has_include("one.h")', 1),
        ("__has_include(<lib/three.h>) && !__has_include(<lib>)", 1),
        ('__has_include("gone.h")', 2),
        ('defined(__has_include) && HAS("one.h") && __has_include(NAME)', 1),
    ],
)
def test_has_include(ctx, files, condition, value):
    before = f"""
        #ifndef __has_include
        #define __has_include(x) 0
        #endif
        #define HAS(x) __has_include(x)
        #define NAME "two.h"
        #if 0
        #elif {condition}
        #include "one.h"
        #else
        #include "two.h"
        #endif"""
    assert stored(ctx.load(files.kernel("VALUE", before))) == value


def test_include_next_goes_on_from_the_folder_of_its_file(ctx, files):
    step = "#if __has_include_next(<chain.h>)\n#include_next <chain.h>\n#else\n0\n#endif\n* 10 + "
    for number in 1, 2, 3:
        files.write(f"{number}/chain.h", f"(\n{step}{number})")
    path = files.kernel("sum()", "int sum() { return\n#include <chain.h>\n; }")
    folders = [files.folder / name for name in "1213"]
    assert stored(ctx.load(path, include_dirs=folders)) == 321


def test_a_file_includes_itself_until_a_condition_ends_that(ctx, files):
    counter = "".join(f"#elif N == {n}\n#undef N\n#define N {n + 1}\n" for n in range(30))
    files.write("count.h", f'#if 0\n{counter}#endif\n#if N < 30\n#include "count.h"\n#endif')
    assert stored(ctx.load(files.kernel("N", '#include "count.h"'), defines={"N": 0})) == 30


def test_line_counts_the_lines_of_its_own_file(ctx, files):
    files.write("here.h", "\n\n#define HERE __LINE__\nint line() { return HERE; }\n\n")
    path = files.kernel("line() * 100 + HERE", '#include "here.h"\n#line 70')
    last = 70 if files.backend == "cl" else 72
    assert stored(ctx.load(path, defines={"A": 1, "B": 2})) == 400 + last


def test_an_error_keeps_its_place_in_a_source_that_uses_line(ctx, files):
    header = files.write("bad.h", "#define N __LINE__\nint f() { return N + tpyo; }")
    with refused(BuildError, f"{header}:2:", "return N + tpyo"):
        ctx.load(files.kernel("f()", '#include "bad.h"'))


def test_file_is_the_name_of_its_own_file(cl_ctx, tmp_path):
    (tmp_path / 'a "b".h').write_text("constant char name[] = __FILE__;")
    text = '#include <a "b".h>\nkernel void k(global uchar *y) { int i = get_global_id(0);'
    program = cl_ctx.build(text + "y[i] = name[i]; }", include_dirs=[tmp_path])
    name = bytes(tmp_path / 'a "b".h') + b"\0"
    program.k.over(len(name))(found := np.zeros(len(name), "u1"))
    assert found.tobytes() == name


@pytest.mark.parametrize(
    ("before", "expression", "value"),
    [
        ("#define FAST true\n#if FAST\n#define V 1\n#else\n#define V 2\n#endif", "V", 1),
        ("#define N 1\n#pragma pack(push, N)\nstruct S { char a; int b; };", "sizeof(struct S)", 5),
        (
            "#define N 4\nint g() { int s = 0;\n#pragma unroll N\nwhile (s < 4) s++;\n"
            '_Pragma("unroll N") while (s < 8) s++; return s; }',
            "g()",
            8,
        ),
        ("#define J(a, b) a ## b\n#define K(a, b) J(a, b)", "sizeof(K(int, CHAR_BIT))", 32),
        ("#if defined(__DATE__) && defined _Pragma\n#define V 1\n#endif", "V", 1),
        ("int (twice)(int x) { return x; }", "twice(3)", 6),
    ],
    ids=["true", "pack", "unroll", "pasting", "date", "flag"],
)
def test_preprocessed_text_means_what_the_original_does(cl_ctx, before, expression, value):
    for term in "0", "__LINE__ * 0":  # with which the driver gets clraw's text
        text = f"{before}\nkernel void store(global int *y) {{ y[0] = {expression} + {term}; }}"
        assert stored(cl_ctx.build(text, options="-Dtwice(x)=twice(2*x)")) == value


def test_options_as_a_list(cl_ctx, tmp_path):
    (folder := tmp_path / "my headers").mkdir()
    (folder / "a.h").write_text("#define A 300")
    text = "#include <a.h>\nkernel void store(global int *y) { y[0] = A + B + C; }"
    for flags in ["-I", folder], [f"-I{folder}"], (f'-I "{folder}"',):
        assert stored(cl_ctx.build(text, options=[*flags, "-D", "B=20", "-DC=1 -w"])) == 321
    assert (
        stored(cl_ctx.link([cl_ctx.compile(text, options=["-I", folder, "-DB -DC"])], options=[]))
        == 302
    )
    for flags in ["-D", "A=(unsigned int)-1 > 0"], ["-DA=sizeof(unsigned char)"]:
        assert stored(cl_ctx.build(text.partition("\n")[2], options=[*flags, "-DB=0 -DC=0"])) == 1
    with refused(TypeError, "a str or a list of str"):
        cl_ctx.build(text, options=["-D", 3])


def test_flags_name_a_header(cl_ctx, tmp_path):
    (tmp_path / "part.h").write_text("#define A 7")
    text = "#include QUOTED(FOLDER/part.h)\nkernel void store(global int *y) { y[0] = A; }"
    options = f'-D Q(x)=#x -D QUOTED(x)=Q(x) -D FOLDER="{tmp_path}"'
    assert stored(cl_ctx.build(text, options=options)) == 7
    text = text.replace("QUOTED(FOLDER/part.h)", "PART")
    with refused(BuildError, "use defines="):
        cl_ctx.build(text, options=[f'-DPART="{tmp_path}/part.h"'])
    assert stored(cl_ctx.build(text, defines={"PART": f'"{tmp_path}/part.h"'})) == 7


COMPLEX = """#include <pyopencl-complex.h>
kernel void store(global int *y) { y[0] = cfloat_abs(cfloat_new(3, 4)) + 0.5f; }"""


def test_pyopencls_headers_are_found(cl_ctx):
    need(importlib.util.find_spec("pyopencl"), "PyOpenCL")
    assert stored(cl_ctx.build(COMPLEX)) == 5


def test_without_pyopencl_the_error_says_where_they_come_from(cl_ctx, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyopencl", None)
    with refused(BuildError, "pyopencl-complex.h", "pip install pyopencl"):
        cl_ctx.build(COMPLEX)
