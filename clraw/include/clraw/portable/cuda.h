/* The CUDA side of clraw/portable.h, for nvcc and for NVRTC, which has no system headers. */

#ifdef __CUDACC_RTC__
typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned int uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;
#ifndef assert
#define assert(condition) ((condition) ? (void)0 : __trap())
#endif
#else
#include <assert.h>
#include <stdint.h>
#endif

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

#define global_mem
#define local_mem
#define constant_mem const

/* A kernel goes by its plain name, as on OpenCL. A template cannot: for those, define this. */
#ifndef CLRAW_CXX_LINKAGE
#undef __global__
#ifdef __location__
#define __global__ extern "C" __location__(global)
#else
#define __global__ extern "C" __attribute__((global))
#endif
#endif

#define CLRAW_INLINE __device__ inline

extern "C++" { /* whatever the file has wrapped itself in */

#define CLRAW_AXIS(axis)                                                                    \
    CLRAW_INLINE uint get_global_id_##axis() {                                              \
        return blockIdx.axis * blockDim.axis + threadIdx.axis;                              \
    }                                                                                       \
    CLRAW_INLINE uint get_local_id_##axis() { return threadIdx.axis; }                      \
    CLRAW_INLINE uint get_group_id_##axis() { return blockIdx.axis; }                       \
    CLRAW_INLINE uint get_global_size_##axis() { return gridDim.axis * blockDim.axis; }     \
    CLRAW_INLINE uint get_local_size_##axis() { return blockDim.axis; }                     \
    CLRAW_INLINE uint get_num_groups_##axis() { return gridDim.axis; }
CLRAW_AXIS(x)
CLRAW_AXIS(y)
CLRAW_AXIS(z)

/* Atomics. CUDA has most of the 64-bit ones for unsigned long long alone. */

typedef unsigned long long clraw_bits;
template <class T> struct clraw_wide {};
template <> struct clraw_wide<long> { typedef long type; typedef long long ordered; };
template <> struct clraw_wide<long long> { typedef long long type, ordered; };
template <> struct clraw_wide<ulong> { typedef ulong type; typedef clraw_bits ordered; };
template <> struct clraw_wide<clraw_bits> { typedef clraw_bits type, ordered; };

#define CLRAW_WIDE typename clraw_wide<T>::type
#define CLRAW_ATOMIC(name, As)                                              \
    template <class T> CLRAW_INLINE CLRAW_WIDE name(T *at, CLRAW_WIDE by) { \
        return (T)name((As *)at, (As)by);                                   \
    }
CLRAW_ATOMIC(atomicAdd, clraw_bits)
CLRAW_ATOMIC(atomicExch, clraw_bits)
CLRAW_ATOMIC(atomicAnd, clraw_bits)
CLRAW_ATOMIC(atomicOr, clraw_bits)
CLRAW_ATOMIC(atomicXor, clraw_bits)
CLRAW_ATOMIC(atomicMin, typename clraw_wide<T>::ordered)
CLRAW_ATOMIC(atomicMax, typename clraw_wide<T>::ordered)

template <class T> CLRAW_INLINE CLRAW_WIDE atomicSub(T *at, CLRAW_WIDE by) {
    return (T)atomicAdd((clraw_bits *)at, 0 - (clraw_bits)by);
}

template <class T> CLRAW_INLINE CLRAW_WIDE atomicCAS(T *at, CLRAW_WIDE expected, CLRAW_WIDE value) {
    return (T)atomicCAS((clraw_bits *)at, (clraw_bits)expected, (clraw_bits)value);
}

/* Surfaces. CUDA counts x in bytes. */

typedef cudaSurfaceObject_t surface_t;
typedef cudaSurfaceObject_t const_surface_t;

CLRAW_INLINE uint4 read_surface(const_surface_t surface, int x, int y) {
    uchar4 pixel;
    surf2Dread(&pixel, surface, 4 * x, y, cudaBoundaryModeClamp);
    return uint4{pixel.x, pixel.y, pixel.z, pixel.w};
}

CLRAW_INLINE uchar clraw_byte(uint channel) { return channel < 255 ? channel : 255; }

CLRAW_INLINE void write_surface(surface_t surface, int x, int y, uint4 color) {
    uchar4 pixel = {clraw_byte(color.x), clraw_byte(color.y), clraw_byte(color.z),
                    clraw_byte(color.w)};
    surf2Dwrite(pixel, surface, 4 * x, y, cudaBoundaryModeZero);
}

CLRAW_INLINE float read_surface_float(const_surface_t surface, int x, int y) {
    float value;
    surf2Dread(&value, surface, 4 * x, y, cudaBoundaryModeClamp);
    return value;
}

CLRAW_INLINE void write_surface_float(surface_t surface, int x, int y, float value) {
    surf2Dwrite(value, surface, 4 * x, y, cudaBoundaryModeZero);
}

/* Clamps */

#ifndef clamp8
/* A conversion by a constructor ranks below all others, so the file's own clamp8 wins. */
struct clraw_any_int {
    int value;
    __device__ clraw_any_int(int given) : value(given) {}
};

CLRAW_INLINE int clamp8(clraw_any_int any) {
    return any.value < 0 ? 0 : any.value > 255 ? 255 : any.value;
}
#endif

#ifndef clamp_vs
/* A vector's first lane, or else the scalar itself. */
template <class V> CLRAW_INLINE auto clraw_lanes(V &value, int) -> decltype(&value.x) {
    return &value.x;
}
template <class V> CLRAW_INLINE V *clraw_lanes(V &value, long) { return &value; }

template <class T, class Low, class High> CLRAW_INLINE T clraw_clamp(T lane, Low low, High high) {
    lane = lane > (T)low ? lane : (T)low; /* NaN gives `low`, as on OpenCL */
    return lane < (T)high ? lane : (T)high;
}

template <class V, class Low, class High> CLRAW_INLINE V clamp_vs(V value, Low low, High high) {
    auto lanes = clraw_lanes(value, 0);
    for (uint i = 0; i < sizeof(value) / sizeof(*lanes); i++)
        lanes[i] = clraw_clamp(lanes[i], low, high);
    return value;
}
#endif

} /* extern "C++" */
