"""Assertions and isolation for the conformance suite."""

import contextlib

import numpy as np
import pytest
from kernels import GLSL_VERSIONS
from support import output_of

PARTICLE = np.dtype([("mass", "f4"), ("speed", "f4"), ("tag", "u4"), ("age", "u4")])


def counting(shape, dtype="uint32"):
    """An array of 0, 1, 2 and so on."""
    return np.arange(np.prod(shape, dtype=int)).astype(dtype).reshape(shape)


def assert_holds(memory, expected):
    """A buffer, image or array has this array's shape, type and values."""
    np.testing.assert_array_equal(np.asarray(memory), expected, strict=True)


@contextlib.contextmanager
def refused(error, *words, sparing=()):
    """The block raises `error` with all these words in its message, and changes no `sparing`."""
    before = [memory.read() for memory in sparing]
    with pytest.raises(error) as caught:
        yield caught
    missing = [word for word in words if str(word) not in str(caught.value)]
    assert not missing, f"{missing} not in: {caught.value}"
    assert [memory.read() for memory in sparing] == before, "the refused call changed memory"


class KernelFiles:
    """Writes files whose kernel `store` puts the value of an expression into one int32."""

    def __init__(self, backend, folder):
        self.backend, self.folder = backend, folder
        self.suffix = ".cl" if backend == "cl" else ".comp"

    def text(self, expression, before=""):
        """`before` starts on line 2."""
        if self.backend == "cl":
            return f"\n{before}\nkernel void store(global int *y) {{ y[0] = {expression}; }}\n"
        return (
            f"#version {GLSL_VERSIONS[self.backend]}\n{before}\nlayout(local_size_x = 1) in;\n"
            "layout(std430, binding = 0) buffer Y { int y[]; };\n"
            f"void main() {{ y[0] = {expression}; }}\n// end of kernel store\n"
        )

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def kernel(self, expression, before="", name="k"):
        return self.write(name + self.suffix, self.text(expression, before))


def stored(program, **over):
    """What the kernel `store` of a program or a module stores."""
    result = np.zeros(1, "int32")
    program.store.over(1, **over)(result)
    return result[0]


def isolated(test):
    """Run `test(ctx, kernels)` in a process of its own, since it could crash or hang."""

    def in_subprocess(backend):
        code = """
            import runpy, sys
            from kernels import Kernels
            from support import open_context

            path, name, backend = sys.argv[1:]
            ctx = open_context(backend)
            # Kept, or free-threaded Python may collect the globals of a function as it runs.
            names = runpy.run_path(path)
            names[name].body(ctx, Kernels(ctx, backend))
            print("passed")
        """
        assert "passed" in output_of(code, test.__code__.co_filename, test.__name__, backend)

    in_subprocess.body = test
    in_subprocess.__name__ = test.__name__
    vars(in_subprocess).update(vars(test))  # its marks
    return in_subprocess


def recorded(ctx, work, *args):
    with ctx.record() as steps:
        work(*args)
    return steps
