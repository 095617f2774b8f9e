"""The other tests of this folder need no driver, and no back end but the fake."""

from pathlib import Path

from support import output_of

CODE = """
    import sys, pytest

    libraries = []
    sys.addaudithook(lambda event, args: event == "ctypes.dlopen" and libraries.append(args[0]))
    options = "-q", "-p", "no:cacheprovider", "--ignore", sys.argv[2]
    assert pytest.main([sys.argv[1], *options]) == 0
    ours = ("clraw.api", "clraw.cl.", "clraw.gl.")
    modules = [name for name in sys.modules if name.startswith(ours)]
    print("loaded:", *filter(None, libraries), *modules)
"""


def test_they_pass_with_no_library_loaded(tmp_path):
    missing = {f"CLRAW_{api}_LIBRARY": str(tmp_path / "missing.so") for api in ("OPENCL", "EGL")}
    output = output_of(CODE, Path(__file__).parent, __file__, **missing)
    assert output.splitlines()[-1] == "loaded:"
