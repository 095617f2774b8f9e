"""Beside other libraries, each the real one."""

import importlib

import pytest
from gl.helpers import need_module
from kernels import Kernels


def library(name):
    """A fixture for an optional module."""

    @pytest.fixture(scope="session")
    def imported():
        need_module(name.partition(".")[0])
        return importlib.import_module(name)

    return imported


pyopencl, pillow, torch = library("pyopencl"), library("PIL.Image"), library("torch")


@pytest.fixture(scope="session")
def kernels(ctx, backend):
    return Kernels(ctx, backend)
