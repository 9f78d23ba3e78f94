"""Readings at regular times, from the latest value of each feature.

The points are the multiples of `every` in Unix time. A point takes the values of rows up to and
including its own time, and exists only while some value holds.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from agent.engine.arrays import Array
from agent.pipeline.arrays import Stateful, carry

# Without a `hold`, a value lasts this many steps or an hour, if less, but two steps at least.
HOLD_STEPS, HOLD_SECONDS = 60, 3600.0
# The most that one gap is filled with, whatever the hold: a day at one reading a second.
MAX_FILL = 86_400


def default_hold(every: float) -> float:
    return max(2 * every, min(HOLD_STEPS * every, HOLD_SECONDS))


class Grid(Stateful):
    STATE = ("values", "expiries", "closed")

    def __init__(self, every: float, features: Sequence[str], holds: Mapping[str, float]) -> None:
        self._every = every
        self._holds = np.array([max(every, holds.get(f, default_hold(every))) for f in features])
        self.values = np.full(len(features), np.nan)
        self.expiries = np.full(len(features), -np.inf)
        # The points before this time have been given out.
        self.closed = -math.inf

    def step(self, values: Array, moments: Array) -> tuple[Array, Array, Array]:
        """Close the points before the last row: their values, times, and the rows before each."""
        present = ~np.isnan(values)
        held = carry(self.values, values, present)
        expiries = carry(self.expiries, moments[:, None] + self._holds, present)
        bounds = np.maximum(np.append(self.closed, moments), self.closed)
        firsts = np.ceil(bounds[:-1] / self._every)
        ends = np.ceil(np.minimum(bounds[1:], expiries[:-1].max(axis=1)) / self._every)
        counts = np.zeros(len(values), np.intp)
        is_open = ends > firsts
        counts[is_open] = np.minimum(ends[is_open] - firsts[is_open], MAX_FILL)
        rows = np.repeat(np.arange(len(values)), counts)
        steps = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
        times = (firsts[rows] + steps) * self._every
        self.values, self.expiries = held[-1].copy(), expiries[-1].copy()
        self.closed = float(bounds[-1])
        return np.where(times[:, None] < expiries[rows], held[rows], np.nan), times, rows

    def pass_idly(self, time: float) -> bool:
        """Skip to this time and return True, unless there is a point to give out before it."""
        end = min(time, max(self.expiries.tolist()))
        if end > self.closed and math.ceil(end / self._every) - 1 >= self.closed / self._every:
            return False
        self.skip_to(time)
        return True

    def skip_to(self, time: float) -> None:
        self.closed = max(self.closed, time)

    def set_back(self, time: float, seconds: float) -> None:
        self.closed, self.expiries = time, self.expiries - seconds
