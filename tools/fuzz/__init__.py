"""A fuzzer for the parsers of clraw: `python -m tools.fuzz --help`."""
