"""The manual's examples run, and its links lead somewhere."""

import re

import pytest
from gl.helpers import need_module
from support import ROOT, output_of

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def script_of(page):
    return "\n".join(re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text()))


@pytest.mark.parametrize("page", list(filter(script_of, PAGES)), ids=lambda page: page.stem)
def test_a_pages_examples_run_as_one_script(page, tmp_path, monkeypatch):
    for name in re.findall(r"(?m)^(?:import|from) (PIL|moderngl|pyopencl)", script_of(page)):
        need_module(name)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "page.py").write_text(script_of(page))
    output_of("import runpy; runpy.run_path('page.py', run_name='__main__')")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text())
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", it).replace(" ", "-") for it in headings]


def test_the_table_of_faults_names_exactly_the_marked_tests():
    page, named = (ROOT / "docs" / "faults.md").read_text(), set()
    for cell in re.findall(r"(?m)^\|(?! fault |-).*\|(.*)\|$", page):
        assert "`test_" in cell, "a fault has no test"
        for path, names in re.findall(r"`(\S+\.py)`: ([^<]*)", cell):
            named |= {f"tests/{path}::{name}" for name in re.findall(r"`(\w+)`", names)}
    code = (
        "import sys, pytest; sys.exit(pytest.main(['--collect-only', '-qm', 'fault', sys.argv[1]]))"
    )
    collected = output_of(code, ROOT / "tests", CI="")
    assert named == set(re.findall(r"(?m)^tests/\S+?::\w+", collected))


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
