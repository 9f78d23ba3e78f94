"""Incidents as a part of a model: it follows every reading, and says what a person should see."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from agent.engine.arrays import Array, Remap, State
from agent.engine.columns import column_keys
from agent.engine.incidents.allowance import bins_within
from agent.engine.incidents.budget import Budget, weigh
from agent.engine.incidents.case import Case, abandoned
from agent.engine.incidents.casebook import Casebook
from agent.engine.incidents.expectation import Expectation
from agent.engine.incidents.watch import Watch
from agent.engine.parts import (
    Batch,
    Event,
    Forgotten,
    Part,
    PlaybackBegins,
    PlaybackEnds,
    Shared,
    Stored,
    Verdict,
    WasSent,
)
from agent.events import Incident
from agent.text import HOUR


@dataclass(frozen=True)
class Stuck:
    """A feature's sensor has stuck, or moves again."""

    feature: str
    is_over: bool


@dataclass(frozen=True)
class Snapshot:
    """A model's recent past. Each array has a row for each bin, the oldest first."""

    # The time of each bin's last reading, or its seq where there are no times.
    positions: Array
    has_times: bool
    # Of a bin, in the same terms.
    width: float
    concepts: Array
    # With an entry for each column. NaN where there was no value, or as yet no range.
    mean: Array
    low: Array
    high: Array
    # Those that are open or can still be marked.
    incidents: list[Case]


def left_open(parts: State) -> list[Incident]:
    """Return the closing of the incident that a stored model's parts have open, if any."""
    cases = parts[Incidents.name]["casebook"]["cases"] if Incidents.name in parts else ()
    return abandoned(cases)


class Incidents(Part):
    name = "incidents"

    def __init__(self, shared: Shared) -> None:
        super().__init__(shared)
        self._budget = shared.budget or Budget(shared.settings.incident_every)
        self.watch = Watch(shared, self._budget, bins_within(shared.settings, shared.allowance))
        self.casebook, self._scanner = Casebook(self.watch), self.watch.scanner
        expectation = self.watch.expectation
        self._nbytes: int = expectation.size() + self.watch.limits.size() if expectation else 0

    @property
    def nbytes(self) -> int:
        return self._nbytes

    @property
    def bins(self) -> int:
        """Return for how many hours of history there is room. Without any, only limits page."""
        return self.watch.expectation.history.capacity if self.watch.expectation else 0

    def snapshot(self, so_far: bool = False) -> Snapshot:
        """`so_far` adds the bin that is not complete."""
        positions = concepts = np.empty(0)
        rows, width = np.empty((0, self.shared.settings.columns, 3)), float(HOUR)
        if self.watch.expectation:
            history = self.watch.expectation.history
            positions, concepts, rows = history.bins_so_far() if so_far else history.bins()
            width = history.width
        concepts = self.shared.pool.present_ids(concepts)
        has_times = not math.isnan(self.watch.timeline.now)
        mean, low, high = np.moveaxis(rows, -1, 0)
        cases: list[Case] = list(self.casebook.cases)
        return Snapshot(positions, has_times, width, concepts, mean, low, high, cases)

    def step(self, batch: Batch, start: int, stop: int) -> tuple[int, Sequence[Event]]:
        stop = self._scanner.scan(batch.columns, batch.times, batch.first_seq, start, stop)
        if not self._scanner.has_news:
            return stop, ()
        events = self.casebook.review(batch.first_seq + stop - 1)
        if (expectation := self.watch.expectation) and expectation.has_new_day:
            self._end_day(expectation)
        return stop, events

    def hear(self, event: object) -> list[Incident] | None:
        watch, casebook = self.watch, self.casebook
        match event:
            case Verdict(seq):
                was = watch.concept
                self._enter_concept()
                return casebook.review(seq) if was.is_fault or watch.concept.is_fault else None
            case Forgotten():
                self._enter_concept()
            case Stuck(feature, is_over=True):
                watch.unstick(feature)
                self._review_soon()
            case Stuck(feature):
                watch.stuck[feature] = casebook.involves(feature)
                self._review_soon()
            case PlaybackBegins():
                casebook.is_led = True
            case WasSent(Incident() as incident):
                casebook.follow(incident)
            case PlaybackEnds():
                casebook.is_led = False
                self._review_soon()
        return None

    def state(self) -> State:
        watch = self.watch
        return {
            "timeline": watch.timeline.state(),
            "latest": watch.latest,
            "limits": watch.limits.state(),
            "expectation": watch.expectation and watch.expectation.state(),
            "timezone": watch.settings.timezone,
            "stuck": watch.stuck,
            "covered_until": watch.covered_until,
            "casebook": self.casebook.state(),
            "budget": None if self.shared.budget else self._budget.state(),
        }

    def restore(self, stored: Stored) -> None:
        state, watch = stored.state, self.watch
        remap = Remap(column_keys(stored.features), column_keys(watch.settings.kinds))
        watch.timeline.restore(state["timeline"])
        remap.copy(state["latest"], watch.latest)
        watch.limits.restore(state["limits"], remap)
        if state["expectation"] and watch.expectation:
            watch.expectation.restore(state["expectation"], remap)
            watch.move_from(state["timezone"])
        elif state["expectation"]:
            stored.dropped["expectations, for lack of memory"] += 1
        watch.stuck, watch.covered_until = dict(state["stuck"]), dict(state["covered_until"])
        self.casebook.restore(state["casebook"])
        if state["budget"]:
            self._budget.restore(state["budget"])
        self._review_soon()

    def resume(self) -> None:
        self._enter_concept()

    def _enter_concept(self) -> None:
        self.watch.concept = self.shared.pool.current
        if self.watch.expectation:
            self.watch.expectation.history.concept = self.watch.concept.id

    def _review_soon(self) -> None:
        self._scanner.wake(-math.inf, math.inf, math.inf)

    def _end_day(self, expectation: Expectation) -> None:
        weight = self.casebook.weight + weigh(expectation.near_miss)
        self._budget.report(self.shared.source.device, self.watch.timeline.now, weight)
        expectation.has_new_day, expectation.near_miss, self.casebook.weight = False, 0, 0
        self.casebook.end_day()
