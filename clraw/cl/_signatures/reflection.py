"""A kernel's parameters, from what the driver reports of them."""

import ctypes
import re
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

from clraw._base.errors import DriverError
from clraw._base.lifetime import Handle
from clraw._runtime.signature import Param
from clraw._types import dtypes
from clraw._types.dtypes import DType, Field, Record, vec, void
from clraw._types.layout import with_lanes
from clraw._types.structs import OPENCL_NAMES
from clraw.api import opencl as c
from clraw.cl._info import QUERIES

SCALARS = {name: scalar for scalar, name in OPENCL_NAMES.items()}
NUMBERS: dict[str, DType] = {
    f"{name}{lanes or ''}": vec(scalar, lanes) if lanes else scalar
    for name, scalar in SCALARS.items()
    for lanes in (0, 2, 3, 4, 8, 16)
}
IMAGES = {"image1d_t": 1, "image2d_t": 2, "image3d_t": 3}
SAMPLER = "sampler_t"

_BUILT_IN = {
    **NUMBERS,
    **{f"atomic_{name}": scalar for name, scalar in SCALARS.items()},
    "signed char": dtypes.i8,
    "bool": dtypes.boolean,
    "void": void,
}
_KNOWN_NAMES = {*_BUILT_IN, *IMAGES, SAMPLER}
_SPACES = {
    c.CL_KERNEL_ARG_ADDRESS_GLOBAL: "global",
    c.CL_KERNEL_ARG_ADDRESS_CONSTANT: "constant",
    c.CL_KERNEL_ARG_ADDRESS_LOCAL: "local",
}
_ACCESSES = {
    c.CL_KERNEL_ARG_ACCESS_READ_ONLY: "read_only",
    c.CL_KERNEL_ARG_ACCESS_WRITE_ONLY: "write_only",
    c.CL_KERNEL_ARG_ACCESS_READ_WRITE: "read_write",
}


class ReportedParam(NamedTuple):
    """A parameter as the driver reports it, with typedefs unresolved. `type` may be empty."""

    name: str
    type: str
    space: str = ""
    access: str = ""  # of an image
    is_const: bool = False

    @property
    def element(self) -> str:
        """The type of what is passed or pointed to, as source text."""
        if self.space and not self.access and "*" not in self.type:  # a pointer's typedef
            return f"__typeof__(*({self.type})0)"
        return self.type_name

    @property
    def type_name(self) -> str:
        return self.type.replace("(*)", "").removesuffix("*").strip()

    @property
    def is_resolved(self) -> bool:
        return not self.type or self.element in _KNOWN_NAMES

    def __str__(self) -> str:
        qualifiers = [self.access or self.space, "const" if self.is_const else ""]
        return " ".join(filter(None, [*qualifiers, self.type, self.name])) if self.type else ""


# What a type stands for, as plain data that a saved program can hold: a built-in type's name, the
# size of a struct whose members are unknown, an array as {"element": ..., "lengths": ...},
# or a struct as {"nbytes": ..., "members": [[name, offset, meaning, array lengths], ...]}.
ResolvedType: TypeAlias = str | int | dict[str, Any]
Typedefs = Mapping[str, ResolvedType]


def reported_params(kernel: Handle) -> list[ReportedParam]:
    count = QUERIES["clGetKernelInfo"]["num_args"].ask(kernel)
    return [_reported(kernel, index) for index in range(count)]


def _reported(kernel: Handle, index: int) -> ReportedParam:
    def ask(name: str) -> Any:
        try:
            return QUERIES["clGetKernelArgInfo"][name].ask(kernel, index)
        except DriverError as error:  # the spec promises nothing for binaries and SPIR-V
            if error.code != c.CL_KERNEL_ARG_INFO_NOT_AVAILABLE:
                raise
            return None

    name, type_name = ask("name") or f"arg{index}", ask("type_name")
    if not type_name:
        return ReportedParam(name, "", _space_by_trial(kernel, index))
    space = _SPACES.get(ask("address_qualifier"), "")
    is_const = bool((ask("type_qualifier") or 0) & c.CL_KERNEL_ARG_TYPE_CONST)
    access = _ACCESSES.get(ask("access_qualifier"), "")
    return ReportedParam(name, type_name.replace("unsigned ", "u"), space, access, is_const)


def _space_by_trial(kernel: Handle, index: int) -> str:
    """Find the address space by trial: only pointers take no value, and only local refuses one."""
    nbytes, null = ctypes.sizeof(ctypes.c_void_p), ctypes.c_void_p()
    if c.api.clSetKernelArg(kernel, index, nbytes, None) != c.CL_SUCCESS:
        return ""
    return "local" if c.api.clSetKernelArg(kernel, index, nbytes, ctypes.byref(null)) else "global"


def as_param(reported: ReportedParam, typedefs: Typedefs, constant_nbytes: int) -> Param:
    meaning = typedefs.get(reported.element, reported.element)
    param = Param(reported.name, "value", declaration=str(reported))
    if reported.access:
        ndim = IMAGES.get(str(meaning), 0)
        if other_kind := re.search(r"\bimage[12]d_\w+_t\b", reported.type):
            param = param._replace(space=other_kind[0])
        return param._replace(kind="image", writable=reported.access != "read_only", ndim=ndim)
    if meaning == SAMPLER:
        return param._replace(kind="sampler")
    param = param._replace(dtype=_dtype_of(meaning, reported.type_name))
    if reported.space == "local":
        return param._replace(kind="local", writable=True)
    if reported.space == "constant":
        return param._replace(kind="buffer", max_nbytes=constant_nbytes)
    if reported.space == "global":
        return param._replace(kind="buffer", writable=not reported.is_const)
    return param


def _dtype_of(meaning: ResolvedType, struct_name: str) -> DType:
    if isinstance(meaning, str):
        return _BUILT_IN.get(meaning, void)
    if isinstance(meaning, int):
        return Record(struct_name, meaning)
    if "element" in meaning:
        element = _dtype_of(meaning["element"], struct_name)
        # Records are checked one by one, however they are grouped.
        is_record = isinstance(element, Record)
        return element if is_record else with_lanes(element, tuple(meaning["lengths"]))
    fields = (
        Field(name, with_lanes(_dtype_of(member, f"{struct_name}.{name}"), tuple(lengths)), offset)
        for name, offset, member, lengths in meaning["members"]
    )
    return Record(struct_name, meaning["nbytes"], tuple(fields))
