"""Times without a zone, one hour of which comes twice in autumn."""

import math
from datetime import UTC, tzinfo

from agent.ingest.values import to_time

# A message that is live arrives within this of its time, and one that is overtaken is no later.
LEEWAY_SECONDS = 600.0


class LocalTime:
    def __init__(self, zone: tzinfo) -> None:
        self._zone, self._previous = zone, math.nan
        # Set whenever a time is taken for the second of two.
        self.was_repeated = False

    def read(self, value: object, arrival: float) -> float | None:
        """In that hour go by the arrival or else, as in a backlog, by the time before."""
        if (time := to_time(value, self._zone)) is None:
            return None
        if (second := self._second(value, time)) > time:
            is_live = abs(time - arrival) < LEEWAY_SECONDS
            is_behind = time < self._previous - LEEWAY_SECONDS and self._previous < second + 3600
            if abs(second - arrival) < LEEWAY_SECONDS or (is_behind and not is_live):
                time, self.was_repeated = second, True
        self._previous = time
        return time

    def recall(self, value: object) -> float | None:
        """Read the time of an earlier reading: of two, the later one that has come."""
        if (time := to_time(value, self._zone)) is None:
            return None
        second = self._second(value, time)
        return second if second <= self._previous else time

    def _second(self, value: object, first: float) -> float:
        if self._zone is UTC or isinstance(value, float):
            return first
        return to_time(value, self._zone, fold=1) or first
