"""Trace paths of light among matte, metal and glass spheres, and draw them in a PPM file."""

import math
import sys
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

import clraw
from clraw import Array, Random, f32, global_id, i32, vec

HEIGHT, WIDTH, SAMPLES, MOST_BOUNCES = 270, 480, 32, 24
MATTE, METAL, GLASS = range(3)
vec3: TypeAlias = vec[f32, 3]
EYE, SKY = vec3(0, 1.3, 7), ((1.0, 0.9, 0.8), (0.45, 0.65, 1.0))


@clraw.function
def unit(v: vec3) -> vec3:
    return v * (1 / math.sqrt(v @ v))


@clraw.struct
class Sphere:
    center: vec3
    radius: f32
    color: vec3
    material: i32

    def distance(self, origin: vec3, direction: vec3) -> f32:
        """How far a ray goes before it meets this sphere."""
        apart = self.center - origin
        middle = apart @ direction
        square = middle**2 - apart @ apart + self.radius**2
        if square < 0:
            return math.inf
        half = math.sqrt(square)
        found = middle - half if middle - half > 1e-3 else middle + half
        return found if found > 1e-3 else math.inf

    def scatter(self, point: vec3, direction: vec3, rng: Random) -> vec3:
        """The direction in which a ray leaves this sphere."""
        normal, u, v = unit(point - self.center), rng.uniform(), rng.uniform()
        if self.material == MATTE:  # the normal plus a point on the unit sphere is Lambert's law
            z, angle = 2 * u - 1, math.tau * v
            ring = math.sqrt(1 - z * z)
            return unit(normal * 1.0001 + vec3(ring * math.cos(angle), ring * math.sin(angle), z))
        cosine = direction @ normal
        if self.material == GLASS:  # Snell's law, and Schlick's share of reflected light
            ratio = 1.5 if cosine > 0 else 1 / 1.5
            square = 1 - ratio**2 * (1 - cosine**2)
            if square > 0 and u > 0.04 + 0.96 * (1 - abs(cosine)) ** 5:
                bent = math.copysign(math.sqrt(square), cosine)
                return unit(ratio * direction + (bent - ratio * cosine) * normal)
        return direction - 2 * cosine * normal


@clraw.function
def radiance(spheres: Array[Sphere], direction: vec3, low: vec3, high: vec3, rng: Random) -> vec3:
    origin, tint = EYE, vec3(1)
    for _ in range(MOST_BOUNCES):
        nearest, hit = math.inf, -1
        for index, sphere in enumerate(spheres):
            if (distance := sphere.distance(origin, direction)) < nearest:
                nearest, hit = distance, index
        if hit < 0:
            return tint * (low + (high - low) * direction.y)
        origin = origin + nearest * direction
        direction = spheres[hit].scatter(origin, direction, rng)
        tint *= spheres[hit].color
    return vec3(0)


@clraw.kernel
def render(out: Array[vec3, 2], spheres: Array[Sphere], horizon: vec3, zenith: vec3) -> None:
    row, column = global_id(0), global_id(1)
    height, width = out.shape
    rng, total = Random(1, row * width + column), vec3(0)
    for _ in range(SAMPLES):
        x, y = column + rng.uniform() - width / 2, 0.38 * height - row - rng.uniform()
        total += radiance(spheres, unit(vec3(x, y, -1.7 * height)), horizon, zenith, rng)
    out[row, column] = total / SAMPLES


SCENE = [
    Sphere(vec3(0, -200, 0), 200, vec3(0.6, 0.6, 0.55), MATTE),
    Sphere(vec3(-2.1, 0.99, -0.4), 1, vec3(0.8, 0.12, 0.08), MATTE),
    Sphere(vec3(0, 1, 0), 1, vec3(1), GLASS),
    Sphere(vec3(2.1, 0.99, -0.4), 1, vec3(0.9, 0.7, 0.35), METAL),
    Sphere(vec3(-1.9, 0.28, 2), 0.3, vec3(0.9), METAL),
    Sphere(vec3(-0.7, 0.23, 2.7), 0.25, vec3(0.1, 0.25, 0.8), MATTE),
    Sphere(vec3(0.8, 0.28, 2.4), 0.3, vec3(0.7, 0.95, 0.8), GLASS),
    Sphere(vec3(1.9, 0.23, 2.1), 0.25, vec3(0.9, 0.6, 0.05), MATTE),
]


def photograph(scene: list[Sphere], sky: Any, shape: tuple[int, int]) -> Any:
    ctx = clraw.default_context()
    picture = ctx.zeros(shape, vec3)
    render.over(shape)(picture, ctx.buffer(scene, Sphere), *sky)
    return picture.numpy()


def main() -> None:
    # White spheres vanish in white light. A matte floor sees the sky at a mean height of 2/3.
    white = [Sphere(each.center, each.radius, vec3(1), each.material) for each in SCENE]
    furnace = photograph(white, (vec3(1), vec3(1)), (36, 64)).mean()
    floor = photograph(SCENE[:1], (vec3(0), vec3(1)), (36, 64))[24:].mean((0, 1))
    if not np.allclose([furnace, *(floor / SCENE[0].color)], [1, 2 / 3, 2 / 3, 2 / 3], atol=0.01):
        sys.exit("The device's pixels are wrong.")

    pixels = (255 * photograph(SCENE, SKY, (HEIGHT, WIDTH)).clip(0, 1) ** (1 / 2.2)).astype("u1")
    Path("path_tracer.ppm").write_bytes(f"P6 {WIDTH} {HEIGHT} 255\n".encode() + pixels.tobytes())
    print(f"Drew path_tracer.ppm on {clraw.default_context().device.name}.")


if __name__ == "__main__":
    main()
