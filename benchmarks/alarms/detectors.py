"""The detectors that are compared, each as a function from readings to a Run."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import agent
from benchmarks.datasets import Array, feature_names


@dataclass(frozen=True)
class Run:
    """`changes` holds the `seq` of each change. A detector that knows no concepts has only them."""

    changes: Array
    concept: Array
    alarms: list[agent.Alarm]
    pool_size: int = 0

    @property
    def new_concepts(self) -> list[agent.Alarm]:
        return [alarm for alarm in self.alarms if alarm.event_type == "new_concept"]

    def delay(self, onset: int) -> float:
        """Return how many readings after the first `onset` it took to raise a change."""
        later = self.changes[self.changes > onset]
        return float(later[0] - onset) if len(later) else math.inf


Detector = Callable[..., Run]


def ecd(values: Array, labels: Array | None = None, **settings: Any) -> Run:
    settings.setdefault("features", feature_names(values))
    model = agent.Model(**settings)
    results = model.step_many(values, labels)
    changes = [alarm.seq for alarm in results.alarms if alarm.event_type == "change"]
    return Run(np.array(changes, int), results.concept, results.alarms, model._engine.pool_size)


def ecd_paper(values: Array, labels: Array | None = None, **settings: Any) -> Run:
    return ecd(values, labels, method="ecd-paper", **settings)


def adwin(values: Array, **_: Any) -> Run:
    """River's ADWIN with its defaults, one for each feature. Alarms on one reading count once."""
    from river.drift import ADWIN

    changes = set()
    for column in values.T:
        detector: Any = ADWIN()
        for seq, value in enumerate(column.tolist(), 1):
            if not math.isnan(value):
                detector.update(value)
                if detector.drift_detected:
                    changes.add(seq)
    return Run(np.array(sorted(changes), int), np.empty(0, int), [])
