"""Sensors that fall silent or stick, judged against their own habits.

A pause is a fault once it is several times as long as the longest that the sensor has made
lately. Only rows count here: a value that the grid holds is no sign of life.

Each watcher first picks out with numpy the few rows that can matter, and then takes those one by
one, so its findings do not depend on how the rows are cut into batches.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from agent.engine.arrays import Array
from agent.events import SensorEventType
from agent.pipeline.arrays import Stateful, carry

MINUTE, HOUR, DAY = 60.0, 3600.0, 86400.0

# A silence is a fault at so many times the longest, and no sooner than the least.
SILENT_FACTOR, LEAST_SILENCE = 4, 15 * MINUTE
STUCK_FACTOR, LEAST_STUCK = 8, 2 * HOUR
# So many values show a sensor's habits. Until then, only a whole day of silence is a fault.
ACQUAINTED = 20
# A sensor rests at zero or at its lowest value, as a light does, for up to a long weekend.
LONGEST_REST = 4 * DAY
# Fewer equal values than this are chance, however far apart.
LEAST_REPEATS = 20
# The longest pause is halved this often, so that one outage does not blunt the alarm for ever.
FORGETTING_SECONDS = 30 * DAY


@dataclass(frozen=True, slots=True)
class Finding:
    """`column` is None for the whole device. `fault` is what begins, or what is over."""

    row: int
    time: float
    column: int | None
    fault: SensorEventType
    is_over: bool
    seconds: float
    value: float = math.nan


class Watcher(Stateful):
    """For each column: since when it has paused, its longest pause, and whether it is at fault."""

    STATE: tuple[str, ...] = ("since", "longest", "era", "seen", "began")

    def __init__(self, columns: int, stated: float | None, factor: int, least: float) -> None:
        self._stated, self._factor, self._usual = stated, factor, least / factor
        self.since = np.full(columns, np.nan)
        self.longest, self.era = np.zeros(columns), np.full(columns, -np.inf)
        self.seen = np.zeros(columns, np.int64)
        # When the pause began that is a fault now, or NaN.
        self.began = np.full(columns, np.nan)

    def _longest_at(self, time: float) -> Array:
        eras = np.maximum(time // FORGETTING_SECONDS - self.era, 0)
        longest: Array = np.maximum(self.longest * 0.5**eras, self._usual)
        return longest

    def _notable(self, time: float) -> Array:
        """Return a length up to which no pause before `time` is a fault or a record."""
        return self._longest_at(time) if self._stated is None else np.array(self._stated)

    def _limit(self, column: int, since: float) -> float:
        return self._stated or self._factor * float(self._longest_at(since)[column])

    def _learn(self, column: int, since: float, seconds: float, was_fault: bool) -> None:
        """A fault only doubles the longest pause: one that keeps coming back is a habit."""
        longest = self._longest_at(since)[column]
        if self._stated is None and seconds > longest:
            self.longest[column] = min(seconds, 2 * longest) if was_fault else seconds
            self.era[column] = since // FORGETTING_SECONDS

    def _is_open(self, column: int) -> bool:
        return not math.isnan(self.began[column])


class Silence(Watcher):
    def __init__(self, holds: list[float], stated: float | None) -> None:
        """A sensor that is expected to hold its value for so long is not silent before then."""
        super().__init__(len(holds), stated, SILENT_FACTOR, LEAST_SILENCE)
        self._holds = holds

    def step(
        self, heard: Array, moments: Array, excused: Array | None = None
    ) -> Iterator[tuple[int, int, float, float, bool]]:
        """Yield the row, column, start and length of each silence, and whether it is over.

        The count of a pause starts again at the rows that are `excused`.
        """
        if len(heard) == 1 and self._is_routine(heard[0], float(moments[0])):
            self.since, self.seen = np.full(len(self.since), moments[0]), self.seen + 1
            return
        restarts = heard if excused is None else heard | excused[:, None]
        since = carry(self.since, moments[:, None], restarts)
        pauses = moments[:, None] - since[:-1]
        if excused is not None:
            pauses[excused] = 0
        seen = self.seen + np.cumsum(heard, axis=0) - heard
        notable = pauses > self._notable(float(moments[-1]))
        self.since, self.seen = since[-1].copy(), seen[-1] + heard[-1]
        if not notable.any() and np.isnan(self.began).all():
            return
        # Few values can end a fault: the first in the batch, and the first after a gap.
        may_end = heard & (~np.isnan(self.began) | notable.any(axis=0))
        may_end[1:] &= ~heard[:-1]
        for row, column in np.argwhere(notable | may_end).tolist():
            start, pause = float(since[row, column]), float(pauses[row, column])
            is_heard, count = heard[row, column], int(seen[row, column])
            # A feature's silence shows in rows without it; the device's, in any gap.
            can_begin = excused is None or (count > 0 and not is_heard)
            if can_begin and not self._is_open(column):
                limit = self._silence_limit(column, start, count)
                if pause > limit:
                    self.began[column] = start
                    yield row, column, start, limit, False
            if is_heard:
                was_fault, began = self._is_open(column), float(self.began[column])
                if count:
                    self._learn(column, start, pause, was_fault)
                if was_fault:
                    self.began[column] = np.nan
                    yield row, column, began, float(moments[row]) - began, True

    def _is_routine(self, heard: Array, moment: float) -> bool:
        """Most live messages bring every value in good time. For so few, lists beat numpy."""
        earliest = moment - (self._stated or self._usual)
        return (
            all(heard.tolist())
            and all(since > earliest for since in self.since.tolist())
            and all(map(math.isnan, self.began.tolist()))
        )

    def _silence_limit(self, column: int, since: float, seen: int) -> float:
        least = max(self._holds[column], DAY if seen < ACQUAINTED else 0)
        return self._stated or max(least, self._limit(column, since))


class Stuck(Watcher):
    STATE = (*Watcher.STATE, "last", "lowest", "repeats", "stood")

    def __init__(self, can_stick: Array, stated: float | None) -> None:
        super().__init__(len(can_stick), stated, STUCK_FACTOR, LEAST_STUCK)
        self._can_stick = can_stick
        self.last, self.lowest = np.full((2, len(can_stick)), np.nan)
        self.repeats, self.stood = np.zeros(len(can_stick), np.int64), np.zeros(len(can_stick))

    def step(self, values: Array, moments: Array, excused: Array) -> Iterator[Finding]:
        heard = ~np.isnan(values) & self._can_stick
        last = carry(self.last, values, heard)
        moved = heard & (values != last[:-1])
        restarts = moved | excused[:, None]
        since = carry(self.since, moments[:, None], restarts)
        # A value is known to have stood until it was last repeated, and no longer.
        standing = np.where(heard & ~restarts, moments[:, None] - since[1:], 0)
        totals = self.repeats + np.cumsum(heard, axis=0)
        repeats = totals - carry(0, totals, restarts)[1:]
        stood = carry(self.stood, standing, heard)
        longest_stand = self._notable(float(moments[-1]))
        notable = (standing > longest_stand) | (moved & (stood[:-1] > longest_stand))
        if notable.any() or not np.isnan(self.began).all():
            lowest = np.fmin(self.lowest, np.fmin.accumulate(values))
            # Few moves can end a fault: the first in the batch, and the first after a long stand.
            moves = np.cumsum(moved, axis=0)
            ends = moved & (moves == carry(0, moves, notable & ~moved)[1:] + 1)
            for row, column in np.argwhere(notable | ends).tolist():
                time, value = float(moments[row]), float(values[row, column])
                start, is_open = float(since[row, column]), self._is_open(column)
                if moved[row, column]:
                    self._learn(column, start, float(stood[row, column]), is_open)
                    if is_open:
                        seconds, self.began[column] = time - float(self.began[column]), np.nan
                        yield Finding(row, time, column, "sensor_stuck", True, seconds, value)
                elif not is_open and repeats[row, column] >= LEAST_REPEATS:
                    seen = int(self.seen[column] + moves[row, column])
                    rests = value in (0, lowest[row, column])
                    if time - start > self._stuck_limit(column, start, seen, rests):
                        self.began[column] = start
                        yield Finding(row, time, column, "sensor_stuck", False, time - start, value)
        self.stood = stood[-1].copy()
        self.last, self.since, self.repeats = last[-1].copy(), since[-1].copy(), repeats[-1].copy()
        self.lowest = np.fmin(self.lowest, np.fmin.reduce(values))
        self.seen = self.seen + moved.sum(axis=0)

    def _stuck_limit(self, column: int, since: float, moves: int, rests: bool) -> float:
        if self._stated is None and moves < ACQUAINTED:
            return math.inf
        return self._stated or max(self._limit(column, since), LONGEST_REST if rests else 0)
