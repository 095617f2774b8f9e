"""Choosing a device by index, kind or name."""

import operator
import os
from collections.abc import Sequence
from typing import Any, Protocol, TypeVar

from clraw._base.errors import StateError, Unavailable
from clraw._base.messages import describe
from clraw._base.tables import as_html, as_text, format_nbytes

_BEST_FIRST = ("gpu", "accelerator", "cpu", "custom")


class Device(Protocol):
    """What the devices of both back ends have."""

    @property
    def name(self) -> str: ...
    @property
    def vendor(self) -> str: ...
    @property
    def version(self) -> str: ...
    @property
    def extensions(self) -> set[str]: ...
    @property
    def kind(self) -> str: ...
    def info(self) -> dict[str, Any]: ...
    def _names(self) -> Sequence[str]:
        """The texts that a user may know it by."""

    def _headlines(self) -> tuple[str, int, int, int]:
        """A short version, and the most items in a group, bytes of local memory and of a buffer."""


DeviceT = TypeVar("DeviceT", bound=Device)


class Devices(list[DeviceT]):
    """A list of devices, which a notebook shows as a table."""

    def _repr_html_(self) -> str:
        return devices_html(self)


def html_of(device: Device) -> str | None:
    """A device's `_repr_html_`. With None, a notebook shows its `repr`."""
    try:
        return device_html(device)
    except StateError:
        return None


def choose_device(devices: Sequence[DeviceT], wanted: object, variable: str) -> DeviceT:
    """The best of the devices that match `wanted`, or else the environment's `variable`."""
    source = ""
    if wanted is None and (wanted := os.environ.get(variable, "").strip()):
        source = f", from {variable},"
    matches = _matching(devices, wanted)
    if not matches:
        raise Unavailable(f"no device matches {wanted!r}{source} among:\n{listing(devices)}")
    return min(matches, key=lambda device: _BEST_FIRST.index(device.kind))


def _matching(devices: Sequence[DeviceT], wanted: object) -> Sequence[DeviceT]:
    if isinstance(wanted, str):
        text = wanted.strip().casefold()
        if text in _BEST_FIRST:
            return [device for device in devices if device.kind == text]
        # A short number is an index, and a longer one part of a name, such as 4090.
        if not (text.isdecimal() and len(text) <= 2):
            return [d for d in devices if any(text in name.casefold() for name in d._names())]
        wanted = int(text)
    if not hasattr(wanted, "__index__") or isinstance(wanted, bool):
        raise TypeError(f"a device is one of devices(), an index or text, not {describe(wanted)}")
    index = operator.index(wanted)
    return devices[index : index + 1] if index >= 0 else []


def listing(devices: Sequence[Device]) -> str:
    lines = (f"  {index}: {d.name} ({d.kind}, {d.version})" for index, d in enumerate(devices))
    return "\n".join(lines)


_HEADINGS = (
    "index",
    "name",
    "kind",
    "version",
    "vendor",
    "max group",
    "local memory",
    "max buffer",
)


def devices_text(lists: dict[str, Sequence[Device]]) -> str:
    """One table of the devices of several back ends."""
    rows = [(name, *row) for name, devices in lists.items() for row in _rows(devices)]
    return as_text(rows, ("back end", *_HEADINGS))


def devices_html(devices: Sequence[Device]) -> str:
    return as_html(_rows(devices), _HEADINGS)


def device_html(device: Device) -> str:
    """The main facts, and all the others folded away."""
    facts = as_html(zip(_HEADINGS[1:], _facts(device), strict=True))
    limits = as_html(
        (name, " ".join(sorted(value)) if isinstance(value, set) else str(value))
        for name, value in sorted(device.info().items())
    )
    return f"{facts}<details><summary>Every limit</summary>{limits}</details>"


def _rows(devices: Sequence[Device]) -> list[tuple[str, ...]]:
    return [(str(index), *_facts(device)) for index, device in enumerate(devices)]


def _facts(device: Device) -> tuple[str, ...]:
    version, group, local_nbytes, buffer_nbytes = device._headlines()
    sizes = str(group), format_nbytes(local_nbytes), format_nbytes(buffer_nbytes)
    return device.name, device.kind, version, device.vendor, *sizes
