"""Edits to the SPIR-V in one of rusticl's binaries, which avoid the faults of its compiler.

There, unlike in the source, each conversion is written out and has its types.
"""

import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count

from clraw._source.spirv import instructions

_Instruction = tuple[int, Sequence[int]]

# The format's version, the module's bytes and the kind of binary. Then the module's own header,
# whose fourth word is above all of its ids.
_HEADER = struct.Struct("<3I5I")
_ENTRY_POINT, _TYPE_INT, _TYPE_VECTOR, _CONSTANT, _COMPOSITE = 15, 21, 23, 43, 44
_FUNCTION, _PARAMETER, _CALL, _VARIABLE, _COPY_MEMORY, _DECORATE = 54, 55, 57, 59, 63, 71
_U_CONVERT, _S_CONVERT, _I_SUB, _XOR, _LABEL = 113, 114, 130, 198, 248
_NAME, _ACCESS_CHAINS = 5, (67, 70)
_BY_VALUE, _FUNCTION_STORAGE = [38, 2], 7  # a decoration, and a storage class


def corrected(binary: bytes) -> bytes:
    """A binary that means the same. It is the same, if it needs no edit or has another format."""
    version, nbytes, kind, *header = _HEADER.unpack_from(binary.ljust(_HEADER.size))
    if version != 1 or nbytes != len(binary) - 12:
        return binary
    code, ids = list(instructions(binary[12:])), count(header[3])
    code = _with_signs_extended(list(_with_struct_copies(code, ids)), ids)
    header[3] = next(ids)
    words = [word for opcode, rest in code for word in ((len(rest) + 1) << 16 | opcode, *rest)]
    body = struct.pack(f"<{len(words)}I", *words)
    return _HEADER.pack(version, 20 + len(body), kind, *header) + body


def _with_struct_copies(code: list[_Instruction], ids: Iterator[int]) -> Iterator[_Instruction]:
    """The driver copies a struct that is passed by value only for an entry point."""
    entries = {operands[1] for opcode, operands in code if opcode == _ENTRY_POINT}
    called, params, function = set(), {}, 0
    for opcode, operands in code:
        if opcode == _FUNCTION:
            function = operands[1]
        elif opcode == _PARAMETER:
            params[operands[1]] = function
        elif opcode == _CALL and function not in entries:
            called.add(operands[2])
    by_value = (rest[0] for opcode, rest in code if opcode == _DECORATE and rest[1:] == _BY_VALUE)
    given = {param: next(ids) for param in by_value if params.get(param) in called - entries}
    pending: list[Sequence[int]] = []  # the type and the id of each parameter to copy
    for opcode, operands in code:
        if opcode == _PARAMETER and operands[1] in given:
            pending.append(operands)
            yield opcode, [operands[0], given[operands[1]]]
            continue
        if opcode not in (_PARAMETER, _LABEL, _VARIABLE):
            yield from ((_VARIABLE, [*param, _FUNCTION_STORAGE]) for param in pending)
            yield from ((_COPY_MEMORY, [param, given[param]]) for _, param in pending)
            pending = []
        if opcode != _DECORATE or operands[0] not in given:
            yield opcode, operands


def _with_signs_extended(code: list[_Instruction], ids: Iterator[int]) -> list[_Instruction]:
    """Extend a sign as `(unsigned ^ sign) - sign`.

    Otherwise `(long)a < 0` is false for a negative int, and `x > 0 ? 5 : x` crashes for a char.
    """
    # Most programs widen only indices, and so need no second build.
    mentions = Counter(word for opcode, rest in code if opcode != _NAME for word in rest)
    last = (operands[-1] for opcode, operands in code if opcode in _ACCESS_CHAINS)
    indices = {index for index in last if mentions[index] == 2}
    types: dict[int, tuple[int, int, int]] = {}  # each one's bits, lanes and scalar type
    bits: dict[int, int] = {}  # of each integer value
    constants: list[_Instruction] = []
    edited: list[_Instruction] = []
    for opcode, operands in code:
        if opcode == _TYPE_INT:
            types[operands[0]] = operands[1], 1, operands[0]
        elif opcode == _TYPE_VECTOR and operands[1] in types:
            types[operands[0]] = types[operands[1]][0], operands[2], operands[1]
        elif operands[1:] and operands[0] in types:
            bits[operands[1]] = types[operands[0]][0]
        if opcode == _S_CONVERT and operands[1] not in indices:
            kind, result, value = operands
            wide, lanes, scalar = types[kind]
            if bits[value] < wide and (bits[value] == 8 or wide == 64):
                sign, unsigned, flipped = next(ids), next(ids), next(ids)
                words = [1 << (bits[value] - 1), *[0] * (wide == 64)]
                constants.append((_CONSTANT, [scalar, sign, *words]))
                if lanes > 1:
                    lane, sign = sign, next(ids)
                    constants.append((_COMPOSITE, [kind, sign, *[lane] * lanes]))
                edited.append((_U_CONVERT, [kind, unsigned, value]))
                edited.append((_XOR, [kind, flipped, unsigned, sign]))
                opcode, operands = _I_SUB, [kind, result, flipped, sign]
        edited.append((opcode, operands))
    at = next((at for at, (opcode, _) in enumerate(edited) if opcode == _FUNCTION), 0)
    return [*edited[:at], *constants, *edited[at:]]
