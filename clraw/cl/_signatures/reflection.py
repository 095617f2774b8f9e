"""A kernel's parameters, from what the driver reports of them."""

import ctypes
import re
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

from clraw._base.errors import DriverError
from clraw._base.lifetime import Handle
from clraw._runtime.signature import Param
from clraw._types import dtypes
from clraw._types.dtypes import Block, DType, Field, Record, Repeated, Union, vec, void
from clraw._types.layout import with_lanes
from clraw._types.structs import OPENCL_NAMES
from clraw._types.unknown import Unknown
from clraw.api import opencl as c
from clraw.cl._info import QUERIES

SCALARS = {name: scalar for scalar, name in OPENCL_NAMES.items()}
NUMBERS: dict[str, DType] = {
    f"{name}{lanes or ''}": vec(scalar, lanes) if lanes else scalar
    for name, scalar in SCALARS.items()
    for lanes in (0, 2, 3, 4, 8, 16)
}
SAMPLER = "sampler_t"

_BUILT_IN = {
    **NUMBERS,
    **{f"atomic_{name}": scalar for name, scalar in SCALARS.items()},
    "signed char": dtypes.i8,
    "bool": dtypes.boolean,
    "void": void,
}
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
        return f"__typeof__(*({self.type})0)" if self.is_hidden_pointer else self.type_name

    @property
    def is_hidden_pointer(self) -> bool:
        """Whether its type is a typedef of a pointer."""
        return bool(self.space) and not self.access and "*" not in self.type

    @property
    def type_name(self) -> str:
        return self.type.replace("(*)", "").removesuffix("*").strip()

    @property
    def is_resolved(self) -> bool:
        return not self.type or is_built_in(self.element)

    def __str__(self) -> str:
        qualifiers = [self.access or self.space, "const" if self.is_const else ""]
        return " ".join(filter(None, [*qualifiers, self.type, self.name])) if self.type else ""


# What a type stands for, as plain data that a saved program can hold: a built-in type's name, an
# array as {"element": ..., "lengths": ...}, {"unknown": reason, "nbytes": ...}, or a struct as
# {"nbytes": ..., "members": [[name, offset, meaning, array lengths], ...]}. A union has
# "alternatives" in place of "members".
ResolvedType: TypeAlias = str | dict[str, Any]
Typedefs = Mapping[str, ResolvedType]
# The types as which a kernel reads or writes an image, or why those are unknown.
Channels: TypeAlias = list[str] | str


def unknown(reason: str, nbytes: int = 0) -> ResolvedType:
    return {"unknown": reason, "nbytes": nbytes}


def is_image(name: object) -> bool:
    return isinstance(name, str) and bool(re.fullmatch(r"image[123]d\w*_t", name))


def is_built_in(name: object) -> bool:
    return name in _BUILT_IN or name == SAMPLER or is_image(name)


def as_written(text: str) -> str:
    """PoCL's headers rename each built-in, and so anything of the user's called `step` or such."""
    return re.sub(r"\b_cl_", "", text) if "_cl_" in text else text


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

    name, type_name = as_written(ask("name") or f"arg{index}"), ask("type_name")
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
    meaning: ResolvedType = reported.element
    if not reported.type:
        meaning = "void" if reported.space else unknown("the driver reports none for this program")
    elif not reported.is_resolved:
        meaning = typedefs.get(reported.element, unknown("the program has no source to define it"))
    param = Param(reported.name, "value", declaration=str(reported))
    if reported.access:
        image = param._replace(kind="image", writable=reported.access != "read_only")
        return image._of_image_type(str(meaning))
    if meaning == SAMPLER:
        return param._replace(kind="sampler")
    dtype = _dtype_of(meaning, as_written(reported.type_name))
    last = dtype.parts[-1].dtype if type(dtype) is Record and dtype.parts else None
    if isinstance(dtype, Record) and isinstance(last, Repeated) and not last.count:
        dtype = Block(dtype.name, dtype.parts)  # it ends in a flexible array
    param = param._replace(dtype=dtype)
    if reported.space == "local":
        return param._replace(kind="local", writable=True)
    if reported.space == "constant":
        return param._replace(kind="buffer", max_nbytes=constant_nbytes)
    if reported.space == "global":
        return param._replace(kind="buffer", writable=not reported.is_const)
    return param


def channel_type(channels: Channels) -> DType:
    """It is void if any format will do, and a Union if the uses differ."""
    if isinstance(channels, str):
        return Unknown("channels", channels)
    types = [NUMBERS[name] for name in channels] or [void]
    fields = tuple(Field(dtype.name, dtype, 0) for dtype in types)
    return Union(" or ".join(map(str, types)), 4, fields) if types[1:] else types[0]


def _dtype_of(meaning: ResolvedType, struct_name: str) -> DType:
    if isinstance(meaning, str):
        return _BUILT_IN.get(meaning) or Unknown(struct_name, f"a host has no {meaning}")
    if "unknown" in meaning:
        return Unknown(struct_name, meaning["unknown"], meaning["nbytes"])
    if "element" in meaning:
        element = _dtype_of(meaning["element"], struct_name)
        # Records are checked one by one, however they are grouped.
        is_record = isinstance(element, Record)
        return element if is_record else with_lanes(element, tuple(meaning["lengths"]))
    kind, key = (Record, "members") if "members" in meaning else (Union, "alternatives")
    fields = []
    for name, offset, member, lengths in meaning[key]:
        dtype = _dtype_of(member, f"{struct_name}.{name}" if name else struct_name)
        fields.append(Field(name, with_lanes(dtype, tuple(lengths)), offset))
    return kind(struct_name, meaning["nbytes"], tuple(fields))
