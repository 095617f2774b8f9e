"""Every feature of the portable dialect, through clraw and, where they exist, CUDA's compilers."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, output_of, run_python

import clraw

PRELUDE = "#include <clraw/portable.h>\n"
INCLUDE = f"-I{clraw.include_dir()}"
EXAMPLE = ROOT / "examples" / "warp_blend"
PLACES = ["global_id", "local_id", "group_id", "global_size", "local_size", "num_groups"]
INTEGERS = ["int32_t", "uint32_t", "int64_t", "uint64_t"]
SCALARS = ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "float", "double"]
SCALARS += ["longlong", "ulonglong"]
VECTORS = [(scalar, lanes) for scalar in SCALARS for lanes in (2, 3, 4)]


def stores(expressions):
    return "".join(f"out[{index}] = {it};\n" for index, it in enumerate(expressions))


MADE = [
    f"make_{scalar}{lanes}({', '.join(['true', '2u', '3.0f', 'four'][:lanes])}).{lane}"
    for scalar, lanes in VECTORS
    for lane in "xyzw"[:lanes]
]
VALUES = {
    **{f"sizeof({u}int{bits}_t)": bits // 8 for u in ("", "u") for bits in (8, 16, 32, 64)},
    **{f"({u}int{bits}_t)-1 < 1": not u for u in ("", "u") for bits in (8, 16, 32, 64)},
    "(int64_t)four << 40": 4 << 40,
    "sizeof(color_t)": 16,
    "get_global_id_x() - 1": 2**32 - 1,
    "clamp8(-four)": 0,
    "clamp8(four)": 4,
    "Image_clamp8(four * 64u)": 255,
    "clamp_vs(make_int2(-9, four), -1, 3).x": -1,
    "clamp_vs(make_float4(0, 0, 0, four), 1.0f, 3.0f).w": 3,
    "clamp_vs(make_uint3(0, 0, four), 1u, 9u).z": 4,
    "clamp_vs(four, 5, 6)": 5,
    "entry(primes, 2)": 5,
    "twice(four)": 8,
}
ATOMICS = """
__global__ void atomics_T(global_mem T *out, T unit) {
    __shared__ T subtotal;
    T id = get_global_id_x();
    if (get_local_id_x() == 0) subtotal = 0;
    __syncthreads();
    atomicAdd(&subtotal, unit);
    __syncthreads();
    if (get_local_id_x() == 0) atomicAdd(out, subtotal);
    atomicSub(out + 1, unit);
    atomicMin(out + 2, (id - 3) * unit);
    atomicMax(out + 3, (id - 3) * unit);
    atomicAnd(out + 4, ~(unit << id));
    atomicOr(out + 5, unit << id);
    atomicXor(out + 6, unit << id % 7);
    atomicAdd(out + 7, atomicExch(out + 8, unit));
    if (atomicCAS(out + 9, 0, unit) == 0) atomicAdd(out + 10, 1);
}
"""
SOURCE = f"""{PRELUDE}
#if !defined(__CUDACC__) && !defined(cl_khr_fp64)
#define make_double2 make_float2
#define make_double3 make_float3
#define make_double4 make_float4
#endif
__constant__ int primes[3] = {{2, 3, 5}};
static __device__ __forceinline__ int entry(constant_mem int *table, int i) {{ return table[i]; }}
__host__ __device__ int mirrored(local_mem const int *tile, int i) {{ return tile[7 - i]; }}
__device__ __noinline__ int twice(int i) {{ return 2 * i; }}

__global__ void places(global_mem uint32_t *__restrict__ out) {{
    uint32_t row = get_global_id_z() * get_global_size_y() + get_global_id_y();
    out += 18 * (row * get_global_size_x() + get_global_id_x());
    {stores(f"get_{place}_{axis}()" for place in PLACES for axis in "xyz")}
}}
__global__ void made(global_mem int *out, int four) {{ {stores(MADE)} }}
__global__ void values(global_mem int64_t *out, int four) {{ assert(four == 4); {stores(VALUES)} }}
__global__ void reverse(global_mem int *data) {{
    __shared__ int tile[8];
    tile[get_local_id_x()] = data[get_global_id_x()];
    __syncthreads();
    data[get_global_id_x()] = mirrored(tile, get_local_id_x());
}}
{"".join(ATOMICS.replace("T", name) for name in INTEGERS)}
__global__ void add_floats(global_mem float *out) {{ atomicAdd(out, 0.5f); }}
__global__ void shift(surface_t to, const_surface_t from) {{
    int x = (int)get_global_id_x() - 1, y = (int)get_global_id_y() - 1;
    color_t color = read_surface(from, x - 1, y + 1);
    write_surface(to, x, y, make_uint4(color.w, color.z, color.y, 2 * color.x));
}}
__global__ void shift_floats(surface_t to, const_surface_t from) {{
    int x = (int)get_global_id_x() - 1, y = (int)get_global_id_y() - 1;
    write_surface_float(to, x, y, 2 * read_surface_float(from, x - 1, y + 1));
}}
"""


class ThroughClraw:
    def __init__(self, ctx):
        self.ctx = ctx

    def run(self, source, name, size, group, *args):
        self.ctx.build(source, options="-Werror")[name].over(size, group)(*args)

    def paint(self, name, size, pixels, pixel_format):
        to = self.ctx.image(np.zeros_like(pixels), pixel_format)
        self.run(SOURCE, name, size, None, to, self.ctx.image(pixels, pixel_format))
        return to.numpy().reshape(pixels.shape)


class ThroughCuPy:
    def __init__(self, cupy, backend):
        self.cupy, self.backend = cupy, backend

    def run(self, source, name, size, group, *args):
        module = self.cupy.RawModule(code=source, options=(INCLUDE,), backend=self.backend)
        moved = [self.cupy.asarray(it) if isinstance(it, np.ndarray) else it for it in args]
        groups = tuple(whole // part for whole, part in zip(size, group, strict=True))
        module.get_function(name)(groups, group, tuple(moved))
        for host, device in zip(args, moved, strict=True):
            if host is not device:
                host[...] = device.get()

    def paint(self, name, size, pixels, pixel_format):
        result = np.zeros_like(pixels)
        (array, to), (_kept, source) = self._surface(result), self._surface(pixels)
        self.run(SOURCE, name, size, (1, 1), to, source)
        array.copy_to(result.reshape(len(result), -1))
        return result

    def _surface(self, pixels):
        from cupy.cuda import runtime, texture

        is_float = pixels.dtype == np.float32
        bits, kind = ((32, 0, 0, 0), "Float") if is_float else ((8, 8, 8, 8), "Unsigned")
        layout = texture.ChannelFormatDescriptor(
            *bits, getattr(runtime, f"cudaChannelFormatKind{kind}")
        )
        height, width = pixels.shape[:2]
        array = texture.CUDAarray(layout, width, height, flags=runtime.cudaArraySurfaceLoadStore)
        array.copy_from(pixels.reshape(height, -1))
        resource = texture.ResourceDescriptor(runtime.cudaResourceTypeArray, cuArr=array)
        return array, texture.SurfaceObject(resource)


def cupy_or_skip():
    cupy = pytest.importorskip("cupy", exc_type=ImportError)
    if not cupy.is_available():
        pytest.skip("this needs a CUDA device")
    return cupy


def nvcc_or_skip():
    return shutil.which("nvcc") or pytest.skip("this needs nvcc")


@pytest.fixture(scope="module", params=["clraw", "nvrtc", "nvcc"])
def device(request):
    if request.param == "clraw":
        return ThroughClraw(request.getfixturevalue("cl_ctx"))
    if request.param == "nvcc":
        nvcc_or_skip()
    return ThroughCuPy(cupy_or_skip(), request.param)


def test_ids_and_sizes(device):
    size, group = np.array([4, 9, 10]), np.array([2, 3, 2])
    out = np.zeros((10, 9, 4, 6, 3), np.uint32)
    device.run(SOURCE, "places", (4, 9, 10), (2, 3, 2), out)
    ids = np.stack(np.indices((10, 9, 4))[::-1], axis=-1)
    places = np.broadcast_arrays(ids, ids % group, ids // group, size, group, size // group)
    np.testing.assert_array_equal(out, np.stack(places, axis=-2))


def test_every_constructor(device):
    out = np.zeros(len(MADE), np.int32)
    device.run(SOURCE, "made", (1,), (1,), out, np.int32(4))
    assert out.tolist() == [lane + 1 for _, lanes in VECTORS for lane in range(lanes)]


def test_types_and_clamps(device):
    out = np.zeros(len(VALUES), np.int64)
    device.run(SOURCE, "values", (1,), (1,), out, np.int32(4))
    assert dict(zip(VALUES, out.tolist(), strict=True)) == VALUES


def test_shared_memory_and_barriers(device):
    data = np.arange(24, dtype=np.int32)
    device.run(SOURCE, "reverse", (24,), (8,), data)
    np.testing.assert_array_equal(data.reshape(3, 8), np.arange(24).reshape(3, 8)[:, ::-1])


@pytest.mark.parametrize("name", INTEGERS)
def test_integer_atomics(device, name):
    dtype = np.dtype(name.removesuffix("_t"))
    unit = 1 << 8 * dtype.itemsize - 24
    out = np.array([0, 20 * unit, unit, 0, 0x1FFFF * unit, *[0] * 6], dtype)
    device.run(SOURCE, f"atomics_{name}", (16,), (4,), out, dtype.type(unit))
    least, most = (-3, 12) if dtype.kind == "i" else (0, 2**24 - 1)
    units = [16, 4, least, most, 0x10000, 0xFFFF, 0b11, 15, 1, 1]
    assert out.tolist() == [count * unit for count in units] + [1]


def test_float_atomics(device):
    out = np.ones(1, np.float32)
    device.run(SOURCE, "add_floats", (4096,), (64,), out)
    assert out.tolist() == [2049]


def shifted(pixels):
    """Each pixel's neighbour to the lower left, or the nearest to that."""
    rows, columns = np.indices(pixels.shape[:2])
    return pixels[np.minimum(rows + 1, len(pixels) - 1), np.maximum(columns - 1, 0)]


@pytest.mark.parametrize("pixel_format", ["rgba8", "rgba8ui"])
def test_colour_surfaces(device, pixel_format):
    pixels = (np.arange(20 * 24 * 4) * 7 % 257).astype(np.uint8).reshape(20, 24, 4)
    wanted = np.minimum(shifted(pixels)[..., ::-1] * [1, 1, 1, 2], 255)
    np.testing.assert_array_equal(device.paint("shift", (26, 22), pixels, pixel_format), wanted)


def test_float_surfaces(device):
    pixels = np.arange(12, dtype=np.float32).reshape(3, 4)
    painted = device.paint("shift_floats", (6, 5), pixels, "r32f")
    np.testing.assert_array_equal(painted, 2 * shifted(pixels))


# Each gives 7 where the prelude's would not. CUDA's built-in make_int2 cannot be defined again.
OWN_FUNCTIONS = """
    {0} unsigned char clamp8(int value) {{ return 7; }}
    #ifndef __CUDACC__
    {0} int2 make_int2(int x, int y) {{ return (int2)(7, y); }}
    #else
    #define make_int2(x, y) int2{{7, 0}}
    #endif
"""
OWN = {
    "function": OWN_FUNCTIONS.format("ON_DEVICE"),
    "static-inline": OWN_FUNCTIONS.format("static inline ON_DEVICE"),
    "macro": "#define clamp8(value) 7\n#define make_int2(x, y) make_int3(7, y, 0)\n",
    "plain-macro": "#define clamp8 7 + 0 *\n#define make_int2(x, y) make_int3(7, y, 0)\n"
    "#define make_float2 (float2)\n",
}
ON_DEVICE = "#ifdef __CUDACC__\n#define ON_DEVICE __device__\n#else\n#define ON_DEVICE\n#endif\n"


def with_own(kind, place):
    parts = [OWN[kind], PRELUDE] if place == "before" else [PRELUDE, OWN[kind]]
    calls = "clamp8(1)", "Image_clamp8(id)", "make_int2(1, 2).x", "make_int2(id, 2.0f).x"
    return f"""{ON_DEVICE}{"".join(parts)}{PRELUDE}
        __global__ void own(global_mem int *out) {{
            uint id = get_global_id_x();
            {stores([*calls, "make_uint2(1, 2).y"])}
        }}"""


@pytest.mark.parametrize("place", ["before", "after"])
@pytest.mark.parametrize("kind", OWN)
def test_a_files_own_definitions_win(device, kind, place):
    out = np.zeros(5, np.int32)
    device.run(with_own(kind, place), "own", (1,), (1,), out)
    assert out.tolist() == [7, 7, 7, 7, 2]


@pytest.mark.parametrize("is_defined", [False, True])
def test_the_argument_workaround_flag(device, is_defined):
    source = f"""{"#define CL_ARGS_WORKAROUND" * is_defined}\n{PRELUDE}
        __global__ void flag(global_mem int *out) {{
        #ifdef GPU_CL_ARGS_WORKAROUND
            *out = 1;
        #endif
        }}"""
    out = np.zeros(1, np.int32)
    device.run(source, "flag", (1,), (1,), out)
    assert out.tolist() == [is_defined]


def test_assert_does_nothing_on_opencl(cl_ctx):
    source = PRELUDE + "__global__ void f(global_mem int *n) { assert(--*n > 9); *n += 1; }"
    count = np.zeros(1, np.int32)
    cl_ctx.build(source).f.over(1)(count)
    assert count.tolist() == [1]


@pytest.mark.parametrize("source", [SOURCE, with_own("function", "after")], ids=["all", "own"])
def test_nvcc_compiles_it(source, tmp_path):
    (tmp_path / "kernels.cu").write_text(source)
    command = [nvcc_or_skip(), INCLUDE, "-c", "kernels.cu"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


RUN = "import runpy, sys; del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"


def test_the_example_gives_the_same_pixels_through_cupy():
    cupy_or_skip()
    assert "CuPy: all" in output_of(RUN, EXAMPLE.with_suffix(".py"), "--cupy")


def test_the_example_notices_a_wrong_answer(tmp_path):
    script = shutil.copy(EXAMPLE.with_suffix(".py"), tmp_path)
    source = EXAMPLE.with_suffix(".gpu").read_text()
    Path(script).with_suffix(".gpu").write_text(source.replace("whole / 2", "0"))
    assert "are wrong" in run_python(RUN, script).stderr
