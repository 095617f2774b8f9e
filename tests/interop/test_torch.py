"""PyTorch's CPU tensors are host data, and it takes buffers through DLPack."""

import tracemalloc

import pytest

import clraw
from clraw import Array, f32, global_id, vec

ARRANGEMENTS = {
    "plain": lambda it: it,
    "strided": lambda it: it[::2, 1::2],
    "transposed": lambda it: it.T,
    "row": lambda it: it[2:3],
    "empty": lambda it: it[:0],
}


@clraw.kernel
def double(a: Array[f32]):
    a[global_id(0)] *= 2


@pytest.fixture
def grid(torch):
    return torch.arange(24.0).reshape(4, 6)


@pytest.mark.parametrize("name", ["bool", "uint8", "int16", "int64", "float16", "complex64"])
def test_a_tensor_keeps_its_type_there_and_back(ctx, torch, grid, name):
    tensor = grid.to(getattr(torch, name))
    back = torch.from_dlpack(ctx.buffer(tensor))
    assert (back.dtype, back.device.type, back.tolist()) == (tensor.dtype, "cpu", tensor.tolist())


def test_vectors_and_images_go_to_torch(ctx, torch, grid):
    points = ctx.buffer(grid[:, :3], vec(f32, 3))
    assert torch.equal(torch.from_dlpack(points), grid[:, :3])
    assert torch.equal(torch.from_dlpack(ctx.image(grid.T)), grid.T)
    assert torch.from_dlpack(ctx.empty((0, 2), f32)).shape == (0, 2)


@pytest.mark.parametrize("arrange", ARRANGEMENTS.values(), ids=ARRANGEMENTS)
def test_a_tensor_is_read_and_written_in_place_however_it_is_arranged(ctx, torch, grid, arrange):
    wanted, tensor = grid.clone(), arrange(grid)
    buffer = ctx.buffer(tensor)
    assert buffer.tolist() == tensor.tolist()

    double.over(tensor.numel(), on=ctx)(tensor)
    arrange(wanted).mul_(2)
    assert torch.equal(grid, wanted)

    assert buffer.read(into=tensor) is tensor
    assert grid.flatten().tolist() == list(range(24))


def test_a_contiguous_tensor_is_not_copied_on_the_host(ctx, torch):
    tensor = torch.ones(2**20)
    buffer = ctx.buffer(tensor)
    tracemalloc.start()
    try:
        buffer.write(tensor)
        buffer.read(into=tensor)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < buffer.nbytes / 8


def test_an_expanded_tensor_is_read_only(ctx, torch):
    tensor = torch.ones(1).expand(3)
    assert ctx.buffer(tensor).tolist() == [1, 1, 1]
    with pytest.raises(ValueError, match="read-only"):
        double.over(3, on=ctx)(tensor)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda it: it.bfloat16(), "bfloat16"),
        (lambda it: it.requires_grad_(), r"requires grad.*detach"),
        (lambda it: it.to("meta"), r"meta.*cpu"),
        (lambda it: it.to_sparse(), "to_dense"),
        (lambda it: (it * 1j).conj(), "resolve_conj"),
        (lambda it: (it * 1j).conj().imag, "resolve_neg"),
    ],
)
def test_a_tensor_that_will_not_do_is_refused_with_the_cause(ctx, grid, make, cause):
    buffer = ctx.buffer(grid)
    for use in (ctx.buffer, buffer.write, buffer.read, double.over(1, on=ctx)):
        with pytest.raises(TypeError, match=cause):
            use(make(grid))


def test_a_launch_keeps_the_size_that_a_tensor_had(ctx, torch):
    size, data = torch.tensor([2]), ctx.buffer([1.0] * 4, f32)
    launch = double.over(size)
    size[0] = 4
    launch(data)
    assert data.tolist() == [2, 2, 1, 1]
