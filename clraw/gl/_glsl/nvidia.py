"""The members of blocks that NVIDIA's driver lays out or reads wrongly."""

from collections.abc import Iterable

from clraw._base.errors import Unsupported
from clraw.gl._glsl.reflection import Active, Variable
from clraw.gl._glsl.types import NUMERICS


def check_blocks(actives: Iterable[Active], device: str) -> None:
    for block in actives:
        for member in block.variables if block.space in ("SHADER_STORAGE", "UNIFORM") else ():
            if fault := _fault_in(member):
                feature, cure = fault
                raise Unsupported(feature, device, f"{member.name} in {block.name} would be {cure}")


def _fault_in(member: Variable) -> tuple[str, str] | None:
    names = [at for at, step in enumerate(member.path) if isinstance(step, str)]
    if len(names) < 2 or member.type not in NUMERICS:  # it is in no struct, or is a handle
        return None
    scalar, rows, columns = NUMERICS[member.type]
    if member.is_row_major and columns not in (1, rows):
        feature = "a row-major matrix that is not square, in a struct"
        return feature, "misread. Make it column-major, or a member of the block itself"
    axes = len(member.path) - 1 - names[-1]
    if axes > 1 and scalar.itemsize == 8 and rows > 2 and columns == 1:
        feature = f"an array of arrays of {member.type} in a struct"
        return feature, "laid out too tightly. Give the array one axis"
    return None
