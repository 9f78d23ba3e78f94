"""Makes a journal's calls again.

A slow stream is journalled one row at a time, and a step costs far more than a row. So steps that
follow each other are joined, wherever the state cannot tell the difference.
"""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from agent.ingest.duplicates import REMEMBERED
from agent.pipeline import Pipeline, Readings
from agent.store.journal import Entry

# Enough to spread the cost of a step over many devices, and still small as Python objects.
JOINED_VALUES = 4096


def play(entries: Iterable[Entry], pipeline: Pipeline) -> int:
    """Return the number of entries."""
    runs = {name: Run(pipeline, name) for name in pipeline.streams}
    count = 0
    for entry in entries:
        count += 1
        if entry[0] == "step":
            runs[entry[1]].add(entry[2:])
        elif not _note(entry, pipeline):
            for run in runs.values():
                run.finish()
            _call(entry, pipeline)
    for run in runs.values():
        run.finish()
    return count


class Run:
    """The steps of one stream that are yet to be made."""

    def __init__(self, pipeline: Pipeline, stream: str) -> None:
        self._pipeline, self._stream = pipeline, stream
        rules, settings = pipeline.streams[stream].rules, pipeline.streams[stream].settings
        # Whether a bare label tells the time depends on the rows that come with it.
        self._most_rows = 0 if rules.has_bare_labels else JOINED_VALUES // len(settings.features)
        self._steps: list[list[Any]] = []
        self._rows = 0
        # Which columns the steps have.
        self._shape: tuple[type, ...] = ()

    def add(self, step: list[Any]) -> None:
        if (shape := tuple(map(type, step))) != self._shape:
            self.finish()
        self._steps.append(step)
        self._rows, self._shape = self._rows + len(step[1]), shape
        if self._rows >= self._most_rows:
            self.finish()

    def finish(self) -> None:
        if not self._steps:
            return
        nows, *columns = zip(*self._steps, strict=True)
        self._steps, self._rows = [], 0
        values, times, labels, devices, nominal, *late = map(_joined, columns)
        times, *late = (None if c is None else np.array(c, np.float64) for c in (times, *late))
        readings = Readings(np.array(values, np.float64), labels, times, devices, nominal, *late)
        arrivals = np.repeat(nows, [len(rows) for rows in columns[0]])
        self._pipeline.step(self._stream, readings, arrivals)


def _joined(parts: Any) -> Any:
    if isinstance(first := parts[0], dict):
        return {name: _joined([part[name] for part in parts]) for name in first}
    return None if first is None else list(chain.from_iterable(parts))


def _call(entry: Entry, pipeline: Pipeline) -> None:
    match entry:
        case ["tick", stream, now]:
            pipeline.tick(stream, now)
        case ["resume", stream, now]:
            pipeline.resume(stream, now)
        case ["name", stream, device, concept, name]:
            pipeline.engine(stream, device).name(concept, name)
        case ["forget", stream, device, concept]:
            pipeline.engine(stream, device).forget(concept)
        case ["retire", stream, device]:
            pipeline.streams[stream].retire(device)
        case _:
            raise ValueError(f"an entry of the kind {entry[0]!r}")


def _note(entry: Entry, pipeline: Pipeline) -> bool:
    """Apply an entry and return True, if it touches no model."""
    daemon = pipeline.daemon_state
    match entry:
        case ["seen", stream, messages]:
            recent = daemon.setdefault("readers", {}).setdefault(stream, {"recent": []})["recent"]
            recent += messages
            del recent[:-REMEMBERED]
        case ["alarm", *alarm]:
            daemon.setdefault("alarms", []).append(alarm)
        case ["confirmed", *alarm]:
            daemon["alarms"] = [other for other in daemon.get("alarms", []) if other != alarm]
        case ["retained", *topic]:
            daemon.setdefault("retained", []).append(topic)
        case ["cleared", *topic]:
            daemon["retained"].remove(topic)
        case ["subscriptions", filters]:
            daemon["subscriptions"] = filters
        case ["reject", stream, reason, count]:
            pipeline.reject(stream, reason, count)
        case _:
            return False
    return True
