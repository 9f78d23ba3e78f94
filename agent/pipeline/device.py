"""One model, and the order in which a row passes the parts that lead up to it.

A stream without devices has one of these, whose name is None.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from agent.config.rules import Rules
from agent.engine.arrays import Array
from agent.engine.engine import Engine, Results
from agent.ingest.rejects import Reason
from agent.pipeline.clock import Clock
from agent.pipeline.faults import Fault
from agent.pipeline.grid import Grid
from agent.pipeline.label_state import LabelState
from agent.pipeline.measures import Measures
from agent.pipeline.outcome import NO_ROW, Events, Outcome, PlacedAlarm, Stretch
from agent.pipeline.rows import Rows
from agent.pipeline.screen import bare_rows
from agent.pipeline.sensors import Sensors
from agent.pipeline.waiting import Waiting, waiting_bytes

# Steps an engine through finished readings. Replay has one that holds labels back.
Teacher = Callable[[Engine, Rows], Results]
# When a batch came, or each of its rows, by the clock that gives the ticks.
Arrival = float | Array | None

# A message this much older than the connection was still not sent while the agent was away.
CLOCK_SLACK_SECONDS = 2.0


def teach(engine: Engine, readings: Rows) -> Results:
    return engine.step_many(readings.values, readings.labels, readings.times)


class Device:
    def __init__(self, engine: Engine, rules: Rules, teacher: Teacher = teach) -> None:
        self.engine, self.teacher = engine, teacher
        self.sensors = Sensors(engine.settings, rules, engine.source)
        features = engine.settings.features
        self._clock = Clock(rules.every or 0)
        self._measures = Measures(engine, rules.counters)
        self._grid = Grid(rules.every, features, rules.holds) if rules.every else None
        hold = max(rules.label_hold or 0, rules.every or 0)
        self._label = LabelState(hold) if hold and engine.settings.labelled else None
        self._waiting = Waiting(engine) if rules.late_labels else None
        # The moment of the last row that has been dealt with.
        self._time = -math.inf
        # Since when the agent listens again, until a row or a tick shows what became of the gap.
        self._listening: float | None = None

    @property
    def nbytes(self) -> int:
        waiting = waiting_bytes(len(self.engine.settings.features)) if self._waiting else 0
        return self.engine.nbytes + waiting

    @property
    def time(self) -> float:
        return self._clock.time

    def step(self, readings: Rows, rows: Array, now: Arrival, events: Events) -> None:
        """Add what comes of this device's `rows` of a batch to `events`. Values change in place."""
        events.outcomes.append(outcome := Outcome([], []))
        late = readings.late_rows()
        moments, restarts = self._follow(readings, rows, late, now)
        self._measures.convert(readings)
        if restarts or late:
            for start, end in pairwise(sorted({0, *restarts, *(r + 1 for r in late), len(rows)})):
                part, cut = readings[start:end], slice(start, end)
                if start in restarts:
                    self._set_back(moments.item(start))
                if end - 1 in late:
                    part = replace(part, labels=[*(part.labels or ())[:-1], None])
                self._advance(part, moments[cut], rows[cut], outcome)
                self._time = moments.item(end - 1)
                if end - 1 in late and not self._learn_late(readings[end - 1 : end]):
                    events.rejected[Reason.UNMATCHED_LABEL] += 1
        else:
            self._advance(readings, moments, rows, outcome)
            self._time = self._clock.time
        # A count that gives no rate can leave a row with nothing.
        labels = readings.labels if self._label else None
        for row in bare_rows(readings.values) if self._measures.counters else ():
            if row not in late and (labels is None or labels[row] is None):
                events.rejected[Reason.NO_FEATURES] += 1

    def tick(self, now: float, events: Events) -> None:
        """Let time pass: close the grid's points, and notice silence.

        Without an outcome in `events`, nothing has changed.
        """
        moment = now + self._clock.skew
        if moment <= self._time or moment < (self._listening or -math.inf):
            return
        is_eventful = self._listening is not None or self.sensors.watchers.is_overdue(moment)
        if is_eventful or self._grid:
            events.outcomes.append(outcome := Outcome([], []))
            if is_eventful or (self._grid and not self._grid.pass_idly(moment)):
                nothing = Rows(np.full((1, len(self.engine.settings.features)), np.nan), [None])
                self._advance(nothing, np.array([moment]), np.array([NO_ROW]), outcome)

    def resume(self, now: float) -> None:
        """Nobody was listening until now, or the clock that gives the ticks has jumped."""
        # If that clock is behind, this one carries on from where it was.
        self._clock.skew = max(self._clock.skew, self._clock.time - now)
        self._listening = now + self._clock.skew

    def state(self) -> dict[str, Any]:
        parts = {name: part.state() for name, part in self._parts().items() if part}
        source = self.engine.source
        return {
            "identity": source.identity,
            "device": source.device,
            "engine": self.engine.state(),
            "parts": parts,
            "listening": self._listening,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.engine.restore(state["engine"])
        for name, part in self._parts().items():
            if part and name in state["parts"]:
                part.restore(state["parts"][name])
        self._time, self._listening = self._clock.time, state["listening"]

    def _parts(self) -> dict[str, Any]:
        return {
            "clock": self._clock,
            "sensors": self.sensors,
            "grid": self._grid,
            "label": self._label,
            "waiting": self._waiting,
        } | {f"counter {name}": counter for name, counter in self._measures.counters.items()}

    def _follow(
        self, readings: Rows, rows: Array, late: set[int], now: Arrival
    ) -> tuple[Array, list[int]]:
        """Return the moment of each row, and the rows at which time starts again further back."""
        clock, times = self._clock, readings.times
        if times is None:
            return np.full(len(rows), clock.time), []
        if (self._label or self._waiting) and (bare := bare_rows(readings.values)):
            times = clock.without_labels(times, bare, late, _arrival(now, rows, -1))
        moments, restarts, last = clock.follow(times)
        if last >= 0:
            arrival = _arrival(now, rows, last)
            clock.skew = 0.0 if arrival is None else clock.time - arrival
        return moments, restarts

    def _set_back(self, time: float) -> None:
        seconds = self._time - time
        self.sensors.watchers.set_back(seconds)
        if self._label:
            self._label.since -= seconds
        if self._grid:
            self._grid.set_back(time, seconds)

    def _pass_over_gap(self, listening: float, moments: Array) -> None:
        """Unless what comes first was sent during the gap, the gap says nothing of the sensors."""
        # Rows have no moment until one has had a time.
        if not len(known := moments[moments > -math.inf]):
            return
        self._listening = None
        if (moment := known.item(0)) >= listening - CLOCK_SLACK_SECONDS:
            self.sensors.watchers.excuse_until(min(moment, listening))
            if self._grid and listening - self._grid.closed > self._clock.tolerance:
                self._grid.skip_to(listening)

    def _advance(self, part: Rows, moments: Array, rows: Array, outcome: Outcome) -> None:
        if self._listening is not None:
            self._pass_over_gap(self._listening, moments)
        faults = self.sensors.watchers.step(part.values, moments)
        readings, at, places = self._make_readings(part, moments, rows)
        engine, seq = self.engine, self.engine.readings
        alarms: list[PlacedAlarm] = []
        if len(at):
            if self._waiting:
                guesses = self._waiting.baseline_guesses(readings)
                self._waiting.add(readings, results := self.teacher(engine, readings), guesses)
            else:
                results = self.teacher(engine, readings)
            stretch = Stretch(engine.source, readings.times, at, places, results)
            outcome.stretches.append(stretch)
            if results.alarms:
                alarms += stretch.alarms()
        if faults:
            alarms += self._announce(faults, moments, rows, at, places, seq)
        if alarms:
            outcome.alarms += sorted(alarms, key=lambda placed: (placed[1].seq, placed[0]))

    def _make_readings(self, part: Rows, moments: Array, rows: Array) -> tuple[Rows, Array, Array]:
        """Return the readings that the rows give, with the moment and the row of each."""
        if self._grid:
            values, at, before = self._grid.step(part.values, moments)
            readings, places = Rows(values, part.labels, at), np.full(len(at), NO_ROW)
        elif (bare := bare_rows(part.values)) or self._label:
            kept = np.delete(np.arange(len(part)), bare)
            readings, at, places, before = part[kept], moments[kept], rows[kept], kept + 1
        else:
            return part, moments, rows
        if self._label:
            labels = part.labels or [None] * len(part)
            readings.labels = self._label.step(labels, moments, before, at)
        return readings, at, places

    def _announce(
        self,
        faults: list[Fault],
        moments: Array,
        rows: Array,
        at: Array,
        places: Array,
        seq: int,
    ) -> Iterator[PlacedAlarm]:
        """Give each fault the seq of the last reading before it. `seq` is that before them all."""
        for fault in sorted(faults, key=lambda fault: (fault.row, fault.time)):
            row = rows.item(fault.row)
            # The row that shows a silence to have happened comes after it.
            is_cause = fault.time >= moments.item(fault.row)
            earlier = (
                at.searchsorted(fault.time) if self._grid else places.searchsorted(row + is_cause)
            )
            place = fault.time, row if is_cause else NO_ROW, self.engine.source.device or ""
            yield place, self.sensors.announce(fault, seq + int(earlier))

    def _learn_late(self, row: Rows) -> bool:
        latest = self._time + self._clock.tolerance
        return self._waiting is not None and self._waiting.learn(row, latest)


def _arrival(now: Arrival, rows: Array, row: int) -> float | None:
    return float(now[rows[row]]) if isinstance(now, np.ndarray) else now
