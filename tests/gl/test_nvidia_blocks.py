"""The members of blocks that NVIDIA's driver gets wrong are refused there, and only those."""

import pytest
from gl.helpers import shader

from clraw import Unsupported, gl
from clraw._source.features import NVIDIA_COMPILER
from clraw.gl import _opening


@pytest.fixture(scope="module")
def as_nvidia():
    capabilities_of = _opening._capabilities
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            _opening,
            "_capabilities",
            lambda queue: capabilities_of(queue)._replace(quirks=frozenset({NVIDIA_COMPILER})),
        )
        context = gl.Context()
    with context:
        yield context


def build(ctx, storage, member, outer, read):
    declarations = f"""struct S {{ {member}; }};
        layout(std140) {storage} B {{ {outer}; }} b;
        layout(std430) buffer Out {{ float result; }};"""
    return shader(ctx, declarations, f"result = float(b.{read});")


@pytest.mark.parametrize("storage", ["uniform", "buffer"])
@pytest.mark.parametrize(
    ("member", "outer", "read", "words"),
    [
        ("dvec3 m[2][1]", "S s", "s.m[1][0]", "array of arrays of dvec3"),
        ("dvec4 m[2][1]", "S s[2]", "s[1].m[1][0]", "array of arrays of dvec4"),
        ("mat2x3 m", "layout(row_major) S s", "s.m[1]", "row-major matrix that is not square"),
        ("mat4x2 m[2]", "layout(row_major) S s[2]", "s[0].m[1][3]", r"s\[0\]\.m\[0\] in B"),
    ],
)
def test_a_member_that_would_be_misread_is_refused(as_nvidia, storage, member, outer, read, words):
    with pytest.raises(Unsupported, match=words):
        build(as_nvidia, storage, member, outer, read)


@pytest.mark.parametrize(
    ("member", "outer", "read"),
    [
        ("dvec3 m[2]", "S s[2][1]", "s[1][0].m[1]"),
        ("dvec2 m[2][1]", "S s", "s.m[1][0]"),
        ("vec4 m[2][1]", "S s", "s.m[1][0]"),
        ("mat3 m", "layout(row_major) S s", "s.m[1]"),
        ("mat2x3 m", "S s", "s.m[1]"),
        ("int unused", "layout(row_major) mat2x3 m", "m[1]"),
    ],
)
def test_its_neighbours_are_not(as_nvidia, member, outer, read):
    assert [param.name for param in build(as_nvidia, "uniform", member, outer, read).params] == [
        "b",
        "result",
    ]
