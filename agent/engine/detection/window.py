"""The latest readings, in 32-bit floats.

Each column is kept relative to an origin, so that a pressure near 101,325 keeps its decimals. The
origin is the median of the column's first values, lest one wild first value cost all precision.
"""

import numpy as np

from agent.engine.arrays import Array, State

ORIGIN_VALUES = 5


class Window:
    def __init__(self, capacity: int, is_nominal: Array) -> None:
        columns = len(is_nominal)
        self.count = 0
        self.origin = np.full(columns, np.nan)
        self._ring = np.full((capacity, columns), np.nan, np.float32)
        self._first_values = np.full((ORIGIN_VALUES, columns), np.nan)
        self._first_values[:, is_nominal] = 0
        self._settle()

    def extend(self, readings: Array) -> None:
        """Append no more readings than the window holds."""
        relative = readings - self.origin if self.has_origin else self._find_origin(readings)
        start = self.count % len(self._ring)
        fits = len(self._ring) - start
        self._ring[start : start + len(relative)] = relative[:fits]
        if len(relative) > fits:
            self._ring[: len(relative) - fits] = relative[fits:]
        self.count += len(relative)

    def between(self, start: int, stop: int) -> Array:
        """Return a copy of readings `start` to `stop`, counted from the first ever."""
        return self._ring.take(np.arange(start, stop) % len(self._ring), axis=0)

    def state(self) -> State:
        held = self._ring[: self.count]
        return {"count": self.count, "readings": held, "first_values": self._first_values}

    def restore(self, state: State) -> None:
        self.count = state["count"]
        self._ring[: self.count] = state["readings"]
        self._first_values[...] = state["first_values"]
        self._settle()

    def _find_origin(self, readings: Array) -> Array:
        """Return the readings less the origin; the values that set the origin become missing."""
        readings = readings.copy()
        for column in np.flatnonzero(np.isnan(self.origin) & ~np.isnan(readings).all(axis=0)):
            room = np.flatnonzero(np.isnan(self._first_values[:, column]))
            rows = np.flatnonzero(~np.isnan(readings[:, column]))[: len(room)]
            self._first_values[room[: len(rows)], column] = readings[rows, column]
            readings[rows, column] = np.nan
            self._settle(column)
        return np.asarray(readings - self.origin)

    def _settle(self, columns: np.intp | slice = slice(None)) -> None:
        self.origin[columns] = np.median(self._first_values[:, columns], axis=0)
        self.has_origin = not np.isnan(self.origin).any()


def absolute(values: Array, origin: Array) -> Array:
    """Return values in their own units. What 32 bits leave of a zero is zero again."""
    total = values + origin
    return np.where(np.abs(total) < 1e-6 * np.abs(origin), 0, total)
