"""Reading a SPIR-V module, and finding its loops."""

import graphlib
from collections.abc import Iterator, Sequence

_MAGIC = b"\x03\x02\x23\x07"
_HEADER_WORDS = 5
_OP_TYPE_INT, _OP_LABEL, _OP_BRANCH, _OP_BRANCH_CONDITIONAL, _OP_SWITCH = 21, 248, 249, 250, 251


def has_cycle(binary: bytes) -> bool:
    """Whether the module in a binary has a loop, whatever the order of its blocks."""
    successors: dict[int, Sequence[int]] = {}
    label, wide_types, wide = 0, set[int](), set[int]()
    for opcode, operands in instructions(binary[max(binary.find(_MAGIC), 0) :]):
        if opcode == _OP_LABEL:
            label = operands[0]
        elif opcode == _OP_BRANCH:
            successors[label] = operands
        elif opcode == _OP_BRANCH_CONDITIONAL:
            successors[label] = operands[1:3]
        elif opcode == _OP_SWITCH:
            step = 3 if operands[0] in wide else 2  # each label follows its literal
            successors[label] = operands[1::step]
        elif opcode == _OP_TYPE_INT and operands[1] == 64:
            wide_types.add(operands[0])
        elif operands[1:] and operands[0] in wide_types:
            wide.add(operands[1])
    try:
        graphlib.TopologicalSorter(successors).prepare()
    except graphlib.CycleError:
        return True
    return False


def instructions(module: bytes) -> Iterator[tuple[int, Sequence[int]]]:
    words, at = memoryview(module[: len(module) // 4 * 4]).cast("I").tolist(), _HEADER_WORDS
    while at < len(words) and (count := words[at] >> 16):
        yield words[at] & 0xFFFF, words[at + 1 : at + count]
        at += count
