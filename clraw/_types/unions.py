"""Choosing among a union's alternatives, and the types that can stand for a complex number."""

from collections.abc import Container

from clraw._types.dtypes import (
    DType,
    Field,
    Record,
    Repeated,
    Scalar,
    Union,
    c64,
    c128,
    unwrap,
    void,
)


def names_in(part: Field) -> list[str]:
    """A member's name, or those of its own members if it is anonymous."""
    if part.name or not isinstance(part.dtype, Record):
        return [part.name]
    return [field.name for field in part.dtype.fields]


def chosen_fields(record: Record, names: Container[str]) -> list[Field]:
    """The fields, with one alternative of each union: the first that has the most of `names`."""
    parts, fields = record.parts, []
    if isinstance(record, Union):
        parts = (max(parts, key=lambda part: sum(name in names for name in names_in(part))),)
    for part in parts:
        if part.name or not isinstance(part.dtype, Record):
            fields.append(part)
        else:
            inner = chosen_fields(part.dtype, names)
            fields += (field._replace(offset=part.offset + field.offset) for field in inner)
    return fields


def narrowed(dtype: DType, given: DType) -> DType:
    """A type with only those alternatives of its unions that another type names."""
    (base, _), (given, _) = unwrap(dtype), unwrap(given)
    if not (isinstance(base, Record) and base.fields and isinstance(given, Record)):
        return dtype
    if isinstance(dtype, Repeated):
        return Repeated(narrowed(dtype.element, given), dtype.count, dtype.stride, dtype.itemsize)
    members = {field.name: field.dtype for field in given.fields}
    fields = (
        field._replace(dtype=narrowed(field.dtype, members.get(field.name, void)))
        for field in chosen_fields(base, members)
    )
    return Record(base.name, dtype.itemsize, tuple(fields))


def complex_type(dtype: DType) -> Scalar | None:
    """c64 or c128, for a type that is two floats and no more, as float2 and cfloat_t are."""
    whole = {8: c64, 16: c128}.get(dtype.itemsize)
    if whole is None or isinstance(dtype, Scalar):
        return None
    if isinstance(dtype, Union):
        return whole if any(complex_type(part.dtype) is whole for part in dtype.parts) else None
    leaves, real = list(dtype._leaves()), whole._real()
    if any(leaf.scalar is not real or ("imag" in leaf.path and not leaf.offset) for leaf in leaves):
        return None
    places = {(leaf.offset, leaf.shape) for leaf in leaves}
    return whole if places in ({(0, (2,))}, {(0, ()), (real.itemsize, ())}) else None
