"""What the journal's entries say.

An entry is a call to the pipeline with its arguments, times included. The pipeline reads no
clock and draws no lots, so the same calls give the same state and the same alarm ids.
"""

from typing import Any

from agent.pipeline import Events, Pipeline, Rows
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

    def step(self, stream: str, readings: Rows, now: float) -> Events:
        events = self.pipeline.step(stream, readings, now)
        self._note("step", stream, now, *_columns(readings))
        return events

    def tick(self, stream: str, now: float) -> Events:
        events = self.pipeline.tick(stream, now)
        if any(outcome.stretches or outcome.alarms for outcome in events.outcomes):
            self._note("tick", stream, now)
        elif events.outcomes:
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


def _columns(readings: Rows) -> list[Any]:
    times = None if readings.times is None else readings.times.tolist()
    columns = [readings.values.tolist(), times, readings.labels, readings.devices, readings.nominal]
    if readings.late_rows():
        late = readings.label_seqs, readings.label_times
        columns += [None if named is None else named.tolist() for named in late]
    return columns
