"""A few seconds of tools/stress.py, and that it can fail."""

import pytest
from support import ROOT, run_python

CODE = """
    import sys
    sys.path.insert(0, sys.argv.pop(1))
    import stress

    {change}
    sys.exit(stress.main())
"""


def stress(seconds, change):
    return run_python(CODE.format(change=change), ROOT / "tools", "--seconds", seconds, timeout=200)


def test_threads_get_right_answers():
    # Pools and caches are still filling after so short a time.
    done = stress(3, "stress.GROWTH_MIB = stress.GROWTH_OBJECTS = float('inf')")
    assert (done.returncode, done.stdout.split()[-1:]) == (0, ["passed"]), done.stdout + done.stderr


@pytest.mark.parametrize(
    ("action", "words"),
    [
        ("stress.check(len(kept) < 9, True) or kept.append(0)", "got False, and not True"),
        ("kept.extend([] for _ in range(100)) or stress.time.sleep(0.005)", "memory grew"),
    ],
)
def test_it_fails_on_a_wrong_answer_and_on_a_leak(action, words):
    done = stress(0.5, f"kept = []; stress.ACTIONS = {{lambda turn: {action}: 1}}")
    assert (done.returncode, words in done.stdout) == (1, True), done.stdout + done.stderr
