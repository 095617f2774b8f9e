"""Libraries load late, from where the environment says, and fail with the cure."""

import textwrap

import pytest

from clraw._base.errors import Unavailable
from clraw.api._library import Library

# Two platforms, 1 and 2, of which only the first has an extension function.
SMALL_OPENCL = """
static int finish_early(void) { return 77; }
int clFinish(void *queue) { return queue == (void *)0x123456789A ? 42 : -36; }
void *clGetExtensionFunctionAddressForPlatform(void *platform, const char *name) {
    int found = platform == (void *)1 && !__builtin_strcmp(name, "clIcdGetPlatformIDsKHR");
    return found ? finish_early : 0;
}
"""


@pytest.fixture(scope="module")
def on_small_opencl(compile_c, run_python, tmp_path_factory):
    library = tmp_path_factory.mktemp("small") / "libsmall.so"
    compile_c(SMALL_OPENCL, "-shared", "-fPIC", "-o", library)
    imports = "from clraw.api import opencl\nfrom clraw._base.errors import Unsupported\n"
    return lambda code: run_python(
        "-c", imports + textwrap.dedent(code), CLRAW_OPENCL_LIBRARY=str(library)
    ).split()


def test_importing_loads_no_library_and_no_slow_module(run_python):
    code = """
        import ctypes, sys, typing
        before = set(sys.modules)
        opened = []
        sys.addaudithook(lambda event, args: event == "ctypes.dlopen" and opened.append(args[0]))
        from clraw.api import egl, glx, opencl, opengl
        opengl.GL(egl.get_proc_address), egl.extensions(), opencl.extensions(None)
        assert not opened, opened
        slow = {"ctypes.util", "dataclasses", "inspect", "re"} & set(sys.modules) - before
        assert not slow, slow
        opencl.api.clFinish, opencl.api.clFlush
        assert len(opened) == 1, opened
    """
    run_python("-S", "-c", textwrap.dedent(code))


def test_the_environment_chooses_the_library(on_small_opencl):
    assert on_small_opencl("print(opencl.api.clFinish(0x123456789A))") == ["42"]


def test_a_missing_symbol_fails_only_its_call(on_small_opencl):
    code = """
        flush = opencl.api.clFlush
        try:
            flush(None)
        except Unsupported as error:
            print(error.feature, opencl.api.clFinish(None))
    """
    assert on_small_opencl(code) == ["clFlush", "-36"]


def test_extension_functions_resolve_per_platform(on_small_opencl):
    code = """
        for platform in (1, 2, 1):
            try:
                print(opencl.extensions(platform).clIcdGetPlatformIDsKHR(0, None, None))
            except Unsupported:
                print("none")
    """
    assert on_small_opencl(code) == ["77", "none", "77"]


@pytest.mark.parametrize(
    ("api", "call"),
    [("opencl", "clFinish(None)"), ("egl", "eglGetError()"), ("glx", "glXGetCurrentContext()")],
)
def test_a_wrong_path_is_named_and_help_still_works(run_python, tmp_path, api, call):
    variable, path = f"CLRAW_{api.upper()}_LIBRARY", str(tmp_path / "absent.so")
    code = f"""
        import pydoc
        from clraw._base.errors import Unavailable
        from clraw.api.{api} import api
        assert "{call.partition("(")[0]}(" in pydoc.plain(pydoc.render_doc(api))
        try:
            api.{call}
        except Unavailable as error:
            print(error)
    """
    message = run_python("-c", textwrap.dedent(code), **{variable: path})
    assert path in message
    assert f"unset {variable}" in message


@pytest.mark.fault
def test_no_library_gives_every_name_tried_and_the_cure():
    library = Library(
        "Thing", ["libthing.so.9", "thing.dll"], variable="CLRAW_THING", cure="Buy it."
    )
    with pytest.raises(Unavailable, match=r"(?s)Thing.*libthing\.so\.9.*thing\.dll.*Buy it\."):
        library.resolve("anything")
