"""Text to tokens. Blanks are tokens too, so that joining the tokens gives the text back."""

import re

# A line break that does not end a directive: it was continued, or in a comment. Text has no CR.
SOFT_BREAK = "\r"
# Keeps a macro's tokens apart from their neighbours, and is no space in a string. Text has no NUL.
GAP = "\0"

DIRECTIVE = re.compile(r"(?m)^([ \t\f\v\r]*#.*)")
NAME = re.compile(r"[^\W\d][\w$]*|\$[\w$]*")

_LITERAL = r""" "[^"\\\n]*(?:\\.[^"\\\n]*)*"? | '[^'\\\n]*(?:\\.[^'\\\n]*)*'? """
_VISIBLE = rf"""
      {NAME.pattern} | [(),;[\]{{}}] | \.?\d(?:[eEpP][+-]|[\w.])* | {_LITERAL}
    | \.\.\. | <<= | >>= | -> | \+\+ | -- | << | >> | && | \|\| | \#\# | [-+*/%&|^<>=!]= | \S"""
split_tokens = re.compile(rf"(?x) [^\S\r\n]+ | [\r\n] | {_VISIBLE}").findall
visible_tokens = re.compile(f"(?x) {_VISIBLE}").findall

# Clang, which compiles OpenCL C, allows blanks after the backslash.
_CONTINUATION = {"opencl": re.compile(r"\\[ \t]*\n"), "glsl": re.compile(r"\\\n")}
_SPLIT_TOKEN = re.compile(r"\r(?:(?<=[\w.]\r)[\w.\r]+|(?<=[-+*/%&|^<>=!#]\r)\r*[-+*/&|<>=#])")
_COMMENT_OR_LITERAL = re.compile(rf"(?x) //.* | /\*(?s:.*?)(?:\*\r*/|\Z) | {_LITERAL}")


def logical_text(text: str, language: str) -> str:
    """The text with blanks for comments, and no continued lines. Each line break is still there."""
    text, count = _CONTINUATION[language].subn(SOFT_BREAK, text)
    if count:
        text = _SPLIT_TOKEN.sub(lambda found: _breaks_last(found[0]), text)
    return _COMMENT_OR_LITERAL.sub(_without_comment, text)


def _without_comment(found: re.Match[str]) -> str:
    if found[0][0] != "/":
        return _breaks_last(found[0])
    *lines, last = found[0].replace("\n", SOFT_BREAK).split(SOFT_BREAK)
    return f" {SOFT_BREAK}" * len(lines) + " " * len(last)


def _breaks_last(text: str) -> str:
    return text.replace(SOFT_BREAK, "") + SOFT_BREAK * text.count(SOFT_BREAK)


def count_breaks(text: str) -> int:
    return text.count("\n") + text.count(SOFT_BREAK)


def is_blank(token: str) -> bool:
    return token == GAP or token.isspace()


def stripped(tokens: list[str]) -> list[str]:
    start, end = 0, len(tokens)
    while start < end and is_blank(tokens[start]):
        start += 1
    while start < end and is_blank(tokens[end - 1]):
        end -= 1
    return tokens[start:end]


def spelling(tokens: list[str]) -> str:
    """The tokens as `#` spells them: with one space wherever there were blanks."""
    spaced = "".join("\n" if token.isspace() else token for token in tokens if token != GAP)
    return re.sub(r"\n+", " ", spaced.strip("\n"))
