"""Tables, of devices and of traces, for terminals and notebooks."""

from __future__ import annotations

import html
from collections.abc import Iterable, Sequence

from clraw._core.devices import Device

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
    sizes = str(group), amount(local_nbytes), amount(buffer_nbytes)
    return device.name, device.kind, version, device.vendor, *sizes


def amount(nbytes: int) -> str:
    power = min(max(nbytes.bit_length() - 1, 0) // 10, 4)
    return f"{nbytes / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"


def as_text(
    rows: Iterable[Sequence[str]], headings: Sequence[str], *, has_figures: bool = False
) -> str:
    """Figures, in every column but the first, line up on the right."""
    rows, pad = [headings, *rows], str.rjust if has_figures else str.ljust
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ("  ".join([name.ljust(first), *map(pad, rest, widths)]) for name, *rest in rows)
    return "\n".join(map(str.rstrip, lines))


def as_html(rows: Iterable[Sequence[str]], headings: Sequence[str] = ()) -> str:
    head = f"<thead>{_row('th', headings)}</thead>" if headings else ""
    return f"<table>{head}<tbody>{''.join(_row('td', row) for row in rows)}</tbody></table>"


def _row(tag: str, texts: Sequence[str]) -> str:
    cells = (f'<{tag} style="text-align: left">{html.escape(text)}</{tag}>' for text in texts)
    return f"<tr>{''.join(cells)}</tr>"
