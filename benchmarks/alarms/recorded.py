"""The rows that are measured on real recordings."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks import datasets
from benchmarks.alarms.detectors import Detector
from benchmarks.alarms.scoring import Row, agreement
from benchmarks.datasets import DAY, HOUR, SKAB_RUNS, WEEK, Recording
from benchmarks.targets import Figure

# From this date on, failing batteries make most motes report nonsense.
INTEL_END = "2004-03-20"
FAULT_DEADLINE = 2500
MOTE_WINDOW = 120
STEPS = (("Temperature", -5), ("Temperature", 7), ("Humidity", 25), ("CO2", 2000))


@dataclass(frozen=True)
class Fault:
    name: str
    feature: str
    amount: float
    hour: int


FAULTS = (
    Fault("8 °C colder at night", "temperature", -8, hour=1),
    Fault("15 °C warmer by day", "temperature", 15, hour=11),
    Fault("humidity up by 20", "humidity", 20, hour=16),
)


def rows(data: Path, seed: int, fault_days: int) -> list[Row]:
    log = lab(data)
    faults = [
        Row(f"Intel, {f.name}", partial(added_fault, log, f, seed, fault_days), needs_concepts=True)
        for f in FAULTS
    ]
    return [
        Row("Intel", partial(whole_lab, log)),
        *faults,
        Row("Intel, a model per mote", partial(each_mote, log), needs_concepts=True),
        Row("Occupancy", partial(occupancy, data)),
        Row("Occupancy, with a step", partial(step_in_the_office, data), needs_concepts=True),
        Row("A house's rooms", partial(rooms, data, range(4)), needs_concepts=True),
        Row("Its other rooms, set aside", partial(rooms, data, range(4, 8)), needs_concepts=True),
        Row("SKAB valve1", partial(valve, data)),
    ]


def lab(data: Path) -> Recording:
    log = datasets.intel(data, INTEL_END).columns(["temperature", "humidity", "light"])
    return log.without_empty_rows()


def whole_lab(log: Recording, detect: Detector) -> list[Figure]:
    run = detect(log.values)
    late = told = math.nan
    if len(run.concept):
        late = sum(log.times[new.seq - 1] > log.times[0] + WEEK for new in run.new_concepts)
        hour = log.times % DAY / HOUR
        is_night, is_midday = hour < 5, (hour >= 10) & (hour < 15)
        told = agreement(run.concept[is_night | is_midday], is_night[is_night | is_midday])
    return [
        Figure("changes", len(run.changes), least=40, most=100),
        Figure("new concepts after day 7", late, most=5),
        Figure("% night told from midday", told, least=97),
    ]


def added_fault(
    log: Recording, fault: Fault, seed: int, days: int, detect: Detector
) -> list[Figure]:
    """Each trial adds the fault on one day after the first week, and ends at the deadline."""
    starts = np.arange(log.times[0] // DAY + 8, log.times[-1] // DAY) * DAY + fault.hour * HOUR
    found = 0
    for start in np.random.default_rng(seed).choice(starts, days, replace=False):
        onset = np.searchsorted(log.times, start)
        values = log.values[: onset + FAULT_DEADLINE].copy()
        values[onset:, log.features.index(fault.feature)] += fault.amount
        found += any(
            new.seq > onset and new.changes and new.changes[0].feature == fault.feature
            for new in detect(values, features=log.features).new_concepts
        )
    return [Figure(f"% new and named within {FAULT_DEADLINE:,}", 100 * found / days, least=100)]


def each_mote(log: Recording, detect: Detector) -> list[Figure]:
    """Motes that reported for less than two weeks are left out."""
    overall, settled = [], []
    for mote in (log.rows(log.labels == mote) for mote in np.unique(log.labels)):
        weeks = (mote.times - mote.times[0]) / WEEK
        if weeks[-1] >= 2:
            run = detect(mote.values, window=MOTE_WINDOW)
            made = weeks[[new.seq - 1 for new in run.new_concepts]]
            overall.append(len(made) / weeks[-1])
            settled.append(np.sum(made > 1) / (weeks[-1] - 1))
    return [
        Figure("new concepts a week, median mote", float(np.median(overall)), most=8),
        Figure("the same, worst mote", max(overall), most=18),
        Figure("median mote after day 7", float(np.median(settled))),
    ]


def occupancy(data: Path, detect: Detector) -> list[Figure]:
    log = office(data)
    run = detect(log.values, window=64)
    told = agreement(run.concept, log.labels) if len(run.concept) else math.nan
    return [
        Figure("changes", len(run.changes), most=80),
        Figure("concepts made", 1 + len(run.new_concepts) if run.alarms else math.nan, most=10),
        Figure("% occupancy told", told, least=93),
    ]


def office(data: Path) -> Recording:
    return datasets.stream(data, "occupancy").columns(["Temperature", "Humidity", "Light", "CO2"])


def step_in_the_office(data: Path, detect: Detector) -> list[Figure]:
    """The features that glide are blurred the most. A fault in one must still be new."""
    log, found = office(data), []
    for (feature, amount), onset in product(STEPS, range(5000, len(log.values), 4000)):
        values = log.values[: onset + 128].copy()
        values[onset:, log.features.index(feature)] += amount
        found.append(any(new.seq > onset for new in detect(values, window=64).new_concepts))
    return [Figure("% new within two windows", 100 * float(np.mean(found)), least=90)]


def rooms(data: Path, numbers: range, detect: Detector) -> list[Figure]:
    """The first columns are each room's temperature and humidity."""
    house = datasets.site(data, "house")
    runs = [detect(house.values[:, 2 * room : 2 * room + 2], window=32) for room in numbers]
    return [
        Figure("changes, mean room", float(np.mean([len(run.changes) for run in runs]))),
        Figure("concepts made", float(np.mean([1 + len(run.new_concepts) for run in runs]))),
    ]


def valve(data: Path, detect: Detector) -> list[Figure]:
    found = early = 0
    for log in (datasets.skab(data, run) for run in range(SKAB_RUNS)):
        run, onset = detect(log.values, window=64), int(log.labels.argmax())
        found += run.delay(onset) <= 150
        early += int(np.sum((run.changes > 400) & (run.changes <= onset)))
    return [
        Figure(f"runs of {SKAB_RUNS} found within 150", found, least=15),
        Figure("changes from row 400 to the fault", early, most=12),
    ]
