"""Files as people save them, their headers and their mistakes, through a real compiler."""

import logging
import uuid
import zipfile

import pytest
from conformance.helpers import refused, stored
from support import run_python

import clraw
from clraw import BuildError

SAVED_AS = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "Latin-1": lambda text: text.encode("latin-1"),
    "no last newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.fault
@pytest.mark.parametrize("encode", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_as_people_save_it(ctx, files, encode):
    files.write("my files/a b.h", encode("// café\n#define SEVEN \\\n 7 // été\n"))
    text = files.text("SEVEN", '/* naïve */\n#include "a b.h"')
    assert stored(ctx.load(files.write(f"my files/k 1{files.suffix}", encode(text)))) == 7


def test_nested_guarded_and_dead_includes(ctx, files):
    files.write("lib/once.h", "#pragma once\nint one() { return 1; }")
    files.write(
        "lib/guarded.h", '#ifndef G\n#define G\n#include "once.h"\nint g() {return 20;}\n#endif'
    )
    before = """
        #include <guarded.h>
        #include "lib/once.h"
        #include "lib/guarded.h"
        // #include "gone.h"
        /*
        #include "gone.h"
        */
        #if SCALE < 0
        #include "gone.h"
        #endif"""
    path = files.kernel("SCALE * (one() + g())", before)
    folders = iter([files.folder / "lib"])
    assert stored(ctx.load(path, defines={"SCALE": 2}, include_dirs=folders)) == 42
    with refused(BuildError, "gone.h", f"{path}:11:"):
        ctx.load(path, defines={"SCALE": -1}, include_dirs=str(files.folder / "lib"))


@pytest.mark.fault
def test_an_edited_header_is_the_one_that_runs(ctx, files):
    path = files.kernel("VALUE", '#include "value.h"')
    for value in (1, 2, 1):
        files.write("value.h", f"#define VALUE {value}")
        assert stored(ctx.load(path)) == value


@pytest.mark.fault
def test_a_typo_in_a_header_names_its_file_line_and_text(ctx, files):
    header = files.write("deep/inner.h", "// one\r\n\r\nint f() { return tpyo; }\r\n")
    files.write("outer.h", '\n\n\n\n\n#include "deep/inner.h"')
    with refused(BuildError, f"{header}:3:", "int f() { return tpyo; }") as caught:
        ctx.load(files.kernel("f()", '#include "outer.h"'), defines={"A": 1, "B": 2})
    assert caught.value.diagnostics[0][:2] == (str(header), 3)
    assert "tpyo" in caught.value.log


def test_a_define_too_large_to_be_signed_keeps_its_value(ctx, files):
    assert (
        stored(
            ctx.load(
                files.kernel("MASK > 0u && MASK >> 29 == 7u ? 7 : 0"), defines={"MASK": 0xFFFFFFFF}
            )
        )
        == 7
    )


@pytest.mark.fault
def test_a_define_is_text_and_never_a_flag(ctx, files):
    defines = {"SUM": "1 +  2 -D -I", "D": 10, "I": 20, "NOTE": '1 /* "quoted" -w */'}
    assert stored(ctx.build(files.text("(SUM) * NOTE"), defines=defines)) == -27
    if files.backend == "cl":  # GLSL has no strings
        defines = {"TEXT": r'"a  \"b\" -w"', "SPACE": "' '"}
        assert stored(ctx.build(files.text("sizeof(TEXT) * 100 + SPACE"), defines=defines)) == 1032


@pytest.mark.fault
@pytest.mark.parametrize(
    ("content", "cause"),
    [("int a;".encode("utf-16"), "UTF-16"), (b"\x7fELF\0\0", "binary"), (b"", "empty")],
)
def test_a_file_that_is_not_source(ctx, files, content, cause):
    path = files.write(f"k{files.suffix}", content)
    with refused(BuildError, path, cause):
        ctx.load(path)


@pytest.mark.fault
def test_includes_without_end(ctx, files):
    files.write("a.h", '#include "a.h"')
    with refused(BuildError, "a.h", "without end"):
        ctx.load(files.kernel("1", '#include "a.h"'))


@pytest.mark.fault
def test_over_64_mebibytes_of_source(ctx, files):
    files.write("large.h", f"int {'a' * 2**20};")
    with refused(BuildError, "64 MiB"):
        ctx.load(files.kernel("1", '#include "large.h"\n' * 64))


def test_a_file_in_the_other_language(ctx, files):
    path = files.write("k.comp" if files.backend == "cl" else "k.cl", "void main() {}")
    with refused(clraw.Unsupported, path, "gl.Context" if files.backend == "cl" else "cl.Context"):
        ctx.load(path)


def test_any_other_suffix_is_source_in_the_contexts_language(ctx, files):
    assert stored(ctx.load(files.write("k.txt", files.text("5")))) == 5


def test_a_zipped_package_has_its_headers_too(ctx, files):
    with zipfile.ZipFile(files.folder / "package.zip", "w") as archive:
        archive.writestr(
            f"pkg/k{files.suffix}", files.text("A + B", '#include "../a.h"\n#include <b.h>')
        )
        archive.writestr("a.h", "#define A 3")
        archive.writestr("pkg/lib/b.h", "#define B 4")
    with zipfile.ZipFile(files.folder / "package.zip") as archive:
        package = zipfile.Path(archive) / "pkg"
        path, folders = package / f"k{files.suffix}", [package / "lib"]
        assert stored(ctx.load(path, include_dirs=folders)) == 7
        assert stored(clraw.module(path, include_dirs=folders), on=ctx) == 7
        with pytest.raises(FileNotFoundError):
            ctx.load(package / "none.cl")


def doubtful(files):
    name = f"GL_no_such_{uuid.uuid4().hex}"  # new, since a driver's cache keeps no log
    is_opencl = files.backend == "cl"
    line = f"char {name}(void) {{ return 300; }}" if is_opencl else f"#extension {name} : enable"
    return files.kernel("1", line)


def test_a_warning_goes_to_logging_with_its_place(ctx, files, caplog):
    caplog.set_level(logging.INFO, "clraw")
    path = doubtful(files)
    assert stored(ctx.load(path)) == 1
    warnings = [it.getMessage() for it in caplog.records if it.levelno == logging.WARNING]
    # NVIDIA's GLSL compiler names the line after a directive.
    assert sum(it.startswith((f"{path}:2:", f"{path}:3:")) for it in warnings) == 1, caplog.text
    assert f"building {path}" in caplog.text


def test_a_warning_is_not_printed(files):
    code = "import sys, support; support.open_context(sys.argv[1]).load(sys.argv[2])"
    done = run_python(code, files.backend, doubtful(files))
    assert (done.returncode, done.stdout) == (0, "")
    assert "GL_no_such" not in done.stderr
