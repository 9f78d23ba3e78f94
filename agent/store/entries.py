"""What the journal's entries say: `Recorder` notes them, and `apply` does the same again.

An entry is a call to the pipeline with its arguments, times included. The pipeline reads no
clock and draws no lots, so the same calls give the same state and the same alarm ids.
"""

from typing import Any

import numpy as np

from agent.ingest.duplicates import REMEMBERED
from agent.pipeline import Events, Pipeline, Readings
from agent.store.journal import Entry


class Recorder:
    """Drives a pipeline. A call is noted once it has returned, so none can crash a recovery."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self._entries: list[Entry] = []
        # Of a run of ticks that brought nothing about, the last does all that they did, and
        # that matters only once something follows it. So an idle agent writes nothing.
        self._quiet_ticks: dict[str, float] = {}

    def take(self) -> list[Entry]:
        entries, self._entries = self._entries, []
        return entries

    def step(self, stream: str, readings: Readings, now: float) -> Events:
        columns = _columns(readings)
        events = self.pipeline.step(stream, readings, now)
        self._note("step", stream, now, *columns)
        return events

    def tick(self, stream: str, now: float) -> Events:
        events = self.pipeline.tick(stream, now)
        if any(outcome.stretches or outcome.alarms for outcome in events.outcomes):
            self._note("tick", stream, now)
        else:
            self._quiet_ticks[stream] = max(now, self._quiet_ticks.get(stream, now))
        return events

    def resume(self, stream: str, now: float) -> None:
        self.pipeline.resume(stream, now)
        self._note("resume", stream, now)

    def reject(self, stream: str, reason: str, count: int = 1) -> None:
        self.pipeline.reject(stream, reason, count)
        self._entries.append(["reject", stream, str(reason), count])

    def name(self, stream: str, device: str | None, concept: int, name: str | None) -> None:
        self.pipeline.engine(stream, device).name(concept, name)
        self._note("name", stream, device, concept, name)

    def forget(self, stream: str, device: str | None, concept: int) -> None:
        self.pipeline.engine(stream, device).forget(concept)
        self._note("forget", stream, device, concept)

    def retire(self, stream: str, device: str) -> None:
        self.pipeline.streams[stream].retire(device)
        self._note("retire", stream, device)

    def seen(self, stream: str, messages: list[tuple[bytes, float]]) -> None:
        """Note the digests and arrivals by which a reader knows a message that comes again."""
        self._entries.append(["seen", stream, messages])

    def alarm(self, topic: str, payload: str) -> None:
        self._entries.append(["alarm", topic, payload])

    def confirmed(self, topic: str, payload: str) -> None:
        self._entries.append(["confirmed", topic, payload])

    def retained(self, agent: str, topic: str) -> None:
        self._entries.append(["retained", agent, topic])

    def cleared(self, agent: str, topic: str) -> None:
        self._entries.append(["cleared", agent, topic])

    def subscriptions(self, filters: list[str]) -> None:
        self._entries.append(["subscriptions", filters])

    def _note(self, call: str, stream: str, *arguments: object) -> None:
        if stream in self._quiet_ticks:
            self._entries.append(["tick", stream, self._quiet_ticks.pop(stream)])
        self._entries.append([call, stream, *arguments])


def apply(entry: Entry, pipeline: Pipeline) -> None:
    daemon = pipeline.daemon_state
    match entry:
        case ["step", stream, now, *columns]:
            pipeline.step(stream, _readings(*columns), now)
        case ["tick", stream, now]:
            pipeline.tick(stream, now)
        case ["resume", stream, now]:
            pipeline.resume(stream, now)
        case ["reject", stream, reason, count]:
            pipeline.reject(stream, reason, count)
        case ["name", stream, device, concept, name]:
            pipeline.engine(stream, device).name(concept, name)
        case ["forget", stream, device, concept]:
            pipeline.engine(stream, device).forget(concept)
        case ["retire", stream, device]:
            pipeline.streams[stream].retire(device)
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
        case _:
            raise ValueError(f"an entry of the kind {entry[0]!r}")


def _columns(readings: Readings) -> list[Any]:
    numbers = readings.values, readings.times, readings.label_seqs, readings.label_times
    values, times, seqs, label_times = (None if a is None else a.tolist() for a in numbers)
    # Most rows are no late labels, and NaN is the one value that differs from itself.
    late = [seqs, label_times] if any(n == n for n in (seqs or []) + (label_times or [])) else []
    return [values, times, readings.labels, readings.devices, readings.nominal, *late]


def _readings(
    values: Any, times: Any, labels: Any, devices: Any, nominal: Any, *late: Any
) -> Readings:
    times, *named = (None if c is None else np.array(c, np.float64) for c in (times, *late))
    return Readings(np.array(values, np.float64), labels, times, devices, nominal, *named)
