"""Contexts on real drivers. CLRAW_CL_DEVICE and CLRAW_GL_DEVICE choose the devices."""

import pytest
from hypothesis import HealthCheck, settings
from support import BACKENDS, open_context

from clraw.testing import _plugin

settings.register_profile(
    "clraw",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("clraw")


def pytest_addoption(pluginmanager):
    """A checkout that is not installed has no entry point."""
    if not pluginmanager.has_plugin("clraw"):
        pluginmanager.register(_plugin, "clraw")


@pytest.fixture(scope="session", autouse=True)
def _empty_cache(tmp_path_factory):
    """Or what an earlier run left would stand in for the compiler."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CLRAW_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", params=BACKENDS)
def backend(request):
    return request.param


@pytest.fixture(scope="session")
def ctx(backend):
    """A context of each back end in turn, shared by all tests: do not close it."""
    with open_context(backend) as context:
        yield context


@pytest.fixture(scope="session")
def cl_ctx():
    with open_context("cl") as context:
        yield context


@pytest.fixture(scope="session", params=["gl", "gles"])
def gl_ctx(request):
    with open_context(request.param) as context:
        yield context
