"""A compiler's -D and -I, for the command line and for notebook cells."""

import argparse
import functools


def add_build_flags(parser: argparse.ArgumentParser) -> None:
    """Add -D and -I, which parse to `defines`, a list of pairs, and `include_dirs`."""
    add = functools.partial(parser.add_argument, action="append", default=[])
    purpose = "define a macro, as 1 if there is no value"
    add("-D", dest="defines", type=_definition, metavar="NAME[=VALUE]", help=purpose)
    add("-I", dest="include_dirs", metavar="FOLDER", help="look for included files there too")


def _definition(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    return name, value if equals else "1"
