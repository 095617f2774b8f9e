"""The typed IR. This gathers the modules of nodes, so that a pass can write `ir.Load`."""

# ruff: noqa: F403
from clraw.lang._ir.expressions import *
from clraw.lang._ir.functions import *
from clraw.lang._ir.groups import *
from clraw.lang._ir.node import *
from clraw.lang._ir.parts import *
from clraw.lang._ir.places import *
from clraw.lang._ir.statements import *
