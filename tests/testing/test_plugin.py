"""The pytest plugin, seen from a project of its own. test_package.py tries it installed."""

import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from gl.helpers import need_module
from support import ROOT, run_python
from test_docs import script_of

import clraw
from clraw.testing._targets import choose_targets

PYTEST = "import os, sys, pytest; os.chdir(sys.argv[1]); sys.exit(pytest.main(sys.argv[2:]))"


def run(folder, *options, ini="", **environment):
    """Each test's outcome and messages, by name."""
    shutil.copy(Path(__file__).with_name("project.py"), folder / "test_project.py")
    (folder / "pytest.ini").write_text(f"[pytest]\nfilterwarnings = error\n{ini}")
    plugins = "-p", "clraw.testing._plugin", "-p", "_hypothesis_pytestplugin"
    options = *plugins, "--strict-markers", "--junitxml=out.xml", *options
    done = run_python(PYTEST, folder, *options, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", **environment)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    return {
        case.get("name"): "".join(f"{it.tag}: {it.get('message')}" for it in case) or "passed"
        for case in ElementTree.parse(folder / "out.xml").iter("testcase")
    }


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    return run(tmp_path_factory.mktemp("project"))


def each(outcomes, test):
    found = [outcome for name, outcome in outcomes.items() if name.startswith(f"test_{test}[")]
    assert found
    return found


def test_a_test_runs_on_each_device_under_a_readable_id(outcomes):
    ids = [name[13:-1] for name in outcomes if name.startswith("test_default[")]
    assert ids == [target.id for target in choose_targets("cl,gl")]
    assert all(re.fullmatch(r"(cl|gl)\d+(-\w+){1,4}", it) for it in ids)
    assert {it[:2] for it in ids} == {"cl", "gl"}


@pytest.mark.parametrize("test", ["default", "next", "no_leak", "allowed_leak", "given"])
def test_what_passes(outcomes, test):
    assert {*each(outcomes, test), outcomes["test_plain"]} == {"passed"}


@pytest.mark.parametrize(
    ("test", "pattern"),
    [
        ("unread_asserts", "failure: .*KernelError.*negative.*KernelError.*not positive"),
        ("failure_with_locals", "failure: .*is None.*also reported: KernelError(?!.*leaked)"),
        ("skip_after_assert", "skipped"),
        ("setup", "error: failed on setup.*negative"),
        ("teardown", "error: failed on teardown.*negative"),
        (
            "leak",
            r"error: .*leaked.*open:\s+<.l.Buffer int32 \(6, 7\)>\s+<.l.Context [^>]*>\s+Close",
        ),
        ("leaked_kernel", r"error: .*open:\s+<cl.Kernel f\(int a\)>\s+Close"),
        ("other_backend", "skipped: this run has no device for gles"),
    ],
)
def test_what_does_not_pass(outcomes, test, pattern):
    assert [it for it in each(outcomes, test) if not re.match(pattern, it, re.DOTALL)] == []


def test_xdist_gives_the_same_outcomes(outcomes, tmp_path):
    need_module("xdist")
    shared_out = run(tmp_path, "-p", "xdist.plugin", "-n", "2", "-k", "leak or next or assert")
    assert len(shared_out) > 10
    assert {name: it[:40] for name, it in shared_out.items()} == {
        name: outcomes[name][:40] for name in shared_out
    }


def test_the_command_line_overrides_the_ini_file(tmp_path):
    ini = "clraw_devices = abacus\nclraw_check_leaks = false"
    found = run(tmp_path, "--clraw-devices=gles:0", "-k", "backend or test_leak", ini=ini)
    target = choose_targets("gles:0")[0].id
    assert found == {
        f"test_leak[{target}]": "passed",
        f"test_other_backend[{target}]": "passed",
        "test_leaked_kernel[no-device]": "skipped: this run has no device for cl",
    }


def test_a_choice_that_matches_nothing_fails_the_tests_that_need_a_device(tmp_path):
    found = run(tmp_path, ini="clraw_devices = cl, abacus")
    assert found.pop("test_plain") == "passed"
    assert "must be an argument" in found.pop("test_asked_too_late")
    assert found
    for outcome in found.values():
        assert re.match(r"error: .*no device matches 'abacus' among:\ncl:\n  0: ", outcome)


@pytest.fixture
def lose(monkeypatch):
    """Takes a back end's driver away."""

    def no_devices():
        raise clraw.Unavailable("install a driver")

    for name in ("CLRAW_CL_DEVICE", "CLRAW_GL_DEVICE"):
        monkeypatch.delenv(name, raising=False)
    return lambda package: monkeypatch.setattr(package, "devices", no_devices)


def test_a_missing_back_end_is_an_error_if_it_is_named_or_the_last(lose):
    lose(clraw.cl)
    assert [target.backend for target in choose_targets("")] == ["gl"] * len(clraw.gl.devices())
    with pytest.raises(clraw.Unavailable, match="matches 'cl' among:\ncl: install a driver"):
        choose_targets("gl,cl")
    lose(clraw.gl)
    with pytest.raises(clraw.Unavailable, match=r"there is no device:\ncl: install.*\ngl: install"):
        choose_targets("")


def test_a_device_is_chosen_as_for_a_context_and_only_once(cl_ctx, monkeypatch):
    (first,) = choose_targets("cl:0, cl:0")
    assert first.id.startswith("cl0-")
    assert {it.backend for it in choose_targets(f"gles:0,{cl_ctx.device.kind}")} >= {"cl", "gles"}
    monkeypatch.setenv("CLRAW_CL_DEVICE", "abacus")
    assert [it.id for it in choose_targets("cl:0")] == [first.id]
    with pytest.raises(clraw.Unavailable, match="'abacus', from CLRAW_CL_DEVICE"):
        choose_targets("")


def test_the_manuals_tests_pass(tmp_path):
    page = script_of(ROOT / "docs" / "guide" / "testing.md")
    briefly = "settings.register_profile('default', max_examples=5, derandomize=True)\n"
    (tmp_path / "test_manual.py").write_text(f"{page}{briefly}settings.load_profile('default')")
    assert {*run(tmp_path, "test_manual.py", "--clraw-devices=cl").values()} == {"passed"}


def test_a_misspelt_mark_is_an_error(tmp_path):
    text = "import pytest\n@pytest.mark.clraw('opencl')\ndef test_it(clraw_context): pass"
    (tmp_path / "test_marked.py").write_text(text)
    with pytest.raises(AssertionError, match=r"the mark clraw takes .* got 'opencl'"):
        run(tmp_path, "test_marked.py")
