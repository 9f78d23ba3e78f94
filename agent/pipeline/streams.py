"""All streams together."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np

from agent.config.agent import Config
from agent.config.rules import Rules
from agent.engine.engine import Engine
from agent.engine.incidents.allowance import LEAST_BINS, MOST_BINS
from agent.engine.prediction.part import UNDONE_SPLITS
from agent.engine.settings import Settings
from agent.pipeline.device import Device
from agent.pipeline.memory import memory_for_all, plan_memory
from agent.pipeline.outcome import Events
from agent.pipeline.rows import Rows
from agent.pipeline.stream import Stream, last_words
from agent.pipeline.takeover import Remark, fits, take_over
from agent.text import listed
from agent.units import format_size

# Goes up with each release in which the same rows may lead to other state or other events, or in
# which a model is larger. A journal says by which revision it was written.
REVISION = 2
# Those whose detector finds what this one does, so that it need not follow their alarms.
SAME_DETECTOR = (2,)


class Pipeline:
    """The models of all streams, and the count of what was rejected on the way to them."""

    def __init__(
        self, streams: Mapping[str, Settings], memory: int, rules: Mapping[str, Rules] | None = None
    ) -> None:
        self.memory = memory
        # What only the daemon needs after a restart. Replay carries it along untouched.
        self.daemon_state: dict[str, Any] = {}
        self._settings = streams
        self._rules = {name: (rules or {}).get(name, Rules()) for name in streams}
        self._plan(MOST_BINS)

    @classmethod
    def for_config(cls, config: Config) -> Self:
        return cls(config.settings(), config.memory, config.rules())

    def engine(self, stream: str, device: str | None = None) -> Engine:
        """Return a model. `restore` replaces it, so ask again after that."""
        return self.streams[stream].devices[device].engine

    def devices(self) -> list[Device]:
        return [device for stream in self.streams.values() for device in stream.devices.values()]

    @property
    def model_count(self) -> int:
        return sum(len(stream.devices) for stream in self.streams.values())

    def engines(self) -> list[Engine]:
        return [device.engine for device in self.devices()]

    @property
    def model_bytes(self) -> int:
        return sum(device.nbytes for device in self.devices())

    @property
    def rejected(self) -> dict[str, Counter[str]]:
        return {name: stream.rejected for name, stream in self.streams.items()}

    @property
    def memory_lacking(self) -> int:
        """Return how much more memory it takes for all streams to have an expectation."""
        if all(stream.allowance for stream in self.streams.values()):
            return 0
        shares = {name: stream.share for name, stream in self.streams.items()}
        return memory_for_all(self._settings, self.memory, self._rules, shares) - self.memory

    @property
    def setup(self) -> dict[str, object]:
        """Return all that, beside the state, decides what comes of a row."""
        return {
            name: (s.settings, s.rules, s.share, s.room, s.allowance)
            for name, s in self.streams.items()
        }

    def reject(self, stream: str, reason: str, count: int = 1) -> None:
        """Count messages that gave no row. `agent.ingest.rejects` lists the reasons."""
        if count:
            self.streams[stream].rejected[str(reason)] += count

    def step(self, stream: str, rows: Rows, now: float | None = None) -> Events:
        """Make readings of rows; predict, detect and learn.

        `now` is the arrival of them all.
        """
        if now is not None:
            rows = replace(rows, arrivals=np.full(len(rows), now, np.float64))
        return self.streams[stream].step(rows)

    def tick(self, stream: str, now: float) -> Events:
        """Promise that no more rows come before `now`. That closes grid points and shows silence.

        A tick only brings forward what the next row of each device would have caused.
        """
        return self.streams[stream].tick(now)

    def resume(self, stream: str, now: float, since: float = -math.inf) -> None:
        """Say that nobody was listening `since` then, so that the gap is not taken for silence.

        A step of the clock is such a gap too, and may end before it begins.
        """
        self.streams[stream].resume(now, since)

    def state(self, lazily: bool = False) -> dict[str, Any]:
        """`lazily`, each model is a function that returns its state."""
        streams = {name: stream.state(lazily) for name, stream in self.streams.items()}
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
        for name in sorted(state["streams"].keys() - self.streams.keys()):
            closings = last_words(state["streams"][name])
            self.daemon_state.setdefault("orphans", []).extend(map(asdict, closings))
        self._spare_trees(state["streams"])
        return [
            remark
            for name, stored in state["streams"].items()
            for remark in take_over(name, self.streams.get(name), stored, memory)
        ]

    def _plan(self, most_bins: int) -> None:
        plans = plan_memory(self._settings, self.memory, self._rules, most_bins)
        self.streams = {
            name: Stream(name, settings, self._rules[name], plans[name])
            for name, settings in self._settings.items()
        }

    def _spare_trees(self, stored: dict[str, Any]) -> None:
        """Trees that have grown into the room of a history or an expectation keep it."""
        squeezed = [
            name
            for name, stream in self.streams.items()
            if name in stored and stream.settings.labelled and stream.share < stored[name]["memory"]
            if stream.allowance > stored[name].get("allowance", 0) and fits(stream, stored[name])
        ]
        if not squeezed:
            return
        losses: dict[int, int] = {}
        for most_bins in (MOST_BINS, LEAST_BINS, 0):
            self._plan(most_bins)
            trials = (
                (self.streams[n], stored[n] | {"models": [*stored[n]["models"]]}) for n in squeezed
            )
            losses[most_bins] = sum(stream.restore(each)[UNDONE_SPLITS] for stream, each in trials)
            if not losses[most_bins]:
                break
        self._plan(min(losses, key=losses.__getitem__))


def describe_lack(pipeline: Pipeline) -> str | None:
    if not (lacking := pipeline.memory_lacking):
        return None
    without = {name: stream for name, stream in pipeline.streams.items() if not stream.allowance}
    names = listed(f'"{name}"' for name in without)
    fewer = ", or lower max_devices" * any(stream.room > 1 for stream in without.values())
    return (
        f"Unusual readings of {names} will not page, only limits and sensors: memory lacks "
        f'{format_size(lacking)}. Set memory = "{format_size(pipeline.memory + lacking)}"{fewer}.'
    )
