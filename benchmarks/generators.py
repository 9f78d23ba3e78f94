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


def compressor(rng: Generator, count: int, on: int = 23, off: int = 34) -> Array:
    """Return the watts of a machine whose runs and rests vary in length by a tenth."""
    usual = np.resize([on, off], 2 * count // min(on, off) + 4)
    lengths = np.maximum(1, np.round(usual * (1 + 0.1 * rng.standard_normal(len(usual)))))
    is_on = np.repeat(np.resize([1, 0], len(usual)), lengths.astype(int))[rng.integers(on + off) :]
    watts: Array = is_on[:count, None] * (90 + 2 * gaussian(rng, count, 1))
    return watts


def sine(rng: Generator, count: int, period: float, noise: float = 0.1) -> Array:
    phases = 2 * np.pi * (np.arange(count)[:, None] / period + rng.random())
    values: Array = np.sin(phases) + noise * gaussian(rng, count, 1)
    return values


def season(rng: Generator, days: int) -> tuple[Array, Array]:
    """Return a light that is on or off, and whether it is on, beside a humidity that takes months.

    A day has 720 readings.
    """
    ticks = np.arange(720 * days)
    is_on = ticks % 720 < 300
    humidity = 50 + 20 * np.sin(ticks / (24 * 720))
    return np.column_stack([5 * is_on, humidity]) + gaussian(rng, len(ticks), 2) * [1, 0.3], is_on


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


def hyperplane(rng: Generator, count: int, features: int = 10) -> tuple[Array, Array]:
    """Return Hulten, Spencer and Domingos's rotating hyperplane, with 5% of labels wrong.

    Each weight moves by 0.001 for each reading, and turns back with a probability of a tenth.
    """
    values = rng.random((count, features))
    directions = np.cumprod(np.where(rng.random((count, features)) < 0.1, -1, 1), axis=0)
    weights = rng.random(features) + 0.001 * np.cumsum(directions, axis=0)
    is_above = (weights * (values - 0.5)).sum(axis=1) >= 0
    return values, is_above ^ (rng.random(count) < 0.05)


def rbf(rng: Generator, count: int, features: int = 10, centres: int = 50) -> tuple[Array, Array]:
    """Return readings around fixed centres, each with its own class, spread and frequency."""
    positions, classes = rng.random((centres, features)), rng.random(centres) < 0.5
    spreads, frequencies = rng.random((2, centres))
    centre = rng.choice(centres, count, p=frequencies / frequencies.sum())
    directions = rng.uniform(-1, 1, (count, features))
    distances = rng.standard_normal(count) * spreads[centre] / np.linalg.norm(directions, axis=1)
    return positions[centre] + directions * distances[:, None], classes[centre]


def ruled_concepts(rng: Generator, concept: Array) -> tuple[Array, Array]:
    """Return a reading for each entry of `concept`, labelled by that concept's own linear rule.

    Concepts 1 to 4 lie 1.5 deviations from concept 0, each along its own feature.
    """
    means = 1.5 * np.eye(FEATURES + 1, FEATURES, -1)
    rules, noise = gaussian(rng, len(means)), gaussian(rng, len(concept))
    return means[concept] + noise, (noise * rules[concept]).sum(axis=1) > 0
