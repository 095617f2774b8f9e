"""Drop jelly and water into a box with the material point method, and draw them in a PPM file.

This is MLS-MPM, of Hu and others (SIGGRAPH 2018). Lengths are in cells, and times in steps.
"""

import math
import sys
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

import clraw
from clraw import Array, atomic_add, f32, global_id, i32, mat, vec

CELLS, WALL, GRAVITY, BULK, SHEAR = 64, 3, 2e-4, 0.12, 0.01
FRAMES, STEPS, ZOOM = 6, 220, 4  # steps between frames, and pixels to a cell
vec2: TypeAlias = vec[f32, 2]
ivec2: TypeAlias = vec[i32, 2]
mat2: TypeAlias = mat[f32, 2, 2]
EYE = mat2([[1, 0], [0, 1]])


@clraw.struct
class Particle:
    position: vec2
    velocity: vec2
    gradient: mat2  # of the velocity
    deformation: mat2
    mass: f32
    is_jelly: bool

    def stress(self) -> mat2:
        volume = np.linalg.det(self.deformation)
        if self.is_jelly:  # neo-Hookean
            stretch = self.deformation @ self.deformation.T
            return SHEAR * (stretch - EYE) + BULK * math.log(volume) * EYE
        return BULK * (volume - 1) * EYE


@clraw.struct
class Node:
    momentum: vec2
    mass: f32


@clraw.function
def neighbour(position: vec2, i: int, j: int) -> tuple[ivec2, vec2, f32]:
    """One of the nine nodes around a position, the way to it, and its weight."""
    corner = np.floor(position - 0.5)
    x = position - corner
    weights = 0.5 * (1.5 - x) ** 2, 0.75 - (x - 1) ** 2, 0.5 * (x - 0.5) ** 2
    return corner.astype(i32) + ivec2(i, j), vec2(i, j) - x, weights[i].x * weights[j].y


@clraw.kernel
def to_grid(grid: Array[Node, 2], particles: Array[Particle]) -> None:
    p = particles[global_id(0)]
    affine = p.gradient - 4 * p.stress()
    for i, j in np.ndindex(3, 3):
        node, apart, weight = neighbour(p.position, i, j)
        atomic_add(grid[node], "momentum", weight * p.mass * (p.velocity + affine @ apart))
        atomic_add(grid[node], "mass", weight * p.mass)


@clraw.kernel
def on_grid(flow: Array[vec2, 2], grid: Array[Node, 2]) -> None:
    at = ivec2(global_id(0), global_id(1))
    velocity = grid[at].momentum / max(grid[at].mass, 1e-20) - (0, GRAVITY)
    is_blocked = np.where(velocity < 0, at < WALL, at >= len(grid) - WALL)
    flow[at], grid[at] = np.where(is_blocked, 0, velocity), Node(vec2(0), 0)


@clraw.kernel
def to_particles(particles: Array[Particle], flow: Array[vec2, 2]) -> None:
    p = particles[global_id(0)]
    velocity, gradient = vec2(0), 0 * EYE
    for i, j in np.ndindex(3, 3):
        node, apart, weight = neighbour(p.position, i, j)
        velocity += weight * flow[node]
        gradient += np.outer(4 * weight * flow[node], apart)
    deformation = (EYE + gradient) @ p.deformation
    if not p.is_jelly:  # water remembers only how much it is squeezed
        deformation = math.sqrt(min(np.linalg.det(deformation), 1)) * EYE
    p.position += velocity
    p.velocity, p.gradient, p.deformation = velocity, gradient, deformation


def main() -> None:
    points = np.random.default_rng(0).uniform(0, 0.4, (128, 128, 2)) + np.indices((128, 128)).T / 2
    x, y = points.T
    water = points[((x > 7) & (x < 29) & (y > 8) & (y < 46)).T]
    jelly = points[(np.hypot(x - 46, y - 36) < 8).T]
    start = [Particle(vec2(*at), vec2(0.01, 0), 0 * EYE, EYE, 1, False) for at in water]
    start += [Particle(vec2(*at), vec2(-0.01, 0), 0 * EYE, EYE, 0.5, True) for at in jelly]

    ctx = clraw.default_context()
    particles, frames = ctx.buffer(start, Particle), []
    grid, flow = ctx.zeros((CELLS, CELLS), Node), ctx.zeros((CELLS, CELLS), vec2)
    for step in range(FRAMES * STEPS):
        to_grid.over(len(start))(grid, particles)
        if step == 100:  # nothing has met a wall yet, so only gravity has changed the momentum
            nodes, mass = grid.numpy(), sum(p.mass for p in start)
            momentum = np.sum([p.mass * (p.velocity - (0, GRAVITY * step)) for p in start], 0)
            found = nodes["mass"].sum(), *nodes["momentum"].sum((0, 1))
            if not np.allclose(found, (mass, *momentum), rtol=1e-3):
                sys.exit("The device's mass and momentum are wrong.")
        on_grid.over(grid.shape)(flow, grid)
        to_particles.over(len(start))(particles, flow)
        if step % STEPS == 0:
            frames.append(draw(particles.numpy()))

    pixels = np.vstack([np.hstack(frames[:3]), np.hstack(frames[3:])])
    Path("mpm.ppm").write_bytes(b"P6 %d %d 255\n" % pixels.shape[1::-1] + pixels.tobytes())
    print(f"Drew mpm.ppm on {ctx.device.name}, with {len(start)} particles.")


def draw(particles: Any) -> Any:
    frame = np.full((CELLS * ZOOM, CELLS * ZOOM, 3), 255, np.uint8)
    frame[ZOOM:-ZOOM, ZOOM:-ZOOM] = 16, 28, 48
    foam = np.minimum(6 * np.hypot(*particles["velocity"].T), 1)[:, None] * (190, 130, 25)
    colors = np.where(particles["is_jelly"][:, None], (245, 110, 70), np.add(foam, (30, 120, 230)))
    x, y = (particles["position"].T * ZOOM).astype(int)
    for i, j in np.ndindex(3, 3):
        frame[i - y, j + x] = colors
    return frame


if __name__ == "__main__":
    main()
