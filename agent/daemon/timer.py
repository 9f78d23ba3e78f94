"""The pipeline's ticks. Only time in which the agent was listening can show silence."""

import math
import time
from collections.abc import Iterator

from agent.config.agent import Config
from agent.pipeline import Events
from agent.store.entries import Recorder

# Silence is a matter of minutes, and each tick costs a little for each device.
LONGEST_PERIOD_SECONDS = 5.0
# Time passes this much later for the pipeline, so that a message on its way still counts.
GRACE_SECONDS = 1.0
# NTP slews the clock by far less than this from one turn of the loop to the next.
STEP_SECONDS = 10.0


class Timer:
    def __init__(self, config: Config, pipeline: Recorder) -> None:
        self._pipeline = pipeline
        # A sensor's own time takes no part in the steps of this machine's clock.
        self._steady = {stream.name for stream in config.stream if stream.time}
        self._periods = {
            name: min(
                LONGEST_PERIOD_SECONDS, min(r.every or math.inf, r.silent_after or math.inf) / 2
            )
            for name, r in config.rules().items()
        }
        self._due = dict.fromkeys(self._periods, 0.0)
        self._first_offset = self._offset = time.time() - time.monotonic()
        self._connection = 0

    def now(self, stream: str) -> float:
        return time.monotonic() + (self._first_offset if stream in self._steady else self._offset)

    def listen(self, connection: int) -> None:
        """Note a new connection, or a step of the clock, before any message that follows it."""
        offset = time.time() - time.monotonic()
        stepped, self._offset = abs(offset - self._offset) > STEP_SECONDS, offset
        for stream in self._due:
            if connection != self._connection or (stepped and stream not in self._steady):
                self._pipeline.resume(stream, self.now(stream))
        self._connection = connection

    def tick(self) -> Iterator[tuple[str, Events]]:
        for stream, due in self._due.items():
            if (now := time.monotonic()) >= due:
                self._due[stream] = now + self._periods[stream]
                yield stream, self._pipeline.tick(stream, self.now(stream) - GRACE_SECONDS)
