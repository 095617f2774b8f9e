"""tools/demo and tools/test, on a pretend machine whose PATH holds no real apt-get or sudo.

The probes meet this machine's real drivers, which stay hidden until the fake apt-get installs them.
"""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the scripts are for Linux")

TOOLS = Path(__file__).parent.parent / "tools"
OPENCL = ["ocl-icd-libopencl1", "pocl-opencl-icd"]
MESA = ["libegl1", "libegl-mesa0", "libgl1-mesa-dri"]

APT_GET = """
echo "CALL apt-get $*"
for word; do
    case $word in -*) ;; *) : >"$INSTALLED/$word" ;; esac
    if [ "$word" = python3 ]; then ln -s "$REAL_PYTHON" "${0%/*}/python3"; fi
done
"""

SITECUSTOMIZE = """
import os, sys

installed = os.listdir(os.environ["INSTALLED"])
if "ocl-icd-libopencl1" not in installed:
    os.environ["CLRAW_OPENCL_LIBRARY"] = "libabsent.so"
if "pocl-opencl-icd" not in installed:
    os.environ["OCL_ICD_VENDORS"] = os.environ["INSTALLED"]
    os.environ.pop("OCL_ICD_FILENAMES", None)
if "libegl1" not in installed:
    os.environ["CLRAW_EGL_LIBRARY"] = "libabsent.so"
if "libegl-mesa0" not in installed:
    os.environ["__EGL_VENDOR_LIBRARY_FILENAMES"] = "absent.json"
sys.modules["ensurepip"] = sys if "python3-venv" in installed else None
if sys.orig_argv[1:3] == ["-m", "venv"]:
    sys.argv.append("--without-pip")
"""

ECHO = "import sys; print('CALL', {name!r}, sys.argv[1:])"


class Machine:
    def __init__(self, home):
        self.root = home / "a checkout"
        self.bin, self.installed, self.modules = home / "bin", home / "installed", home / "modules"
        tools, examples = self.root / "tools", self.root / "examples"
        for folder in self.bin, self.installed, self.modules, tools, examples:
            folder.mkdir(parents=True)

        for name in "demo", "test", "setup.sh":
            shutil.copy(TOOLS / name, tools)
        (self.root / "pyproject.toml").touch()
        (self.root / "clraw.py").write_text("CHECKOUT = True")
        for name in "vector_add", "gl_vector_add":
            (examples / f"{name}.py").write_text(
                "from clraw import CHECKOUT; " + ECHO.format(name=name)
            )

        for name in "cmp", "cp", "dirname", "env", "ln":
            (self.bin / name).symlink_to(shutil.which(name))
        python = os.path.realpath(sys._base_executable)
        (self.bin / "python3").symlink_to(python)
        self.command("apt-get", APT_GET)
        self.command("sudo", 'echo "CALL sudo"; exec "$@"')
        self.command("id", "echo 0")
        self.command("glslangValidator", "true")

        (self.modules / "sitecustomize.py").write_text(SITECUSTOMIZE)
        for name in "pip", "pytest":
            (self.modules / f"{name}.py").write_text(ECHO.format(name=name))
        for package in [*OPENCL, *MESA, "python3-venv"]:
            (self.installed / package).touch()

        self.env = os.environ | {
            "PATH": str(self.bin),
            "PYTHON": "",
            "PYTHONPATH": str(self.modules),
            "INSTALLED": str(self.installed),
            "REAL_PYTHON": python,
        }

    def command(self, name, body):
        (self.bin / name).write_text(f"#!/bin/sh\n{body}\n")
        (self.bin / name).chmod(0o755)

    def remove(self, *packages):
        for package in packages:
            (self.installed / package).unlink()

    def run(self, script, *args, status=0):
        done = subprocess.run(
            [self.root / "tools" / script, *args],
            cwd=self.bin,
            env=self.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=120,
        )
        assert done.returncode == status, done.stdout
        return done.stdout


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def installs(output):
    calls = [line.split() for line in output.splitlines() if "CALL apt-get install" in line]
    return [[word for word in call[3:] if not word.startswith("-")] for call in calls]


def test_demo_leaves_a_working_system_alone_and_downloads_nothing(machine):
    machine.command("id", "echo 1000")
    output = machine.run("demo", "two words", "-x")
    calls = [line for line in output.splitlines() if line.startswith("CALL")]
    assert calls == ["CALL vector_add ['two words', '-x']", "CALL gl_vector_add []"]


@pytest.mark.parametrize(
    ("missing", "wanted"),
    [
        (["ocl-icd-libopencl1"], OPENCL),
        (["pocl-opencl-icd"], OPENCL),
        (["libegl1"], MESA),
        (["libegl-mesa0"], MESA),
        (["python3-venv"], ["python3-venv"]),
        (OPENCL + MESA, OPENCL + MESA),
    ],
)
def test_what_is_missing_is_announced_and_then_installed(machine, missing, wanted):
    machine.remove(*missing)
    output = machine.run("demo")
    assert output.splitlines()[0].endswith("system's packages: " + " ".join(wanted))
    assert installs(output) == [wanted]
    assert "sudo" not in output


def test_sudo_is_used_when_not_root(machine):
    machine.command("id", "echo 1000")
    machine.remove(*OPENCL)
    output = machine.run("test")
    assert "with sudo" in output.splitlines()[0]
    assert output.count("CALL sudo\nCALL apt-get") == output.count("CALL apt-get") == 2


@pytest.mark.parametrize("command", ["sudo", "apt-get"])
def test_with_no_way_to_install_the_packages_are_named(machine, command):
    machine.command("id", "echo 1000")
    machine.remove(*OPENCL)
    (machine.bin / command).unlink()
    output = machine.run("demo", status=1)
    assert f"no {command}" in output
    assert " ".join(OPENCL) in output
    assert "CALL" not in output


def test_the_tests_install_the_shader_validator_or_go_on_without_it(machine):
    (machine.bin / "glslangValidator").unlink()
    assert installs(machine.run("demo")) == []
    assert installs(machine.run("test")) == [["glslang-tools"]]
    (machine.bin / "apt-get").unlink()
    assert "will not be validated\nCALL pytest" in machine.run("test")


def test_a_driver_hidden_by_a_setting_is_explained(machine):
    machine.env["CLRAW_OPENCL_LIBRARY"] = "libmistyped.so"
    assert "CLRAW_OPENCL_LIBRARY" in machine.run("demo", status=1)


def test_a_missing_python_is_installed(machine):
    (machine.bin / "python3").unlink()
    assert installs(machine.run("demo")) == [["python3", "python3-venv"]]


def test_an_old_python_is_refused_before_anything_is_installed(machine):
    machine.remove(*OPENCL)
    (machine.modules / "sitecustomize.py").write_text("import sys; sys.version_info = (3, 10, 9)")
    output = machine.run("demo", status=1)
    assert "3.11 or later" in output
    assert "CALL" not in output


def test_the_python_variable_chooses_the_interpreter(machine):
    (machine.bin / "python3").unlink()
    machine.env["PYTHON"] = "my python"
    assert "not found" in machine.run("demo", status=1)
    machine.command("my python", f'exec {shlex.quote(machine.env["REAL_PYTHON"])} "$@"')
    assert installs(machine.run("demo")) == []


def test_the_environment_is_reused_until_it_is_broken_or_out_of_date(machine):
    assert ".[test]']" in machine.run("test")
    passed = ["-n", "auto", "--maxprocesses", "4", "-k", "a or b"]
    assert machine.run("test", "-k", "a or b") == f"CALL pytest {passed}\n"

    (machine.root / "pyproject.toml").write_text("# changed")
    output = machine.run("test")
    assert "CALL pip" in output
    assert "making" not in output

    (machine.root / ".venv/bin/python").unlink()
    output = machine.run("test")
    assert "making" in output
    assert "CALL pip" in output


def test_a_failed_pip_install_is_tried_again(machine):
    (machine.modules / "pip.py").write_text("import sys; sys.exit('install' in sys.argv)")
    assert "CALL pytest" not in machine.run("test", status=1)
    (machine.modules / "pip.py").write_text(ECHO.format(name="pip"))
    assert "CALL pip" in machine.run("test")


def test_failing_tests_fail_the_command(machine):
    (machine.modules / "pytest.py").write_text("raise SystemExit(5)")
    machine.run("test", status=5)
