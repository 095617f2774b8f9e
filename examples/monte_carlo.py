"""Price an Asian option by Monte Carlo, and draw the stock's random paths in a PPM file.

The option pays what the geometric mean of a year's prices has over the strike.
"""

import math
import statistics
import sys
from pathlib import Path

import numpy as np

import clraw
from clraw import Array, Random, f32, global_id, group_id, i32, local_id

SPOT, STRIKE, RATE, VOLATILITY, DAYS = 100, 105, 0.05, 0.3, 252
DRIFT, SPREAD = (RATE - VOLATILITY**2 / 2) / DAYS, VOLATILITY / math.sqrt(DAYS)  # of a day's log
PATHS, GROUP, SEED = 2**16, 128, 2024
HEIGHT, TOP, ZOOM = 420, 240, 3  # the picture's rows, its highest price, and its pixels to a day


@clraw.kernel
def price(means: Array[f32], seed: int) -> None:
    rng = Random(seed, global_id(0))
    growth = total = 0.0
    for _ in range(DAYS):
        growth += DRIFT + SPREAD * rng.normal()
        total += growth
    payoff = math.exp(-RATE) * max(SPOT * math.exp(total / DAYS) - STRIKE, 0)
    mean = clraw.group_sum(payoff) / GROUP
    if local_id(0) == 0:
        means[group_id(0)] = mean


@clraw.kernel
def trace(visits: Array[i32, 2], seed: int) -> None:
    """Follow the same paths again, and count how many cross each pixel."""
    rng = Random(seed, global_id(0))
    growth = 0.0
    for day in range(DAYS):
        change = DRIFT + SPREAD * rng.normal()
        for part in range(ZOOM):
            growth += change / ZOOM
            row = int(HEIGHT * (1 - SPOT / TOP * math.exp(growth)))
            if row >= 0:
                clraw.atomic_add(visits, (row, day * ZOOM + part), 1)


def exact_price() -> float:
    """The mean of the logs is normal, which gives a formula like Black and Scholes's."""
    mean = math.log(SPOT / STRIKE) + DRIFT * (DAYS + 1) / 2
    variance = SPREAD**2 * (DAYS + 1) * (2 * DAYS + 1) / (6 * DAYS)
    below = statistics.NormalDist(0, math.sqrt(variance)).cdf
    gain = math.exp(mean + variance / 2) * below(mean + variance) - below(mean)
    return math.exp(-RATE) * STRIKE * gain


def main() -> None:
    means = np.zeros(PATHS // GROUP, f32)
    price.over(PATHS, group=GROUP)(means, SEED)
    estimate, error = means.mean(), means.std(ddof=1) / math.sqrt(len(means))
    print(f"The price is {estimate:.3f} ± {error:.3f}. The formula gives {exact_price():.3f}.")
    if not abs(estimate - exact_price()) < 4 * error:
        sys.exit("The device's prices are wrong.")

    visits = np.zeros((HEIGHT, DAYS * ZOOM), i32)
    trace.over(2000)(visits, SEED)
    glow = 1 - np.exp(-np.sqrt(visits)[..., None] * (0.12, 0.3, 0.5)) * (0.96, 0.94, 0.88)
    pixels = (255 * glow).astype(np.uint8).tobytes()
    Path("monte_carlo.ppm").write_bytes(f"P6 {DAYS * ZOOM} {HEIGHT} 255\n".encode() + pixels)
    print(f"Drew monte_carlo.ppm on {clraw.default_context().device.name}.")


if __name__ == "__main__":
    main()
