"""Defines and includes, judged by what a preprocessor would make of the expanded text."""

import os
import re
from fractions import Fraction

import numpy as np
import pytest
from core.helpers import expand
from hypothesis import given, settings
from hypothesis import strategies as st

from clraw import include_dir
from clraw._base.errors import BuildError
from clraw._source import headers
from clraw._types.dtypes import f32

GUARDS = {
    "once": "#pragma once\n{body}\n",
    "ifndef": "// licence\n#ifndef {name}\n#define {name}\n{body}\n#endif // {name}\n",
    "defined": "#if !defined({name})\n#define {name} 1\n{body}\n#endif\n",
    "itself": "#ifndef {name}\n#define {name} {name}\n{body}\n#endif\n",
    "both": "#ifndef {name}\n#define {name}\n#ifdef MSC\n#pragma once\n#endif\n{body}\n#endif\n",
}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, text):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "wb") as file:
        file.write(text if isinstance(text, bytes) else text.encode())


def write_guarded(guard, name, body):
    write(name, GUARDS[guard].format(name=name.upper(), body=body))


def live(source):
    """The lines that a preprocessor keeps. It knows just the conditions that these tests use."""
    defined, branches, kept = {"1"}, [], []
    for line in source.text.splitlines():
        word, *rest = re.findall(r"#?\w+", line.partition("//")[0]) or [""]
        if word.startswith("#if"):
            branches.append((rest[-1] in defined) != (word == "#ifndef" or "!" in line))
        elif word == "#else":
            branches[-1] = not branches[-1]
        elif word == "#endif":
            branches.pop()
        elif word == "#define" and all(branches):
            defined.add(rest[0])
        elif word == "#undef" and all(branches):
            defined.discard(rest[0])
        elif word and all(branches):
            kept.append(line)
    assert not branches
    return kept


@pytest.mark.parametrize(
    ("value", "written"),
    [
        ('"a b" -w // c', ' "a b" -w // c'),
        ('"/*"', ' "/*"'),
        (None, ""),
        (True, " 1"),
        (np.False_, " 0"),
        (np.int8(-3), " (-3)"),
        (2**64 - 1, " 18446744073709551615u"),
        (0.1, " 0.1"),
        (np.float64(1e300), " 1e+300"),
        (np.float32(0.1), " 0.10000000149011612f"),
        (-np.inf, " (-1.0f / 0.0f)"),
        (np.nan, " (0.0f / 0.0f)"),
    ],
)
def test_define_values(value, written):
    assert expand("a", defines={"F(x, y)": value}).text == f"#define F(x, y){written}\na\n"


@pytest.mark.parametrize(
    "value", ["1\n#undef X", "1\r2", "1 \\", "1 \\ ", "1 ??/", "1 /*", "\0", 2**64, Fraction(1, 3)]
)
def test_a_value_that_would_not_arrive_intact_is_refused(value):
    with pytest.raises(ValueError, match="'SIZE'"):
        expand("", defines={"SIZE": value})


@pytest.mark.parametrize(
    "value", [f32, np.float32, np.dtype("f4"), np.zeros(1), np.timedelta64(1, "s"), b"1", 1j, [1]]
)
def test_a_value_of_another_type_is_refused(value):
    with pytest.raises(TypeError, match="'T'"):
        expand("", defines={"T": value})


def test_defines_as_a_list_are_refused():
    with pytest.raises(TypeError, match="mapping"):
        expand("", defines=["SIZE=4"])


def test_an_integer_too_large_for_the_language_is_refused():
    with pytest.raises(ValueError, match="fits 32 bits"):
        expand("", defines={"SIZE": 2**32}, language="glsl")


@pytest.mark.parametrize("name", ["", "1A", "A B", "A=1", "A\n", "F(x", "é", "defined", 3])
def test_a_bad_name_is_refused(name):
    with pytest.raises((ValueError, TypeError), match=re.escape(repr(name))):
        expand("", defines={name: 1})


@pytest.mark.parametrize("before", ["", "\n    ", "// a\n\n", "/* #version 1\n*/ ", "\ufeff"])
def test_the_version_comes_first_and_the_defines_next(before):
    source = expand(before + "#version 310 es\r\na", defines={"N": 2})
    assert source.text.startswith("#version 310 es\n#define N 2\n")
    assert source.origin(1)[:2] == ("<source>", 1 + before.count("\n"))
    assert source.origin(2) == ("<defines>", 1, "#define N 2")
    assert source.origin(source.line_count) == ("<source>", 2 + before.count("\n"), "a")


def test_the_version_may_come_from_a_header():
    write("v.glsl", "#pragma once\n#version 430")
    assert expand('#include "v.glsl"', defines={"N": 2}).text.startswith("#version 430\n#define N")


def test_line_directives_and_include_extensions_are_dropped():
    text = '#extension GL_GOOGLE_include_directive : require\n#line 90\n# 7 "x"\n#extension E : on'
    source = expand(text)
    assert source.text == "#extension E : on\n"
    assert source.origin(1)[1] == 4


def test_a_nul_is_refused_with_its_line():
    with pytest.raises(BuildError, match=r"k\.cl:2: .*NUL"):
        expand("a\n\0", name="k.cl")


def test_only_comments_lose_their_odd_characters():
    source = expand('"é" // é\x1a\ud800')
    assert source.text.encode() == '"é" // __?\n'.encode()
    assert "// é" in source.origin(1)[2]


def test_nested_includes_are_relative_and_keep_their_lines(tmp_path):
    write("my lib/a.h", b'\xef\xbb\xbfa1\r\n#include "sub/b.h"\r\na3')
    write("my lib/sub/b.h", '#include "../c.h"\nb2')
    write("my lib/c.h", "c1")
    write("c.h", "wrong")
    source = expand("m1\n#include <a.h>\nm3", name="m.cl", include_dirs=[tmp_path / "my lib"])
    assert source.text.split() == ["m1", "a1", "c1", "b2", "a3", "m3"]
    for number, text in enumerate(source.text.split(), 1):
        file, line, original = source.origin(number)
        assert (os.path.basename(file)[0] + str(line), original) == (text, text)


def test_search_order():
    for folder in ("here", "first", "second"):
        write(f"{folder}/a.h", folder)
    write("here/b.h", "only_here")
    text = '#include "a.h"\n#include <a.h>\n#include <b.h>'
    source = expand(text, name="here/m.cl", include_dirs=["first", "second"])
    assert live(source) == ["here", "first", "only_here"]
    assert live(expand("#include <a.h>", include_dirs=["second"])) == ["second"]


def test_our_own_headers_are_found_last(monkeypatch):
    assert include_dir().endswith(os.path.join("clraw", "include"))
    monkeypatch.setattr(headers, "include_dir", lambda: "ours")
    write("ours/clraw/p.h", "ours")
    write("theirs/clraw/p.h", "theirs")
    assert live(expand("#include <clraw/p.h>")) == ["ours"]
    assert live(expand("#include <clraw/p.h>", include_dirs=["theirs"])) == ["theirs"]


@pytest.mark.parametrize(
    "text",
    [
        '// #include "a.h"\n',
        '// \\\n#include "a.h"\n',
        '/*\n#include "a.h"\n*/\n',
        '"\\\n#include <a.h>"\n',
        '#define A \\\n#include "a.h"\n',
    ],
)
def test_what_only_looks_like_an_include_is_left_alone(text):
    assert expand(text).text == text


@pytest.mark.parametrize(
    "line",
    [
        '#include "a.h";',
        '  #  include"a.h" // c',
        '#inc\\\nlude \\\n"a.h"',
        '/*\n*/ #include /**/ "a.h" /*\n*/',
    ],
)
def test_spellings_of_an_include(line):
    write("a.h", "a")
    source = expand(line + "\nb")
    assert source.text == "a\nb\n"
    assert source.origin(2)[1] == line.count("\n") + 2


def test_a_header_cannot_continue_into_the_next_line():
    write("a.h", "#define A \\")
    assert expand('#include "a.h"\nb').text == "#define A \\\n\nb\n"


def test_a_missing_file_is_an_error_only_where_it_is_live(tmp_path):
    assert live(expand('#if 0\n#include "no.h"\n#endif')) == []
    source = expand('\n#include "no.h"', include_dirs=["lib"])
    places = f"{tmp_path}, {tmp_path / 'lib'}"
    assert live(source) == [f'#error include file "no.h" not found: looked in {places}']
    assert source.origin(2) == ("<source>", 2, '#include "no.h"')


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a".encode("utf-16"), r"a\.h: .*UTF-16"),
        ("\n#if 1", r"a\.h:2: #if without #endif"),
        ("#endif", r"a\.h:1: #endif without #if"),
        ("\n/* open", r"a\.h:2: .*comment"),
    ],
)
def test_a_broken_header_is_an_error_only_where_it_is_live(content, cause):
    write("a.h", content)
    with pytest.raises(BuildError, match=cause):
        expand('#include "a.h"')
    assert live(expand('#if 0\n#include "a.h"\n#endif\nb')) == ["b"]
    assert re.search(cause, live(expand('#if 1\n#include "a.h"\n#endif'))[0])


def test_a_header_that_includes_itself_without_end():
    write("a.h", '#include "a.h"\n#include "a.h"')
    for text in '#include "a.h"', '#if 1\n#include "a.h"\n#endif':
        with pytest.raises(BuildError, match=r"a\.h:1: .*without end"):
            expand(text)
    assert live(expand('#if 0\n#include "a.h"\n#endif\nb')) == ["b"]


def test_a_header_with_no_guard_is_pasted_each_time():
    write("x.h", "x")
    assert live(expand('#include "x.h"\n#include "x.h"')) == ["x", "x"]


def test_a_file_may_include_itself_under_a_condition():
    write("a.h", '#ifdef AGAIN\nsecond\n#else\n#define AGAIN\nfirst\n#include "a.h"\n#endif')
    assert live(expand('#include "a.h"')) == ["first", "second"]


@pytest.mark.parametrize("guard", GUARDS)
class TestGuards:
    def test_a_cycle_ends(self, guard):
        write_guarded(guard, "a", '#include "b"\na')
        write_guarded(guard, "b", '#include "./a"\nb')
        assert live(expand('#include "a"\n#include "b"')) == ["b", "a"]

    @pytest.mark.parametrize(("condition", "lines"), [("0", ["m", "a"]), ("1", ["a", "m"])])
    def test_first_met_under_a_condition(self, guard, condition, lines):
        write_guarded(guard, "a", "a")
        assert live(expand(f'#if {condition}\n#include "a"\n#endif\nm\n#include "a"')) == lines

    def test_diamonds_do_not_multiply(self, guard):
        for level in range(40):
            below = f'#include "a{level + 1}"\n#include "b{level + 1}"\n' if level < 39 else ""
            for name in (f"a{level}", f"b{level}"):
                write_guarded(guard, name, below + name)
        source = expand('#if 0\n#include "a0"\n#else\n#include "b0"\n#endif\n#include "a0"')
        assert len(live(source)) == len(set(live(source))) == 80
        assert source.line_count < 4000


def test_an_undefined_guard_lets_its_header_in_again():
    write_guarded("ifndef", "a", "a")
    assert live(expand('#include "a"\n#undef A\n#include "a"')) == ["a", "a"]


def test_a_header_shut_out_by_a_define_does_not_use_up_its_includes():
    write_guarded("ifndef", "a", '#include "b"\na')
    write_guarded("once", "b", "b")
    assert live(expand('#include "a"\n#include "b"', defines={"A": None})) == ["b"]


def test_the_main_file_can_be_once_only():
    write("m.cl", text := '#pragma once\n#include "a.h"\nm')
    write("a.h", '#include "m.cl"\na')
    assert live(expand(text, name="m.cl")) == ["a", "m"]


def test_a_long_chain_needs_no_recursion():
    for level in range(1500):
        write(f"{level}.h", f'#include "{level + 1}.h"')
    write("1500.h", "end")
    assert expand('#include "0.h"').text == "end\n"


@pytest.mark.fault
@pytest.mark.parametrize("leaf", ["", "x" * 100_000], ids=["many", "large"])
def test_includes_that_multiply_are_refused(leaf):
    for level in range(40):
        write(f"{level}.h", f'#include "{level + 1}.h"\n' * 2)
    write("40.h", leaf)
    with pytest.raises(BuildError, match="64 MiB"):
        expand('#include "0.h"')


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"\n\\\"'#a é\f", "/*", "*/", "//", "#line 5", "#version 1"])))
def test_every_line_has_its_own_text_as_origin(parts):

    source = expand("".join(parts) + " */")
    for number, line in enumerate(source.text.split("\n")[:-1], 1):
        _, _, original = source.origin(number)
        assert re.sub("[é\f]", "_", original).endswith(re.sub("[é\f]", "_", line))
