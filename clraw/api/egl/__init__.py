"""Headless EGL 1.5 under its C names: `api` holds the functions, and this module the rest."""

# ruff: noqa: F403
from clraw.api.egl._constants import *
from clraw.api.egl._errors import *
from clraw.api.egl._functions import EGL as EGL
from clraw.api.egl._functions import Extensions as Extensions
from clraw.api.egl._tables import api as api
from clraw.api.egl._tables import extensions as extensions
from clraw.api.egl._tables import get_proc_address as get_proc_address
from clraw.api.egl._types import *
