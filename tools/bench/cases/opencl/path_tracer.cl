#include "philox.h"

enum { MATTE, METAL, GLASS };

typedef struct { float3 center; float radius; float3 color; int material; } Sphere;
typedef struct { uint stream, pairs; uint2 spare; } Random;

// Numbers are always drawn in pairs, so every other call makes a block.
float2 uniform_pair(Random *rng) {
    uint2 words = rng->spare;
    if (rng->pairs % 2 == 0) {
        uint4 block = philox(1, rng->stream, rng->pairs / 2);
        words = block.xy;
        rng->spare = block.zw;
    }
    rng->pairs++;
    return convert_float2(words >> 8) * 0x1p-24f;
}

float3 unit(float3 v) { return v * rsqrt(dot(v, v)); }

float3 scatter(float3 normal, int material, float3 direction, float2 random) {
    if (material == MATTE) {
        float z = 2 * random.x - 1, ring = sqrt(1 - z * z), angle = 2 * M_PI_F * random.y;
        return unit(normal * 1.0001f + (float3)(ring * cos(angle), ring * sin(angle), z));
    }
    float cosine = dot(direction, normal);
    if (material == GLASS) {
        float ratio = cosine > 0 ? 1.5f : 1 / 1.5f, rest = 1 - fabs(cosine);
        float square = 1 - ratio * ratio * (1 - cosine * cosine);
        if (square > 0 && random.x > 0.04f + 0.96f * (rest * rest) * (rest * rest) * rest) {
            float bent = copysign(sqrt(square), cosine);
            return unit(ratio * direction + (bent - ratio * cosine) * normal);
        }
    }
    return direction - 2 * cosine * normal;
}

kernel void render(global float3 *restrict out, global const Sphere *restrict spheres,
                   float3 horizon, float3 zenith, int count) {
    int column = get_global_id(0), row = get_global_id(1);
    int width = get_global_size(0), height = get_global_size(1);
    Random rng = {row * width + column, 0, (uint2)(0)};
    float3 total = 0;
    for (int sample = 0; sample < SAMPLES; sample++) {
        float2 jitter = uniform_pair(&rng);
        float x = column + jitter.x - 0.5f * width, y = 0.38f * height - row - jitter.y;
        float3 direction = unit((float3)(x, y, -1.7f * height));
        float3 origin = (float3)(0, 1.3f, 7), tint = 1;
        for (int bounce = 0; bounce < MOST_BOUNCES; bounce++) {
            float nearest = INFINITY;
            int hit = -1;
            for (int i = 0; i < count; i++) {
                float3 apart = spheres[i].center - origin;
                float middle = dot(apart, direction), radius = spheres[i].radius;
                float square = middle * middle - dot(apart, apart) + radius * radius;
                if (square < 0) continue;
                float root = sqrt(square);
                float found = middle - root > 1e-3f ? middle - root : middle + root;
                if (found > 1e-3f && found < nearest) {
                    nearest = found;
                    hit = i;
                }
            }
            if (hit < 0) {
                total += tint * (horizon + (zenith - horizon) * direction.y);
                break;
            }
            origin += nearest * direction;
            float3 normal = unit(origin - spheres[hit].center);
            direction = scatter(normal, spheres[hit].material, direction, uniform_pair(&rng));
            tint *= spheres[hit].color;
        }
    }
    out[row * width + column] = total / SAMPLES;
}
