// Philox4x32-10, with the key and the counter of clraw.Random.
uint4 philox(uint seed, uint stream, uint block) {
    uint4 x = (uint4)(block, 0, stream, 0);
    uint2 key = (uint2)(seed, 0);
#pragma unroll
    for (int turn = 0; turn < 10; turn++) {
        x = (uint4)(mul_hi(x.z, 0xCD9E8D57u) ^ x.y ^ key.x, x.z * 0xCD9E8D57u,
                    mul_hi(x.x, 0xD2511F53u) ^ x.w ^ key.y, x.x * 0xD2511F53u);
        key += (uint2)(0x9E3779B9u, 0xBB67AE85u);
    }
    return x;
}
