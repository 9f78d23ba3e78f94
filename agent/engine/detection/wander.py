"""Tells a column that wanders, as any room's temperature does, from one that rests between steps.

The mean of each half window is compared with the last one and with an anchor. A step makes the
mean jump, twice at most, and the anchor follows. Anything else that moves it is a stroll: a third
jump in a row, or a drift away from the anchor with no jump at all.
"""

import cython
import numpy as np
from cython.cimports.agent.engine.native import Doubles, Floats, Index, doubles, floats
from cython.cimports.libc.math import NAN, fabs, isnan, sqrt

from agent.engine.arrays import Array, Remap, State

# In squared standard errors. Chance makes a jump one time in 400, and a drift one in 100,000.
JUMP = cython.declare(cython.float, 9)
DRIFT = cython.declare(cython.float, 20)
# A half window is cut into this many batches. Slower swings than a batch count as movement.
BATCHES = cython.declare(Index, 8)
# Strolls are remembered for about 500 windows, so that a quiet weekend does not erase them.
FADE = cython.declare(cython.float, 0.999)
# So many strolls for each comparison are put down to small steps.
STRAY_RATE = cython.declare(cython.double, 0.002)
# From this smoothness on, a column wanders even without strolls.
GLIDING = cython.declare(cython.double, 0.42)
NOT_NOISE = cython.declare(cython.double, 0.15)
# A cycle within a half window is smooth too, but it goes nowhere. A column roams when the place of
# a half window explains this share of its variance.
ROAMS = cython.declare(cython.double, 0.22)
GROWTH_RATE = cython.declare(cython.float, 0.1)

# What is kept for each column.
LAST_MEAN = cython.declare(Index, 0)
LAST_ERROR = cython.declare(Index, 1)
ANCHOR_MEAN = cython.declare(Index, 2)
ANCHOR_ERROR = cython.declare(Index, 3)
JUMPS_IN_A_ROW = cython.declare(Index, 4)
STROLLS = cython.declare(Index, 5)
COMPARISONS = cython.declare(Index, 6)
SMOOTHNESS = cython.declare(Index, 7)
CENTRE = cython.declare(Index, 8)
ROAMING = cython.declare(Index, 9)
LOWEST = cython.declare(Index, 10)
HIGHEST = cython.declare(Index, 11)
GROWTH = cython.declare(Index, 12)
FIELDS = cython.declare(Index, 13)
FIELD_NAMES = (
    *("last_mean", "last_error", "anchor_mean", "anchor_error", "jumps_in_a_row", "strolls"),
    *("comparisons", "smoothness", "centre", "roaming", "lowest", "highest", "growth"),
)


class Wander:
    """`degree` runs from 0 to 1 for each column, and two strolls take it all the way.

    `smoothness` is the share of a half window's variance that lies between its batches: 0 for
    noise, and near 1 for a column that glides from one value to the next. `growth` is the share by
    which the range of its means has lately grown in a half window. `most` is the highest degree.
    """

    def __init__(self, columns: int, followed: int) -> None:
        """Only the first `followed` columns can wander."""
        self._followed = followed
        self._records = np.zeros((columns, FIELDS))
        self._records[:, LAST_MEAN] = np.nan
        # A column that is on the move from its very first readings is taken to wander.
        self._records[:, JUMPS_IN_A_ROW] = 2
        self.degree, self.smoothness, self.growth = np.zeros((3, columns))
        self._conclude()

    def follow(self, readings: Array) -> None:
        """Take in the next half window."""
        summaries = summarise(readings)
        records, summary = doubles(self._records), doubles(summaries)
        followed: Index = self._followed
        for column in range(followed):
            if not isnan(summary[4 * column]):
                record = records + column * FIELDS
                _count_strolls(record, summary[4 * column], summary[4 * column + 1])
                _follow_shape(record, summary + 4 * column)
        self._conclude()

    def note_unsettled(self, is_unsettled: Array) -> None:
        """Columns that kept moving after a change did not take a step: that is a stroll."""
        self._records[: self._followed, STROLLS] += is_unsettled[: self._followed]
        self._conclude()

    def state(self) -> State:
        return dict(zip(FIELD_NAMES, self._records.T, strict=True))

    def restore(self, state: State, remap: Remap) -> None:
        remap.copy_each(state, self.state())
        self._conclude()

    def _conclude(self) -> None:
        columns: Index = len(self._records)
        records, degree = doubles(self._records), doubles(self.degree)
        smoothness, growth = doubles(self.smoothness), doubles(self.growth)
        most = 0.0
        for column in range(columns):
            record = records + column * FIELDS
            growth[column] = record[GROWTH]
            smoothness[column] = max(0.0, record[SMOOTHNESS]) * min(1.0, record[ROAMING] / ROAMS)
            by_strolls = (record[STROLLS] - STRAY_RATE * record[COMPARISONS] - 0.5) / 1.5
            doubt = 0.25 / sqrt(1 + record[COMPARISONS])
            by_gliding = (smoothness[column] - doubt - GLIDING) / 0.15
            degree[column] = min(1.0, max(0.0, by_strolls, by_gliding))
            most = max(most, degree[column])
        # Beside a column that wanders, any that is not plain noise most likely does too.
        for column in range(columns):
            by_company = most * min(1.0, smoothness[column] / NOT_NOISE) ** 2
            degree[column] = max(degree[column], by_company)
        self.most = most


def unrest(readings: Array) -> Array:
    """Return how far each column's mean moves between two halves, or 0 if chance explains it."""
    middle = len(readings) // 2
    halves = summarise(readings[:middle]), summarise(readings[middle:])
    result = np.zeros(readings.shape[1])
    early, late, moves = doubles(halves[0]), doubles(halves[1]), doubles(result)
    for column in range(len(result)):
        move = late[4 * column] - early[4 * column]
        if move**2 > DRIFT * (early[4 * column + 1] + late[4 * column + 1]):
            moves[column] = fabs(move)
    return result


def summarise(readings: Array) -> Array:
    """Return a row for each column: its mean, the mean's squared error, smoothness and variance.

    The mean is NaN where there are too few values.
    """
    rows: Index = readings.shape[0]
    columns: Index = readings.shape[1]
    summaries, present = np.zeros((columns, 4)), np.empty(rows)
    summary, source, values = doubles(summaries), floats(readings), doubles(present)
    for column in range(columns):
        count = _gather(source + column, rows, columns, values)
        if count >= 2 * BATCHES:
            _summarise(values, count, summary + 4 * column)
        else:
            summary[4 * column] = NAN
    return summaries


@cython.cfunc
@cython.exceptval(check=False)
def _gather(source: Floats, rows: Index, stride: Index, values: Doubles) -> Index:
    count: Index = 0
    for row in range(rows):
        values[count] = source[row * stride]
        count += not isnan(source[row * stride])
    return count


@cython.cfunc
@cython.exceptval(check=False)
def _mean(values: Doubles, count: Index) -> float:
    total = 0.0
    for index in range(count):
        total += values[index]
    return total / count


@cython.cfunc
@cython.exceptval(check=False)
def _summarise(values: Doubles, count: Index, summary: Doubles) -> cython.void:
    mean, size = _mean(values, count), count // BATCHES
    variance = step_variance = batch_variance = 0.0
    for index in range(count):
        variance += (values[index] - mean) ** 2
        step_variance += (values[index] - values[max(0, index - 1)]) ** 2
    variance, step_variance = variance / (count - 1), step_variance / (count - 1)
    for batch in range(BATCHES):
        batch_variance += (_mean(values + batch * size, size) - mean) ** 2 / (BATCHES - 1)
    # The mean's squared error, by batch means, or as for AR(1) noise if that is more.
    error, smoothness = (1e-7 * mean) ** 2, 0.0
    if step_variance > 0:
        correlation_time = min(max(1.0, 4 * variance / step_variance - 1), size)
        error += max(batch_variance / BATCHES, correlation_time * variance / count)
        smoothness = (size * batch_variance / variance - 1) / (size - 1)
    summary[0], summary[1], summary[2] = mean, error, min(smoothness, 1.0)
    summary[3] = variance


@cython.cfunc
@cython.exceptval(check=False)
def _count_strolls(record: Doubles, mean: float, error: float) -> cython.void:
    is_first = isnan(record[LAST_MEAN])
    stepped = drifted = False
    if not is_first:
        move = (mean - record[LAST_MEAN]) ** 2
        jumped = move > JUMP * (error + record[LAST_ERROR])
        # A step in the middle of a half window hides in the error that it causes there.
        lesser, greater = min(error, record[LAST_ERROR]), max(error, record[LAST_ERROR])
        stepped = jumped or (move > JUMP * 2 * lesser and greater > 4 * lesser)
        drifted = (mean - record[ANCHOR_MEAN]) ** 2 > DRIFT * (error + record[ANCHOR_ERROR])
        record[JUMPS_IN_A_ROW] = record[JUMPS_IN_A_ROW] + 1 if jumped else 0
        strolled = record[JUMPS_IN_A_ROW] > 2 if stepped else drifted
        record[STROLLS] = FADE * record[STROLLS] + strolled
        record[COMPARISONS] = FADE * record[COMPARISONS] + 1
    if is_first or stepped or drifted:
        record[ANCHOR_MEAN], record[ANCHOR_ERROR] = mean, error
    record[LAST_MEAN], record[LAST_ERROR] = mean, error


@cython.cfunc
@cython.exceptval(check=False)
def _follow_shape(record: Doubles, summary: Doubles) -> cython.void:
    mean, smoothness, variance = summary[0], summary[2], summary[3]
    rate = 1 / (1 + record[COMPARISONS])
    record[SMOOTHNESS] += rate * (smoothness - record[SMOOTHNESS])
    if record[COMPARISONS] == 0:
        record[CENTRE] = record[LOWEST] = record[HIGHEST] = mean
        return
    gap = (mean - record[CENTRE]) ** 2
    record[CENTRE] += rate * (mean - record[CENTRE])
    roaming = gap / (gap + variance) if gap > 0 else 0.0
    record[ROAMING] += (roaming - record[ROAMING]) / record[COMPARISONS]
    before = record[HIGHEST] - record[LOWEST]
    record[LOWEST], record[HIGHEST] = min(record[LOWEST], mean), max(record[HIGHEST], mean)
    after = record[HIGHEST] - record[LOWEST]
    growth = 1 - before / after if after > 0 else 0.0
    record[GROWTH] += max(1 / record[COMPARISONS], GROWTH_RATE) * (growth - record[GROWTH])
