"""The rows that are measured on generated streams."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from benchmarks import generators as make
from benchmarks.alarms.detectors import Detector
from benchmarks.alarms.scoring import Row, agreement
from benchmarks.datasets import Array
from benchmarks.generators import Change, Noise
from benchmarks.targets import Figure

VISIT = 5000
# SEA's two thresholds that lie furthest apart.
SEA_LOW, SEA_HIGH = 7, 9.5


@dataclass(frozen=True)
class Size:
    quiet_readings: int = 200_000
    trials: int = 20
    ramps: int = 5
    visits: int = 40


def rows(seed: int, size: Size) -> list[Row]:
    def quiet(stream: str, noise: Noise, most: float = 0) -> Row:
        measure = partial(false_alarms, seed, noise, size.quiet_readings, most)
        return Row(f"No change: {stream}", measure)

    def found(
        stream: str,
        change: Change,
        median: float = math.inf,
        noise: Noise = make.gaussian,
        within: int = 5000,
        share: float = 1,
        trials: int = size.trials,
    ) -> Row:
        return Row(stream, partial(delays, seed, noise, change, trials, within, share, median))

    def recurring(stream: str, means: Array) -> Row:
        return Row(stream, partial(recurrence, seed, means, size.visits), needs_concepts=True)

    def ar(phi: float) -> Noise:
        return partial(make.autocorrelated, phi=phi)

    def shift(by: float) -> Change:
        return partial(make.shift, by=by)

    wide = partial(make.gaussian, features=33)
    return [
        quiet("independent", make.gaussian),
        *(quiet(f"AR(1) {phi}", ar(phi)) for phi in (0.5, 0.9, 0.95)),
        quiet("AR(1) 0.99", ar(0.99), most=2),
        quiet("heavy-tailed", make.heavy_tailed),
        quiet("quantised", make.quantised),
        quiet("constant", make.constant),
        quiet("lone spikes", make.spiky),
        Row("Many runs of AR(1) 0.9", partial(starts, seed, ar(0.9), 5 * size.trials)),
        found("Shift of 1 sigma", shift(1), median=100),
        found("Shift of 0.5 sigma", shift(0.5), within=2000, share=0.9),
        found("Shift of 2 sigma, AR(1) 0.95", shift(2), median=800, noise=ar(0.95)),
        found("Shift of 1 sigma in 1 of 33", shift(1), median=200, noise=wide),
        found("Correlation from 0 to 0.8", partial(make.correlate, to=0.8), median=200),
        found("Variance times 4", partial(make.stretch, by=2), median=300),
        found("Ramp of 4 sigma", partial(make.ramp, by=4), within=100_000, trials=size.ramps),
        recurring("5 concepts along one feature", 1.5 * np.outer(range(5), np.eye(4)[0])),
        recurring("5 concepts across features", 1.5 * np.eye(5, 4)),
        Row("Two states through a season", partial(season, seed), needs_concepts=True),
        Row("SEA, default", partial(sea, seed, size.visits, False), needs_concepts=True),
        Row("SEA, watch_label", partial(sea, seed, size.visits, True), needs_concepts=True),
    ]


def false_alarms(
    seed: int, noise: Noise, count: int, most: float, detect: Detector
) -> list[Figure]:
    changes = detect(noise(np.random.default_rng(seed), count)).changes
    return [Figure("changes per 100,000", len(changes) * 100_000 / count, most=most)]


def starts(seed: int, noise: Noise, trials: int, detect: Detector) -> list[Figure]:
    """A false alarm is too rare to show in one run, and likeliest while a model is new."""
    runs = (detect(noise(rng, 50_000)) for rng in np.random.default_rng(seed).spawn(trials))
    share = 100 * float(np.mean([len(run.changes) > 0 for run in runs]))
    return [Figure("% with a change in 50 windows", share, most=2)]


def delays(
    seed: int,
    noise: Noise,
    change: Change,
    trials: int,
    within: int,
    share: float,
    median: float,
    detect: Detector,
) -> list[Figure]:
    """The onset is drawn at random, so that it falls anywhere in a detector's window."""
    waits = []
    for rng in np.random.default_rng(seed).spawn(trials):
        onset = int(rng.integers(5000, 15_000))
        values = noise(rng, onset + within)
        change(rng, values[onset:])
        waits.append(detect(values).delay(onset))
    return [
        Figure(f"% found within {within:,}", 100 * np.isfinite(waits).mean(), least=100 * share),
        Figure("median delay", float(np.median(waits)), most=median),
    ]


def recurrence(seed: int, means: Array, visits: int, detect: Detector) -> list[Figure]:
    rng = np.random.default_rng(seed)
    truth = np.repeat(make.tour(rng, len(means), visits), VISIT)
    run = detect(make.gaussian(rng, len(truth)) + means[truth])
    return [
        Figure("concepts made", 1 + len(run.new_concepts), most=len(means) + 1),
        Figure("% in the right concept", agreement(run.concept, truth), least=95),
    ]


def season(seed: int, detect: Detector) -> list[Figure]:
    values, is_on = make.season(np.random.default_rng(seed), days=120)
    run = detect(values, window=64)
    return [
        Figure("concepts made", 1 + len(run.new_concepts), most=6),
        Figure("concepts left", run.pool_size, most=3),
        Figure("% in the right concept", agreement(run.concept, is_on), least=93),
    ]


def sea(seed: int, visits: int, watch_label: bool, detect: Detector) -> list[Figure]:
    """Only the labelling changes. Without `watch_label` there is nothing to see, and no target."""
    truth = np.repeat(np.resize([SEA_LOW, SEA_HIGH], visits), VISIT)
    run = detect(*make.sea(np.random.default_rng(seed), truth), watch_label=watch_label)
    onsets = range(VISIT, len(truth), VISIT)
    found = 100 * np.mean([run.delay(onset) <= VISIT / 2 for onset in onsets])
    figures = [
        Figure(f"% found within {VISIT // 2:,}", float(found), least=90),
        Figure("concepts made", 1 + len(run.new_concepts), most=3),
        Figure("% in the right concept", agreement(run.concept, truth), least=75),
    ]
    return figures if watch_label else [Figure(figure.name, figure.value) for figure in figures]
