"""The disk cache's limit."""

import os

import pytest

from clraw._base.cache import Entry


@pytest.fixture(autouse=True)
def _one_megabyte(tmp_path, monkeypatch):
    monkeypatch.setenv("CLRAW_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("CLRAW_CACHE_MB", "1")


def nbytes_in(folder):
    return sum(path.stat().st_size for path in folder.rglob("*.clraw-*"))


def test_it_stays_within_its_limit_and_keeps_what_is_in_use(tmp_path):
    Entry("used").write(b"often")
    for number in range(300):
        entry = Entry(str(number))
        entry.write(bytes(20_000))
        assert (entry.read(), Entry("used").read()) == (bytes(20_000), b"often")
        os.utime(entry._path, (number, number))  # whatever the clock's step
    assert 2**19 < nbytes_in(tmp_path) <= 2**20
    assert Entry("0").read() is None


def test_an_answer_past_the_limit_is_not_kept(tmp_path):
    Entry("large").write(bytes(2**20))
    assert (Entry("large").read(), nbytes_in(tmp_path)) == (None, 0)


def test_other_files_are_left_alone(tmp_path):
    theirs = [tmp_path / f"{shelf:x}" / "thesis.txt" for shelf in range(16)]
    for path in theirs:
        path.parent.mkdir()
        path.write_bytes(bytes(2**17))
    Entry("any").write(b"answer")
    assert Entry("any").read() == b"answer"
    assert all(path.exists() for path in theirs)


def test_an_entry_under_another_name_is_a_miss():
    one, other = Entry("a", "bc"), Entry("ab", "c")
    one.write(b"one")
    other.write(b"other")
    os.replace(one._path, other._path)
    assert other.read() is None
