"""Which values count as missing, and which rows are left with something to say."""

from collections import Counter
from collections.abc import Sequence

import cython
import numpy as np
from cython.cimports.agent.engine.native import Doubles, Index, doubles, ints
from cython.cimports.libc.math import INFINITY, NAN, fabs, isnan

from agent.config.rules import Rules
from agent.engine.arrays import Array
from agent.engine.settings import MAX_MAGNITUDE
from agent.ingest.rejects import Reason
from agent.pipeline.rows import Rows


@cython.final
@cython.cclass
class Screen:
    features: Sequence[str]
    rules: Rules
    columns: Index
    # For each feature, `width` numbers: its least value, its greatest, and sentinels or NaN.
    table: Array
    limits: Doubles
    width: Index

    def __init__(self, features: Sequence[str], rules: Rules) -> None:
        self.features, self.rules, self.columns = features, rules, len(features)
        self.width = 2 + max(map(len, rules.sentinels.values()), default=0)
        self.table = np.full((self.columns, self.width), NAN)
        self.limits = doubles(self.table)
        for name, row in zip(features, self.table, strict=True):
            limits = *rules.ranges.get(name, (-INFINITY, INFINITY)), *rules.sentinels.get(name, ())
            row[: len(limits)] = limits

    @cython.ccall
    @cython.exceptval(check=False)
    def is_sentinel(self, column: Index, value: float) -> cython.bint:
        place = column * self.width + 2
        while place < (column + 1) * self.width and self.limits[place] != value:
            place += 1
        return place < (column + 1) * self.width

    @cython.ccall
    @cython.exceptval(check=False)
    def is_out_of_range(self, column: Index, value: float) -> cython.bint:
        limits = self.limits + column * self.width
        return value < limits[0] or value > limits[1]

    def usable(self, readings: Rows, rejected: Counter[str]) -> tuple[Rows, Array]:
        """Return the rows that are left, and their numbers.

        They have a copy of the values, with NaN for what counts as missing, and no devices.
        """
        values, times = np.array(readings.values, np.float64, order="C"), readings.times
        late_labels = readings.label_seqs, readings.label_times
        readings = Rows(values, readings.labels, times, None, readings.nominal, *late_labels)
        count = len(values)
        # The compiled loops from here on trust these sizes.
        if count and (
            values.shape[1] != self.columns or len(values if times is None else times) != count
        ):
            raise ValueError(f"expected rows of {self.columns} values, and a time for each or none")
        for name, texts in readings.nominal.items():
            values[:, self.features.index(name)] = [NAN if text is None else 0 for text in texts]
        rows, late = np.empty(count, np.int32), readings.late_rows()
        untimed = self._untimed(readings) - late if self.rules.every else ()
        first, kept = doubles(values), ints(rows)
        left: Index = 0
        greatest: float = MAX_MAGNITUDE
        for row in range(count):
            reading = first + row * self.columns
            is_empty: cython.bint = True
            is_beyond: cython.bint = False
            is_huge: cython.bint = False
            for column in range(self.columns):
                if self.is_sentinel(column, reading[column]):
                    reading[column] = NAN
                elif self.is_out_of_range(column, reading[column]):
                    reading[column], is_beyond = NAN, True
                is_empty &= isnan(reading[column])
                is_huge |= fabs(reading[column]) > greatest
            if is_huge or (is_empty and not self._is_label(readings, row, late)):
                rejected[Reason.OUT_OF_RANGE if is_huge or is_beyond else Reason.NO_FEATURES] += 1
            elif untimed and row in untimed:
                rejected[Reason.BAD_TIME] += 1
            else:
                kept[left] = row
                left += 1
        return (readings, rows) if left == count else (readings[rows[:left]], rows[:left])

    def _is_label(self, readings: Rows, row: int, late: set[int]) -> bool:
        """Return whether a row without values has a label that can be used by itself."""
        if readings.labels is None:
            return False
        holds = self.rules.label_hold or self.rules.every
        return row in late or bool(holds and readings.labels[row] is not None)

    def _untimed(self, readings: Rows) -> set[int]:
        if readings.times is None:
            return set(range(len(readings)))
        return set(np.isnan(readings.times).nonzero()[0].tolist())


def bare_rows(values: Array) -> list[int]:
    """Return the rows that have no value at all."""
    first, bare = doubles(values), []
    columns: Index = values.shape[1]
    for row in range(len(values)):
        column: Index = 0
        while column < columns and isnan(first[row * columns + column]):
            column += 1
        if column == columns:
            bare.append(row)
    return bare
