"""Starts worker processes, and takes them through a case in step."""

from __future__ import annotations

import contextlib
import json
import os
import select
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
STUCK_SECONDS = 120  # for one step

# clraw comes from the checkout on PYTHONPATH, and then the benchmarks from this one.
START = """
import sys, clraw
sys.path.insert(0, sys.argv[1])
from tools.bench.worker import main
main(*sys.argv[2:])"""


class WorkerError(Exception):
    """A step raised in a worker, or the worker ended or is stuck."""

    def __init__(self, worker: Worker, message: str) -> None:
        super().__init__(message)
        self.is_old = worker.is_old


class Worker:
    """A process that has imported clraw from `checkout`. Its requests are in worker.py."""

    def __init__(self, checkout: Path, *, is_old: bool = False, hash_seed: int = 1) -> None:
        self.is_old = is_old
        self.folder = tempfile.TemporaryDirectory()
        path = filter(None, [str(checkout), os.environ.get("PYTHONPATH")])
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(path),
            "PYTHONSAFEPATH": "1",  # or the current folder's clraw would come first
            "PYTHONDONTWRITEBYTECODE": "",  # an installed package has bytecode
            "PYTHONHASHSEED": str(hash_seed),
            "CLRAW_CACHE_DIR": str(Path(self.folder.name, "cache")),
        }
        command = [sys.executable, "-c", START, str(ROOT), str(checkout), self.folder.name]
        self.process = subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def send(self, *request: Any) -> None:
        with contextlib.suppress(BrokenPipeError):  # `receive` reports it
            print(json.dumps(request), file=self.process.stdin, flush=True)

    def fill_with(self) -> Any:
        assert self.process.stdout
        if not select.select([self.process.stdout], [], [], STUCK_SECONDS)[0]:
            self.process.kill()
        if not (line := self.process.stdout.readline()):
            raise WorkerError(self, f"its process ended with status {self.process.wait()}")
        if "error" in (reply := json.loads(line)):
            raise WorkerError(self, reply["error"])
        return reply["result"]

    def ask(self, *request: Any) -> Any:
        self.send(*request)
        return self.fill_with()

    def close(self) -> None:
        self.process.kill()  # it has nothing to save, and may be stuck in a driver
        self.process.communicate()
        self.folder.cleanup()


def ask_all(workers: Sequence[Worker], *request: Any) -> list[Any]:
    """Have all do a step at once, so only one that is not timed."""
    for worker in workers:
        worker.send(*request)
    results, errors = [], []
    for worker in workers:
        try:
            results.append(worker.fill_with())
        except WorkerError as error:  # the others' replies must still be read
            errors.append(error)
    if errors:
        raise min(errors, key=lambda error: error.is_old)
    return results
