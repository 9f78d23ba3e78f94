"""Seeded streams whose truth is known. Unless it says otherwise, noise has a deviation of 1."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from benchmarks.datasets import Array

Noise = Callable[[Generator, int], Array]
# Alters, in place, the readings that it is given.
Change = Callable[[Generator, Array], None]

FEATURES = 4


def gaussian(rng: Generator, count: int, features: int = FEATURES) -> Array:
    return rng.standard_normal((count, features))


def autocorrelated(rng: Generator, count: int, phi: float) -> Array:
    """Return AR(1) noise, stationary from the first reading."""
    values = gaussian(rng, count)
    values[1:] *= np.sqrt(1 - phi**2)
    # Each pass doubles the number of earlier innovations that a reading has summed.
    lag = 1
    while lag < count:
        values[lag:] += phi**lag * values[:-lag]
        lag *= 2
    return values


def heavy_tailed(rng: Generator, count: int) -> Array:
    """Return Student's t with 2 degrees of freedom, which has no finite variance."""
    return rng.standard_t(2, (count, FEATURES))


def quantised(rng: Generator, count: int) -> Array:
    """Return noise in steps of a half, one, two and four deviations."""
    steps = np.array([0.5, 1, 2, 4])
    values: Array = np.round(gaussian(rng, count) / steps) * steps
    return values


def constant(rng: Generator, count: int) -> Array:
    return np.tile(rng.uniform(-100, 100, FEATURES), (count, 1))


def spiky(rng: Generator, count: int) -> Array:
    """Return noise in which one value in 500 is a thousand times too large."""
    return gaussian(rng, count) * np.where(rng.random((count, FEATURES)) < 1 / 500, 1000, 1)


def shift(rng: Generator, values: Array, by: float) -> None:
    values[:, rng.integers(values.shape[1])] += rng.choice([-by, by])


def stretch(rng: Generator, values: Array, by: float) -> None:
    values[:, rng.integers(values.shape[1])] *= by


def correlate(rng: Generator, values: Array, to: float) -> None:
    """Tie two features together, and leave the distribution of each as it was."""
    first, second = rng.choice(values.shape[1], 2, replace=False)
    values[:, second] = to * values[:, first] + np.sqrt(1 - to**2) * values[:, second]


def ramp(rng: Generator, values: Array, by: float) -> None:
    values[:, rng.integers(values.shape[1])] += np.linspace(0, by, len(values))


def tour(rng: Generator, concepts: int, visits: int) -> Array:
    """Return an order of visits: each concept once, then at random, never twice in a row."""
    order = rng.permutation(concepts).tolist()
    while len(order) < visits:
        order.append((order[-1] + rng.integers(1, concepts)) % concepts)
    return np.array(order)


def sea(rng: Generator, thresholds: Array) -> tuple[Array, Array]:
    """Return Street and Kim's SEA, a reading for each threshold, with a tenth of labels wrong."""
    values = rng.uniform(0, 10, (len(thresholds), 3))
    is_wrong = rng.random(len(thresholds)) < 0.1
    return values, (values[:, 0] + values[:, 1] <= thresholds) ^ is_wrong
