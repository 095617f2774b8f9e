/* The portable dialect: one kernel file that compiles as OpenCL C 1.2 and as CUDA.
 *
 * qualifiers  __global__ __device__ __host__ __forceinline__ __noinline__ __shared__ __constant__
 *             __restrict__, and global_mem, local_mem and constant_mem for what a pointer points to
 * places      get_global_id_x() get_local_id_x() get_group_id_x() get_global_size_x()
 *             get_local_size_x() get_num_groups_x(), and the same with y and z; all unsigned
 * types       int8_t to uint64_t, uchar ushort uint ulong, color_t (a uint4), vectors of 2 to 4
 * values      make_int2() and all its kin, clamp_vs(vector, low, high), clamp8() or Image_clamp8()
 * sharing     __syncthreads(), and atomicAdd Sub Exch Min Max And Or Xor CAS on integers of 32 and
 *             64 bits; atomicAdd on floats too
 * surfaces    read_surface(const_surface_t, x, y) and write_surface(surface_t, x, y, color) for
 *             8-bit RGBA, and read_surface_float and write_surface_float for one float a pixel.
 *             Outside the surface, a read gives the nearest pixel and a write does nothing.
 * checks      assert(), which does nothing on OpenCL
 *
 * A file's own clamp8 or make_* wins over the one here, be it a function or a macro, before or
 * after this. CUDA has its make_* built in, so there only a macro can replace one of them.
 */

// Outside the guard: a .gpu file has this header already when it defines the flag.
#if defined(CL_ARGS_WORKAROUND) && !defined(GPU_CL_ARGS_WORKAROUND)
#define GPU_CL_ARGS_WORKAROUND
#endif

#ifndef CLRAW_PORTABLE_H
#define CLRAW_PORTABLE_H

#if defined(__OPENCL_VERSION__) || defined(__OPENCL_C_VERSION__)
#include <clraw/portable/opencl.h>
#elif defined(__CUDACC__) || defined(__CUDA__)
#include <clraw/portable/cuda.h>
#else
#error "clraw/portable.h needs an OpenCL or a CUDA compiler"
#endif

typedef uint4 color_t;

#ifndef Image_clamp8
#define Image_clamp8 clamp8
#endif

#endif
