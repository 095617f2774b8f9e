"""Turns a driver's build log into messages about the user's own files and lines."""

import re
from collections.abc import Iterator

from clraw._base.errors import BuildError, Diagnostic
from clraw._source.text import Source, blank_comments

_SHOWN_ERRORS = 5
_SHOWN_COLUMNS = 160
_CORRECTED_COLUMNS = 400  # a bound, so that many errors on one huge line stay cheap

_SEVERITY = r"(?:fatal |preprocessor |internal )?(?P<severity>error|fatal|warning|note|remark)"
_LINE = r"(?P<line>\d{1,9})"
_COLUMN = r"(?P<column>\d{1,9})"
# Each matches what comes before the message. The first that fits is taken.
_SHAPES = (
    rf"(?P<mesa>\d+):{_LINE}\({_COLUMN}\): {_SEVERITY}:",  # Mesa
    rf"\d*\({_LINE}\) ?: {_SEVERITY}(?::| (?=\w+:))",  # NVIDIA's GLSL
    rf"{_SEVERITY}: \d+:{_LINE}:(?:{_COLUMN}:)? ",  # glslang, AMD, Intel
    rf"{_SEVERITY}: (?P<file>.*?):{_LINE}:{_COLUMN}(?: <Spelling=.{{0,500}}?>)?: ",  # PoCL
    rf"(?P<file>.*?):{_LINE}:{_COLUMN}: {_SEVERITY}:",  # Clang
    rf"(?:ptxas [^;:]*; |[\w.-]+:? )?{_SEVERITY} *:",  # linkers
    r"(?=Cannot find symbol )",  # PoCL's linker
)
# Drivers give our source any name, but never that of a header or of one of Clang's own buffers.
_DRIVER_FILES = (".h", ".hpp", ".inc", "<built-in>", "<command line>", "<scratch space>")


def build_error(log: str, source: Source | None) -> BuildError:
    """The exception for a failed build. It has at least one error, whatever the log says."""
    found = _parse(log, source)
    errors = [entry for entry in found if entry[0].severity == "error"]
    if not errors:
        message = log.strip("\0 \t\r\n")[:2000] or "the build failed, and the driver gave no log"
        errors = [(Diagnostic(_main_name(source), 0, 0, message), "")]
        found = errors + found
    shown = [show(*entry) for entry in errors[:_SHOWN_ERRORS]]
    if len(errors) > len(shown):
        shown.append(f"and {len(errors) - len(shown)} more: see .diagnostics")
    return BuildError("\n".join(shown), [diagnostic for diagnostic, _ in found], log)


def report_log(log: str, source: Source) -> None:
    """Pass the log of a build that succeeded to `logging`: its warnings, and then all of it."""
    if log := log.strip("\0 \t\r\n"):
        import logging

        logger = logging.getLogger("clraw.build")
        if not logger.handlers:  # with none at all, `logging` would print the warnings
            logger.addHandler(logging.NullHandler())
        for diagnostic, text in _parse(log, source):
            if diagnostic.severity == "warning":
                logger.warning("%s", show(diagnostic, text))
        logger.info("building %s:\n%s", source.name, log)


def _main_name(source: Source | None) -> str:
    return source.name if source else "<source>"


def _parse(log: str, source: Source | None) -> list[tuple[Diagnostic, str]]:
    """Each message, errors first, with the text of its line where that is known."""
    found = dict(_locate(match, source) for match in _matches(log))
    return sorted(found.items(), key=lambda entry: entry[0].severity != "error")


def _matches(log: str) -> Iterator[re.Match[str]]:
    lines = log.replace("\0", "").split("\n")
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        # Clang quotes source above a caret, and source can look like a message.
        if line and following.strip("~ \t\r") != "^":
            matches = (re.match(pattern, line, re.IGNORECASE) for pattern in _SHAPES)
            match = next(filter(None, matches), None)
            if match and not re.match(r" *\d+ compilation errors?\.", line[match.end() :]):
                yield match


def _locate(match: re.Match[str], source: Source | None) -> tuple[Diagnostic, str]:
    fields = match.groupdict()
    file, text = fields.get("file") or "", ""
    line, column = int(fields.get("line") or 0), int(fields.get("column") or 0)
    if not file.endswith(_DRIVER_FILES):
        file = _main_name(source)
        # An unexpected end is reported just past the last line.
        if source and 1 <= line <= source.line_count + 1:
            file, line, text = source.origin(min(line, source.line_count))
        elif source:
            line = 0
    if "mesa" in fields:
        column = _widen(column, text)
    severity = fields.get("severity", "error").lower().replace("fatal", "error")
    message = match.string[match.end() :].strip()
    return Diagnostic(file, line, column if line else 0, message, severity), text


def _widen(column: int, text: str) -> int:
    """Correct a column from Mesa, which counts a run of blanks and comments as one character."""
    code = blank_comments(text[:_CORRECTED_COLUMNS])
    starts = [match.start() for match in re.finditer(r"\s+|\S", code)]
    return starts[column - 1] + 1 if 0 < column <= len(starts) else column


def show(diagnostic: Diagnostic, text: str) -> str:
    if not text.strip():
        return str(diagnostic)
    # With no column, the caret goes under the line's first word.
    at = min(diagnostic.column - 1, len(text)) if diagnostic.column else text.find(text.lstrip())
    start = 0 if at < _SHOWN_COLUMNS else at - _SHOWN_COLUMNS // 2
    indent = re.sub(r"[^\t]", " ", text[start:at])
    return f"{diagnostic}\n    {text[start : start + _SHOWN_COLUMNS]}\n    {indent}^"
