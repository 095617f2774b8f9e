"""Sharing a context, a queue and buffers with PyOpenCL, which has an ICD loader of its own."""

import gc
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from conformance.helpers import assert_holds, counting
from support import output_of

import clraw
from clraw import cl, u32

pytestmark = pytest.mark.filterwarnings("ignore::Warning:(pyopencl|pytools)")

SOURCE = """
kernel void add(global uint *a, uint b) { a[get_global_id(0)] += b; }
kernel void twice(global uint *a, global const uint *b)
{ a[get_global_id(0)] = 2 * b[get_global_id(0)]; }
"""


@pytest.fixture(scope="module")
def device(pyopencl, cl_ctx):
    """The device of the tests, as PyOpenCL's own loader lists it."""
    listed = (it for platform in pyopencl.get_platforms() for it in platform.get_devices())
    return next(it for it in listed if it.int_ptr == cl_ctx.device.handle)


@pytest.fixture(scope="module", params=["theirs", "ours"])
def both(request, pyopencl, device):
    """One context and queue, made by either side."""
    if request.param == "theirs":
        context = pyopencl.Context([device])
        queue = pyopencl.CommandQueue(context)
        ctx = cl.Context.from_handle(context, queue=queue)
    else:
        ctx = cl.Context()
        context = pyopencl.Context.from_int_ptr(ctx.handle)
        queue = pyopencl.CommandQueue.from_int_ptr(ctx.queue.handle)

    def make(values, flags=0):
        return pyopencl.Buffer(context, flags | pyopencl.mem_flags.COPY_HOST_PTR, hostbuf=values)

    def read(buffer):
        pyopencl.enqueue_copy(queue, values := np.empty(buffer.size // 4, np.uint32), buffer)
        return values.tolist()

    with ctx:
        program = ctx.build(SOURCE)
        yield SimpleNamespace(
            ctx=ctx, context=context, queue=queue, program=program, make=make, read=read
        )


@pytest.mark.parametrize("maker", ["theirs", "ours"])
def test_kernels_of_both_take_turns_on_one_buffer_with_no_finish(both, pyopencl, maker):
    wanted = counting(2**16)
    if maker == "theirs":
        theirs = both.make(wanted)
        ours = both.ctx.buffer_from_handle(theirs, wanted.shape, wanted.dtype)
    else:
        ours = both.ctx.buffer(wanted)
        theirs = pyopencl.Buffer.from_int_ptr(ours.handle)
    assert (ours.handle, both.ctx.queue.handle) == (theirs.int_ptr, both.queue.int_ptr)
    twice = pyopencl.Program(both.context, SOURCE).build(cache_dir=False).twice
    for turn in range(10):
        both.program.add.over(ours.size)(ours, turn)
        twice(both.queue, wanted.shape, None, theirs, theirs)
        wanted = 2 * (wanted + turn)
    assert_holds(ours, wanted)
    assert both.read(theirs) == wanted.tolist()


def test_their_buffer_is_retained_once_and_given_back(both):
    theirs = both.make(counting(4))
    adoptions = [both.ctx.buffer_from_handle(theirs.int_ptr, 4, u32) for _ in range(2)]
    assert theirs.reference_count == 2
    del adoptions
    both.ctx.finish()
    both.ctx._runtime.buffers.release_cached()
    assert (theirs.reference_count, both.read(theirs)) == (1, [0, 1, 2, 3])


def test_our_buffer_outlives_us_in_their_hands(both, pyopencl):
    with both.ctx.zeros(5, u32) as ours:
        theirs = pyopencl.Buffer.from_int_ptr(ours.handle)
    for later in [both.ctx.empty(5, u32) for _ in range(4)]:
        later.fill(9)
    assert both.read(theirs) == [0] * 5


def test_the_host_memory_behind_their_buffer_is_kept(both, pyopencl):
    host = counting(4)
    theirs = pyopencl.Buffer(both.context, pyopencl.mem_flags.USE_HOST_PTR, hostbuf=host)
    ours, alive = both.ctx.buffer_from_handle(theirs, 4, u32), weakref.ref(host)
    del host, theirs
    assert alive() is not None
    assert ours.tolist() == [0, 1, 2, 3]
    ours.close()
    assert alive() is None


def test_a_sub_buffer_can_be_adopted_sliced_and_copied_over_its_parent(both):
    step = both.ctx.device.mem_base_addr_align // 32
    wanted = counting(4 * step)
    parent = both.make(wanted)
    part = parent.get_sub_region(4 * step, 12 * step)
    ours = both.ctx.buffer_from_handle(part.int_ptr, 3 * step, u32)
    assert ours.handle == part.int_ptr
    part.release()
    for start in (0, 1, step):
        both.program.add.over(step)(ours[start : start + step], 100)
        wanted[step + start : 2 * step + start] += 100
    ours.copy_from(both.ctx.buffer_from_handle(parent, 3 * step, u32))
    wanted[step:] = wanted[:-step]
    assert both.read(parent) == wanted.tolist()


def test_a_buffers_flags_decide_what_kernels_may_do(both, pyopencl):
    source, target = (
        both.ctx.buffer_from_handle(both.make(counting(4), flags), 4, u32)
        for flags in (pyopencl.mem_flags.READ_ONLY, pyopencl.mem_flags.WRITE_ONLY)
    )
    both.program.twice.over(4)(target, source)
    for part in (source, source[1:]):
        for _ in range(2):
            both.program.add.over(3)(part, 0)
            with pytest.raises(ValueError, match=r"wrote to parameter 'a'.* read-only"):
                both.program.add.over(3)(part, 1)
    with pytest.raises(ValueError, match="forbid kernels to read it"):
        both.program.twice.over(4)(target, target)
    assert (source.tolist(), target.tolist()) == ([0, 1, 2, 3], [0, 2, 4, 6])


@pytest.mark.parametrize(
    ("flag", "forbidden"),
    [("NO_ACCESS", "read write map"), ("READ_ONLY", "write map"), ("WRITE_ONLY", "read map")],
)
def test_a_buffers_flags_decide_what_the_host_may_do(both, pyopencl, flag, forbidden):
    theirs = both.make(counting(4), getattr(pyopencl.mem_flags, f"HOST_{flag}"))
    ours = both.ctx.buffer_from_handle(theirs, 4, u32)
    uses = {
        "read": ours.read,
        "write": lambda: ours.write(counting(4)),
        "map": ours.map().__enter__,
    }
    for verb, use in uses.items():
        if verb in forbidden:
            with pytest.raises(ValueError, match=f"forbid the host to {verb} it"):
                use()
        else:
            use()
    both.program.add.over(4)(ours, 1)
    (copy := both.ctx.empty(4, u32)).copy_from(ours)
    assert copy.tolist() == [1, 2, 3, 4]


def test_what_is_no_buffer_of_this_context_is_refused(both, pyopencl, cl_ctx):
    with pytest.raises(clraw.StateError, match="another context"):
        cl_ctx.buffer_from_handle(both.make(counting(4)), 4, u32)
    image = both.ctx.empty_image((2, 2), "r32ui")
    with pytest.raises(TypeError, match="an image"):
        both.ctx.buffer_from_handle(image.handle, 4, u32)
    with pytest.raises(TypeError, match=r"a Buffer with \.int_ptr, got CommandQueue"):
        both.ctx.buffer_from_handle(both.queue, 4, u32)


def test_what_is_no_context_or_no_queue_for_it_is_refused(both, pyopencl, cl_ctx):
    with pytest.raises(ValueError, match="0 is not the handle of an OpenCL context"):
        cl.Context.from_handle(0)
    with pytest.raises(TypeError, match="got CommandQueue"):
        cl.Context.from_handle(both.queue)
    with pytest.raises(clraw.StateError, match="queue belongs to another context"):
        cl.Context.from_handle(cl_ctx.handle, queue=both.queue)
    unordered = pyopencl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    queue = pyopencl.CommandQueue(both.context, properties=unordered)
    with pytest.raises(ValueError, match="out of order"):
        cl.Context.from_handle(both.context, queue=queue)


@pytest.mark.parametrize("shares_queue", [False, True])
def test_their_context_and_queue_are_given_back(pyopencl, device, shares_queue):
    context = pyopencl.Context([device])
    queue = pyopencl.CommandQueue(context)
    before = context.reference_count, queue.reference_count
    with cl.Context.from_handle(context, queue=queue if shares_queue else None) as ctx:
        assert (ctx.handle, ctx.device.handle) == (context.int_ptr, device.int_ptr)
        assert (ctx.queue.handle == queue.int_ptr) == shares_queue
        assert context.reference_count > before[0]
    gc.collect()
    cl._backend.commands.held.sweep()
    assert (context.reference_count, queue.reference_count) == before


def test_they_may_go_first_and_be_the_first_to_load_the_driver(device):
    code = """
        import sys, numpy as np, pyopencl as p
        listed = (it for platform in p.get_platforms() for it in platform.get_devices())
        context = p.Context([next(it for it in listed if it.name.strip() == sys.argv[1])])
        queue = p.CommandQueue(context)
        theirs = p.Buffer(context, p.mem_flags.COPY_HOST_PTR, hostbuf=np.uint32([1, 2]))
        from clraw import cl
        ctx = cl.Context.from_handle(context.int_ptr, queue=queue.int_ptr)
        ours = ctx.buffer_from_handle(theirs.int_ptr, 2, "uint32")
        del context, queue, theirs
        ctx.build(sys.argv[2]).add.over(2)(ours, 1)
        print(ours.tolist())
    """
    assert output_of(code, device.name.strip(), SOURCE) == "[2, 3]\n"


def test_a_context_with_several_devices_needs_one_chosen(pyopencl):
    code = """
        import sys, pyopencl as p, pytest
        from clraw import cl
        pocl = next(it for it in p.get_platforms() if "Portable" in it.name)
        context = p.Context(pocl.get_devices())
        first, second = context.devices
        queue = p.CommandQueue(context, second)
        with pytest.raises(ValueError, match="several devices.*device="):
            cl.Context.from_handle(context)
        with pytest.raises(ValueError, match="this queue works on"):
            cl.Context.from_handle(context, device=first, queue=queue)
        with pytest.raises(ValueError, match="not one of this context's devices"):
            cl.Context.from_handle(p.Context([first]), device=second)
        ours = next(it for it in cl.devices() if it.handle == second.int_ptr)
        for how in (1, second, second.int_ptr, ours, None):
            with cl.Context.from_handle(context, device=how, queue=None if how else queue) as ctx:
                numbers = ctx.buffer([1, 2], "uint32")
                ctx.build(sys.argv[1]).add.over(2)(numbers, 1)
                assert (ctx.device, numbers.tolist()) == (ours, [2, 3])
    """
    output_of(code, SOURCE, POCL_DEVICES="pthread pthread")


def test_a_sub_device_is_retained(pyopencl, device):
    if device.partition_max_sub_devices < 2:
        pytest.skip("this device has no sub-devices")
    part, *_ = device.create_sub_devices([pyopencl.device_partition_property.EQUALLY, 1])
    queue = pyopencl.CommandQueue(pyopencl.Context([part]), part)
    before = part.reference_count
    with cl.Context.from_handle(queue.context, queue=queue) as ctx:
        ours = ctx.device
    assert (ours.max_compute_units, part.reference_count) == (1, before + 1)


def test_a_buffer_of_theirs_as_an_argument_says_how_to_adopt_it(cl_ctx, pyopencl):
    theirs = pyopencl.Buffer.from_int_ptr((ours := cl_ctx.zeros(1, "int32")).handle)
    with pytest.raises(
        TypeError, match=r"Buffer of pyopencl, which ctx\.buffer_from_handle adopts"
    ):
        cl_ctx.build("kernel void f(global int *y) { *y = 1; }").f.over(1)(theirs)
    assert ours.tolist() == [0]


@pytest.mark.parametrize("lanes", [2, 3, 4, 16])
def test_its_vector_records_are_host_data_for_a_buffer_of_vectors(pyopencl, cl_ctx, lanes):
    from pyopencl import cltypes

    rows, vector = counting((4, lanes), "float32"), clraw.vec("float32", lanes)
    made = [getattr(cltypes, f"make_float{lanes}")(*row) for row in rows]
    records = np.array(made)
    for host in (made, records, list(records)):
        assert_holds(cl_ctx.buffer(host, vector), rows)
    buffer = cl_ctx.zeros(2, vector)
    buffer.write(records[::2])
    buffer.read(into=records[1::2])
    assert_holds(cl_ctx.buffer(records, vector), rows[[0, 0, 2, 2]])
    with pytest.raises(TypeError, match="needs int32 data, got float32"):
        cl_ctx.zeros(4, clraw.vec("int32", lanes)).write(records)
