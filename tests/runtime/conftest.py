"""The runtime by itself, on the back end in fake.py."""

import pytest
from runtime.fake import Context


@pytest.fixture(autouse=True)
def _checks_are_off(monkeypatch):
    monkeypatch.delenv("CLRAW_CHECK", raising=False)


@pytest.fixture
def fake():
    with Context() as context:
        yield context


@pytest.fixture(params=[None, "start", "setters"])
def routed(request):
    """A context with each kind of fast route in turn."""
    with Context(fast=request.param) as context:
        yield context
