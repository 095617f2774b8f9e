"""The hooks around each test that uses `clraw_context`."""

from __future__ import annotations

import contextlib
from collections.abc import Generator, Iterator
from typing import Any, cast

import pytest

from clraw._base.errors import Error, Unavailable
from clraw._runtime.context import AnyContext
from clraw.testing._leaks import Snapshot, leaks, snapshot
from clraw.testing._targets import BACKENDS, Target, choose_targets

_FIXTURE, _PLUGIN = "clraw_context", "clraw-session"


class Session:
    """A run's devices, and the state of the test that is under way."""

    def __init__(self, config: pytest.Config) -> None:
        self._targets: list[Target] = []
        self._problem = ""
        try:
            choices = config.getoption("clraw_devices") or config.getini("clraw_devices")
            self._targets = choose_targets(choices)
        except Unavailable as error:
            self._problem = f"{_FIXTURE}: {error}"
        for target in self._targets:
            config.add_cleanup(target.close)
        self._test = contextlib.ExitStack()
        self._context: AnyContext | None = None
        self._made = Snapshot()

    @classmethod
    def of(cls, config: pytest.Config) -> Session:
        """The run's Session, whose hooks cost other projects nothing until it is made."""
        if not config.pluginmanager.has_plugin(_PLUGIN):
            config.pluginmanager.register(cls(config), _PLUGIN)
        return cast(Session, config.pluginmanager.get_plugin(_PLUGIN))

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        backends, _ = _marked(metafunc.definition)
        targets = [target for target in self._targets if target.backend in backends]
        # Hypothesis knows a parametrized test by this mark. Without it, it refuses methods.
        mark = pytest.mark.parametrize((), [])
        params = [pytest.param(target, id=target.id, marks=mark) for target in targets]
        if not params:
            # With no device at all the test fails as it is set up, so that other tests still run.
            skip = pytest.mark.skip(f"this run has no device for {' or '.join(backends)}")
            params = [pytest.param(None, id="no-device", marks=() if self._problem else skip)]
        metafunc.parametrize(_FIXTURE, params, indirect=True, scope="session")

    # This runs after pytest has applied skip marks, and before it sets up any fixture.
    @pytest.hookimpl(specname="pytest_runtest_setup")
    def pytest_runtest_setup_default(self, item: pytest.Item) -> None:
        params = item.callspec.params if hasattr(item, "callspec") else {}
        if _FIXTURE in params and self._problem:
            pytest.fail(self._problem, pytrace=False)
        if isinstance(target := params.get(_FIXTURE), Target):
            self._context = self._test.enter_context(target.context.as_default())

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self) -> Generator[None, None, None]:
        with self._finishing():
            yield

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        before = snapshot() if self._context and _marked(item)[1] else None
        with self._finishing():
            yield
        # Only for a test that has passed, since a traceback holds the locals of one that has not.
        if before is not None:
            self._made = snapshot(without=before)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: Any) -> Generator[None, None, None]:
        if not self._context:
            return (yield)
        made, self._made = self._made, Snapshot()
        try:
            with self._test, self._finishing():
                yield
        finally:
            self._context = None
        if left := leaks(made, [item.funcargs, item.instance]):
            advice = "Close or drop them, or mark the test @pytest.mark.clraw(check_leaks=False)."
            lines = ["The test leaked these, which are still open:", *left]
            pytest.fail("\n  ".join(lines) + f"\n{advice}", pytrace=False)

    @contextlib.contextmanager
    def _finishing(self) -> Iterator[None]:
        """Wait for a phase's device work, or the next test would get the blame for its failure."""
        try:
            yield
        except (Exception, pytest.fail.Exception, pytest.skip.Exception) as error:
            for failure in _failures(self._context):
                error.add_note(f"The device also reported: {failure}")
            raise
        if failures := _failures(self._context):
            pytest.fail("\n".join(failures), pytrace=False)


def _failures(context: AnyContext | None) -> list[str]:
    """A wait raises one failure at a time, so wait until there is nothing new."""
    found: list[str] = []
    while context:
        try:
            context.finish()
            break
        except Error as error:
            if (text := f"{type(error).__name__}: {error}") in found:
                break
            found.append(text)
    return found


def _marked(item: pytest.Item) -> tuple[tuple[str, ...], bool]:
    """The back ends and `check_leaks`, each from the closest mark that gives it."""
    backends, check_leaks = BACKENDS, item.config.getini("clraw_check_leaks")
    for mark in reversed(list(item.iter_markers("clraw"))):
        if {*mark.args} - {*BACKENDS} or {*mark.kwargs} - {"check_leaks"}:
            got = ", ".join(map(repr, [*mark.args, *mark.kwargs]))
            message = f"{item.name}: the mark clraw takes {BACKENDS} and check_leaks=, got {got}"
            pytest.fail(message, pytrace=False)
        backends, check_leaks = mark.args or backends, mark.kwargs.get("check_leaks", check_leaks)
    return backends, check_leaks
