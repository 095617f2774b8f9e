"""Feed clraw's parsers seeded random input, under a cap on memory and time.

    python -m tools.fuzz [--seed N] [--inputs N] [PARSER ...]

A parser may answer, or raise BuildError. Anything else is a finding, and the exit status is 1.
The same seed gives the same inputs, and a longer run starts with those of a shorter one.
"""

from __future__ import annotations

import argparse
import contextlib
import faulthandler
import random
import resource
import signal
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from typing import NamedTuple, NoReturn

import clraw

from .parsers import PARSERS, Parser

PACKAGE = clraw.__path__[0]
MEMORY_NBYTES = 1 << 30
# Of processor time, so that a busy machine makes no finding.
BASE_SECONDS, SECONDS_PER_CHARACTER = 3.0, 20e-6
STUCK_SECONDS = 80  # in C code that is deaf to signals, which ends the run
SMALL, MEDIUM, LARGE = 2_000, 12_000, 300_000  # the characters in a repetition


class TooSlow(BaseException):
    """Not an Exception, which a parser might catch."""


class Repetition(NamedTuple):
    """Text with two parts that repeat, as it takes to nest deeply or make a pattern backtrack."""

    before: str
    first: str
    between: str
    second: str
    after: str

    def text(self, length: int) -> str:
        count = length // len(self.first + self.second)
        # A number in each makes a chain, as of macros or types that each use the one before.
        first = "".join(_numbered(self.first, number) for number in range(count))
        return self.before + first + self.between + self.second * count + self.after


def _numbered(text: str, number: int) -> str:
    return text.replace("$n", str(number + 1)).replace("$p", str(number))


def derived(rng: random.Random, parser: Parser, rule: str = "", depth: int = 0) -> str:
    """Text from the parser's grammar, in which `<rule>` between spaces stands for that rule."""
    choices = parser.grammar[rule or rng.choice(list(parser.grammar))]
    words = (rng.choice(choices) if depth < 8 else choices[0]).split(" ")
    return " ".join(
        derived(rng, parser, word[1:-1], depth + 1) if word[1:-1] in parser.grammar else word
        for word in words
    )


def fragment(rng: random.Random, parser: Parser) -> str:
    text = derived(rng, parser)
    start = rng.randrange(len(text) + 1)
    words = text.split(" ")
    odd = rng.choice(
        [*" \t\n\r\f\0\\\"'()[]{}/*#,;:.0_a\xe9\u0663\u2028\ud800", "\\\n", "9" * 5000]
    )
    return rng.choice([text, text[start : start + 12], text[:start], rng.choice(words) + " ", odd])


def mutated(rng: random.Random, parser: Parser, text: str) -> str:
    for _ in range(rng.choice([0, 1, 1, 2, 8])):
        start = rng.randrange(len(text) + 1)
        end = start + rng.choice([0, 0, 1, 4, 30, len(text)])
        new = rng.choice(["", text[start:end] * 2, fragment(rng, parser), fragment(rng, parser)])
        text = text[:start] + new + text[end:]
    return text


def repetition(rng: random.Random, parser: Parser, text: str) -> Repetition:
    if parser.repetitions and rng.random() < 0.2:
        return Repetition(*rng.choice(parser.repetitions))
    at, to = sorted(rng.randrange(len(text) + 1) for _ in range(2))
    first = rng.choice([fragment(rng, parser), text[at : at + rng.randint(1, 12)]]) or " "
    second = rng.choice(["", "", fragment(rng, parser)])
    return Repetition(text[:at], first, text[at:to], second, rng.choice(["", text[to:]]))


def seconds_for(run: Callable[[str], object], text: str) -> float:
    start = time.process_time()
    signal.setitimer(signal.ITIMER_PROF, BASE_SECONDS + SECONDS_PER_CHARACTER * len(text))
    faulthandler.dump_traceback_later(STUCK_SECONDS, exit=True)
    try:
        with contextlib.suppress(clraw.BuildError):
            run(text)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        faulthandler.cancel_dump_traceback_later()
    return time.process_time() - start


def try_repetition(run: Callable[[str], object], given: Repetition) -> None:
    """Only what seems to grow faster than its length is worth the time that a large one takes."""
    small, medium = (seconds_for(run, given.text(length)) for length in (SMALL, MEDIUM))
    if medium > max(2 * small * MEDIUM / SMALL, 0.005):
        seconds_for(run, given.text(LARGE))


def findings(name: str, parser: Parser, seed: int, inputs: int) -> Iterator[str]:
    """The first input that fails in each way at each place."""
    seen = set()
    for number in range(inputs):
        rng = random.Random(f"{seed} {name} {number}")
        text = mutated(rng, parser, derived(rng, parser, "start"))
        given = repetition(rng, parser, text) if number % 8 == 7 else text
        try:
            if isinstance(given, Repetition):
                try_repetition(parser.run, given)
            else:
                seconds_for(parser.run, given)
        except (Exception, TooSlow) as error:
            frames = traceback.extract_tb(error.__traceback__)
            ours = [frame for frame in frames if frame.filename.startswith(PACKAGE)]
            last = (ours or frames)[-1]
            place = f"{type(error).__name__} at {last.filename}:{last.lineno}"
            if place not in seen:
                seen.add(place)
                yield f"{name}, input {number}: {place}: {error!s:.200}\n    {given!a:.1000}"


def too_slow(*_: object) -> NoReturn:
    raise TooSlow


def main() -> int:
    options = argparse.ArgumentParser(
        "python -m tools.fuzz", description=__doc__.partition("\n")[0]
    )
    options.add_argument("--seed", type=int, default=0)
    options.add_argument("--inputs", type=int, default=5000, help="for each parser")
    options.add_argument("parsers", nargs="*", metavar="PARSER", help=", ".join(PARSERS))
    args = options.parse_args()
    if unknown := {*args.parsers} - {*PARSERS}:
        options.error(f"there is no parser {unknown.pop()}")
    faulthandler.enable()
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_NBYTES, MEMORY_NBYTES))
    signal.signal(signal.SIGPROF, too_slow)
    total = 0
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in args.parsers or PARSERS:
            count = 0
            for finding in findings(name, PARSERS[name], args.seed, args.inputs):
                print(finding, flush=True)
                count += 1
            print(f"{name}: {args.inputs} inputs, {count} findings", flush=True)
            total += count
    return 1 if total else 0
