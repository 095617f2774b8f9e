"""MkDocs hooks that make a site of pages that are written to be read as plain files."""

import functools
import os
import re
from pathlib import Path

import griffe
from mkdocs.structure.files import File

DOCS = Path(__file__).resolve().parent
ROOT = DOCS.parent
EXAMPLES = sorted(path for path in (ROOT / "examples").iterdir() if path.is_file())

# The files outside docs/ that pages link to, and the page that shows each of them on the site.
PAGE_OF = {
    ROOT / "README.md": "index.md",
    ROOT / "CHANGELOG.md": "changelog.md",
    ROOT / "examples": "examples/index.md",
    **{path: f"examples/{path.name}.md" for path in EXAMPLES},
}
SOURCE_OF = {page: path for path, page in PAGE_OF.items()}

CODE_OR_LINK = re.compile(r"(?s)```.*?```|`[^`]*`|\]\((?!https?:)(?P<target>[^)#]+)")
RESULT_DIRECTIVE = re.compile(r"(?m)^::: (\S+)\(\)$")
RESULT_OPTIONS = """
    options:
      show_root_heading: false
      merge_init_into_class: false
"""


def on_files(files, config):
    for path, page in PAGE_OF.items():
        files.append(File.generated(config, page, content=markdown_for(path)))
    return files


def markdown_for(path):
    if path.is_dir():
        links = "".join(f"- [{example.name}](examples/{example.name})\n" for example in EXAMPLES)
        return f"# Examples\n\nEach of these programs checks its own answer.\n\n{links}"
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".md":
        return text
    language = "python" if path.suffix == ".py" else "c"
    return f"# {path.name}\n\n```{language}\n{text}```\n"


def on_page_markdown(markdown, page, **_):
    place_on_site = DOCS / page.file.src_uri
    source = SOURCE_OF.get(page.file.src_uri, place_on_site)

    def adjust(match):
        if match["target"] is None:
            # In a table, GitHub needs a bar in code escaped, and MkDocs would show the backslash.
            return match[0] if match[0].startswith("```") else match[0].replace(r"\|", "|")
        target = (source.parent / match["target"]).resolve()
        if target in PAGE_OF:
            target = DOCS / PAGE_OF[target]
        return "](" + Path(os.path.relpath(target, place_on_site.parent)).as_posix()

    markdown = CODE_OR_LINK.sub(adjust, markdown)
    return RESULT_DIRECTIVE.sub(
        lambda match: f"::: {class_returned_by(match[1])}{RESULT_OPTIONS}", markdown
    )


class HideDraw(griffe.Extension):
    """Hypothesis passes the first argument of a composite strategy, and its caller does not."""

    def on_function_instance(self, *, func, **_):
        if any(decorator.callable_path.endswith(".composite") for decorator in func.decorators):
            del func.parameters["draw"]


@functools.cache
def package():
    return griffe.load("clraw", search_paths=[ROOT])


def class_returned_by(public_name):
    """The path of a class with no public name, found here so that no page has to spell it out."""
    function = package()[public_name.removeprefix("clraw.")]
    return (function.overloads or [function])[0].returns.canonical_path
