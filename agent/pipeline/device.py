"""One model and all that leads up to it: clock, counters, sensor faults, grid and labels.

A stream without devices has one of these, whose name is None. Whatever reaches the engine goes
through `_learn` or `_learn_late`.
"""

import math
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from agent.engine.arrays import Array
from agent.engine.engine import Engine, Results
from agent.events import Alarm, SensorAlarm
from agent.ingest.rejects import Reason
from agent.pipeline.clock import Clock
from agent.pipeline.counters import Counter
from agent.pipeline.grid import Grid
from agent.pipeline.label_state import LabelState
from agent.pipeline.outcome import NO_ROW, Events, Outcome, Place, Stretch
from agent.pipeline.readings import Readings, Texts
from agent.pipeline.rules import Rules
from agent.pipeline.sensors import Sensors
from agent.pipeline.waiting import Waiting, waiting_bytes

# Steps an engine through finished readings. Replay has one that holds labels back.
Teacher = Callable[[Engine, Readings], Results]

# A message this much older than the connection was still not sent while the agent was away.
CLOCK_SLACK_SECONDS = 2.0


def teach(engine: Engine, readings: Readings) -> Results:
    return engine.step_many(readings.values, readings.labels, readings.times)


def is_late(readings: Readings) -> Array:
    """Return which rows carry a label for an earlier reading."""
    late = np.zeros(len(readings), np.bool_)
    for named in (readings.label_seqs, readings.label_times):
        if named is not None:
            late |= ~np.isnan(named)
    return late


class Device:
    def __init__(self, engine: Engine, rules: Rules, teacher: Teacher = teach) -> None:
        self.engine, self.teacher = engine, teacher
        self.sensors = Sensors(engine.settings, rules, engine.source)
        features = engine.settings.features
        self._clock = Clock(rules.every)
        self._counters = {name: Counter() for name in features if name in rules.counters}
        self._grid = Grid(rules.every, features, rules.holds) if rules.every else None
        hold = max(rules.label_hold or 0, rules.every or 0)
        self._label = LabelState(hold) if hold and engine.settings.labelled else None
        self._waiting = Waiting(len(features)) if rules.late_labels else None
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

    def step(self, readings: Readings, rows: Array, now: float | None, events: Events) -> None:
        """Add what comes of this device's `rows` of a batch to `events`."""
        events.outcomes.append(outcome := Outcome())
        late = is_late(readings)
        moments, restarts = self._follow(readings, late, now)
        values = self._measure(readings)
        readings = replace(readings, values=values, nominal={})
        cuts = sorted({0, *restarts, *(np.flatnonzero(late) + 1).tolist(), len(rows)})
        for start, end in pairwise(cuts):
            part = readings if len(cuts) == 2 else readings[start:end]
            if start in restarts:
                self._set_back(float(moments[start]), self._time - float(moments[start]))
            if late[end - 1]:
                part = replace(part, labels=[*(part.labels or ())[:-1], None])
            self._advance(part, moments[start:end], rows[start:end], outcome)
            self._time = float(moments[end - 1])
            if late[end - 1] and not self._learn_late(readings[end - 1 : end]):
                events.rejected[Reason.UNMATCHED_LABEL] += 1
        is_label = late | _has_label(readings) if self._label else late
        events.rejected[Reason.NO_FEATURES] += int((np.isnan(values).all(axis=1) & ~is_label).sum())

    def tick(self, now: float, events: Events) -> None:
        """Let time pass: close the grid's points, and notice silence."""
        moment = now + self._clock.skew
        if moment <= self._time or moment < (self._listening or -math.inf):
            return
        nothing = Readings(np.full((1, len(self.engine.settings.features)), np.nan), [None])
        events.outcomes.append(outcome := Outcome())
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
        } | {f"counter {name}": counter for name, counter in self._counters.items()}

    def _follow(
        self, readings: Readings, late: Array, now: float | None
    ) -> tuple[Array, list[int]]:
        """Return the moment of each row, and the rows at which time starts again further back."""
        clock = self._clock
        if readings.times is None:
            return np.full(len(readings), clock.time), []
        times = readings.times
        if self._label or self._waiting:
            is_bare = np.isnan(readings.values).all(axis=1)
            # A late label may bear the time of its reading, which does not set the clock back.
            untimed = is_bare & late & (times < np.fmax.accumulate(np.fmax(times, clock.time)))
            if now is not None:
                # A label without a time bears that of its arrival, which is no use if the
                # readings bear another.
                own = times[~is_bare]
                if abs(own[-1] - now if len(own) else clock.skew) > clock.tolerance:
                    untimed |= is_bare & (abs(times - now) <= clock.tolerance)
            times = np.where(untimed, np.nan, times)
        moments, restarts = clock.follow(times)
        if not np.isnan(times).all():
            clock.skew = 0.0 if now is None else clock.time - now
        return moments, restarts

    def _measure(self, readings: Readings) -> Array:
        """Return the values with codes for nominal texts, and rates for counts."""
        if not (readings.nominal or self._counters):
            return readings.values
        values, features = readings.values.copy(), self.engine.settings.features
        for name, texts in readings.nominal.items():
            # Values are numbered as they first appear, just as when they come one at a time.
            codes = {t: self.engine.code(name, t) for t in dict.fromkeys(texts) if t is not None}
            values[:, features.index(name)] = [np.nan if t is None else codes[t] for t in texts]
        for name, counter in self._counters.items():
            column = features.index(name)
            values[:, column] = counter.rates(values[:, column], readings.times)
        return values

    def _set_back(self, time: float, seconds: float) -> None:
        self.sensors.set_back(seconds)
        if self._label:
            self._label.since -= seconds
        if self._grid:
            self._grid.set_back(time, seconds)

    def _pass_over_gap(self, moment: float) -> None:
        """Unless what comes first was sent during the gap, the gap says nothing of the sensors."""
        listening, self._listening = self._listening, None
        if listening is not None and moment >= listening - CLOCK_SLACK_SECONDS:
            self.sensors.excuse_until(min(moment, listening))
            if self._grid and listening - self._grid.closed > self._clock.tolerance:
                self._grid.skip_to(listening)

    def _advance(self, part: Readings, moments: Array, rows: Array, outcome: Outcome) -> None:
        values, labels, times = part.values, part.labels, part.times
        # Rows have no moment until one has had a time.
        untimed = int(np.searchsorted(moments, -np.inf, "right"))
        findings = []
        if untimed < len(part):
            self._pass_over_gap(float(moments[untimed]))
            findings = self.sensors.step(values[untimed:], moments[untimed:])
        if self._grid:
            values, times, before = self._grid.step(values, moments)
            at, places = times, np.full(len(times), NO_ROW)
        else:
            kept = np.flatnonzero(~np.isnan(values).all(axis=1))
            if len(kept) < len(part):
                usable = part[kept]
                values, labels, times = usable.values, usable.labels, usable.times
            before, at, places = kept + 1, moments[kept], rows[kept]
        if self._label:
            labels = self._label.step(part.labels or [None] * len(part), moments, before, at)
        first_seq = self.engine.readings + 1
        alarms: list[tuple[Place, Alarm | SensorAlarm]] = []
        if len(values):
            results = self._learn(Readings(values, labels, times))
            outcome.stretches.append(Stretch(self.engine.source, times, at, places, results))
            for alarm in results.alarms:
                index = alarm.seq - first_seq
                alarms.append(((float(at[index]), int(places[index])), alarm))
        for finding in findings:
            row = untimed + finding.row
            if self._grid:
                earlier = np.searchsorted(at, finding.time)
            else:
                # The row that shows a silence to have happened comes after it.
                earlier = np.searchsorted(before, row + (finding.time >= moments[row]), "right")
            fault = self.sensors.announce(finding, first_seq - 1 + int(earlier))
            cause = int(rows[row]) if finding.time >= moments[row] else NO_ROW
            alarms.append(((finding.time, cause), fault))
        outcome.alarms += sorted(alarms, key=lambda placed: (placed[1].seq, placed[0]))

    def _learn(self, readings: Readings) -> Results:
        guesses = self._baseline_guesses(readings) if self._waiting else np.empty(0)
        results = self.teacher(self.engine, readings)
        if self._waiting:
            self._waiting.add(
                results.first_seq,
                values=readings.values,
                times=np.full(len(readings), np.nan) if readings.times is None else readings.times,
                concepts=results.concept,
                predicted=self.engine.classes.encode(results.prediction),
                guesses=guesses,
                unlabelled=~_has_label(readings),
            )
        return results

    def _baseline_guesses(self, readings: Readings) -> Array:
        """Return what the baselines guess for each reading, knowing what the model knows then."""
        guesses = np.tile(self.engine.scores.guesses, (len(readings), 1))
        is_labelled = _has_label(readings)
        if readings.labels is not None and is_labelled[:-1].any() and not is_labelled.all():
            scores, classes = deepcopy(self.engine.scores), deepcopy(self.engine.classes)
            labels = classes.encode(readings.labels)
            for row in range(len(readings)):
                guesses[row] = scores.guesses
                scores.learn(labels[row : row + 1])
        return guesses

    def _learn_late(self, row: Readings) -> bool:
        """Score the prediction that a reading got, then learn its label, if the reading waits."""
        labels: Texts = row.labels or [None]
        if self._waiting is None or labels[0] is None:
            return False
        seq, time = (
            np.nan if a is None else float(a[0]) for a in (row.label_seqs, row.label_times)
        )
        waiter = self._waiting.take(seq, time, self._time + self._clock.tolerance)
        if waiter is None:
            return False
        engine = self.engine
        if (truth := engine.classes.peek(labels[0])) >= 0:
            engine.scores.totals += [1, *(truth == g for g in (waiter.predicted, *waiter.guesses))]
        engine.learn_late(waiter.values, labels, [waiter.concept], engine.readings - waiter.seq)
        return True


def _has_label(readings: Readings) -> Array:
    labels = [None] * len(readings) if readings.labels is None else readings.labels
    return np.array([label is not None for label in labels], np.bool_)
