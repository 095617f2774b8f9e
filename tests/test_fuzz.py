"""tools/fuzz: a short run, faults planted for it to find, and what it has found."""

import hashlib
import json
import struct
import textwrap

import pytest
from support import run_python

from clraw import BuildError
from clraw._source import saved
from clraw._source.reading import from_text
from clraw._source.request import Binary

START = "import sys; from tools.fuzz import search as fuzz\n"


def run_with_fuzz(code, *args):
    return run_python(START + textwrap.dedent(code), *args)


def test_a_short_run_finds_nothing():
    done = run_python("import runpy; runpy.run_module('tools.fuzz')", "--inputs", 100)
    assert (done.returncode, done.stdout.count("100 inputs, 0 findings")) == (0, 10), done


@pytest.mark.parametrize(
    ("fault", "finding"),
    [
        ("diagnostics._SHAPES += (r'(?P<line>\\w*)',)", "ValueError"),
        ("diagnostics._SHAPES = (r'(.+)+\\0',)", "TooSlow"),
        ("diagnostics._SHAPES = (r'[^\\0]*?.*\\0',)", "TooSlow"),
        ("diagnostics._widen = lambda *_: bytes(2 << 30)", "MemoryError"),
    ],
    ids=["foreign", "exponential", "quadratic", "memory"],
)
def test_a_planted_fault_is_found(fault, finding):
    code = f"""
        from clraw._source import diagnostics
        {fault}
        fuzz.BASE_SECONDS, fuzz.SECONDS_PER_CHARACTER, every = 0.1, 2e-6, fuzz.findings
        fuzz.findings = lambda *args: [next(every(*args))]
        sys.exit(fuzz.main())
    """
    done = run_with_fuzz(code, "logs")
    assert (done.returncode, finding in done.stdout) == (1, True), done


def test_text_that_nests_doubles_or_repeats_is_read_within_the_caps(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = r"""
        fuzz.resource.setrlimit(fuzz.resource.RLIMIT_AS, (fuzz.MEMORY_NBYTES,) * 2)
        fuzz.signal.signal(fuzz.signal.SIGPROF, fuzz.too_slow)
        for name in "glsl", "opencl", "macros":
            parser = fuzz.PARSERS[name]
            for parts in parser.repetitions:
                fuzz.seconds_for(parser.run, fuzz.Repetition(*parts).text(12_000))
        fuzz.seconds_for(fuzz.PARSERS["glsl"].run, "uniform B { int a; } b[0x7fffffff];")
        fuzz.seconds_for(fuzz.PARSERS["opencl"].run, '"' + '\\"' * 100_000)
        files = '#include "a.h"\n' * 400, '#include "b.h"\n' * 400, "#if 1\n#endif\n" * 200
        fuzz.seconds_for(fuzz.PARSERS["includes"].run, "@".join(files))
        fuzz.seconds_for(fuzz.PARSERS["declarations"].run, " " * 200_000 + ":")
    """
    done = run_with_fuzz(code)
    assert done.returncode == 0, done.stderr


REQUEST = from_text("opencl", "int a;\nint b;\n")


def section(body):
    return struct.pack("<Q32s", len(body), hashlib.sha256(body).digest()) + body


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('{"name"', "[" * 100_000),
        ('{"name"', '{"nickname"'),
        ('"opencl"', '"cobol"'),
        ('"parts":[', '"parts":[7,'),
        ('"runs":[[1,0,0]]', '"runs":[]'),
        ('"runs":[[1,0,0]]', '"runs":[[1,1,0]]'),
        ('"runs":[[1,0,0]]', '"runs":[[1,0,5]]'),
        ('"text":"', '"text":"\\ud800'),
        ('"options":""', '"options":"-I"'),
        ('"spirv":""', '"spirv":"a"'),
    ],
    ids=lambda text: text[:20],
)
def test_a_saved_program_with_right_checksums_and_wrong_contents_is_refused(old, new):
    whole = saved.pack(REQUEST)
    header, body = whole[:12], whole[52:].decode()
    assert saved.unpack(header + section(body.encode()), "") == REQUEST
    with pytest.raises(BuildError):
        saved.unpack(header + section(body.replace(old, new, 1).encode()), "")


def test_a_binary_with_wrong_fields_is_left_out():
    source = saved.pack(REQUEST)
    fields = json.loads(
        saved.pack(REQUEST._replace(binary=Binary("a", (b"blob",), {})))[len(source) + 40 :]
    )
    for blobs, is_kept in (fields["blobs"], True), ([], False), ([7], False), (["a"], False):
        request = saved.unpack(source + section(json.dumps(fields | {"blobs": blobs}).encode()), "")
        assert bool(request.binary) == is_kept
