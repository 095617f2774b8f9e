"""GLSL for NVIDIA, which rounds doubles to floats in a work-item's array whose index varies.

Arrays of plain doubles therefore hold their bits, and other such uses are refused.
"""

from __future__ import annotations

import struct
from typing import Any

from clraw._core.dtypes import f64
from clraw._core.errors import Unsupported
from clraw._core.structs import Struct
from clraw.lang._ir.expressions import Const, Load, Table
from clraw.lang._ir.places import root_of, space_of
from clraw.lang._ir.statements import Store
from clraw.lang._ir.types import Array, member_types, scalar_in
from clraw.lang._print.glsl import GLSLPrinter
from clraw.lang._print.printer import Text


class NvidiaPrinter(GLSLPrinter):
    def declaration(self, dtype: Any, name: str) -> str:
        if not _holds_bits(dtype):
            return super().declaration(dtype, name)
        self.type_name(f64)
        return f"uvec2 {name}[{dtype.size}]"

    def table_text(self, name: str, table: Table, values: str) -> str:
        if not _holds_bits(table.type):
            return super().table_text(name, table, values)
        self.check_length(table)
        words = (struct.unpack("<II", struct.pack("<d", it.value)) for it in table.values)
        pairs = ", ".join(f"uvec2(0x{low:X}u, 0x{high:X}u)" for low, high in words)
        return f"const {self.declaration(table.type, name)} = uvec2[]({pairs});"

    def store(self, store: Store) -> str:
        place = store.place
        if isinstance(place, Load) and _holds_bits(place.array.type):
            return f"{super()._Load(place).text} = unpackDouble2x32({self.text(store.value)})"
        return super().store(store)

    def _Load(self, load: Load) -> Text:
        if _holds_bits(load.array.type):
            return Text(f"packDouble2x32({super()._Load(load).text})")
        is_own = (
            space_of(load) in ("private", "item", "") and root_of(load) not in self._kernel.params
        )
        if is_own and not isinstance(load.indices[0], Const) and _has_doubles(load.type):
            feature = f"an index that varies into a work-item's own array of {load.type}"
            cure = "the driver would round its doubles. Use a plain local array of f64"
            raise Unsupported(feature, self.target.device, cure)
        return super()._Load(load)


def _holds_bits(dtype: Any) -> bool:
    is_own = isinstance(dtype, Array) and dtype.space in ("private", "item", "constant")
    return is_own and dtype.element is f64


def _has_doubles(dtype: Any) -> bool:
    if isinstance(dtype, Struct):
        return any(map(_has_doubles, member_types(dtype).values()))
    return _has_doubles(dtype.element) if isinstance(dtype, Array) else scalar_in(dtype) is f64
