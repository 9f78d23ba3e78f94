"""How cost grows with the readings, and with the features, classes, pool and devices."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import generators
from benchmarks.prediction.streams import Stream
from benchmarks.speed import contestants
from benchmarks.speed.comparison import Comparison, medians, spell
from benchmarks.speed.workload import Workload, feature_names, write_log

HEADER = ["What grows", "To", "CPU µs a reading", "Against the first"]
# What "the same" allows for.
SAME = 1.1
# So few readings that replaying them costs only the start of the process.
HANDFUL = 100
VISIT = 2500
# Roomy, so that no model is cheap for want of memory.
MEMORY = "512MiB"
# Pools and devices need this many times the readings to fill and to warm up.
LONGER = 5


def length(work: Workload) -> Iterator[Comparison]:
    header, rows = work.sea_log.read_bytes().split(b"\n", 1)
    long_log, count, flags = work.directory / "long.csv", len(work.sea), ["--label", "label"]
    with long_log.open("wb") as file:
        file.writelines([header, b"\n", *[rows] * 10])

    def replay(log: Path, readings: int) -> tuple[float, float]:
        replayed = contestants.replay(log, readings, *flags)
        return 1e6 * (replayed.seconds - start) / readings, replayed.peak_bytes / 1e6

    start = _start_seconds(work, work.sea_log, flags)
    (short,) = medians(work.sizes.repeats, partial(replay, work.sea_log, count))
    cost, peak = zip(replay(long_log, 10 * count), short, strict=True)
    what = "`replay`, SEA ten times over"
    yield Comparison(what, "SEA once", "CPU µs a reading", *cost, at_most=SAME)
    yield Comparison(f"{what}, peak memory", "SEA once", "MB", *peak, at_most=SAME)


def table(work: Workload) -> Iterator[list[object]]:
    dimensions: list[tuple[str, list[int], Callable[[int], float]]] = [
        ("Features", [4, 16, 64, 256], lambda n: _batch(work, work.sizes.growth, features=n)),
        ("Classes", [2, 8, 32, 64], lambda n: _batch(work, work.sizes.growth, classes=n)),
        ("Pool", [1, 4, 15, 64], lambda n: _batch(work, LONGER * work.sizes.growth, pool=n)),
        ("Devices", [1, 8, 64], partial(_devices, work)),
    ]
    for name, counts, measure in dimensions:
        costs = [1e6 * measure(count) for count in counts]
        for count, cost in zip(counts, costs, strict=True):
            yield [name, count, spell(cost), spell(cost / costs[0])]


def _batch(
    work: Workload, readings: int, features: int = 4, classes: int = 2, **pool: int
) -> float:
    stream = _new_concepts(readings, features, classes)
    run = partial(contestants.batch, stream.values, stream.classes, memory=MEMORY, **pool)
    return medians(work.sizes.repeats, run)[0] / readings


def _devices(work: Workload, devices: int) -> float:
    """The devices take turns, and each has a stretch of the stream for itself."""
    readings = LONGER * work.sizes.growth // devices * devices
    stream, order = _new_concepts(readings), np.arange(readings).reshape(devices, -1).T.ravel()
    columns = {"label": stream.classes[order], "device": np.arange(readings) % devices}
    log = write_log(work.directory / "devices.csv", stream.values[order], **columns)
    flags = ["--features", ",".join(feature_names(stream.values)), "--memory", MEMORY]
    flags += ["--label", "label", "--device", "device"]
    (seconds,) = medians(
        work.sizes.repeats, lambda: contestants.replay(log, readings, *flags).seconds
    )
    return (seconds - _start_seconds(work, log, flags)) / readings


def _start_seconds(work: Workload, log: Path, flags: list[str]) -> float:
    short = log.with_name("handful.csv")
    with log.open() as file:
        short.write_text("".join(next(file) for _ in range(1 + HANDFUL)))
    return medians(work.sizes.repeats, lambda: contestants.replay(short, HANDFUL, *flags).seconds)[
        0
    ]


def _new_concepts(readings: int, features: int = 4, classes: int = 2) -> Stream:
    """Each visit is to a new concept, in which every class has its own centre."""
    rng, concept = np.random.default_rng(0), np.arange(readings) // VISIT
    labels = rng.integers(classes, size=readings)
    places = rng.uniform(-20, 20, (concept[-1] + 1, 1, features))
    centres = places + rng.standard_normal((len(places), classes, features))
    return Stream(centres[concept, labels] + generators.gaussian(rng, readings, features), labels)
