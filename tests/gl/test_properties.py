"""Random blocks and uniforms reach a shader unchanged, and blocks come back unchanged."""

import itertools
import re
from typing import NamedTuple

import numpy as np
import pytest
from gl.helpers import evaluate, shader
from hypothesis import given, settings
from hypothesis import strategies as st

PREFIXES = {"float": "", "int": "i", "uint": "u", "bool": "b"}
# A type's scalar, and the shape of its value.
NUMERICS = {
    **{scalar: (scalar, ()) for scalar in PREFIXES},
    **{f"{it}vec{n}": (scalar, (n,)) for scalar, it in PREFIXES.items() for n in (2, 3, 4)},
    **{f"mat{c}x{r}": ("float", (r, c)) for c in (2, 3, 4) for r in (2, 3, 4)},
}


class Member(NamedTuple):
    type: object  # a numeric type's name, or a list of members
    lengths: list
    order: str


def members_of(types):
    lengths = st.lists(st.integers(1, 2), max_size=2)
    orders = st.sampled_from(["", "layout(row_major)"])
    # NVIDIA's compiler takes a good index for a bad one in a row-major struct's oblong matrix.
    members = st.builds(Member, types, lengths, orders).map(
        lambda it: it._replace(order="") if re.search(r"\[.*mat(\d)x(?!\1)", str(it.type)) else it
    )
    return st.lists(members, min_size=1, max_size=3)


MEMBERS = members_of(st.recursive(st.sampled_from(list(NUMERICS)), members_of, max_leaves=3))


class Sample:
    """Members as GLSL, with a different number in each place and the expression that reads it."""

    def __init__(self, members, prefix="", has_tail=False):
        self.structs, self.places = [], []
        self.lines = [self._line(index, it) for index, it in enumerate(members)]
        if has_tail:
            self.lines[-1] = self.lines[-1].replace(f"[{members[-1].lengths[0]}]", "[]", 1)
        self.value = self._record(members, prefix)
        self.block = "".join(f"{m.order} {it}" for m, it in zip(members, self.lines, strict=True))

    def _line(self, index, member):
        name = member.type
        if isinstance(name, list):
            body = "".join(self._line(*it) for it in enumerate(member.type))
            name = f"S{len(self.structs)}"
            self.structs.append(f"struct {name} {{ {body} }};")
        return f"{name} m{index}{''.join(f'[{it}]' for it in member.lengths)};"

    def _record(self, members, path):
        return {
            f"m{index}": self._value(it.type, it.lengths, f"{path}m{index}")
            for index, it in enumerate(members)
        }

    def _value(self, kind, lengths, path):
        if lengths:
            return [self._value(kind, lengths[1:], f"{path}[{at}]") for at in range(lengths[0])]
        if isinstance(kind, list):
            return self._record(kind, f"{path}.")
        scalar, shape = NUMERICS[kind]
        numbers = []
        for index in itertools.product(*map(range, shape)):
            n = len(self.places) + 1
            numbers.append({"float": n + 0.5, "int": -n, "uint": n, "bool": n % 3 > 0}[scalar])
            place = path + "".join(f"[{it}]" for it in reversed(index))
            self.places.append((place, scalar, numbers[-1]))
        return np.reshape(numbers, shape).tolist()

    def arrives(self, ctx, declarations, **arguments):
        reads, _, numbers = zip(*self.places, strict=True)
        found = evaluate(ctx, "".join(self.structs) + declarations, reads, **arguments)
        assert found == list(numbers), "".join(self.structs) + declarations


@settings(max_examples=25)
@given(members=MEMBERS)
def test_uniforms(gl_ctx, members):
    sample = Sample(members)
    sample.arrives(gl_ctx, "".join(f"uniform {line}" for line in sample.lines), **sample.value)


@settings(max_examples=25)
@given(members=MEMBERS, instance=st.sampled_from(["", "b"]))
def test_uniform_blocks(gl_ctx, members, instance):
    sample = Sample(members, instance and "b.")
    block = f"layout(std140) uniform B {{ {sample.block} }} {instance};"
    sample.arrives(gl_ctx, block, B=sample.value)


@pytest.mark.parametrize("rule", ["std140", "std430"])
@settings(max_examples=25)
@given(members=MEMBERS, instance=st.sampled_from(["", "b"]), has_tail=st.booleans())
def test_storage_blocks(gl_ctx, rule, members, instance, has_tail):
    has_tail = has_tail and bool(members[-1].lengths)
    sample = Sample(members, instance and "b.", has_tail)
    block = f"layout({rule}) buffer B {{ {sample.block} }} {instance};"
    stores = "".join(f"{place} = {kind}({float(it)});" for place, kind, it in sample.places)
    kernel = shader(gl_ctx, "".join(sample.structs) + block, stores)
    (param,) = kernel.params
    filled = gl_ctx.buffer(sample.value, param.layout)
    sample.arrives(gl_ctx, block, B=filled)
    assert filled.tolist() == sample.value
    filled.fill(0)
    kernel.over(1)(B=filled)
    assert filled.tolist() == sample.value
