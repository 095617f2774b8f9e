"""Python kernels of one structure are built once, and no others share a build."""

import pytest
from support import open_context

import clraw
from clraw import Array, i32
from clraw import lang as ir


@pytest.fixture(scope="module")
def new_ctx(backend):
    with open_context(backend) as context:
        yield context


@pytest.fixture
def built(new_ctx, monkeypatch):
    """Gains the name of each kernel that reaches the back end's compiler."""
    seen, compiler = [], type(new_ctx._runtime.compiler)

    def noting(self, source, rewrite, build=compiler.build_generated):
        seen.append(source.name)
        return build(self, source, rewrite)

    monkeypatch.setattr(compiler, "build_generated", noting)
    return seen


def from_factory(number):
    @clraw.kernel
    def made(y: Array[i32]):
        y[0] += number

    return made


def from_ir(number, name="made", line=None):
    """With a `line`, it asserts that the element is not negative."""
    y, zero = ir.Var("y", Array[i32]), ir.Const(i32, 0)
    first = ir.Load(y, [zero])
    body = [ir.Store(first, ir.Op("+", first, ir.Const(i32, number)))]
    if line:
        body.append(ir.Assert(ir.Op(">=", first, zero), "negative", ir.Where("made.py", line)))
    return clraw.kernel(ir.Kernel(name, [y], body))


@pytest.mark.parametrize("make", [from_factory, from_ir])
def test_eight_equal_kernels_build_once_and_another_constant_again(new_ctx, built, make):
    y = new_ctx.zeros(1, i32)
    for _ in range(8):
        make(1).over(1)(y)
    assert (y.tolist(), built) == ([8], ["made"])
    make(100).over(1)(y)
    make(1).over(1)(y)
    assert (y.tolist(), built) == ([109], ["made"] * 2)


def test_errors_name_their_own_kernel_and_line(new_ctx, built):
    y = new_ctx.zeros(1, i32)
    for name, line in [("one", 3), ("other", 3), ("one", 4)] * 2:
        launch = from_ir(-1, name, line).over(1)
        with pytest.raises(TypeError, match=f"kernel '{name}'"):
            launch(y, 1)
        launch(y)
        with pytest.raises(clraw.KernelError, match=rf"made\.py:{line}: kernel '{name}'") as caught:
            new_ctx.finish()
        assert (caught.value.kernel, caught.value.line) == (name, line)
    assert built == ["one", "other", "one"]


def test_one_text_on_two_lines_fails_on_its_own_line(new_ctx, built):
    for blank in (0, 2, 0, 2):
        text = "def never(n: i32):" + "\n" * blank + "\n    assert n > 0"
        clraw.kernel(text).over(1, on=new_ctx)(0)
        with pytest.raises(clraw.KernelError) as caught:
            new_ctx.finish()
        assert caught.value.line == 2 + blank
    assert built == ["never"] * 2
