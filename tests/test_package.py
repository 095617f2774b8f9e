"""The package as a whole: its layers, what importing it costs, and installing it."""

import ast
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest
from support import ROOT, need, output_of

MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted((ROOT / "clraw").rglob("*.py"))
}
# What each layer may import beside itself. The top ones may import anything.
BELOW = {
    "_core": (),
    "api": ("clraw._base.errors",),
    "cl": ("clraw._core", "clraw.api"),
    "gl": ("clraw._core", "clraw.api"),
    "lang": ("clraw._core",),
}
TOP = {"_front", "algorithms", "testing", "__main__"}


def imports_of(text, package):
    """The names that source imports from clraw, anywhere in it, or spells out for loading later."""
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Constant) and node.value in MODULES.keys() - {"clraw"}:
            yield node.value


def upward_imports(text, package):
    layer = package.split(".")[1]
    allowed = tuple(f"{name}." for name in (f"clraw.{layer}", *BELOW[layer]))
    ours = (name for name in imports_of(text, package) if name.split(".")[0] == "clraw")
    return [name for name in ours if not f"{name}.".startswith(allowed)]


def test_imports_go_one_way():
    found = {}
    for name, path in MODULES.items():
        if name != "clraw" and name.split(".")[1] not in TOP:
            package = ".".join(path.parent.relative_to(ROOT).parts)
            found[name] = upward_imports(path.read_text(), package)
    assert {name: upward for name, upward in found.items() if upward} == {}


@pytest.mark.parametrize(
    "text",
    ["import clraw", "def f():\n from clraw import gl", "from ..gl import x", "load('clraw.gl')"],
)
def test_an_upward_import_is_noticed(text):
    assert upward_imports(text, "clraw.cl")


@pytest.mark.parametrize("name", ["clraw", "clraw.cl", "clraw.gl", "clraw.testing"])
def test_importing_loads_no_driver_and_no_other_package(name):
    code = f"""
        import sys
        before, libraries = set(sys.modules), []
        sys.addaudithook(lambda event, args: event == "ctypes.dlopen" and libraries.append(args[0]))
        import {name}
        packages = {{name.split(".")[0] for name in set(sys.modules) - before}}
        print(*packages - sys.stdlib_module_names, *filter(None, libraries))
    """
    assert output_of(code).split() == ["clraw"]


def test_the_map_of_the_core_names_each_module_once():
    rows = importlib.import_module("clraw._core").__doc__.splitlines()[2:]
    named = [f"clraw._core.{name}" for row in rows for name in row.split("  ", 1)[1].split()]
    assert sorted(named) == sorted(name for name in MODULES if name.startswith("clraw._core."))


def test_every_public_name_resolves():
    listing = [
        name for name, path in MODULES.items() if re.search(r"(?m)^__all__", path.read_text())
    ]
    assert {"clraw", "clraw.cl"} <= set(listing)
    for module in map(importlib.import_module, listing):
        assert [name for name in module.__all__ if not hasattr(module, name)] == []
        assert set(module.__all__) <= set(dir(module))


USE = """
import importlib.metadata, sys, clraw
assert clraw.__file__.startswith(sys.prefix), clraw.__file__
print(*(it.name for it in importlib.metadata.distributions()))
ctx = clraw.cl.Context()
data = ctx.buffer([1, 2], clraw.i32)
ctx.build("kernel void f(global int *a) { a[get_global_id(0)] *= 3; }").f.over(2)(data)
print(data.tolist())
"""


def python(*args, cwd, executable=sys.executable):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = [executable, *map(str, args)]
    return subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=120
    )


@pytest.fixture(scope="module")
def wheel_of(tmp_path_factory):
    """Builds as pip does for a user, with a backend that is fetched once."""
    backend = tmp_path_factory.mktemp("backend")
    quickly = "--retries", 0, "--timeout", 10
    fetched = python("-m", "pip", "download", *quickly, "flit_core<5", cwd=backend)
    need(fetched.returncode == 0, "pip, and a package index with the build backend")

    def build(source, folder):
        done = python("-m", "pip", "wheel", "--no-index", "-f", backend, source, cwd=folder)
        assert done.returncode == 0, done.stderr
        (wheel,) = folder.glob("*.whl")
        return wheel

    return build


@pytest.mark.parametrize("origin", ["folder", "git"])
def test_an_installed_copy_runs_alone(wheel_of, tmp_path, origin):
    if origin == "git":
        need(shutil.which("git") and (ROOT / ".git").exists(), "a git checkout")
    wheel = wheel_of(f"git+{ROOT.as_uri()}" if origin == "git" else ROOT, tmp_path)
    with zipfile.ZipFile(wheel) as archive:
        assert "clraw/py.typed" in archive.namelist()
    assert wheel.name.endswith("-py3-none-any.whl")

    python("-m", "venv", "--without-pip", "alone", cwd=tmp_path).check_returncode()
    alone = tmp_path / "alone" / "bin" / "python"
    install = "-m", "pip", "--python", alone, "install", "--no-index", "--no-compile", wheel
    python(*install, cwd=tmp_path).check_returncode()
    done = python("-I", "-c", USE, cwd=tmp_path, executable=alone)
    assert done.stdout.splitlines() == ["clraw", "[3, 6]"], done.stderr


OTHER_PROJECT = """
import sys

def test_little_is_loaded():
    ours = {name for name in sys.modules if name.split(".")[0] in ("clraw", "hypothesis", "numpy")}
    assert ours == {"clraw", "clraw._base", "clraw._base.lazy", "clraw.testing", PLUGIN}
    assert sys.modules["clraw"].__file__.startswith(SITE)
"""
KERNEL_PROJECT = """
import array, sys, clraw

@clraw.kernel
def one(a: clraw.Array[clraw.i32]):
    assert a[0] == 0
    a[0] = 1

def test_one(clraw_context):
    one.over(1)(a := array.array("i", [0]))
    assert a[0] == 1
    assert not {"hypothesis", "numpy"} & {*sys.modules}
"""


def test_pytest_finds_the_installed_plugin_which_loads_only_what_is_used(wheel_of, tmp_path):
    site, wheel = tmp_path / "site", wheel_of(ROOT, tmp_path)
    install = "-m", "pip", "install", "--no-index", "--no-compile", "--target", site, wheel
    python(*install, cwd=tmp_path).check_returncode()
    names = f"SITE, PLUGIN = {str(site)!r}, 'clraw.testing._plugin'"
    (tmp_path / "test_other.py").write_text(OTHER_PROJECT + names)
    (tmp_path / "test_kernel.py").write_text(KERNEL_PROJECT)
    for name, word in (("test_other.py", "1 passed"), ("test_kernel.py", "test_one[gl0-")):
        # From `site`, which `-m` puts on the path.
        done = python("-m", "pytest", "-v", "-p", "no:hypothesispytest", tmp_path / name, cwd=site)
        assert (done.returncode, word in done.stdout) == (0, True), done.stdout + done.stderr
