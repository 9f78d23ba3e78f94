"""Readings at regular times, from the latest value of each feature.

The points are the multiples of `every` in Unix time. A point takes the values of rows up to and
including its own time, and exists only while some value holds.
"""

import math
from collections.abc import Iterator

import numpy as np

from agent.config.rules import Rules
from agent.engine.arrays import Array, Remap, State
from agent.engine.settings import Settings
from agent.pipeline.outcome import NO_ROW, Events
from agent.pipeline.rows import Rows
from agent.pipeline.stages.clock import Gap, SetBack, tolerance
from agent.pipeline.stages.stage import Stage, carry

# Without a `hold`, a value lasts this many steps or an hour, if less, but two steps at least.
HOLD_STEPS, HOLD_SECONDS = 60, 3600.0
# The most that one gap is filled with, whatever the hold: a day at one reading a second.
MAX_FILL = 86_400


def default_hold(every: float) -> float:
    return max(2 * every, min(HOLD_STEPS * every, HOLD_SECONDS))


class Grid(Stage):
    name, follows_ticks = "grid", True

    def __init__(self, settings: Settings, rules: Rules) -> None:
        super().__init__(settings, rules)
        self._every = every = rules.every or math.inf
        holds = (rules.holds.get(name, default_hold(every)) for name in settings.features)
        self._holds = np.array([max(every, hold) for hold in holds])
        self.values = np.full(len(self._holds), np.nan)
        self.expiries = np.full(len(self._holds), -np.inf)
        # The points before this time have been given out.
        self.closed = -math.inf

    @staticmethod
    def applies(settings: Settings, rules: Rules) -> bool:
        return rules.every is not None

    def step(self, rows: Rows, events: Events) -> Iterator[Rows]:
        values, times, before = self._close(rows.values, rows.moments)
        points = Rows(values, None, times, numbers=np.full(len(times), NO_ROW), moments=times)
        labels = rows.labels if self.settings.labelled else None
        given = [row for row, label in enumerate(labels or ()) if label is not None]
        yield _among(points, before, rows[np.array(given)], given) if given else points

    def hear(self, signal: object, events: Events) -> None:
        match signal:
            case SetBack(moment, seconds):
                self.closed, self.expiries = moment, self.expiries - seconds
            case Gap(until) if until - self.closed > tolerance(self.rules):
                self.closed = until

    def idles(self, moment: float) -> bool:
        """Skip to this time, unless there is a point to give out before it."""
        end = min(moment, max(self.expiries.tolist()))
        if end > self.closed and math.ceil(end / self._every) - 1 >= self.closed / self._every:
            return False
        self.closed = max(self.closed, moment)
        return True

    def state(self) -> State:
        return {"values": self.values, "expiries": self.expiries, "closed": self.closed}

    def restore(self, state: State, remap: Remap) -> None:
        remap.copy_each(state, {"values": self.values, "expiries": self.expiries})
        self.closed = state["closed"]

    def _close(self, values: Array, moments: Array) -> tuple[Array, Array, Array]:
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


def _among(points: Rows, before: Array, labelled: Rows, places: list[int]) -> Rows:
    """Put the labels of the rows at these places between the points, as rows without values."""
    bare = np.full_like(labelled.values, np.nan)
    moments = np.concatenate([points.moments, labelled.moments])
    both = Rows(
        np.concatenate([points.values, bare]),
        [*[None] * len(points), *(labelled.labels or ())],
        moments,
        numbers=np.concatenate([points.numbers, labelled.numbers]),
        moments=moments,
    )
    return both[np.concatenate([before, places]).argsort(kind="stable")]
