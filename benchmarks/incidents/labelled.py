"""Public benchmarks whose makers have labelled the faults."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks import datasets
from benchmarks.datasets import DAY, Array, Recording
from benchmarks.incidents.pagers import Make

# What a false page costs in NAB's standard profile.
NAB_FALSE = 0.11
BATADAL_NORMAL_ROWS = 8761


def nab_series(data: Path) -> list[Recording]:
    return [datasets.table(path, "window") for path in sorted(data.glob("nab/*/*.csv.gz"))]


def nab(series: Sequence[Recording], make: Make) -> float:
    """Return the standard score, for which silence gets 0 and perfection 100."""
    scores = [nab_points(log.labels, _paged_rows(log, make, 64)) for log in series]
    points, windows = np.sum(scores, axis=0)
    return float(100 * (points + windows) / (2 * windows))


def nab_points(labels: Array, rows: Array) -> tuple[float, int]:
    """Return what pages at these rows earn on one series, and the number of its windows."""
    probation = min(int(0.15 * len(labels)), 750)
    rows, points = rows[rows >= probation], 0.0
    windows = [(first, last) for first, last in _spans(labels) if last >= probation]
    for first, last in windows:
        inside = rows[(first <= rows) & (rows <= last)]
        earliness = (inside.min() - last - 1) / (last + 1 - first) if len(inside) else None
        points += -1 if earliness is None else _sigmoid(earliness) / _sigmoid(-1)
    for row in rows[labels[rows] == 0].tolist():
        past = [(row - last) / (last + 1 - first) for first, last in windows if last < row]
        points += NAB_FALSE * (_sigmoid(past[-1]) if past else -1)
    return points, len(windows)


def batadal(log: Recording, make: Make) -> tuple[list[bool], list[float]]:
    """Return whether each attack was found, and the times of the false pages."""
    rows, attacks = _paged_rows(log, make, 24), _spans(log.labels)
    found = [bool(np.any((first <= rows) & (rows <= last))) for first, last in attacks]
    times = log.times[rows[rows >= BATADAL_NORMAL_ROWS]].tolist()
    excused = [(log.times[first], log.times[last] + DAY) for first, last in attacks]
    return found, [t for t in times if not any(start <= t <= end for start, end in excused)]


def skab(log: Recording, make: Make) -> tuple[bool, int]:
    """Return whether the fault was found, and the number of pages before it or without one."""
    rows = _paged_rows(log, make, 64)
    onset = int(log.labels.argmax()) if log.labels.any() else len(log.labels)
    return bool(log.labels[rows].any()), int(np.sum(rows < onset))


def _paged_rows(log: Recording, make: Make, window: int) -> Array:
    times = [page.time for page in make(log.features, window).pages(log)]
    return np.searchsorted(np.maximum.accumulate(log.times), times).clip(max=len(log.times) - 1)


def _spans(labels: Array) -> list[tuple[int, int]]:
    """Return the first and last row of each numbered fault."""
    each = (np.flatnonzero(labels == number) for number in np.unique(labels[labels > 0]))
    return [(int(rows[0]), int(rows[-1])) for rows in each]


def _sigmoid(position: float) -> float:
    return 2 / (1 + math.exp(5 * min(position, 10))) - 1
