"""`clraw doctor` names the cure for each way in which a machine is broken."""

import json
import os
import re
import shutil
import subprocess

import pytest
from front.helpers import clraw_command, without
from support import need, output_of

from clraw import Unavailable, cl, gl
from clraw._cli import probe
from clraw.cl import _drivers_missing as cl_drivers

EGL_FILES = "__EGL_VENDOR_LIBRARY_FILENAMES"


def doctor(*args, **variables):
    """Its exit status, and its findings by section."""
    done = clraw_command("doctor", *args, **{"OCL_ICD_FILENAMES": ""} | variables)
    assert "Traceback" not in done.stdout + done.stderr
    sections = re.findall(r"(?m)^(\w+)\n((?: .*\n)+)", done.stdout)
    pattern = r"(?m)^  (\w+) +(.*(?:\n   .*)*)"
    return done.returncode, {title: re.findall(pattern, text) for title, text in sections}


def texts(findings, verdict):
    return [text for found, text in findings if found == verdict]


def driver_files(folder, name, library):
    """Install a library as a driver of each back end, and return the file for EGL."""
    (folder / f"{name}.icd").write_text(f"{library}\n")
    entry = {"file_format_version": "1.0.0", "ICD": {"library_path": str(library)}}
    (folder / f"{name}.json").write_text(json.dumps(entry))
    return folder / f"{name}.json"


def driver_that(folder, name, statement):
    need(shutil.which("cc"), "a C compiler")
    source = "#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>\n"
    source += f"__attribute__((constructor)) static void start(void) {{ {statement}; }}"
    library = folder / f"lib{name}.so"
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(command, input=source.encode(), check=True)
    return driver_files(folder, name, library)


def test_each_device_runs_a_kernel():
    status, found = doctor(OCL_ICD_FILENAMES=os.environ.get("OCL_ICD_FILENAMES", ""))
    assert status == any(texts(findings, "problem") for findings in found.values())
    for title, backend in ("OpenCL", cl), ("GL", gl):
        working = "\n".join(texts(found[title], "ok"))
        assert all(device.name in working for device in backend.devices())


def test_no_loader():
    status, found = doctor(**without("cl", "gl"))
    assert status == 1
    for title, variable in ("OpenCL", "CLRAW_OPENCL_LIBRARY"), ("GL", "CLRAW_EGL_LIBRARY"):
        [(verdict, text)] = found[title]
        assert verdict == "problem"
        assert f"Correct or unset {variable}" in text


def test_no_driver(tmp_path):
    status, found = doctor(OCL_ICD_VENDORS=tmp_path, **{EGL_FILES: ""})
    assert status == 1
    for title, package in ("OpenCL", "pocl-opencl-icd"), ("GL", "libegl-mesa0"):
        [text] = texts(found[title], "problem")
        assert "There is no driver file" in text
        assert f"apt install {package}" in text


def test_broken_drivers_hide_neither_each_other_nor_one_that_works(tmp_path):
    for file in cl_drivers.driver_files():
        shutil.copy(file, tmp_path / f"real-{file.name}")
    files = [
        driver_that(tmp_path, "crashes", 'fputs("last words", stderr); *(volatile int *)0 = 1'),
        driver_that(tmp_path, "exits", "exit(0)"),
        driver_files(tmp_path, "gone", tmp_path / "libgone.so"),
        driver_files(tmp_path, "idle", "libm.so.6"),
    ]
    status, found = doctor(OCL_ICD_VENDORS=tmp_path, **{EGL_FILES: ":".join(map(str, files))})
    assert status == 1
    assert texts(found["OpenCL"], "ok") or os.environ.get("OCL_ICD_FILENAMES")  # which has no files
    for title, suffix in ("OpenCL", "icd"), ("GL", "json"):
        crashes, exits, gone = texts(found[title], "problem")
        assert f"{tmp_path}/crashes.{suffix} crashed (Segmentation fault)" in crashes
        assert "last words" in crashes
        assert "Update or reinstall it" in crashes
        assert f"exits.{suffix} ended the process with status 0 while listing devices" in exits
        assert gone.startswith(f"{tmp_path}/gone.{suffix} names the library")
        assert gone.endswith("Install that driver again, or remove the file.")
        assert f"idle.{suffix} names the library" in texts(found[title], "note")[0]


def test_a_driver_that_hangs_is_stopped(tmp_path):
    driver_that(tmp_path, "hangs", "for (;;) pause()")
    status, found = doctor("--timeout", "1", OCL_ICD_VENDORS=tmp_path, **without("gl"))
    [text] = texts(found["OpenCL"], "problem")
    assert status == 1
    assert "hangs.icd hung for 1 s while" in text


@pytest.mark.parametrize(
    ("change", "fault"),
    [(("*=", "+="), "gave a wrong answer"), ((";", "@"), "cannot run a kernel")],
)
def test_a_device_that_fails_its_kernel_is_a_problem(ctx, backend, change, fault):
    real = probe.BACKENDS[backend[:2]]
    verdict, text = probe._tried(real._replace(source=real.source.replace(*change)), ctx.device)
    assert verdict == "problem"
    assert f"{ctx.device.name} {fault}" in text


def test_a_variable_that_matches_no_device_is_a_problem(monkeypatch):
    monkeypatch.setenv("CLRAW_GL_DEVICE", "abacus")
    with pytest.raises(Unavailable, match="'abacus', from CLRAW_GL_DEVICE"):
        list(probe._findings(probe.BACKENDS["gl"], ""))


def test_no_permission_on_a_render_node():
    code = """
        import grp, os, tempfile
        from clraw._cli import doctor
        doctor.BACKENDS.clear()
        with tempfile.TemporaryDirectory() as folder:
            os.chmod(folder, 0o755)
            doctor._NODES = [f"{folder}/renderD*"]
            for number, mode in (128, 0o060), (129, 0o666), (130, 0o000):
                os.close(os.open(node := f"{folder}/renderD{number}", os.O_CREAT))
                os.chmod(node, mode)
                if os.getuid() == 0:
                    os.chown(node, 0, 54321)
            if os.getuid() == 0:  # who may open anything
                os.setresuid(65534, 0, 0)
            print(doctor.doctor(1))
    """
    output = output_of(code)
    assert re.findall(r"no permission to use .*/renderD(\d+)", output) == ["128", "130"]
    assert f"--group-add {os.getgid() if os.getuid() else 54321}" in output
    assert output.count("sudo usermod -aG") == 2
    assert output.endswith("2 problems found.\n1\n")
