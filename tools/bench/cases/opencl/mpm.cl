typedef struct { float2 x, y; } Matrix;  // by rows
typedef struct {
    float2 position, velocity;
    Matrix gradient, deformation;
    float mass;
    bool is_jelly;
} Particle;
typedef struct { float2 momentum; float mass; } Node;

void add(global float *place, float value) {
#if IS_NVIDIA
    asm volatile("red.global.add.f32 [%0], %1;" : : "l"(place), "f"(value) : "memory");
#else
    uint seen = as_uint(*place), expected;
    do {
        expected = seen;
        seen = atomic_cmpxchg((global uint *)place, expected, as_uint(as_float(seen) + value));
    } while (seen != expected);
#endif
}

float determinant(Matrix m) { return m.x.x * m.y.y - m.x.y * m.y.x; }

#define WEIGHTS(x) \
    {0.5f * (1.5f - x) * (1.5f - x), 0.75f - (x - 1) * (x - 1), 0.5f * (x - 0.5f) * (x - 0.5f)}

kernel void to_grid(global Node *restrict grid, global const Particle *restrict particles,
                    int cells) {
    Particle p = particles[get_global_id(0)];
    Matrix f = p.deformation, affine = p.gradient;
    float volume = determinant(f), pressure = BULK * (volume - 1);
    if (p.is_jelly) {
        pressure = BULK * log(volume) - SHEAR;
        affine.x -= 4 * SHEAR * (float2)(dot(f.x, f.x), dot(f.x, f.y));
        affine.y -= 4 * SHEAR * (float2)(dot(f.x, f.y), dot(f.y, f.y));
    }
    affine.x.x -= 4 * pressure;
    affine.y.y -= 4 * pressure;
    float2 corner = floor(p.position - 0.5f), x = p.position - corner, weights[3] = WEIGHTS(x);
    grid += (int)corner.x * cells + (int)corner.y;
#pragma unroll
    for (int i = 0; i < 3; i++) {
#pragma unroll
        for (int j = 0; j < 3; j++) {
            float mass = weights[i].x * weights[j].y * p.mass;
            float2 apart = (float2)(i, j) - x;
            float2 velocity = p.velocity + (float2)(dot(affine.x, apart), dot(affine.y, apart));
            global float *node = (global float *)(grid + i * cells + j);
            add(node, mass * velocity.x);
            add(node + 1, mass * velocity.y);
            add(node + 2, mass);
        }
    }
}

kernel void on_grid(global float2 *restrict flow, global Node *restrict grid, int cells) {
    int2 at = (int2)(get_global_id(1), get_global_id(0));
    int index = at.x * cells + at.y;
    Node node = grid[index];
    float2 velocity = node.momentum / fmax(node.mass, 1e-20f) - (float2)(0, GRAVITY);
    int2 is_blocked = select(at >= cells - WALL, at < WALL, velocity < 0);
    flow[index] = select(velocity, (float2)(0), is_blocked);
    grid[index] = (Node){(float2)(0), 0};
}

kernel void to_particles(global Particle *restrict particles, global const float2 *restrict flow,
                         int cells) {
    global Particle *p = particles + get_global_id(0);
    float2 position = p->position, velocity = 0;
    float2 corner = floor(position - 0.5f), x = position - corner, weights[3] = WEIGHTS(x);
    Matrix c = {(float2)(0), (float2)(0)}, old = p->deformation;
    flow += (int)corner.x * cells + (int)corner.y;
#pragma unroll
    for (int i = 0; i < 3; i++) {
#pragma unroll
        for (int j = 0; j < 3; j++) {
            float2 share = weights[i].x * weights[j].y * flow[i * cells + j];
            float2 apart = 4 * ((float2)(i, j) - x);
            velocity += share;
            c.x += share.x * apart;
            c.y += share.y * apart;
        }
    }
    Matrix f = {(1 + c.x.x) * old.x + c.x.y * old.y, c.y.x * old.x + (1 + c.y.y) * old.y};
    if (!p->is_jelly) {
        float side = sqrt(fmin(determinant(f), 1));
        f = (Matrix){(float2)(side, 0), (float2)(0, side)};
    }
    p->position = position + velocity;
    p->velocity = velocity;
    p->gradient = c;
    p->deformation = f;
}
