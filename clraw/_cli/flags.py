"""A compiler's -D and -I, for the command line and for notebook cells."""

from __future__ import annotations

import argparse


def add_build_flags(parser: argparse.ArgumentParser) -> None:
    """They give `defines`, as pairs, and `include_dirs`."""
    parser.add_argument(
        "-D",
        dest="defines",
        action="append",
        default=[],
        type=_definition,
        metavar="NAME[=VALUE]",
        help="define a macro, as 1 if there is no value",
    )
    parser.add_argument(
        "-I",
        dest="include_dirs",
        action="append",
        default=[],
        metavar="FOLDER",
        help="look for included files there too",
    )


def _definition(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    return name, value if equals else "1"
