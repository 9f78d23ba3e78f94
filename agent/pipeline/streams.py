"""All streams together."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, Self

from agent.config.rules import Rules
from agent.engine.engine import Engine
from agent.engine.settings import Settings
from agent.pipeline.device import Device
from agent.pipeline.memory import count_devices, share_memory
from agent.pipeline.outcome import Events
from agent.pipeline.rows import Arrival, Rows
from agent.pipeline.stream import Stream
from agent.pipeline.takeover import Remark, take_over

# Goes up with each release in which the same rows may lead to other state or other events, or in
# which a model is larger. A journal says by which revision it was written.
REVISION = 1


class Pipeline:
    """The models of all streams, and the count of what was rejected on the way to them."""

    def __init__(
        self, streams: Mapping[str, Settings], memory: int, rules: Mapping[str, Rules] | None = None
    ) -> None:
        self.memory = memory
        # What only the daemon needs after a restart. Replay carries it along untouched.
        self.daemon_state: dict[str, Any] = {}
        rules = rules or {}
        shares, rooms = share_memory(streams, memory, rules), count_devices(streams, memory, rules)
        self.streams = {
            name: Stream(name, settings, rules.get(name, Rules()), shares[name], rooms[name])
            for name, settings in streams.items()
        }

    def engine(self, stream: str, device: str | None = None) -> Engine:
        """Return a model. `restore` replaces it, so ask again after that."""
        return self.streams[stream].devices[device].engine

    def devices(self) -> list[Device]:
        return [device for stream in self.streams.values() for device in stream.devices.values()]

    def engines(self) -> list[Engine]:
        return [device.engine for device in self.devices()]

    @property
    def model_bytes(self) -> int:
        return sum(device.nbytes for device in self.devices())

    @property
    def rejected(self) -> dict[str, Counter[str]]:
        return {name: stream.rejected for name, stream in self.streams.items()}

    @property
    def setup(self) -> dict[str, object]:
        """Return all that, beside the state, decides what comes of a row."""
        return {name: (s.settings, s.rules, s.share, s.room) for name, s in self.streams.items()}

    def reject(self, stream: str, reason: str, count: int = 1) -> None:
        """Count messages that gave no row. `agent.ingest.rejects` lists the reasons."""
        if count:
            self.streams[stream].rejected[str(reason)] += count

    def step(self, stream: str, rows: Rows, now: Arrival = None) -> Events:
        """Make readings of rows; predict, detect and learn.

        `now` is when the rows came by the clock that gives the ticks, if that is not their own.
        An array has it for each row.
        """
        return self.streams[stream].step(rows, now)

    def tick(self, stream: str, now: float) -> Events:
        """Promise that no more rows come before `now`. That closes grid points and shows silence.

        A tick only brings forward what the next row of each device would have caused.
        """
        return self.streams[stream].tick(now)

    def resume(self, stream: str, now: float) -> None:
        """Say that nobody was listening until now, so that the gap is not taken for silence."""
        for device in self.streams[stream].devices.values():
            device.clock.resume(now)

    def state(self) -> dict[str, Any]:
        streams = {name: stream.state() for name, stream in self.streams.items()}
        return {
            "revision": REVISION,
            "memory": self.memory,
            "streams": streams,
            "daemon": self.daemon_state,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], fresh: Self | None = None) -> Self:
        """Return the pipeline as it was, with the configuration that it had.

        If `fresh` has the same, it takes the state and is what is returned.
        """
        pipeline, is_foreign = cls({}, state["memory"]), state["revision"] != REVISION
        for name, stored in state["streams"].items():
            pipeline.streams[name] = Stream.as_configured(name, stored, is_foreign)
        if fresh and fresh.setup == pipeline.setup:
            pipeline = fresh
        pipeline.daemon_state = dict(state["daemon"])
        for name, stored in state["streams"].items():
            pipeline.streams[name].restore(stored)
        return pipeline

    def restore(self, state: dict[str, Any]) -> list[Remark]:
        """Resume each stream as far as its stored state applies, and say what came of any change.

        That takes its models out of `state`.
        """
        self.daemon_state, memory = state["daemon"], (state["memory"], self.memory)
        return [
            remark
            for name, stored in state["streams"].items()
            for remark in take_over(name, self.streams.get(name), stored, memory)
        ]
