"""The benchmarks of clraw: `python -m tools.bench --help`."""
