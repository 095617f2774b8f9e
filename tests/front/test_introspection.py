"""What `repr`, `dir`, `help`, `inspect.signature` and tab completion show."""

import inspect
import pickle
import pydoc
import re
import rlcompleter

import numpy as np
import pytest
from support import open_context

import clraw
from clraw import Array, f32

OPENCL = """
    kernel void scale(global float *y, global const float *in, float a) { y[0] = a * in[0]; }
    kernel void close(void) {}
"""
GLSL = """
    layout(local_size_x = 1) in;
    layout(location = 2) uniform float a;
    layout(std430, binding = 1) readonly buffer X { float from[]; };
    layout(std430, binding = 0) buffer Y { float y[]; };
    void main() { y[0] = a * from[0]; }
    // end of kernel scale
    layout(local_size_x = 1) in;
    void main() {}
    // end of kernel close
"""


@clraw.kernel
def scale(y: Array[f32], x: Array[f32], a: f32):
    """Scales x."""
    y[clraw.global_id(0)] = a * x[len(x) - 1]


@clraw.kernel
def broken(y: Array[f32]):
    y[0] = "text"


@pytest.fixture
def file(backend, tmp_path):
    path = tmp_path / ("k.cl" if backend == "cl" else "k.comp")
    path.write_text(OPENCL if backend == "cl" else GLSL)
    return path


@pytest.fixture
def names(backend):
    return ["y", "in" if backend == "cl" else "from", "a"]


def help_on(thing):
    return pydoc.render_doc(thing, renderer=pydoc.plaintext)


def assert_shows(thing, names):
    assert list(inspect.signature(thing).parameters) == names
    assert re.search(r"(?s)scale\(\s*{}: .*{}: .*{}: ".format(*names), help_on(thing))
    assert len(help_on(thing).splitlines()) < 15


def test_a_built_kernel_shows_its_parameters(ctx, file, names):
    program = ctx.load(file)
    assert {"scale", "close"} <= set(dir(program))
    for thing in program.scale, program.scale.over(1):
        assert_shows(thing, names)
    assert list(inspect.signature(program.scale.over(1).enqueue).parameters) == names
    assert "float" in str(inspect.signature(program.scale).parameters["a"])
    assert ".over(size)" in help_on(program.scale)
    assert not inspect.signature(program["close"]).parameters


def test_a_parameter_may_have_a_built_ins_name(cl_ctx, tmp_path):
    built = cl_ctx.build("kernel void f(global int *length, int step) { *length = step; }")
    built.save(tmp_path / "saved")
    for program in built, cl_ctx.load(tmp_path / "saved"):
        assert list(inspect.signature(program.f).parameters) == ["length", "step"]
        program.f.over(1)(length=(result := np.zeros(1, "int32")), step=7)
        assert result == 7


def test_a_modules_kernel_shows_them_without_a_build(ctx, file, names):
    module = clraw.module(file)
    assert {"scale", "close"} <= set(dir(module))
    for thing in module.scale, module.scale.over(1):
        assert_shows(thing, names)
    assert not inspect.signature(module.close).parameters
    assert module._version.programs.so_far() == []


def test_parameters_from_a_macro_show_before_a_build(tmp_path):
    (tmp_path / "k.cl").write_text("#define REST int a, int b\nkernel void f(int c, REST) {}")
    kernel = clraw.module(tmp_path / "k.cl").f
    assert str(inspect.signature(kernel)) == "(c: int, a: int, b: int)"


def test_a_shader_shows_what_must_be_named_and_what_is_optional():
    uniforms = "uniform int a = 1; uniform int b; layout(location = 0) uniform int c;"
    with open_context("gl") as context:
        kernel = context.build(f"layout(local_size_x = 1) in; {uniforms} void main() {{}}").main
    expected = "(c: uniform int, *, a: uniform int = ..., b: uniform int)"
    assert str(inspect.signature(kernel)) == expected


def test_a_python_kernel_shows_no_hidden_parameter(ctx):
    launch = scale.over(1)
    launch(ctx.zeros(1, f32), ctx.zeros(1, f32), 2)
    for thing in scale, launch, pickle.loads(pickle.dumps(scale)):
        assert_shows(thing, ["y", "x", "a"])
        assert str(inspect.signature(thing)) == "(y: Array[float32], x: Array[float32], a: float32)"
    assert "Scales x." in help_on(scale)


def test_a_kernel_in_a_class_is_no_method():
    holder = type("Holder", (), {"kernel": scale})
    assert holder.kernel is holder().kernel is scale


def one_of_each(context, backend, file):
    program, module, buffer = context.load(file), clraw.module(file), context.zeros(4, f32)
    with context.record() as recording:
        program.scale.over(1)(buffer, buffer, 1)
    things = [context, context.device, program, program.scale, program.scale.over(1), recording]
    things += [program.scale.params[0], program["close"].over(1).enqueue(), context.timer()]
    things += [buffer, buffer[1:], context.empty_image((2, 2), "rgba8")]
    things += [context.mirror(np.zeros(2, "float32")), module, module.scale, module.scale.over(1)]
    things += [scale, scale.over(1), broken, clraw.function(one_of_each), f32, clraw.vec(f32, 3)]
    things += [clraw.Struct("S", a=f32), clraw.Local(1, f32), clraw.Sampler(), clraw.NULL]
    if backend == "cl":
        facade = clraw.cl.Facade(OPENCL)
        things += [context.queue, context.device.platform, context.compile(OPENCL), facade]
        things += [context.user_event()]
        things += [context.svm(1, f32)] if context.device._has("svm_capabilities") else []
    return things


def completions(thing):
    """As any prompt finds them, which calls `inspect.signature` on whatever is callable."""
    completer = rlcompleter.Completer({"thing": thing})
    return completer.attr_matches("thing.") + completer.attr_matches("thing.__")


def test_repr_and_completion_never_raise_wait_or_build(backend, file, monkeypatch):
    context = open_context(backend)
    things = one_of_each(context, backend, file)
    calls = []
    queue = context._runtime.queue
    for owner, methods in (context, "_build _build_generated"), (queue, "finish after_wait"):
        for method in methods.split():
            monkeypatch.setattr(type(owner), method, lambda *_, name=method: calls.append(name))
    for state in "open", "closed":
        for thing in things:
            assert " object at 0x" not in repr(thing), state
            assert completions(thing)
            assert rlcompleter.Completer({"thing": thing}).global_matches("thin")
        context.close()
    assert calls == []
    assert "(closed)" in repr(context)


@pytest.mark.parametrize("package", [clraw, clraw.cl, clraw.gl, clraw.lang])
def test_every_public_name_completes_and_has_help(package):
    found = {re.sub(r"^thing\.|\(\)?$", "", it) for it in completions(package)}
    assert found >= set(package.__all__)
    assert all(help_on(getattr(package, name)) for name in package.__all__)
