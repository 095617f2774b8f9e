"""Every way of cutting work into tiles runs, whichever devices are at hand."""

import pytest
from algorithms.helpers import open_with

# A device's own choice, and then those that it would not make.
WAYS = {"cl": None, "gl": None, "gles": None, "cl-alone": 1, "cl-256": 256, "gl-64": 64}


@pytest.fixture(scope="session", params=WAYS)
def any_way(request):
    backend, group = request.param.split("-")[0], WAYS[request.param]
    with open_with(backend, group) as context:
        yield context


@pytest.fixture(scope="session")
def cramped(backend):
    """A context whose kernels take small arrays only, as if its blocks were 64 KiB."""
    with open_with(backend, max_array_nbytes=1 << 16) as context:
        yield context
