"""The health of one device's sensors, as alarms."""

import hashlib
import math
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from agent.engine.arrays import Array
from agent.engine.engine import Source
from agent.engine.settings import Settings
from agent.events import SensorAlarm, format_time
from agent.pipeline.faults import DAY, HOUR, MINUTE, Finding, Silence, Stuck
from agent.pipeline.rules import Rules


class Sensors:
    def __init__(self, settings: Settings, rules: Rules, source: Source) -> None:
        self._features, self._source = settings.features, source
        holds = [rules.holds.get(name, 0.0) for name in self._features]
        self._device = Silence([max(holds)], rules.silent_after)
        self._silence = Silence(holds, rules.silent_after)
        is_number = np.array([name not in settings.nominal for name in self._features])
        self._stuck = Stuck(is_number, rules.stuck_after)
        self._watchers = self._device, self._silence, self._stuck
        # The faults that have not ended.
        self.open: list[SensorAlarm] = []

    def step(self, values: Array, moments: Array) -> list[Finding]:
        """A row without any value only tells the time."""
        heard = ~np.isnan(values)
        is_alive = np.asarray(heard.any(axis=1))
        findings = [
            Finding(row, start + seconds, None, "sensor_silent", is_over, seconds)
            for row, _, start, seconds, is_over in self._device.step(is_alive[:, None], moments)
        ]
        if not len(rows := np.flatnonzero(is_alive)):
            return findings
        # The silence of the whole device is not held against each of its features as well.
        is_back = np.zeros(len(values), np.bool_)
        is_back[[finding.row for finding in findings if finding.is_over]] = True
        alive = slice(None) if len(rows) == len(values) else rows
        values, heard, moments, is_back = (a[alive] for a in (values, heard, moments, is_back))
        own = list(self._stuck.step(values, moments, is_back))
        for row, column, start, _, is_over in self._silence.step(heard, moments, is_back):
            time = float(moments[row])
            own.append(Finding(row, time, column, "sensor_silent", is_over, time - start))
        findings += [replace(finding, row=int(rows[finding.row])) for finding in own]
        return sorted(findings, key=lambda finding: (finding.row, finding.time))

    def excuse_until(self, time: float) -> None:
        """Count every pause from `time`, since nobody was listening before."""
        for watcher in self._watchers:
            watcher.since[:] = time

    def set_back(self, seconds: float) -> None:
        for watcher in self._watchers:
            watcher.since -= seconds
            watcher.began -= seconds

    def announce(self, finding: Finding, seq: int) -> SensorAlarm:
        feature = None if finding.column is None else self._features[finding.column]
        evidence = f"{self._source} {finding.fault} {finding.is_over} {feature} {finding.time:.3f}"
        alarm_id = hashlib.blake2b(f"{evidence} {seq}".encode(), digest_size=8).hexdigest()
        ended = [a for a in self.open if (a.event_type, a.feature) == (finding.fault, feature)]
        alarm = SensorAlarm(
            id=alarm_id,
            change_id=ended[0].id if ended else alarm_id,
            event_type="sensor_recovered" if finding.is_over else finding.fault,
            seq=seq,
            time=format_time(finding.time),
            stream=self._source.stream,
            device=self._source.device,
            feature=feature,
            summary=_summary(finding, feature),
        )
        self.open = [a for a in self.open if a not in ended] + ([] if finding.is_over else [alarm])
        return alarm

    def state(self) -> dict[str, Any]:
        watchers = [watcher.state() for watcher in self._watchers]
        return {"watchers": watchers, "open": [asdict(alarm) for alarm in self.open]}

    def restore(self, state: dict[str, Any]) -> None:
        for watcher, stored in zip(self._watchers, state["watchers"], strict=True):
            watcher.restore(stored)
        self.open = [SensorAlarm.from_dict(alarm) for alarm in state["open"]]


def _summary(finding: Finding, feature: str | None) -> str:
    length = _duration(finding.seconds)
    if finding.fault == "sensor_stuck":
        if finding.is_over:
            return f"{feature} moves again after {length}"
        return f"{feature} has been stuck at {finding.value:.6g} for {length}"
    if finding.is_over:
        return f"{feature} is back after {length}" if feature else f"Readings again after {length}"
    return f"No value of {feature} for {length}" if feature else f"No readings for {length}"


def _duration(seconds: float) -> str:
    for unit, length in (("days", DAY), ("h", HOUR), ("min", MINUTE)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{math.ceil(seconds)} s"
