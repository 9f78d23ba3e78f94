"""What the models made of a batch, or of the passing of time."""

import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, count, repeat
from operator import itemgetter

from agent.engine.arrays import Array
from agent.engine.engine import Results, Source
from agent.events import Alarm, Prediction, SensorAlarm, format_time

# An event's place among those of other devices: its time, the row of the batch behind it, and the
# name of its device. What the mere passing of time brings about has NO_ROW.
Place = tuple[float, int, str]
NO_ROW = -1
PlacedAlarm = tuple[Place, Alarm | SensorAlarm]


@dataclass(slots=True)
class Stretch:
    """Consecutive readings of one model. `moments` and `rows` give each its place."""

    source: Source
    times: Array | None
    moments: Array
    rows: Array
    results: Results

    def alarms(self) -> Iterator[PlacedAlarm]:
        for alarm in self.results.alarms:
            index = alarm.seq - self.results.first_seq
            yield (self.moments.item(index), self.rows.item(index), alarm.device or ""), alarm

    def places(self) -> Iterator[Place]:
        return zip(self.moments.tolist(), self.rows.tolist(), repeat(self.source.device or ""))

    def predictions(self) -> Iterator[Prediction]:
        results, times = self.results, self.times
        return map(
            Prediction,
            count(results.first_seq),
            repeat(None) if times is None else map(format_time, times.tolist()),
            repeat(self.source.stream),
            repeat(self.source.device),
            results.concept.tolist(),
            results.prediction.tolist(),
            # Without a prediction, the confidence is NaN.
            [round(each, 4) if each == each else None for each in results.confidence.tolist()],
        )


@dataclass(slots=True)
class Outcome:
    """One device's part of the events."""

    stretches: list[Stretch]
    alarms: list[PlacedAlarm]

    def predictions(self) -> Iterator[tuple[Place, Prediction]]:
        for stretch in self.stretches:
            yield from zip(stretch.places(), stretch.predictions(), strict=True)


@dataclass(slots=True)
class Events:
    outcomes: list[Outcome] = field(default_factory=list)
    rejected: Counter[str] = field(default_factory=Counter)

    @property
    def stretches(self) -> list[Stretch]:
        return [stretch for outcome in self.outcomes for stretch in outcome.stretches]

    @property
    def alarms(self) -> list[Alarm | SensorAlarm]:
        placed = [outcome.alarms for outcome in self.outcomes if outcome.alarms]
        return [alarm for _, alarm in heapq.merge(*placed, key=itemgetter(0))] if placed else []

    def predictions(self) -> Iterator[Prediction]:
        if len(self.outcomes) == 1:
            return chain.from_iterable(map(Stretch.predictions, self.outcomes[0].stretches))
        placed = map(Outcome.predictions, self.outcomes)
        return map(itemgetter(1), heapq.merge(*placed, key=itemgetter(0)))
