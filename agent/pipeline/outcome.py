"""What the models made of a batch, or of the passing of time."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

from agent.engine.arrays import Array
from agent.engine.engine import Results, Source
from agent.events import Alarm, Prediction, SensorAlarm, format_time

Event = TypeVar("Event", bound=Alarm | SensorAlarm | Prediction)

# An event's place among those of other devices: its time, then the row of the batch behind it.
# What the mere passing of time brings about has NO_ROW, and goes by the name of its device.
Place = tuple[float, int]
NO_ROW = -1


@dataclass(frozen=True, slots=True)
class Stretch:
    """Consecutive readings of one model. `moments` and `rows` give each its place."""

    source: Source
    times: Array | None
    moments: Array
    rows: Array
    results: Results

    def predictions(self) -> Iterator[tuple[Place, Prediction]]:
        results, times = self.results, self.times
        for row, place in enumerate(zip(self.moments.tolist(), self.rows.tolist(), strict=True)):
            prediction = results.prediction[row]
            payload = Prediction(
                seq=results.first_seq + row,
                time=None if times is None else format_time(float(times[row])),
                stream=self.source.stream,
                device=self.source.device,
                concept=int(results.concept[row]),
                prediction=prediction,
                confidence=None if prediction is None else round(float(results.confidence[row]), 4),
            )
            yield place, payload


@dataclass(slots=True)
class Outcome:
    """One device's part of the events."""

    stretches: list[Stretch] = field(default_factory=list)
    alarms: list[tuple[Place, Alarm | SensorAlarm]] = field(default_factory=list)

    def predictions(self) -> Iterator[tuple[Place, Prediction]]:
        for stretch in self.stretches:
            yield from stretch.predictions()


@dataclass(slots=True)
class Events:
    outcomes: list[Outcome] = field(default_factory=list)
    rejected: Counter[str] = field(default_factory=Counter)

    @property
    def stretches(self) -> list[Stretch]:
        return [stretch for outcome in self.outcomes for stretch in outcome.stretches]

    @property
    def alarms(self) -> list[Alarm | SensorAlarm]:
        return list(_interleave(outcome.alarms for outcome in self.outcomes))

    def predictions(self) -> Iterator[Prediction]:
        return _interleave(outcome.predictions() for outcome in self.outcomes)


def _interleave(devices: Iterable[Iterable[tuple[Place, Event]]]) -> Iterator[Event]:
    merged = heapq.merge(*devices, key=lambda placed: (placed[0], placed[1].device or ""))
    return (event for _, event in merged)
