"""Any sequence of operations on buffers and their views does what it does on NumPy arrays."""

import dataclasses

import numpy as np
import pytest
from conformance.helpers import assert_holds
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from clraw import StateError, u8, u32

picks = st.integers(0, 2**16)
offsets = st.integers(0, 20) | st.sampled_from([32, 64, 128, 256, 512])
dtypes = st.sampled_from(["uint8", "uint16", "uint32", "uint64"])


@dataclasses.dataclass(eq=False)
class Twin:
    """A buffer and the array that it must equal. `root` is the twin that owns their memory."""

    buffer: object
    array: np.ndarray
    root: "Twin | None" = None

    def derive(self, operation):
        return Twin(operation(self.buffer), operation(self.array), self.root or self)

    def part(self, start, count):
        return self.derive(lambda it: it[start : start + count])

    def viewed(self, dtype):
        nbytes = self.array.nbytes - self.array.nbytes % np.dtype(dtype).itemsize
        return self.derive(lambda it: it.view(u8)[:nbytes].view(dtype))


def noise(like, seed):
    packed = np.random.default_rng(seed).bytes(like.nbytes)
    return np.frombuffer(packed, like.dtype)


class Buffers(RuleBasedStateMachine):
    """Memory is compared only by `read` and at the end, so that waits do not hide wrong order."""

    def __init__(self, ctx, kernels):
        super().__init__()
        self.ctx, self.kernels, self.twins = ctx, kernels, []

    def twin(self, pick):
        return self.twins[-1 - pick % len(self.twins)]

    @initialize()
    def start(self):
        self.allocate(2048, 0)

    @rule(nbytes=st.sampled_from([0, 3, 64, 1001, 4096, 70_000]), seed=picks)
    def allocate(self, nbytes, seed):
        array = noise(np.empty(nbytes, "uint8"), seed).copy()
        self.twins.append(Twin(self.ctx.buffer(array), array))

    @rule(pick=picks, start=offsets, trim=offsets)
    def slice(self, pick, start, trim):
        twin = self.twin(pick)
        self.twins.append(twin.part(start, max(len(twin.array) - start - trim, 0)))

    @rule(pick=picks, dtype=dtypes)
    def view(self, pick, dtype):
        self.twins.append(self.twin(pick).viewed(dtype))

    @rule(pick=picks, seed=picks)
    def write(self, pick, seed):
        twin = self.twin(pick)
        twin.array[:] = noise(twin.array, seed)
        twin.buffer.write(twin.array)

    @rule(pick=picks, seed=picks)
    def fill(self, pick, seed):
        twin = self.twin(pick)
        (value,) = noise(np.empty(1, twin.array.dtype), seed)
        twin.buffer.fill(value)
        twin.array.fill(value)

    @rule(pick=picks, other=picks, start=offsets)
    def copy(self, pick, other, start):
        target = self.twin(pick)
        source = self.twin(other).viewed(target.array.dtype).part(start, len(target.array))
        target = target.part(0, len(source.array))
        target.buffer.copy_from(source.buffer)
        target.array[:] = source.array

    @rule(pick=picks)
    def map(self, pick):
        twin = self.twin(pick)
        with twin.buffer.map() as memory:
            assert memory.tobytes() == twin.array.tobytes()
            np.asarray(memory)[::2] += 1
        twin.array[::2] += 1

    @rule(pick=picks, start=offsets, amount=st.integers(1, 2**32 - 1))
    def launch(self, pick, start, amount):
        twin = self.twin(pick)
        if twin.array.dtype != "uint32":  # or else it is used again, as a kept view would be
            self.twins.append(twin := twin.viewed(u32).part(start, len(twin.array)))
        self.kernels.add.over(len(twin.array))(twin.buffer, amount)
        twin.array += amount

    @rule(pick=picks)
    def read(self, pick):
        assert_holds(self.twin(pick).buffer, self.twin(pick).array)

    @precondition(lambda self: len(self.twins) > 1)
    @rule(pick=picks)
    def drop(self, pick):
        self.twins.remove(self.twin(pick))

    @rule(pick=picks)
    def close(self, pick):
        root = self.twin(pick).root or self.twin(pick)
        family = [twin for twin in self.twins if root in (twin, twin.root)]
        assert_holds(root.buffer, root.array)
        root.buffer.close()
        for twin in family:
            self.twins.remove(twin)
            with pytest.raises(StateError, match="closed"):
                self.kernels.add.over(0)(twin.buffer, 1)
        self.allocate(root.array.nbytes, pick)

    def teardown(self):
        for twin in self.twins:
            whole = twin.root or twin
            assert_holds(whole.buffer, whole.array)


def test_buffers_behave_as_numpy_arrays(ctx, kernels):
    run_state_machine_as_test(
        lambda: Buffers(ctx, kernels), settings=settings(max_examples=100, stateful_step_count=30)
    )
