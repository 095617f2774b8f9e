"""The prompt, in a terminal and on a pipe."""

import contextlib
import os
import pty
import re
import select
import subprocess
import sys
import textwrap
import time

import pytest
from front.helpers import COMMAND, clraw_command, environment, without
from support import need

import clraw

UP, CTRL_C, CTRL_D = "\x1b[A", "\x03", "\x04"
# It becomes the terminal's session, so that Ctrl-C is a signal.
LOG_IN = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"


class Terminal:
    def __init__(self, process, descriptor):
        self.process, self._descriptor = process, descriptor

    def press(self, keys, until=r"\n(>>>|\.\.\.) $"):
        """Return what the screen gains, once it matches."""
        os.write(self._descriptor, keys.encode())
        shown, deadline = "", time.monotonic() + 60
        while not re.search(until, shown):
            assert time.monotonic() < deadline, shown
            if select.select([self._descriptor], [], [], 1)[0]:
                shown += os.read(self._descriptor, 4096).decode().replace("\r", "")
        return shown

    def enter(self, *lines):
        return [self.press(f"{line}\r") for line in lines][-1]


@contextlib.contextmanager
def terminal(home, **variables):
    ours, theirs = pty.openpty()
    variables = environment(HOME=home, TERM="dumb", COLUMNS=200, **variables)
    command = [sys.executable, "-c", LOG_IN, *COMMAND]
    with subprocess.Popen(command, stdin=theirs, env=variables) as process:
        try:
            yield Terminal(process, ours)
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def test_a_session_in_a_terminal(tmp_path):
    with terminal(tmp_path) as screen:
        assert clraw.default_context().device.name in screen.press("")
        screen.enter("y = ctx.buffer([1, 2], clraw.i32)")
        screen.enter("@clraw.function", "def twice(x):", "    return 2 * x", "")
        heading = "@clraw.kernel", "def change(y: clraw.Array[clraw.i32]):"

        screen.enter(*heading, "    y[0] = twice(typo)", "")
        error = screen.enter("change.over(1)(y)")
        assert "<prompt 3>:3:18: error: the name 'typo' is not defined" in error
        assert "y[0] = twice(typo)" in error
        assert error.count("File ") == 1

        for factor, result in (5, "[10, 2]"), (3, "[60, 2]"):
            screen.enter(*heading, f"    y[0] = twice(y[0]) * {factor}", "")
            assert result in screen.enter("change.over(1)(y); y.tolist()")

        assert "ZeroDivisionError" in screen.enter("1 / 0")
        assert "SyntaxError" in screen.enter("1 +* 2")
        screen.press("while True: print('busy' * 2, end=' ', flush=True)\r\r", until="busybusy")
        assert "KeyboardInterrupt" in screen.press(CTRL_C)
        assert "[60, 2]" in screen.enter("y.tolist()")
        screen.press(CTRL_D, until="\n")
        assert screen.process.wait(30) == 0


def test_completion_and_history_between_runs(tmp_path):
    need(subprocess.run([sys.executable, "-c", "import readline"]).returncode == 0, "readline")
    with terminal(tmp_path, **without("cl", "gl")) as screen:
        assert "libabsent-cl.so" in screen.press("")
        screen.press("clraw.include_d\t", until=r"include_dir\(\)")
        assert clraw.include_dir() in screen.enter("")
        screen.enter("@clraw.kernel", "def nothing(a: clraw.i32): pass", "")
        assert "<clraw.kernel nothing>" in screen.enter("noth\t")
        screen.enter("6 * 7")
        screen.press("exit(3)\r", until="\n")
        assert screen.process.wait(30) == 3
    with terminal(tmp_path, **without("cl", "gl")) as screen:
        screen.press("")
        assert "\n42\n" in screen.enter(UP + UP)


def piped(script, **variables):
    return clraw_command(piped=textwrap.dedent(script), **variables)


def test_a_piped_script_reads_as_a_file_does():
    done = piped("""\
        from __future__ import annotations
        import pickle
        @clraw.function
        def twice(x: Later):

            return 2 * x
        Later = clraw.i32
        @clraw.kernel
        def change(y: clraw.Array[clraw.i32]):
            i = clraw.global_id(0)

            y[i] = twice(y[i])  # é
        y = ctx.buffer([1, 2], clraw.i32)
        for turn in range(2):
            change.over(2)(y)
            "not shown"
        y.tolist()
        _[0], cl.__name__, gl.__name__, pickle.loads(pickle.dumps(twice)) is twice
        if __name__ == "__main__":
            print("end")""")
    assert done.stdout.splitlines() == ["[4, 8]", "(4, 'clraw.cl', 'clraw.gl', True)", "end"]
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("script", "status", "output", "error"),
    [
        ("1\n1 / 0\n2", 1, "1\n", 'File "<stdin>", line 2, in <module>\n    1 / 0'),
        ("1\ndef f(:", 1, "", "SyntaxError"),
        ("1\nimport sys; sys.exit(4)", 4, "1\n", ""),
        ("#\n#\n'\udcff'", 1, "", "can't decode"),
        (
            "\n@clraw.kernel\ndef f(a: clraw.i32):\n  b = c\nf.ir",
            1,
            "",
            "\nclraw.BuildError: <stdin>:4:7: ",
        ),
        ("", 0, "", "There is no ctx"),
    ],
)
def test_how_a_piped_script_ends(script, status, output, error):
    done = piped(script, **without("cl", "gl"))
    assert (done.returncode, done.stdout) == (status, output)
    assert error in done.stderr
    assert "prompt.py" not in done.stderr


def test_pythons_own_prompt_compiles_kernels_or_points_to_ours():
    typed = "import clraw\n@clraw.kernel\ndef f(a: clraw.i32): pass\n\nprint(f.params[0].name)\n"
    done = subprocess.run(
        [sys.executable, "-i"], input=typed, env=environment(), capture_output=True, text=True
    )
    if sys.version_info >= (3, 13):
        assert done.stdout == "a\n"
    else:
        assert "at the prompt of `python -m clraw`" in done.stderr
