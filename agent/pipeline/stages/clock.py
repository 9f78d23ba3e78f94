"""A device's time, which never runs backwards between restarts, whatever its rows say."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import cython
import numpy as np
from cython.cimports.agent.engine.native import Index, doubles
from cython.cimports.libc.math import INFINITY, isnan

from agent.config.rules import Rules
from agent.engine.arrays import Array, Remap, State
from agent.engine.settings import Settings
from agent.pipeline.outcome import Events
from agent.pipeline.rows import Rows
from agent.pipeline.stages.ranges import bare_rows
from agent.pipeline.stages.stage import Stage

# Messages overtake each other, and the clocks behind several topics differ, by less than this.
TOLERANCE_SECONDS = 60.0
# A message this much older than the connection was still not sent while the agent was away.
SLACK_SECONDS = 2.0


@dataclass(frozen=True)
class SetBack:
    """Time starts again at `moment`, so many seconds further back."""

    moment: float
    seconds: float


@dataclass(frozen=True)
class Gap:
    """Nobody was listening `until` then, and nothing was kept for later. A row is at `moment`."""

    until: float
    moment: float


def tolerance(rules: Rules) -> float:
    return max(TOLERANCE_SECONDS, 2 * (rules.every or 0))


class Clock(Stage):
    """Gives each row its moment."""

    name = "clock"

    def __init__(self, settings: Settings, rules: Rules) -> None:
        super().__init__(settings, rules)
        self._tolerance = tolerance(rules)
        self._has_bare_labels = settings.labelled and rules.has_bare_labels
        self.time, self._doubted = -INFINITY, False
        # How far this clock is ahead of the one that gives the ticks.
        self._skew = 0.0
        # Since when the agent listens again, until a row or a tick shows what became of the gap.
        self._listening: float | None = None

    def moment_of_tick(self, now: float) -> float | None:
        """Return None for a tick that this clock is past."""
        moment = now + self._skew
        return None if moment <= self.time or moment < (self._listening or -INFINITY) else moment

    def resume(self, now: float) -> None:
        """Nobody was listening until now, or the clock that gives the ticks has jumped."""
        # If that clock is behind, this one carries on from where it was.
        self._skew = max(self._skew, self.time - now)
        self._listening = now + self._skew

    def idles(self, moment: float) -> bool:
        return self._listening is None

    def step(self, rows: Rows, events: Events) -> Iterable[object]:
        before = self.time
        restarts = [] if len(rows.moments) else self._give_moments(rows)  # a tick has its own
        if restarts or self._listening is not None:
            return self._with_signals(rows, restarts, before)
        return (rows,)

    def state(self) -> State:
        return {
            "time": self.time,
            "skew": self._skew,
            "doubted": self._doubted,
            "listening": self._listening,
        }

    def restore(self, state: State, remap: Remap) -> None:
        self.time, self._skew = state["time"], state["skew"]
        self._doubted, self._listening = state["doubted"], state["listening"]

    def _with_signals(self, rows: Rows, restarts: list[int], before: float) -> Iterator[object]:
        for start, end in pairwise(sorted({0, *restarts, len(rows)})):
            piece = rows[start:end]
            if start in restarts:
                yield SetBack(piece.moments.item(0), before - piece.moments.item(0))
            # Rows have no moment until one has had a time.
            known = piece.moments[piece.moments > -INFINITY]
            if (listening := self._listening) is not None and len(known):
                self._listening = None
                if known.item(0) >= listening - SLACK_SECONDS:
                    yield Gap(listening, known.item(0))
            yield piece
            before = rows.moments.item(end - 1)

    def _give_moments(self, rows: Rows) -> list[int]:
        """Return the rows that set the clock back.

        A row that is late or has no time counts as coming now. It takes two in a row that are far
        behind to set the clock back, so that one bad time does no harm.
        """
        restarts: list[int] = []
        if rows.times is None:
            rows.moments = np.full(len(rows), self.time)
            return restarts
        rows.moments = moments = np.array(rows.times, np.float64)
        if self._has_bare_labels and (bare := bare_rows(rows.values)):
            moments[self._untimed_labels(rows, moments, bare)] = np.nan
        moment = doubles(moments)
        time: float = self.time
        tolerated: float = self._tolerance
        doubted: cython.bint = self._doubted
        last: Index = -1
        for row in range(len(moments)):
            if not isnan(moment[row]):
                is_behind: cython.bint = moment[row] < time - tolerated
                if is_behind and doubted:
                    restarts.append(row)
                    time, is_behind = moment[row], False
                time, doubted, last = max(time, moment[row]), is_behind, row
            moment[row] = time
        self.time, self._doubted = time, doubted
        if last >= 0:
            arrival = rows.arrival_of(last)
            self._skew = 0.0 if arrival is None else time - arrival
        return restarts

    def _untimed_labels(self, rows: Rows, times: Array, bare: list[int]) -> Array:
        """Return for each row whether it is one of the `bare` labels that do not tell the time."""
        is_bare, is_late = np.zeros((2, len(times)), np.bool_)
        is_bare[bare] = is_late[list(rows.late_rows())] = True
        # A late label may bear the time of its reading, which does not set the clock back.
        untimed = is_late & (times < np.fmax.accumulate(np.fmax(times, self.time)))
        if (now := rows.arrival_of(len(times) - 1)) is not None:
            # A label without a time bears that of its arrival, which is no use if the readings
            # bear another.
            own = times[~is_bare]
            if abs(own[len(own) - 1] - now if len(own) else self._skew) > self._tolerance:
                untimed |= abs(times - now) <= self._tolerance
        chosen: Array = is_bare & untimed
        return chosen
