"""The streams, and which of their labels a contestant is given."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from agent.engine.settings import Settings
from benchmarks import datasets
from benchmarks.datasets import Array
from benchmarks.prediction import streams

# Primes, so that the labels do not keep step with the hours or the days.
RATES = (61, 239, 701)
OFFSETS = 6
# A stream is long enough for a rate that leaves it so many labels.
LEAST_LABELS = 20
INTEL_READINGS, INTEL_LATER = 50_000, 1_000_000

TUNED_ON = ("Occupancy", "Intel", "Spam", "Electricity", "INSECTS", "SEA", "HyperPlane", "RBF")
SET_ASIDE = ("Intel, later", "Elist", "NOAA", "House lights", "SEA, recurring")
WINDOWS = {"Occupancy": 120, "House lights": 32}


@dataclass(frozen=True)
class Task:
    name: str
    values: Array
    classes: Array

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def window(self) -> int:
        return WINDOWS.get(self.name, Settings.window)

    @property
    def rates(self) -> list[int]:
        return [every for every in RATES if len(self) >= LEAST_LABELS * every]

    def part(self, start: int, stop: int) -> "Task":
        return Task(self.name, self.values[start:stop], self.classes[start:stop])

    def labellings(self, every: int) -> list[Array]:
        """Return, for each offset, the rows whose label is given."""
        return [np.arange(every * n // OFFSETS, len(self), every) for n in range(OFFSETS)]

    def percent(self, predictions: Array, given: Array) -> float:
        """Return the accuracy on all readings after the first label."""
        return 100 * float(np.mean((predictions == self.classes)[given[0] + 1 :]))


def load(data: Path) -> list[Task]:
    intel = streams.recorded(data, "Intel")

    def stream(name: str) -> streams.Stream:
        if "Intel" in name:
            first = INTEL_LATER * (name != "Intel")
            rows = slice(first, first + INTEL_READINGS)
            return streams.numbered(intel.values[rows], intel.classes[rows])
        if name == "House lights":
            house = datasets.site(data, "house", "lights_wh")
            return streams.numbered(house.values, house.labels > 0)
        return streams.recorded(data, name)

    return [
        Task(name, (each := stream(name)).values, each.classes) for name in TUNED_ON + SET_ASIDE
    ]
