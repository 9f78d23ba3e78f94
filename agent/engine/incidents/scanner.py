"""The loop over readings. It stops wherever there may be something to tell."""

import cython
from cython.cimports.agent.engine.incidents.expectation import Expectation
from cython.cimports.agent.engine.incidents.limits import Limits
from cython.cimports.agent.engine.incidents.timeline import Timeline
from cython.cimports.agent.engine.native import Doubles, Index, doubles
from cython.cimports.libc.math import INFINITY, NAN, isnan

from agent.engine.arrays import Array


@cython.final
@cython.cclass
class Scanner:
    timeline: Timeline
    limits: Limits
    expectation: Expectation | None
    latest: Doubles
    has_news = cython.declare(cython.bint, visibility="readonly")
    wake_at: float
    wake_excess: float
    wake_excess_from: float

    def __init__(
        self, timeline: Timeline, limits: Limits, expectation: Expectation | None, latest: Array
    ) -> None:
        """It keeps each column's last value in `latest`, which must outlive it."""
        self.timeline, self.limits, self.expectation = timeline, limits, expectation
        self.latest, self.has_news = doubles(latest), False
        self.wake(INFINITY, INFINITY, INFINITY)

    def wake(self, elapsed: float, excess: float, from_seq: float) -> None:
        """Also stop once so much time has elapsed, and at such an excess from this reading on."""
        self.wake_at, self.wake_excess, self.wake_excess_from = elapsed, excess, from_seq

    def scan(
        self, columns: Array, times: Array | None, first_seq: float, start: Index, stop: Index
    ) -> Index:
        """Return the first row that was not taken."""
        timeline, limits, expectation = self.timeline, self.limits, self.expectation
        readings = doubles(columns)
        clock: Doubles = readings if times is None else doubles(times)
        for row in range(start, stop):
            reading = readings + row * limits.columns
            for column in range(limits.columns):
                if not isnan(reading[column]):
                    self.latest[column] = reading[column]
            is_trusted = timeline.advance(NAN if times is None else clock[row])
            self.has_news = timeline.elapsed >= self.wake_at
            if not limits.is_empty:
                self.has_news |= limits.check(reading, timeline.elapsed, not isnan(timeline.now))
            if expectation is not None and is_trusted:
                expectation.take(reading, first_seq + row)
                is_grave = expectation.worst >= self.wake_excess
                self.has_news |= is_grave and first_seq + row >= self.wake_excess_from
                self.has_news |= expectation.has_news
                expectation.has_news = False
            if self.has_news:
                return row + 1
        return stop
