"""A row of the alarm table, and how well concepts tell the truth."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from benchmarks.alarms.detectors import Detector
from benchmarks.datasets import Array
from benchmarks.targets import Figure


@dataclass(frozen=True)
class Row:
    """ADWIN sits out the rows that are only about concepts, since it has none."""

    stream: str
    measure: Callable[[Detector], list[Figure]]
    needs_concepts: bool = False


def agreement(concept: Array, truth: Array) -> float:
    """Return the percentage of readings whose truth is the commonest one in their concept."""
    truths = np.unique(truth, return_inverse=True)[1]
    counts = np.zeros((concept.max() + 1, truths.max() + 1))
    np.add.at(counts, (concept, truths), 1)
    return float(100 * counts.max(axis=1).sum() / len(truth))
