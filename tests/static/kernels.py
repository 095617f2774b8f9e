"""Each spelling that the manual promises will pass mypy --strict and pyright."""

import math
from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

import numpy as np

import clraw
from clraw import Array, Const, Image, f32, global_id, i32, u32, vec

T = TypeVar("T")
Real = TypeVar("Real", f32, clraw.f64)
vec3: TypeAlias = vec[f32, 3]
mat3: TypeAlias = clraw.mat[f32, 3, 3]
Pair = clraw.Struct("Pair", low=f32, high=f32)


@clraw.function
def length(x: f32, y: f32 = 0.0) -> f32:
    return math.sqrt(x * x + y * y)


@clraw.function
def bent(v: vec3, by: vec[f32, 3]) -> vec3:
    return vec3(v.x, v[1], 0) * 2 + by / np.linalg.norm(by) - np.dot(v, by)


@clraw.kernel
def plain(out: Array[f32, 2], points: Array[vec3], bits: Array[u32], scale: f32 = 1.0) -> None:
    i, j = global_id(0), global_id(1)
    total: f32 = 0.0
    for point in points:
        total += bent(point, vec(f32, 3)(1, 2, 3)).z
    out[i, j] = scale * length(f32(i), j) + total / out.shape[1] + np.sum(bits) + bits.max()
    clraw.atomic_add(bits, len(bits) - 1, scale.view(u32) >> 1)


@clraw.kernel(check=False)
def paint(
    picture: Image[Literal["rgba8"]], pairs: Array[Pair], pair: Annotated[Any, Pair], n: i32
) -> None:
    picture[global_id(0), n] = vec(f32, 4)(pairs[0].low, pair.high, 0, 1)


@clraw.kernel
def generic(
    out: Array, a: Array[T], b: Array[T, 2], f: Callable[[f32], f32], n: Const[int]
) -> None:
    tile = clraw.shared(n, a.dtype)
    tile[0] = a.dtype(0) + b[0, 0]
    out[global_id(0)] = f(tile[0]) * n


@clraw.kernel
def line(y: Array[Real], slope: Real, start: Real, n: Const) -> None:
    y[global_id(0)] = slope * slope + start * n


@clraw.struct
class Ray:
    way: vec3
    is_lit: bool

    def height(self) -> f32:
        return self.way.y if self.is_lit else 0.0


@clraw.kernel
def shine(out: Array[clraw.c64], ray: Ray, turn: mat3, sky: Image[Literal["r32f"]]) -> None:
    rng = clraw.Random(1, global_id(0))
    light = clraw.sample(sky, rng.uniform(), rng.normal(), clraw.Sampler("linear"))
    turned = Ray(turn.T @ ray.way, True)
    out[global_id(0)] *= complex(clraw.group_sum(light), turned.height())


def launch() -> None:
    out = np.zeros((4, 5), f32)
    points = clraw.default_context().zeros(3, vec3)
    plain.over(out.shape)(out, points, np.zeros(1, u32), scale=2)
    line.over(4).enqueue(out, 1, 2, n=3).wait()
    print(line.specialize(Real=f32, n=1).source("glsl"), f32.itemsize, vec(f32, 3).itemsize)
    print(shine.source("opencl"))
