"""Each driver call fails in turn: the error is clear, nothing leaks, and the context works on."""

import json

from support import output_of

CODE = """
    import json, sys
    from faults.workload import Trial

    trial = Trial(sys.argv[1])
    left = trial.run(with_failures=True), trial.run(with_failures=False)
    print(json.dumps([trial.faults, trial.injector.failed, *left]))
"""


def test_each_driver_call_fails_in_turn(backend, tmp_path):
    output = output_of(CODE, backend, timeout=300, CLRAW_CACHE_DIR=str(tmp_path))
    faults, failed, (kept, leaked), (kept_without_failures, _) = json.loads(output)
    assert faults == []
    assert (kept, leaked) == (kept_without_failures, {})
    assert kept["Program"] >= 3, "the count of objects does not work"
    assert len(failed) > 250
    assert len(set(failed)) > 40
