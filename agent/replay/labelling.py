"""A log's labels as a user would have had them: only some of them, or late, or both."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile

import numpy as np

from agent.engine.arrays import Array
from agent.pipeline import Events, Pipeline, Readings


@dataclass(frozen=True, slots=True)
class LateLabel:
    due: int  # it arrives just after the reading with this seq
    values: Array
    label: str | None
    concept: int


class Labelling:
    """Gives a model one label in `every`, `delay` readings after its own. All are scored."""

    def __init__(self, pipeline: Pipeline, stream: str, every: int, delay: int) -> None:
        self._pipeline, self._stream, self._engine = pipeline, stream, pipeline.engine(stream)
        self._every, self._delay = every, delay
        self._waiting: deque[LateLabel] = deque()

    def step(self, readings: Readings) -> Iterator[Events]:
        if readings.labels is None or (self._every, self._delay) == (1, 0):
            yield self._pipeline.step(self._stream, readings)
            return
        has_label = np.array([label is not None for label in readings.labels])
        earlier_labels = self._engine.score.labelled + np.cumsum(has_label) - 1
        is_given = has_label & (earlier_labels % self._every == 0)
        if self._delay:
            yield from self._step_delayed(readings, is_given.tolist())
        else:
            yield self._pipeline.step(self._stream, replace(readings, withheld=~is_given))

    def finish(self) -> None:
        """Learn the labels that are still on their way, so that stored state lacks none."""
        while self._waiting:
            self._deliver()

    def _step_delayed(self, readings: Readings, is_given: list[bool]) -> Iterator[Events]:
        """Cut the batch wherever a label arrives."""
        count, before, labels = len(readings), self._engine.readings, readings.labels or ()
        arrivals = [*takewhile(count.__gt__, (late.due - before for late in self._waiting))]
        arrivals += [row + 1 + self._delay for row in range(count) if is_given[row]]
        withheld = np.ones(count, np.bool_)
        for start, end in pairwise([0, *filter(count.__gt__, arrivals), count]):
            times = None if readings.times is None else readings.times[start:end]
            part = Readings(
                readings.values[start:end], labels[start:end], times, withheld[start:end]
            )
            events = self._pipeline.step(self._stream, part)
            for row, concept in enumerate(events.results.concept.tolist(), start):
                if is_given[row]:
                    due, values = before + row + 1 + self._delay, readings.values[[row]]
                    self._waiting.append(LateLabel(due, values, labels[row], concept))
            if self._waiting and self._waiting[0].due == before + end:
                self._deliver()
            yield events

    def _deliver(self) -> None:
        late = self._waiting.popleft()
        age = self._engine.readings - (late.due - self._delay)
        self._engine.learn_late(late.values, [late.label], [late.concept], age)
