"""The layout of a block by GLSL's rules, for a block that the driver drops as unused."""

from collections.abc import Collection, Iterable, Sequence

from clraw._types.dtypes import Block, DType, Field, Record, Repeated
from clraw.gl._glsl.declarations import Member
from clraw.gl._glsl.reflection import numeric_in_block
from clraw.gl._glsl.scanner import ORDERS, PACKINGS, Declaration


def declared_layout(block: Declaration) -> Block | None:
    """What reflection would give, or None if the rules or the text leave that open."""
    least = {"std140": 16, "std430": 1}.get(_last(PACKINGS, block.qualifiers))
    if not (least and block.members and all(map(_is_known, block.members))):
        return None
    members = block.members
    if "align" in block.qualifiers:
        common = {"align": block.qualifiers["align"]}
        members = tuple(one._replace(qualifiers={**common, **one.qualifiers}) for one in members)
    if any(one.qualifiers.get(word, 0) is None for one in members for word in ("align", "offset")):
        return None
    return Block(block.name, _fields(members, least, _last(ORDERS, block.qualifiers))[0])


def _is_known(member: Member) -> bool:
    has_type = bool(member.members or numeric_in_block(member.type))
    return has_type and None not in member.lengths and all(map(_is_known, member.members))


def _last(words: Collection[str], qualifiers: Iterable[str]) -> str:
    return ["", *(word for word in qualifiers if word in words)][-1]


def _fields(
    members: Sequence[Member], least: int, order: str
) -> tuple[tuple[Field, ...], int, int]:
    """The fields, their end and their alignment. `least` is that of an array or a struct."""
    fields, end, widest = [], 0, least
    for member in members:
        dtype, nbytes, alignment = _laid_out(
            member, least, _last(ORDERS, member.qualifiers) or order
        )
        start = member.qualifiers.get("offset") or end
        start += -start % max(alignment, member.qualifiers.get("align") or 1)
        fields.append(Field(member.name, dtype, start))
        end, widest = start + nbytes, max(widest, alignment)
    return tuple(fields), end, widest


def _laid_out(member: Member, least: int, order: str) -> tuple[DType, int, int]:
    """A member's type, the bytes that it takes, and its alignment."""
    dtype: DType
    if not (numeric := numeric_in_block(member.type)):
        fields, end, alignment = _fields(member.members, least, order)
        nbytes, names = end + -end % alignment, ", ".join(field.name for field in fields)
        itemsize = nbytes if member.lengths else fields[-1].offset + fields[-1].dtype.itemsize
        dtype = Record(f"struct of {names}", itemsize, fields)
    else:
        _, rows, columns = numeric
        is_row_major = order == "row_major" and columns > 1
        lanes, count = (columns, rows) if is_row_major else (rows, columns)
        width = numeric._replace(rows=1, columns=1).in_block().itemsize
        alignment = max(width * (lanes + (lanes == 3)), least if columns > 1 else 1)
        nbytes = alignment * count if columns > 1 else width * lanes
        dtype = numeric.in_block(alignment, is_row_major)
    for length in reversed(member.lengths):
        alignment = max(alignment, least)
        stride = nbytes + -nbytes % alignment
        dtype, nbytes = Repeated(dtype, length or 0, stride), (length or 0) * stride
    return dtype, nbytes, alignment
