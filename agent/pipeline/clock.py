"""A device's time, which never runs backwards between restarts, whatever its rows say."""

import cython
import numpy as np
from cython.cimports.agent.engine.native import Index, doubles
from cython.cimports.libc.math import INFINITY, isnan

from agent.engine.arrays import Array, State

# Messages overtake each other, and the clocks behind several topics differ, by less than this.
TOLERANCE_SECONDS = 60.0


@cython.final
@cython.cclass
class Clock:
    tolerance = cython.declare(cython.double, visibility="readonly")
    time = cython.declare(cython.double, visibility="readonly")
    # How far this clock is ahead of the one that gives the ticks.
    skew = cython.declare(cython.double, visibility="public")
    doubted: cython.bint

    def __init__(self, every: float) -> None:
        self.tolerance = max(TOLERANCE_SECONDS, 2 * every)
        self.time, self.skew, self.doubted = -INFINITY, 0.0, False

    def follow(self, times: Array) -> tuple[Array, list[int], int]:
        """Return each row's moment, the rows that set the clock back, and the last timed row or -1.

        A row that is late or has no time counts as coming now. It takes two in a row that are far
        behind to set the clock back, so that one bad time does no harm.
        """
        moments, restarts = np.array(times, np.float64), []
        moment = doubles(moments)
        last: Index = -1
        for row in range(len(moments)):
            if not isnan(moment[row]):
                is_behind: cython.bint = moment[row] < self.time - self.tolerance
                if is_behind and self.doubted:
                    restarts.append(row)
                    self.time, is_behind = moment[row], False
                self.time, self.doubted, last = max(self.time, moment[row]), is_behind, row
            moment[row] = self.time
        return moments, restarts, last

    def without_labels(
        self, times: Array, bare: list[int], late: set[int], now: float | None
    ) -> Array:
        """Return the times, but NaN for those of the `bare` labels that do not tell the time."""
        is_bare, is_late = np.zeros((2, len(times)), np.bool_)
        is_bare[bare] = is_late[list(late)] = True
        # A late label may bear the time of its reading, which does not set the clock back.
        untimed = is_late & (times < np.fmax.accumulate(np.fmax(times, self.time)))
        if now is not None:
            # A label without a time bears that of its arrival, which is no use if the readings
            # bear another.
            own = times[~is_bare]
            if abs(own[len(own) - 1] - now if len(own) else self.skew) > self.tolerance:
                untimed |= abs(times - now) <= self.tolerance
        return np.where(is_bare & untimed, np.nan, times)

    def state(self) -> State:
        return {"time": self.time, "skew": self.skew, "doubted": self.doubted}

    def restore(self, state: State) -> None:
        self.time, self.skew, self.doubted = state["time"], state["skew"], state["doubted"]
