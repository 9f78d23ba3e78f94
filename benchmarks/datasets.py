"""Public recordings, read from the directory that ECD_DATA names. docs/benchmarks.md has credits.

They are parsed here and not by the agent, so that a fault in its readers cannot flatter a result.
"""

import csv
import gzip
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

HOUR, DAY = 3600, 86400
WEEK, MONTH = 7 * DAY, 30 * DAY
INTEL_FEATURES = ("temperature", "humidity", "light", "voltage")
SKAB_RUNS = 16


@dataclass(frozen=True)
class Recording:
    """A row of `values` for each reading, with NaN where one is missing. Times are Unix seconds."""

    features: tuple[str, ...]
    values: Array
    labels: Array
    times: Array

    def rows(self, chosen: Array | slice) -> Self:
        return replace(
            self, values=self.values[chosen], labels=self.labels[chosen], times=self.times[chosen]
        )

    def columns(self, features: Sequence[str]) -> Self:
        chosen = [self.features.index(name) for name in features]
        return replace(self, features=tuple(features), values=self.values[:, chosen])

    def without_empty_rows(self) -> Self:
        return self.rows(~np.isnan(self.values).all(axis=1))


def feature_names(values: Array) -> tuple[str, ...]:
    """Return names for the columns of a table that has none."""
    return tuple(f"x{column}" for column in range(values.shape[1]))


def unix_times(texts: Sequence[str]) -> Array:
    """The recordings name no zone. Taking their clocks as UTC keeps the hour of the day."""
    return np.array(texts, "datetime64[us]").astype(np.int64) / 1e6


def intel(data: Path, before: str = "9999") -> Recording:
    """Return the Intel lab's log up to a date, in order of time and labelled with the mote's id."""
    times, numbers = [], []
    with gzip.open(data / "intel" / "data.txt.gz", "rt") as file:
        for line in file:
            date, time, _, *fields = line.rstrip("\n").split(" ")
            if date >= before:
                break
            times.append(f"{date}T{time}")
            numbers += [float(field or "nan") for field in fields]
    cells = np.reshape(numbers, (len(times), 1 + len(INTEL_FEATURES)))
    return Recording(INTEL_FEATURES, cells[:, 1:], cells[:, 0].astype(int), unix_times(times))


def stream(data: Path, name: str) -> Recording:
    """Return a table from streams/, whose last column is the label."""
    with gzip.open(data / "streams" / f"{name}.csv.gz", "rt") as file:
        header, *rows = csv.reader(file)
    cells, first = np.array(rows), int(header[0] == "date")
    times = unix_times(cells[:, 0].tolist()) if first else np.full(len(cells), np.nan)
    return Recording(tuple(header[first:-1]), cells[:, first:-1].astype(float), cells[:, -1], times)


def table(path: Path, label: str | None = None, delimiter: str = ",") -> Recording:
    """Return a table of times, features and perhaps a label. What follows that is left out."""
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as file:
        header, *rows = csv.reader(file, delimiter=delimiter)
    numbers = np.array([[float(cell or "nan") for cell in row[1:]] for row in rows])
    width = header.index(label) - 1 if label else len(header) - 1
    labels = numbers[:, width] if label else np.zeros(len(rows))
    times = unix_times([row[0] for row in rows])
    return Recording(tuple(header[1 : width + 1]), numbers[:, :width], labels, times)


def site(data: Path, name: str, label: str | None = None) -> Recording:
    return table(data / "sites" / f"{name}.csv.gz", label)


def batadal(data: Path) -> Recording:
    return table(data / "batadal.csv.gz", "fault")


def skab(data: Path, run: int | None) -> Recording:
    """Return a run of SKAB's valve1, labelled 1 while the fault lasts, or that without a fault."""
    if run is None:
        return table(data / "skab" / "anomaly-free.csv", delimiter=";")
    return table(data / "skab" / "valve1" / f"{run}.csv", "anomaly", ";")


def elist(data: Path) -> Recording:
    """Return the mailing list: a 0 or 1 for each word, then the label."""
    with gzip.open(data / "streams" / "elist.arff.gz", "rt") as file:
        cells = np.array([line.strip().split(",") for line in file if line[0] in "01"])
    features = tuple(f"word{n}" for n in range(cells.shape[1] - 1))
    return Recording(
        features, cells[:, :-1].astype(float), cells[:, -1], np.full(len(cells), np.nan)
    )
