"""The rows that everyone is given, as arrays and as files. Each is made when first asked for."""

import gzip
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.datasets import Array
from benchmarks.prediction import streams
from benchmarks.prediction.streams import Stream

DECIMALS = 6


@dataclass(frozen=True)
class Sizes:
    """Counts of readings, but for the last four."""

    intel: int | None = None
    sea: int = streams.PAPER_SIZE
    forest_block: int = 3000
    unlabelled: int = 300_000
    flood: int = 8000
    round_trips: int = 2000
    growth: int = 40_000
    devices: int = 10_000
    idle_seconds: float = 15
    repeats: int = 3
    # A flood lasts half a second and involves three processes, so it varies the most.
    floods: int = 9


QUICK = Sizes(
    150_000, 200_000, 500, 100_000, 3000, 500, 10_000, 1000, idle_seconds=4, repeats=1, floods=1
)


@dataclass(frozen=True)
class Workload:
    data: Path | None
    directory: Path
    sizes: Sizes

    @cached_property
    def intel_data(self) -> Path:
        """The directory of recordings, or one like it with only the start of the Intel log."""
        if self.sizes.intel is None:
            return self.data
        (self.directory / "intel").mkdir()
        with gzip.open(_intel_log(self.data)) as whole:
            start = b"".join(islice(whole, self.sizes.intel))
        _intel_log(self.directory).write_bytes(gzip.compress(start, compresslevel=1))
        return self.directory

    @property
    def intel_log(self) -> Path:
        return _intel_log(self.intel_data)

    @cached_property
    def intel(self) -> Stream:
        return streams.recorded(self.intel_data, "Intel")

    @cached_property
    def sea(self) -> Stream:
        sea = streams.generated("SEA", self.sizes.sea)
        return Stream(sea.values.round(DECIMALS), sea.classes)

    @cached_property
    def sea_log(self) -> Path:
        return write_log(self.directory / "sea.csv", self.sea.values, label=self.sea.classes)


def feature_names(values: Array) -> list[str]:
    return [f"x{n}" for n in range(values.shape[1])]


def write_log(path: Path, values: Array, **whole_numbers: Array) -> Path:
    header = ",".join([*feature_names(values), *whole_numbers])
    formats = [f"%.{DECIMALS}f"] * values.shape[1] + ["%d"] * len(whole_numbers)
    table = np.column_stack([values, *whole_numbers.values()])
    np.savetxt(path, table, formats, delimiter=",", header=header, comments="")
    return path


def _intel_log(data: Path) -> Path:
    return data / "intel" / "data.txt.gz"
