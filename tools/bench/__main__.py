"""Time clraw beside its peers, or beside another checkout, and check every answer.

Rows take turns in rounds. A figure is a median, and a ratio is the median of each round's ratio.
The exit status is 1 if this checkout raised an error or gave a wrong answer.
"""

from __future__ import annotations

import argparse
import io
import sys
from pathlib import Path

from . import summary
from .groups import GROUPS, select
from .runners import Comparer, Runner


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def make_parser() -> argparse.ArgumentParser:
    listing = ["groups, with their cases:"]
    for name, group in GROUPS.items():
        cases = dict.fromkeys(case.__name__ for case, _ in group.cases)
        listing += [f"  {name:12}{group.about}", f"{'':16}{', '.join(cases)}"]
    listing.append(f"  {'summary':12}the table of docs/performance.md, for a GPU")
    parser = argparse.ArgumentParser(
        "python -m tools.bench",
        description=__doc__,
        epilog="\n".join(listing),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("groups", nargs="*", metavar="GROUP", help="or part of one, as in cliffs.views:gl")
    add("--cl", metavar="DEVICE", help="the OpenCL device")
    add("--gl", metavar="DEVICE", help="the GL device")
    add("--rounds", type=positive, metavar="N", help="in place of each race's own number")
    add("--plot", type=Path, metavar="FILE", help="with summary: draw its table")
    add("--against", type=Path, metavar="FOLDER", help="another checkout. This one shows the noise")
    add("--pairs", type=positive, metavar="N", help="with --against: pairs of processes")
    add("--seconds", type=float, default=0.6, help="with --against: time per row (%(default)s)")
    return parser


def main() -> int:
    parser = make_parser()
    args = parser.parse_intermixed_args()
    names = [name for name in args.groups or GROUPS if name != "summary"]
    if wants_summary := "summary" in args.groups:
        names += summary.GROUPS
    if args.plot and not wants_summary:
        parser.error("--plot goes with summary")
    if args.against and wants_summary:
        parser.error("summary is of the peers, which --against leaves out")
    if args.against and not (args.against / "clraw" / "__init__.py").is_file():
        parser.error(f"{args.against} is no checkout of clraw")
    groups = {}
    for name in names:
        try:
            groups[name] = select(name)
        except LookupError:
            parser.error(f"there is no group {name}")

    runner = Runner(args.cl, args.gl, args.rounds)
    if args.against:
        old = args.against.resolve()
        runner = Comparer(
            args.cl, args.gl, args.rounds, old=old, pairs=args.pairs, row_seconds=args.seconds
        )
    try:
        for name, group in groups.items():
            runner.run_group(name, group)
    finally:  # Ctrl-C keeps what was measured
        status = runner.conclude()
    if wants_summary:
        table = summary.table_of(runner.figures)
        print(f"\n{summary.as_markdown(table)}")
        if args.plot:
            summary.plot(table, args.plot)
    return status


if __name__ == "__main__":
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)  # a run that is cut short keeps its rows
    sys.exit(main())
