"""Reading source files, and tracing lines through edits."""

import json
import os
import pickle

import pytest
from core.helpers import expand
from hypothesis import given, settings
from hypothesis import strategies as st

from clraw._base.errors import BuildError
from clraw._source.text import MAX_NBYTES, Source, blank_comments, decode, read_file


def origins(source):
    return [source.origin(line) for line in range(1, source.line_count + 1)]


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.h").write_text("a1\na2\n")
    text = 'm1\n#include "a.h"\nm3\nm4\n'
    return expand(text, name="m.cl", defines={"N": 1})


@pytest.mark.parametrize("data", [b"\xef\xbb\xbfa\nb\n", b"a\r\nb\r\n", b"a\rb\r", b"a\nb"])
def test_a_bom_and_line_ends_make_no_difference(data):
    assert decode(data, "k.cl") == "a\nb\n"


def test_latin_1_in_a_comment_leaves_the_code_alone():
    text = expand(decode("/* é*/ a // µ\nb".encode("latin-1"), "k.cl")).text
    assert text == "/* _*/ a // _\nb\n"


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32"])
def test_wide_text_is_refused_by_name(encoding):
    with pytest.raises(BuildError, match=r"k\.cl: .*UTF-16.*binary") as caught:
        decode("int a;".encode(encoding), "k.cl")
    assert caught.value.diagnostics[0].file == "k.cl"


def test_a_missing_file_is_an_os_error(tmp_path):
    with pytest.raises(FileNotFoundError):
        read_file(tmp_path / "none.cl")


@pytest.mark.fault
def test_the_size_limit_is_exact(tmp_path):
    path = tmp_path / "large.cl"
    path.touch()
    os.truncate(path, MAX_NBYTES)
    assert len(read_file(path)) == MAX_NBYTES
    os.truncate(path, MAX_NBYTES + 1)
    with pytest.raises(BuildError, match=r"large\.cl.*64 MiB"):
        read_file(path)


@pytest.mark.skipif(not os.path.exists("/dev/zero"), reason="needs an endless file")
def test_an_endless_file_is_refused():
    with pytest.raises(BuildError, match="64 MiB"):
        read_file("/dev/zero")


@pytest.mark.parametrize(
    ("text", "blanked"),
    [
        ("a/*\n*/b", "a     b"),
        ("a// \\\nb\nc", "a      \nc"),
        ('"/*" a "\\"//"', '"/*" a "\\"//"'),
        ("'\"' /**/", "'\"'     "),
        ("/\\\n* *\\\n/a", "         a"),
    ],
)
def test_blank_comments(text, blanked):
    assert blank_comments(text) == blanked


def test_lines_outside_the_text_have_no_origin(source):
    for line in (0, source.line_count + 1):
        with pytest.raises(IndexError):
            source.origin(line)


def test_a_source_survives_json_and_pickle(source):
    source = source.edited(0, 0, "new\n")
    for copy in (
        Source.from_data(json.loads(json.dumps(source.to_data()))),
        pickle.loads(pickle.dumps(source)),
    ):
        assert (copy.name, copy.text, origins(copy)) == ("m.cl", source.text, origins(source))
        assert {copy} == {source}


@pytest.mark.parametrize(("shift", "inserted"), [(0, "new\n"), (-1, "\nnew")])
def test_an_inserted_line_is_line_0_of_the_main_file(source, shift, inserted):
    at = source.text.index("a2") + shift
    before = origins(source)
    assert origins(source.edited(at, at, inserted)) == [
        *before[:3],
        ("m.cl", 0, "new"),
        *before[3:],
    ]


def test_an_edit_within_a_line_keeps_its_origin(source):
    at = source.text.index("a2") + 1
    edited = source.edited(at, at, "[64]")
    assert "\na[64]2\n" in edited.text
    assert origins(edited) == origins(source)


def test_appended_text_gets_its_newline(source):
    end = len(source.text)
    edited = source.edited(end, end, "probe")
    assert edited.text == source.text + "probe\n"
    assert origins(edited) == [*origins(source), ("m.cl", 0, "probe")]


@settings(derandomize=True, deadline=None)
@given(st.data())
def test_lines_that_edits_leave_whole_keep_their_origins(data):
    source = expand("".join(f"<{line}>\n" for line in range(1, 9)))
    for _ in range(3):
        text, before = source.text, origins(source)
        start = data.draw(st.integers(0, len(text)))
        end = data.draw(st.integers(start, min(len(text), start + 9)))
        replacement = data.draw(st.text("x\n", max_size=4))
        source = source.edited(start, end, replacement)
        wanted = text[:start] + replacement + text[end:]
        assert source.text == wanted.removesuffix("\n") + "\n"
        above, below = text.count("\n", 0, start), max(text.count("\n", end) - 1, 0)
        after = origins(source)
        assert after[:above] == before[:above]
        assert after[len(after) - below :] == before[len(before) - below :]
