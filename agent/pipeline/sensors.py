"""The health of one device's sensors, as alarms."""

import hashlib
import math
from dataclasses import asdict
from typing import Any

from agent.engine.engine import Source
from agent.engine.settings import Settings
from agent.events import SensorAlarm, format_time
from agent.pipeline.faults import DAY, HOUR, MINUTE, Finding, Watchers
from agent.pipeline.rules import Rules


class Sensors:
    def __init__(self, settings: Settings, rules: Rules, source: Source) -> None:
        self._features, self._source = settings.features, source
        holds = [rules.holds.get(name, 0.0) for name in self._features]
        can_stick = [name not in settings.nominal for name in self._features]
        self.watchers = Watchers(holds, can_stick, rules.silent_after or 0, rules.stuck_after or 0)
        # The faults that have not ended.
        self.open: list[SensorAlarm] = []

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
        return {"watchers": self.watchers.state(), "open": [asdict(alarm) for alarm in self.open]}

    def restore(self, state: dict[str, Any]) -> None:
        self.watchers.restore(state["watchers"])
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
