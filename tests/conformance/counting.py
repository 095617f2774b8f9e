"""A hand-written kernel that adds 1 to `y[at]` atomically."""

COUNTERS = {
    "cl": "kernel void count(global int *y, int at) { atomic_inc(y + at); }",
    "gl": """
        layout(local_size_x = 1) in;
        layout(std430, binding = 0) buffer Y { int y[]; };
        layout(location = 1) uniform int at;
        void main() { atomicAdd(y[at], 1); }
    """,
}


def build_counter(ctx, backend):
    program = ctx.build(COUNTERS[backend[:2]])
    return program.count if backend == "cl" else program.main
