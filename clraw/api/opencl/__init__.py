"""OpenCL 3.0 under its C names: `api` holds the functions, and this module the rest."""

# ruff: noqa: F403
from clraw.api.opencl._constants import *
from clraw.api.opencl._errors import *
from clraw.api.opencl._tables import Extensions as Extensions
from clraw.api.opencl._tables import OpenCL as OpenCL
from clraw.api.opencl._tables import api as api
from clraw.api.opencl._tables import extensions as extensions
from clraw.api.opencl._types import *
from clraw.api.opencl._versions import *
