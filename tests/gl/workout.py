"""One use of everything that binds an object or moves pixels, with its answer checked."""

import numpy as np

from clraw import Sampler, f32, u32

EVERY_KIND = """
layout(local_size_x = 1) in;
layout(std430, binding = 0) buffer Sums { float sums[]; };
layout(std140, binding = 1) uniform Settings { float scale; float shift; };
layout(binding = 0) uniform atomic_uint visits;
layout(r32f, binding = 1) writeonly uniform image2D canvas;
layout(binding = 0) uniform sampler2D picture;
layout(binding = 2) uniform sampler3D volume;
uniform float bias;
void main() {
    int x = int(gl_GlobalInvocationID.x);
    float sum = texelFetch(picture, ivec2(x, 1), 0).r + texelFetch(volume, ivec3(x, 1, 1), 0).r;
    sums[x] += sum * scale + shift + bias;
    imageStore(canvas, ivec2(x, 0), vec4(sum));
    atomicCounterIncrement(visits);
}
"""


def work_out(ctx, after_each=lambda: None):
    for _ in _steps(ctx):
        after_each()
    after_each()


def _steps(ctx):
    cube = np.arange(12, dtype=np.float32).reshape(2, 2, 3)
    yield (kernel := ctx.build(EVERY_KIND).main)
    yield (sums := ctx.empty(3, f32))
    yield sums.fill(1)
    yield (visits := ctx.zeros(1, u32))
    yield (picture := ctx.image(cube[0]))
    yield (volume := ctx.image(cube, ndim=3))
    yield (canvas := ctx.empty_image((1, 3), "r32f"))
    for grid in ({"size": 3}, {"groups": ctx.buffer([3, 1, 1], u32)}):
        yield kernel.over(**grid)(
            sums=sums,
            Settings={"scale": 2, "shift": 100},
            visits=visits,
            canvas=canvas,
            picture=(picture, Sampler(address="repeat")),
            volume=volume,
            bias=0.5,
        )
    assert sums.tolist() == [250, 258, 266]
    assert visits.tolist() == [6]
    assert canvas.tolist() == [[12, 14, 16]]
    assert volume.tolist() == cube.tolist()
    yield sums[:1].copy_from(sums[2:])
    yield canvas.copy_from(sums)
    yield picture.copy_from(canvas, origin=(1, 0))
    yield (flat := ctx.empty(6, f32)).copy_from(picture)
    assert flat.tolist() == [0, 1, 2, 266, 258, 266]
    odd_rows = np.arange(15, dtype=np.uint8).reshape(3, 5)
    yield (small := ctx.image(odd_rows))
    assert small.tolist() == odd_rows.tolist()
    yield small.fill(7)
    assert small.tolist() == [[7] * 5] * 3
    yield ctx.finish()
