"""Fixtures for what only GL has."""

import pytest

from clraw import gl
from clraw._source.features import NVIDIA_COMPILER
from clraw.gl import _opening


@pytest.fixture
def mesa():
    """For tests that steer the driver through Mesa's environment variables."""
    if not all("Mesa" in device.version for device in gl.devices()):
        pytest.skip("this steers Mesa, and there is another driver here")


@pytest.fixture
def desktop(gl_ctx):
    if gl_ctx.device.es:
        pytest.skip("GLES has no such thing")


@pytest.fixture
def other_ctx(gl_ctx):
    """A second context, which a test may close or spoil."""
    with gl.Context(es=gl_ctx.device.es) as context:
        yield context


@pytest.fixture(scope="module")
def as_nvidia(request):
    """A context that makes the edits for NVIDIA, whatever its driver is. A parameter is `es`."""
    capabilities_of = _opening._capabilities

    def with_quirk(queue):
        own = capabilities_of(queue)
        return own._replace(quirks=own.quirks | {NVIDIA_COMPILER})

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            _opening,
            "_capabilities",
            with_quirk,
        )
        context = gl.Context(es=getattr(request, "param", False))
    with context:
        yield context
