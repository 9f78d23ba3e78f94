"""A device's time, which never runs backwards between restarts, whatever its rows say."""

import math

import numpy as np

from agent.engine.arrays import Array
from agent.pipeline.arrays import Stateful

# Messages overtake each other, and the clocks behind several topics differ, by less than this.
TOLERANCE_SECONDS = 60.0


class Clock(Stateful):
    STATE = ("time", "skew", "doubted")

    def __init__(self, every: float | None) -> None:
        self.tolerance = max(TOLERANCE_SECONDS, 2 * (every or 0))
        self.time = -math.inf
        # How far this clock is ahead of the one that gives the ticks.
        self.skew = 0.0
        self.doubted = False

    def follow(self, times: Array) -> tuple[Array, list[int]]:
        """Return the moment of each row, and the rows at which the clock was set back.

        A row that is late or has no time counts as coming now. It takes two in a row that are far
        behind to set the clock back, so that one bad time does no harm.
        """
        moments = np.fmax.accumulate(np.append(self.time, times))[1:]
        restarts = []
        if self.doubted or (times < moments - self.tolerance).any():
            for row, time in enumerate(times.tolist()):
                if not math.isnan(time):
                    is_behind = time < self.time - self.tolerance
                    if is_behind and self.doubted:
                        restarts.append(row)
                        self.time, is_behind = time, False
                    self.time, self.doubted = max(self.time, time), is_behind
                moments[row] = self.time
        self.time = float(moments[-1])
        return moments, restarts
