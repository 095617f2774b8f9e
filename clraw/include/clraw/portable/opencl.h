/* The OpenCL side of clraw/portable.h. */

#undef __global__
#undef __device__
#undef __host__
#undef __forceinline__
#undef __noinline__
#undef __shared__
#undef __constant__
#undef __syncthreads
#define __global__ __kernel
#define __device__
#define __host__
#define __forceinline__ __attribute__((always_inline))
#define __noinline__ __attribute__((noinline))
#define __shared__ __local
#define __constant__ __constant
#define __syncthreads() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define global_mem __global
#define local_mem __local
#define constant_mem __constant

#ifndef assert
#define assert(condition) ((void)0)
#endif

typedef char int8_t;
typedef uchar uint8_t;
typedef short int16_t;
typedef ushort uint16_t;
typedef int int32_t;
typedef uint uint32_t;
typedef long int64_t;
typedef ulong uint64_t;
typedef long2 longlong2;
typedef long3 longlong3;
typedef long4 longlong4;
typedef ulong2 ulonglong2;
typedef ulong3 ulonglong3;
typedef ulong4 ulonglong4;

#define CLRAW_INLINE static inline __attribute__((unused))
#define CLRAW_OVERLOAD CLRAW_INLINE __attribute__((overloadable))

#define CLRAW_AXIS(axis, index)                                                        \
    CLRAW_INLINE uint get_global_id_##axis(void) { return get_global_id(index); }      \
    CLRAW_INLINE uint get_local_id_##axis(void) { return get_local_id(index); }        \
    CLRAW_INLINE uint get_group_id_##axis(void) { return get_group_id(index); }        \
    CLRAW_INLINE uint get_global_size_##axis(void) { return get_global_size(index); }  \
    CLRAW_INLINE uint get_local_size_##axis(void) { return get_local_size(index); }    \
    CLRAW_INLINE uint get_num_groups_##axis(void) { return get_num_groups(index); }
CLRAW_AXIS(x, 0)
CLRAW_AXIS(y, 1)
CLRAW_AXIS(z, 2)

/* Atomics */

#define CLRAW_ATOMIC(name, builtin, T)                                                  \
    CLRAW_OVERLOAD T name(volatile __global T *at, T by) { return builtin(at, by); }    \
    CLRAW_OVERLOAD T name(volatile __local T *at, T by) { return builtin(at, by); }
#define CLRAW_ATOMIC_CAS(builtin, space, T)                                             \
    CLRAW_OVERLOAD T atomicCAS(volatile space T *at, T expected, T value) {             \
        return builtin(at, expected, value);                                            \
    }
#define CLRAW_ATOMICS(prefix, T)                                                        \
    CLRAW_ATOMIC(atomicAdd, prefix##_add, T)                                            \
    CLRAW_ATOMIC(atomicSub, prefix##_sub, T)                                            \
    CLRAW_ATOMIC(atomicExch, prefix##_xchg, T)                                          \
    CLRAW_ATOMIC(atomicMin, prefix##_min, T)                                            \
    CLRAW_ATOMIC(atomicMax, prefix##_max, T)                                            \
    CLRAW_ATOMIC(atomicAnd, prefix##_and, T)                                            \
    CLRAW_ATOMIC(atomicOr, prefix##_or, T)                                              \
    CLRAW_ATOMIC(atomicXor, prefix##_xor, T)                                            \
    CLRAW_ATOMIC_CAS(prefix##_cmpxchg, __global, T)                                     \
    CLRAW_ATOMIC_CAS(prefix##_cmpxchg, __local, T)
CLRAW_ATOMICS(atomic, int)
CLRAW_ATOMICS(atomic, uint)

#if defined(cl_khr_int64_base_atomics) && defined(cl_khr_int64_extended_atomics)
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
CLRAW_ATOMICS(atom, long)
CLRAW_ATOMICS(atom, ulong)
#endif

#define CLRAW_ATOMIC_ADD_FLOAT(space)                                                   \
    CLRAW_OVERLOAD float atomicAdd(volatile space float *at, float by) {                \
        volatile space uint *bits = (volatile space uint *)at;                          \
        uint expected, found = *bits;                                                   \
        do {                                                                            \
            expected = found;                                                           \
            found = atomic_cmpxchg(bits, expected, as_uint(as_float(expected) + by));   \
        } while (found != expected);                                                    \
        return as_float(found);                                                         \
    }
CLRAW_ATOMIC_ADD_FLOAT(__global)
CLRAW_ATOMIC_ADD_FLOAT(__local)

/* Surfaces. These are macros since PoCL misreads an image behind a typedef. */

#define surface_t __write_only image2d_t
#define const_surface_t __read_only image2d_t

#ifdef __IMAGE_SUPPORT__
#define CLRAW_NEAREST (CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST)

CLRAW_INLINE bool clraw_is_on(surface_t surface, int x, int y) {
    return x >= 0 && y >= 0 && x < get_image_width(surface) && y < get_image_height(surface);
}

/* To CUDA a pixel is four bytes, so "rgba8" and "rgba8ui" must come to the same. */
CLRAW_INLINE uint4 read_surface(const_surface_t surface, int x, int y) {
    const sampler_t nearest = CLRAW_NEAREST;
    if (get_image_channel_data_type(surface) == CLK_UNORM_INT8)
        return convert_uint4(read_imagef(surface, nearest, (int2)(x, y)) * 255.0f + 0.5f);
    return read_imageui(surface, nearest, (int2)(x, y));
}

CLRAW_INLINE void write_surface(surface_t surface, int x, int y, uint4 color) {
    if (!clraw_is_on(surface, x, y))
        return;
    color = min(color, 255u);
    if (get_image_channel_data_type(surface) == CLK_UNORM_INT8)
        write_imagef(surface, (int2)(x, y), convert_float4(color) / 255.0f);
    else
        write_imageui(surface, (int2)(x, y), color);
}

CLRAW_INLINE float read_surface_float(const_surface_t surface, int x, int y) {
    const sampler_t nearest = CLRAW_NEAREST;
    return read_imagef(surface, nearest, (int2)(x, y)).x;
}

CLRAW_INLINE void write_surface_float(surface_t surface, int x, int y, float value) {
    if (clraw_is_on(surface, x, y))
        write_imagef(surface, (int2)(x, y), (float4)(value));
}
#endif

/* Functions that give way to the file's own.
 *
 * A macro would garble the file's definition, and a plain function would clash with it. So these
 * are overloads that take complex numbers: every number converts to one, but Clang ranks that
 * below any other conversion. Vectors would rank as low, but they turn `true` into -1.
 */

#ifdef __has_extension
#if __has_extension(overloadable_unmarked)
#define CLRAW_DEFAULT CLRAW_OVERLOAD
#define CLRAW_ANY(T) _Complex T
#endif
#endif
#ifndef CLRAW_DEFAULT
#define CLRAW_DEFAULT CLRAW_INLINE
#define CLRAW_ANY(T) T
#endif

#ifndef clamp8
CLRAW_DEFAULT int clamp8(CLRAW_ANY(int) value) { return clamp((int)value, 0, 255); }
#endif

#ifndef clamp_vs
#define clamp_vs clamp
#endif

#define CLRAW_MAKE2(V, T) \
    CLRAW_DEFAULT V make_##V(CLRAW_ANY(T) x, CLRAW_ANY(T) y) { return (V)((T)x, (T)y); }
#define CLRAW_MAKE3(V, T)                                                       \
    CLRAW_DEFAULT V make_##V(CLRAW_ANY(T) x, CLRAW_ANY(T) y, CLRAW_ANY(T) z) {  \
        return (V)((T)x, (T)y, (T)z);                                           \
    }
#define CLRAW_MAKE4(V, T)                                                                       \
    CLRAW_DEFAULT V make_##V(CLRAW_ANY(T) x, CLRAW_ANY(T) y, CLRAW_ANY(T) z, CLRAW_ANY(T) w) {  \
        return (V)((T)x, (T)y, (T)z, (T)w);                                                     \
    }

#ifndef make_char2
CLRAW_MAKE2(char2, char)
#endif
#ifndef make_char3
CLRAW_MAKE3(char3, char)
#endif
#ifndef make_char4
CLRAW_MAKE4(char4, char)
#endif
#ifndef make_uchar2
CLRAW_MAKE2(uchar2, unsigned char)
#endif
#ifndef make_uchar3
CLRAW_MAKE3(uchar3, unsigned char)
#endif
#ifndef make_uchar4
CLRAW_MAKE4(uchar4, unsigned char)
#endif
#ifndef make_short2
CLRAW_MAKE2(short2, short)
#endif
#ifndef make_short3
CLRAW_MAKE3(short3, short)
#endif
#ifndef make_short4
CLRAW_MAKE4(short4, short)
#endif
#ifndef make_ushort2
CLRAW_MAKE2(ushort2, unsigned short)
#endif
#ifndef make_ushort3
CLRAW_MAKE3(ushort3, unsigned short)
#endif
#ifndef make_ushort4
CLRAW_MAKE4(ushort4, unsigned short)
#endif
#ifndef make_int2
CLRAW_MAKE2(int2, int)
#endif
#ifndef make_int3
CLRAW_MAKE3(int3, int)
#endif
#ifndef make_int4
CLRAW_MAKE4(int4, int)
#endif
#ifndef make_uint2
CLRAW_MAKE2(uint2, unsigned int)
#endif
#ifndef make_uint3
CLRAW_MAKE3(uint3, unsigned int)
#endif
#ifndef make_uint4
CLRAW_MAKE4(uint4, unsigned int)
#endif
#ifndef make_long2
CLRAW_MAKE2(long2, long)
#endif
#ifndef make_long3
CLRAW_MAKE3(long3, long)
#endif
#ifndef make_long4
CLRAW_MAKE4(long4, long)
#endif
#ifndef make_ulong2
CLRAW_MAKE2(ulong2, unsigned long)
#endif
#ifndef make_ulong3
CLRAW_MAKE3(ulong3, unsigned long)
#endif
#ifndef make_ulong4
CLRAW_MAKE4(ulong4, unsigned long)
#endif
#ifndef make_longlong2
CLRAW_MAKE2(longlong2, long)
#endif
#ifndef make_longlong3
CLRAW_MAKE3(longlong3, long)
#endif
#ifndef make_longlong4
CLRAW_MAKE4(longlong4, long)
#endif
#ifndef make_ulonglong2
CLRAW_MAKE2(ulonglong2, unsigned long)
#endif
#ifndef make_ulonglong3
CLRAW_MAKE3(ulonglong3, unsigned long)
#endif
#ifndef make_ulonglong4
CLRAW_MAKE4(ulonglong4, unsigned long)
#endif
#ifndef make_float2
CLRAW_MAKE2(float2, float)
#endif
#ifndef make_float3
CLRAW_MAKE3(float3, float)
#endif
#ifndef make_float4
CLRAW_MAKE4(float4, float)
#endif

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#ifndef make_double2
CLRAW_MAKE2(double2, double)
#endif
#ifndef make_double3
CLRAW_MAKE3(double3, double)
#endif
#ifndef make_double4
CLRAW_MAKE4(double4, double)
#endif
#endif
