"""Labelled streams, generated or recorded, in the one form that every contestant takes."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from benchmarks import datasets, generators
from benchmarks.datasets import Array

# What the slowest peer gets through in under a minute, by the width of the stream.
PREFIX, WIDE_PREFIX, TEXT_PREFIX = 30_000, 10_000, 3000

PAPER_SIZE = 1_000_000
SEA_THRESHOLDS = (9, 8, 7, 9.5)
VISIT, CONCEPTS, UNLABELLED_VISITS = 5000, 5, 20

FILES = {
    "Spam": "spam",
    "SEA": "sea",
    "SEA, recurring": "sea-recurring",
    "HyperPlane": "hyperplane",
    "RBF": "rbf",
    "Electricity": "electricity",
    "NOAA": "noaa",
    "INSECTS": "insects-gradual",
    "Occupancy": "occupancy",
}


@dataclass(frozen=True)
class Stream:
    """Classes are numbered from 0. Where labels stop, only the readings after that are scored."""

    values: Array
    classes: Array
    labels_stop: int | None = None

    def __len__(self) -> int:
        return len(self.classes)

    def prefix(self) -> Self:
        width = self.values.shape[1]
        return self.first(PREFIX if width <= 10 else WIDE_PREFIX if width <= 100 else TEXT_PREFIX)

    def first(self, count: int) -> Self:
        return replace(self, values=self.values[:count], classes=self.classes[:count])

    def labels(self) -> list[str | None]:
        """Return the labels that a contestant is given."""
        given = list(map(str, self.classes[: self.labels_stop].tolist()))
        return [*given, *[None] * (len(self) - len(given))]


def numbered(values: Array, labels: Array, labels_stop: int | None = None) -> Stream:
    return Stream(values, np.unique(labels, return_inverse=True)[1], labels_stop)


def recorded(data: Path, name: str) -> Stream:
    if name == "Intel":
        log = datasets.intel(data).without_empty_rows()
    else:
        log = datasets.elist(data) if name == "Elist" else datasets.stream(data, FILES[name])
    return numbered(log.values, log.labels)


def generated(name: str, count: int = PAPER_SIZE) -> Stream:
    rng = np.random.default_rng(0)
    if name == "SEA":
        thresholds = np.repeat(SEA_THRESHOLDS, count // len(SEA_THRESHOLDS))
        return numbered(*generators.sea(rng, thresholds))
    return numbered(*{"RBF": generators.rbf, "HyperPlane": generators.hyperplane}[name](rng, count))


def labels_that_stop(seed: int = 0) -> Stream:
    """Return a labelled visit to each of five concepts, then twenty visits without labels."""
    rng = np.random.default_rng(seed)
    visits = generators.tour(rng, CONCEPTS, CONCEPTS + UNLABELLED_VISITS)
    return numbered(*generators.ruled_concepts(rng, np.repeat(visits, VISIT)), CONCEPTS * VISIT)
