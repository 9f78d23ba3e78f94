"""Makes a journal's calls again.

A slow stream is journalled one row at a time, and a step costs far more than a row. So steps that
follow each other are joined, wherever the state cannot tell the difference.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from agent.ingest.duplicates import REMEMBERED
from agent.pipeline import Pipeline, Rows
from agent.store.journal import Entry

# Enough to spread the cost of a step over many devices, and still small as Python objects.
JOINED_VALUES = 8192


def play(entries: Iterable[Entry], pipeline: Pipeline) -> int:
    """Return the number of entries."""
    runs = {name: Run(pipeline, name) for name in pipeline.streams}
    count = 0
    for entry in entries:
        count += 1
        if entry[0] == "step":
            runs[entry[1]].add(*entry[2:])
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
        # Whether a bare label tells the time depends on the rows that come with it.
        self._most_values = 0 if pipeline.streams[stream].rules.has_bare_labels else JOINED_VALUES
        # Flat lists, which unlike a list of steps give the garbage collector nothing to do.
        self._arrivals: list[float] = []
        self._values: list[float] = []
        self._columns: list[Any] = []

    def add(self, now: float, values: list[list[float]], *columns: Any) -> None:
        if [*map(type, columns)] != [*map(type, self._columns)]:
            self.finish()
            self._columns = list(columns)
        else:
            _extend(self._columns, columns)
        for row in values:
            self._arrivals.append(now)
            self._values += row
        if len(self._values) >= self._most_values:
            self.finish()

    def finish(self) -> None:
        if self._arrivals:
            values = np.array(self._values, np.float64).reshape(len(self._arrivals), -1)
            times, labels, devices, nominal, *late = self._columns
            times, *late = (None if c is None else np.array(c, np.float64) for c in (times, *late))
            readings = Rows(values, labels, times, devices, nominal, *late)
            self._pipeline.step(self._stream, readings, np.array(self._arrivals))
        self._arrivals, self._values, self._columns = [], [], []


def _extend(columns: list[Any], more: tuple[Any, ...]) -> None:
    for column, cells in zip(columns, more, strict=True):
        if isinstance(cells, list):
            column += cells
        elif cells:
            for name, texts in cells.items():
                column[name] += texts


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
