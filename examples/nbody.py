"""Move bodies under each other's gravity, with Python kernels on structs and vectors."""

import math
import sys
from typing import Any

import numpy as np

import clraw
from clraw import Array, f32, global_id, vec

COUNT, STEPS, SECONDS = 500, 10, 0.01
SOFTENING = 0.01  # keeps a close pair's force finite, and a body's pull on itself at zero
vec3 = vec(f32, 3)
Body = clraw.Struct("Body", position=vec3, mass=f32, velocity=vec3)


@clraw.kernel
def accelerate(bodies: Array[Body], seconds: f32) -> None:
    i = global_id(0)
    here, pull = bodies[i].position, vec3(0)
    for j in range(len(bodies)):
        apart = bodies[j].position - here
        pull += apart * (bodies[j].mass / math.sqrt(apart @ apart + SOFTENING) ** 3)
    bodies[i].velocity += pull * seconds


# A kernel of its own, since no body may move while another still reads its position.
@clraw.kernel
def move(bodies: Array[Body], seconds: f32) -> None:
    i = global_id(0)
    bodies[i].position += bodies[i].velocity * seconds


def simulate_on_host(start: Any) -> tuple[Any, Any]:
    position, velocity = start["position"].astype(float), start["velocity"].astype(float)
    for _ in range(STEPS):
        apart = position - position[:, None]
        weights = start["mass"] / ((apart**2).sum(-1) + SOFTENING) ** 1.5
        velocity += (apart * weights[..., None]).sum(1) * SECONDS
        position += velocity * SECONDS
    return position, velocity


def main() -> None:
    random = np.random.default_rng(0)
    start = np.zeros(COUNT, [("position", "f4", 3), ("mass", "f4"), ("velocity", "f4", 3)])
    start["position"], start["mass"] = random.normal(size=(COUNT, 3)), random.random(COUNT) / 50

    ctx = clraw.default_context()
    bodies = ctx.buffer(start, Body)
    for _ in range(STEPS):
        accelerate.over(COUNT)(bodies, SECONDS)
        move.over(COUNT)(bodies, SECONDS)
    end = bodies.numpy()

    if not np.allclose((end["position"], end["velocity"]), simulate_on_host(start), atol=1e-5):
        sys.exit("The device's orbits are wrong.")
    print(f"Moved {COUNT} bodies through {STEPS} steps on {ctx.device.name}.")


if __name__ == "__main__":
    main()
