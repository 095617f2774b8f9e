#include "philox.h"

// The normal distribution's quantile, by the polynomials of clraw.Random.
float normal(uint word) {
    float x = ((int)(word ^ 0x80000000u) + 0.5f) * 0x1p-31f;
    float tail = (((int)word ^ (int)word >> 31) + 0.5f) * 0x1p-31f;
    float w = -log(tail * (2 - tail)), v = w - 3;
    float found = 2.2960353f + v * (0.341716997f + v * (-8.11586415e-3f + v * (-1.18261317e-3f
        + v * (2.76620565e-4f + v * (-1.79297191e-5f + v * (-2.69978851e-6f
        + v * (6.25296074e-7f + v * (-4.16416813e-9f + v * -7.20244979e-9f))))))));
    if (w >= 6.25f) {
        v = sqrt(w) - 3.5f;
        found = 4.71708908f + v * (1.42463362f + v * (4.63662964e-3f + v * (-2.90607119e-3f
            + v * (1.52782872e-3f + v * (-9.95552028e-4f + v * (6.60359436e-4f
            + v * (-2.89967807e-4f + v * 5.3899835e-5f)))))));
    }
    return x * found;
}

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void price(global float *means, uint seed) {
    local float payoffs[GROUP];
    float growth = 0, total = 0;
    for (uint block = 0; block < DAYS / 4; block++) {
        uint4 words = philox(seed, get_global_id(0), block);
        total += growth += DRIFT + SPREAD * normal(words.x);
        total += growth += DRIFT + SPREAD * normal(words.y);
        total += growth += DRIFT + SPREAD * normal(words.z);
        total += growth += DRIFT + SPREAD * normal(words.w);
    }
    int lane = get_local_id(0);
    payoffs[lane] = exp(-RATE) * fmax(SPOT * exp(total / DAYS) - STRIKE, 0);
    for (int reach = GROUP / 2; reach > 0; reach /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < reach) payoffs[lane] += payoffs[lane + reach];
    }
    if (lane == 0) means[get_group_id(0)] = payoffs[0] / GROUP;
}
