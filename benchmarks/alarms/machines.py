"""The rows that are measured on machines that cycle."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import datasets
from benchmarks import generators as make
from benchmarks.alarms.detectors import Detector
from benchmarks.alarms.scoring import Row
from benchmarks.datasets import Array
from benchmarks.generators import Noise
from benchmarks.targets import Figure

WINDOWS = (120, 240, 500)
DISHWASHER_WINDOWS = (24, 28, 30, 32, 36, 40)
TRIALS = 10
# A model has so many windows to get to know its machine.
SETTLING = 10

SLOW_SINE, FAST_SINE = partial(make.sine, period=70), partial(make.sine, period=25)


def rows(data: Path | None, seed: int) -> list[Row]:
    def changed(stream: str, before: Noise, after: Noise, windows: Sequence[int], most: int) -> Row:
        return Row(stream, partial(delays, seed, before, after, windows, most))

    compressor = make.compressor
    noisy_sines = partial(SLOW_SINE, noise=0.4), partial(FAST_SINE, noise=0.4)
    generated = [
        changed("A compressor stops", compressor, stopped, WINDOWS, 1),
        Row("It stops and starts", partial(restarts, seed), needs_concepts=True),
        changed("It draws 30% more", compressor, straining, [500], 1),
        changed("Duty from 40% to 65%", compressor, partial(compressor, on=37, off=20), [500], 2),
        changed("Three times as fast", compressor, partial(compressor, on=8, off=11), [500], 2),
        changed("Period from 70 to 25", SLOW_SINE, FAST_SINE, [500], 2),
        changed("The same under noise", *noisy_sines, [500], 2),
        Row("Compressor, unchanged", partial(unchanged, partial(draw, seed, compressor))),
        Row("Sine, unchanged", partial(unchanged, partial(draw, seed, SLOW_SINE))),
    ]
    if data is None:
        return generated
    fridge = datasets.site(data, "fridge").values
    return [
        *generated,
        changed("A real fridge dies", partial(stretch_of, fridge), stopped, WINDOWS, 1),
        Row("The fridge, unchanged", partial(unchanged, lambda window: fridge)),
        Row("A real dishwasher", partial(dishwasher, data)),
    ]


def stopped(rng: np.random.Generator, count: int) -> Array:
    return np.zeros((count, 1))


def straining(rng: np.random.Generator, count: int) -> Array:
    return 1.3 * make.compressor(rng, count)


def draw(seed: int, machine: Noise, window: int) -> Array:
    return machine(np.random.default_rng([seed, window]), 200 * window)


def stretch_of(values: Array, rng: np.random.Generator, count: int) -> Array:
    start = rng.integers(len(values) - count)
    return values[start : start + count]


def delays(
    seed: int, before: Noise, after: Noise, windows: Sequence[int], most: int, detect: Detector
) -> list[Figure]:
    waits = []
    for window in windows:
        for rng in np.random.default_rng([seed, window]).spawn(TRIALS):
            onset = int(rng.integers(SETTLING * window, 3 * SETTLING * window))
            values = np.concatenate([before(rng, onset), after(rng, 4 * window)])
            waits.append(100 * detect(values, window=window).delay(onset) / window)
    return [Figure("longest delay, % of a window", max(waits), most=100 * most)]


def restarts(seed: int, detect: Detector) -> list[Figure]:
    """Each run and each rest is to end in the concept that the first of its kind ended in."""
    is_right = []
    for window in WINDOWS:
        for rng in np.random.default_rng([seed, window]).spawn(TRIALS):
            lengths = rng.integers(5 * window, 2 * SETTLING * window, size=6)
            stages = zip([make.compressor, stopped] * 3, lengths.tolist(), strict=True)
            values = np.concatenate([stage(rng, length) for stage, length in stages])
            ends = detect(values, window=window).concept[lengths.cumsum() - 1].tolist()
            is_right.append(ends[0] != ends[1] and ends == ends[:2] * 3)
    return [Figure("% told right throughout", 100 * float(np.mean(is_right)), least=100)]


def unchanged(values_for: Callable[[int], Array], detect: Detector) -> list[Figure]:
    late = (detect(values_for(n), window=n).changes > SETTLING * n for n in WINDOWS)
    return [Figure("changes after the tenth window", float(sum(map(np.sum, late))), most=0)]


def dishwasher(data: Path, detect: Detector) -> list[Figure]:
    values = datasets.site(data, "dishwasher").values
    counts = [len(detect(values, window=window).changes) for window in DISHWASHER_WINDOWS]
    return [
        Figure("fewest changes, windows 24 to 40", min(counts)),
        Figure("most over fewest", max(counts) / max(min(counts), 1), most=2),
    ]
