"""A launch's arguments: the usual checks, and then the values that the function gets."""

import contextlib
import copy
from typing import Any

from clraw import lang
from clraw._base.lazy_numpy import np
from clraw._base.lifetime import Resource
from clraw._base.messages import ARGUMENT_ERRORS, describe
from clraw._jit.calling import Declared
from clraw._jit.interface import param_of
from clraw._jit.simulation import casts
from clraw._jit.simulation.functions import annotations_of
from clraw._jit.simulation.intrinsics import of_type
from clraw._jit.simulation.library import stand_in
from clraw._jit.simulation.places import place_of
from clraw._jit.simulation.races import Log, Watched, unit_of
from clraw._jit.simulation.values import whole
from clraw._runtime.launch.checks import CHECKS, element_shape
from clraw._runtime.launch.host_arguments import HostArgument
from clraw._runtime.launch.overlaps import check_host_overlaps
from clraw._runtime.memory.mirror import Mirror
from clraw._runtime.signature import Param, Signature
from clraw._types.arguments import NULL
from clraw._types.dtypes import DType, Record, Vector, f64, i64, unwrap, void
from clraw._types.formats import FORMATS
from clraw._types.host import Host, as_host
from clraw._types.structs import Struct
from clraw.lang._python.definition import Definition


class _AnyDevice:
    """Stands for the context in the checks of arguments, and lacks nothing."""

    def _require_kind(self, *kind: object, **more: object) -> None:
        pass


class _Memory:
    """Host data as packed bytes, which every parameter that is given that data sees."""

    def __init__(self, host: Host) -> None:
        self.host, self.bytes = host, np.frombuffer(host.gather(), "u1")
        self.log, self.may_change = Log(8), False
        if host.readonly:
            self.bytes.flags.writeable = False

    def copy_back(self) -> None:
        if self.may_change and not (self.host.is_packed or self.host.readonly):
            self.host.scatter(self.bytes.data)


class Arguments:
    """`values` has one for each parameter. Without `compiled`, any array may be written."""

    def __init__(
        self,
        definition: Definition,
        compiled: Signature | None,
        args: tuple[Any, ...],
        named: dict[str, Any],
    ) -> None:
        annotations, declared = annotations_of(definition), definition.signature.parameters
        pythons = [name for name in declared if name not in definition.constants]
        names = Signature(
            definition.name, (Param(name, "value", declaration=name) for name in pythons)
        )
        given = Declared(definition.defaults).completed(compiled or names, args, named)
        self.values = dict(zip(pythons, given, strict=True))
        self._signature = compiled or Signature(definition.name, _params(annotations, self.values))
        self._memories: dict[object, _Memory] = {}
        pairs = [self._checked(param, self.values[param.name]) for param in self._signature.params]
        check_host_overlaps(definition.name, pairs)
        hosts = [(param, one.host) for param, one in pairs if isinstance(one, HostArgument)]
        for param, host in sorted(hosts, key=lambda pair: pair[1].readonly):
            memory = self._memory_of(host)  # of a writable view, if there is one
            memory.may_change |= param.writable or not (compiled or host.readonly)
            memory.log.unit = min(memory.log.unit, unit_of(_stored_type(param)))
        for param, checked in pairs:
            self.values[param.name] = self._value(param, checked, annotations[param.name])
        self.values |= {name: stand_in(one, ()) for name, one in definition.constants.items()}
        self.values = {name: self.values[name] for name in declared}

    def _checked(self, param: Param, value: Any) -> tuple[Param, Any]:
        """The parameter with the layout that the argument has, and the checked argument."""
        if param.kind == "value" and param.dtype is void:
            return param, value
        errors: list[Exception] = []
        for layout in _layouts(param, value):
            try:
                return (laid_out := param._replace(dtype=layout)), _check(laid_out, value)
            except ARGUMENT_ERRORS as error:
                errors.append(error)
        raise self._signature.with_parameter(param, errors[0])

    def _memory_of(self, host: Host) -> _Memory:
        if (key := host.identity()) not in self._memories:
            self._memories[key] = _Memory(host)
        return self._memories[key]

    def _value(self, param: Param, checked: Any, annotation: Any) -> Any:
        name, dtype = param.name, _stored_type(param)
        if param.kind == "value" and dtype is void:
            return checked
        if annotation is int or annotation is float or annotation is bool or annotation is complex:
            return annotation(self.values[name])
        if param.kind == "value":
            return of_type(casts.laid_over(checked, dtype, ()), dtype, name)
        if not isinstance(checked, HostArgument):  # one struct, in place of an array
            return whole(place_of(name, casts.laid_over(checked.packed, dtype, (1,)), dtype, 1))
        host, memory = checked.host, self._memory_of(checked.host)
        shape = host.shape[: param.ndim] if param.format else element_shape(param, host)
        array = Watched(name, memory.bytes, dtype, shape, memory.log) if memory.may_change else None
        place = place_of(
            name, casts.laid_over(memory.bytes, dtype, shape), dtype, len(shape), array
        )
        place.pixel_format = FORMATS[param.format] if param.format else None
        return whole(place)

    def copy_back(self) -> None:
        for memory in self._memories.values():
            memory.copy_back()


def _layouts(param: Param, value: Any) -> list[DType]:
    """How an argument may lie in memory: as on any back end, or as it is read from a buffer."""
    dtype = param.dtype
    if isinstance(dtype, Struct):
        return [layout for layout in dtype._possible_layouts() if layout.rule != "std140"]
    has_triples = getattr(value, "ndim", 0) > 1 and value.shape[-1] == 3
    if has_triples and isinstance(dtype, Vector) and dtype.count == 3 and param.kind == "buffer":
        dtype = copy.copy(dtype)
        dtype.itemsize = 3 * dtype.element.itemsize
    return [dtype]


def _check(param: Param, value: Any) -> Any:
    if param.kind != "value" and isinstance(value, Resource | Mirror | list):
        dtype = f", {unwrap(_stored_type(param))[0]!r}" if isinstance(value, list) else ""
        cure = f"pass np.array({param.name}{dtype})"
        if dtype and isinstance(param.dtype, Record | Struct):  # NumPy cannot make one from a list
            cure = f"pass ctx.buffer({param.name}, {param.dtype.name}).numpy()"
        raise TypeError(f"needs a host array in a simulation, got {describe(value)}: {cure}")
    if param.kind != "value" and (value is None or value is NULL):
        raise TypeError(f"needs a host array in a simulation, got {value!r}")
    device: Any = _AnyDevice()
    return CHECKS[param.kind](param, device, value)


def _stored_type(param: Param) -> DType:
    if not param.format:
        return param.dtype
    _, channels, scalar, *_ = FORMATS[param.format]
    return Vector(scalar, channels) if channels > 1 else scalar


def _params(annotations: dict[str, Any], values: dict[str, Any]) -> list[Param]:
    """For a kernel that does not compile. What has no type is passed as it is."""
    params = {}
    for name, value in values.items():
        wanted, is_device = annotations[name], isinstance(value, Resource | Mirror)
        is_open = wanted is None or wanted is np.ndarray
        host = as_host(value) if is_open and not is_device else None
        params[name] = Param(name, "buffer" if is_device else "value", declaration=name)
        if host:
            params[name] = Param(name, "buffer", host.dtype, declaration=name, ndim=len(host.shape))
        elif wanted is int or wanted is float:
            params[name] = param_of(lang.Var(name, i64 if wanted is int else f64), False)
        elif not is_open:
            with contextlib.suppress(TypeError):
                params[name] = param_of(lang.Var(name, wanted), False)
    return list(params.values())
