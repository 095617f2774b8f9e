"""The kernel compiler's typed IR, for tools that make kernels. It prints text, and needs no driver.

Nodes are immutable. Each checks its operands when it is made, and converts none of them.
"""

# isort: skip_file
from clraw.lang._ir.expressions import Broadcast, Cast, Const, Extent, Id, LetIn, Load
from clraw.lang._ir.expressions import Op, Ramp, Reinterpret, Select, Table, Var
from clraw.lang._ir.functions import Call, Function, Kernel
from clraw.lang._ir.groups import Group
from clraw.lang._ir.messages import Print
from clraw.lang._ir.node import Expr, Statement, Where
from clraw.lang._ir.parts import Construct, Member, Shuffle
from clraw.lang._ir.places import Atomic
from clraw.lang._ir.statements import Allocate, Assert, Barrier, Break, Continue, Evaluate
from clraw.lang._ir.statements import For, If, Let, Return, Store, While
from clraw.lang._ir.types import Array, Image
from clraw.lang._call import call
from clraw.lang._module import Module
from clraw.lang._sample import sample

__all__ = [
    "Allocate", "Array", "Assert", "Atomic", "Barrier", "Break", "Broadcast", "Call", "Cast",
    "Const", "Construct", "Continue", "Evaluate", "Expr", "Extent", "For", "Function", "Group",
    "Id", "If", "Image", "Kernel", "Let", "LetIn", "Load", "Member", "Module", "Op", "Print",
    "Ramp", "Reinterpret", "Return", "Select", "Shuffle", "Statement", "Store", "Table", "Var",
    "Where", "While", "call", "sample",
]  # fmt: skip
